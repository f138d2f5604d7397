"""Group a placement's reasons by cause: one cause is one finding, however many nodes share it."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from onnxlint.model.graph import Node
from onnxlint.results import Finding, Severity
from onnxlint.rules.context import Context, finding
from onnxlint.rules.gain import Key, gains, pays
from onnxlint.rules.preview import find_root
from onnxlint.targets.reason import Reason
from onnxlint.vendors.placement import Placement

_SEVERITY: dict[str, Severity] = {
    "fails": "error",
    "wrong": "error",
    "refused": "warning",
    "risk": "warning",
    "note": "note",
}


@dataclass
class Cause:
    reason: Reason
    nodes: dict[Node, None] = field(default_factory=dict)


def findings(context: Context) -> Iterator[Finding]:
    placement = context.placement
    root = find_root(context)
    causes = _group(placement, root.absorbed if root else set())
    keys = [key for key, cause in causes.items() if cause.reason.certain]
    if root:
        yield root.finding
    # Until a root that holds most nodes back is gone, curing anything else buys little.
    dominant = root and 2 * len(root.finding.nodes) >= len(placement.refused)
    if root and root.preview and dominant and pays(placement.table, root.preview.table):
        gain = gains(root.preview, keys)
        how = "pinned" if context.model.dynamic_inputs else "folded"
        for later in gain.values():
            later.before, later.summary = root.preview.table, f"once {how}, {later.summary}"
    else:
        gain = gains(placement, keys)
    for key, cause in causes.items():
        reason = cause.reason
        one = finding(
            reason.rule if reason.certain else "unchecked",
            _severity(reason),
            reason.message,
            cause.nodes,
            help=reason.help,
            source=reason.source,
            cause=reason.cause,
        )
        one.gain = gain.get(key)
        if cause.nodes:
            one.tensors = placement.graph.resolved.nodes[next(iter(cause.nodes)).index].signature
        yield one


def _severity(reason: Reason) -> Severity:
    severity = reason.severity or _SEVERITY[reason.effect]
    if reason.certain:
        return severity
    return "warning" if reason.blocks and severity != "note" else "note"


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
