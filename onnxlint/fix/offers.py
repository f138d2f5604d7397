"""Tell each finding whether `onnxlint fix` can cure it."""

from onnxlint.fix.catalogue import MODEL_REWRITES, NODE_REWRITES, REFRESH_SHAPES
from onnxlint.results import Finding
from onnxlint.rules.context import Context
from onnxlint.targets.reason import Key


def offer_fixes(context: Context, findings: list[Finding]) -> None:
    """Set `Finding.fix` on each finding that a rewrite cures on every one of its nodes."""
    wanted = [found for found in findings if found.severity != "note"]
    if not wanted or context.model.missing_data or context.model.graph.resolved.conflicts:
        return
    cures = _cures_by_node(context, wanted)
    for found in wanted:
        names = [cures.get((name, (found.rule, found.cause))) for name in found.nodes]
        found.fix = names[0] if names and all(names) else _on_whole_model(context, found)
        if found.fix and found.help and _pays_once_pinned(context, found):
            found.help += ", once the sizes are pinned"


def _pays_once_pinned(context: Context, found: Finding) -> bool:
    """Tell whether the gain counts from a pinned copy. Without sizes, `fix` may then decline."""
    return bool(context.model.dynamic_inputs and found.gain and found.gain.before)


def _cures_by_node(context: Context, findings: list[Finding]) -> dict[tuple[str, Key], str]:
    """Name the rewrite that cures each problem of each node."""
    if not context.placement.reasons and not context.placement.eligibility:
        return {}
    from onnxlint.fix.search import Search
    from onnxlint.fix.worth import adds_nodes

    causes = {(one.rule, one.cause) for one in findings}
    search = Search(context, causes, heeds_cap=not _folding_lifts_cap(context, findings))
    # An offer must cure every node of its finding, so the first can show that none will be made.
    firsts = ((one.nodes[0], (one.rule, one.cause)) for one in findings if one.nodes)
    if not any(search.may_cure(NODE_REWRITES.values(), name, key) for name, key in firsts):
        return {}
    futile = {(one.rule, one.cause) for one in findings if _gains_nothing(context, one)}
    found = {}
    for cure in search.cures(NODE_REWRITES.values()):
        if cure.cured and cure.cured <= futile and adds_nodes(cure):
            continue
        cured = [(node, key) for node in cure.old for key in cure.cured]
        for node, key in (*cured, *cure.faults):
            found[node.name, key] = cure.rewrite.request
    return found


def _gains_nothing(context: Context, found: Finding) -> bool:
    """Tell whether refused nodes would stay on the CPU without their cause, even once folded."""
    if found.gain is None or found.severity != "warning":
        return False
    return found.gain.after == (found.gain.before or context.placement.table)


def _folding_lifts_cap(context: Context, findings: list[Finding]) -> bool:
    """Tell whether folding, which `fix` does first, leaves room for more subgraphs."""
    gains = (found.gain for found in findings if found.rule == "unfolded-constants")
    return any(gain and gain.after.subgraphs < len(context.placement.subgraphs) for gain in gains)


def _on_whole_model(context: Context, found: Finding) -> str | None:
    """Name the first rewrite of the whole model that cures a finding."""
    if found.rule == "stale-shape":  # Every model is written with the shapes that it was read with.
        return REFRESH_SHAPES
    for rewrite in MODEL_REWRITES.values():
        if found.rule in rewrite.rules and rewrite.cures(context, found):
            return rewrite.request
    return None
