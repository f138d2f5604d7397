"""Group a placement's reasons by cause: one cause is one finding, however many nodes share it."""

from collections.abc import Iterator, Set

from msgspec import Struct, field

from onnxlint.analysis.merit import is_clearly_better
from onnxlint.diagnose.gain import gains
from onnxlint.diagnose.root_causes import Preview, Root, find_roots
from onnxlint.model.graph import Node
from onnxlint.results import Finding, Gain, Severity
from onnxlint.rules.context import Context, finding
from onnxlint.targets.reason import Key, Reason, is_denied
from onnxlint.vendors.placement import Placement
from onnxlint.vendors.timing import Timing

_SEVERITY: dict[str, Severity] = {
    "fails": "error",
    "wrong": "error",
    "refused": "warning",
    "risk": "warning",
    "note": "note",
}
_WRONG_VALUE_RULES = ("wrong-result", "changed-values")


class Cause(Struct):
    reason: Reason
    nodes: dict[Node, None] = field(default_factory=dict)


def findings(context: Context) -> Iterator[Finding]:
    placement = context.placement
    roots = list(find_roots(context))
    causes = _group(placement, {(n, why.key) for root in roots for n, why in root.followers})
    yield from (root.finding for root in roots if root.finding)
    gain = _gains(context, roots, [key for key, cause in causes.items() if cause.reason.certain])
    for key, cause in causes.items():
        reason = cause.reason
        one = finding(
            reason.rule if reason.certain else "unchecked",
            "note" if _is_moot(cause, placement) else _severity(reason),
            reason.message,
            cause.nodes,
            help=reason.help,
            source=reason.source,
            cause=reason.cause,
            stops_model=reason.stops_model,
            may_stop_model=reason.suspected and reason.effect == "fails",
        )
        one.gain = gain.get(key)
        if cause.nodes:
            one.tensors = placement.graph.resolved.nodes[next(iter(cause.nodes)).index].signature
        yield one
    for root in roots:
        if root.preview:
            yield from _hidden_wrong_results(root.preview, causes.keys())


def _hidden_wrong_results(preview: Preview, reported: Set[Key]) -> Iterator[Finding]:
    """Report the nodes that stay on the CPU today, and would compute wrongly once offloaded."""
    placement = preview.placement
    when = "once the sizes are pinned" if preview.shapes else "once constants are folded"
    for key, cause in _group(placement, set()).items():
        reason = cause.reason
        is_wrong = reason.effect == "wrong" or reason.rule in _WRONG_VALUE_RULES
        nodes = [node for node in cause.nodes if node in placement.offloaded]
        if is_wrong and reason.certain and nodes and key not in reported:
            yield finding(
                reason.rule,
                "warning",  # The file as it stands still computes the right values.
                f"{when}, {reason.message}",
                nodes,
                help=reason.help,
                source=reason.source,
                cause=reason.cause,
            )


def _gains(context: Context, roots: list[Root], keys: list[Key]) -> dict[Key, Gain]:
    """Work out the gains of these causes.

    Until a root that holds most nodes back is gone, curing anything else buys little. The gains
    then count from the model without that root.
    """
    placement = context.placement
    for root in roots:
        is_dominant = 2 * len({node for node, _ in root.followers}) >= len(placement.refused)
        if not (root.preview and is_dominant):
            continue
        if is_clearly_better(placement.table, root.preview.placement.table):
            start, how = root.preview.placement, "pinned" if root.preview.shapes else "folded"
            # A time at sizes that were only guessed would mislead.
            timing = None if root.preview.shapes else Timing(start, context.target)
            found = gains(start, keys, timing)
            for gain in found.values():
                gain.before, gain.summary = start.table, f"once {how}, {gain.summary}"
            return found
    return gains(placement, keys, context.timing)


def _is_moot(cause: Cause, placement: Placement) -> bool:
    """Tell whether a cause only refuses nodes that the user's lists keep on the CPU anyway."""
    if cause.reason.effect != "refused" or not cause.nodes:
        return False
    return all(is_denied(placement.reasons.get(node, ())) for node in cause.nodes)


def _severity(reason: Reason) -> Severity:
    severity = reason.severity or _SEVERITY[reason.effect]
    if not reason.certain:
        return "warning" if reason.blocks and severity != "note" else "note"
    if reason.stops_model:
        return "error"
    is_doubtful = reason.source is not None and reason.source.confidence == "low"
    if reason.effect == "wrong" and is_doubtful and not reason.severity:
        return "warning"
    return severity


def _group(placement: Placement, absorbed: set[tuple[Node | None, Key]]) -> dict[Key, Cause]:
    causes: dict[Key, Cause] = {}
    for node, reason in placement.all_reasons():
        if (node, reason.key) in absorbed:
            continue
        if not reason.certain and node in placement.refused and node not in placement.unchecked:
            continue  # The node's verdict stands without this check.
        key = reason.key if reason.certain else ("unchecked", reason.cause)
        if key not in causes:
            causes[key] = Cause(reason)
        if node:
            causes[key].nodes[node] = None
    return causes
