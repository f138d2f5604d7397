"""Tell which cures are worth making, from the subgraphs that the model would have after them all.

A lint's offers and `fix` both ask here, so that the one does not promise what the other declines.
"""

from collections.abc import Set

from onnxlint.analysis import compute
from onnxlint.analysis.merit import WORTH_A_SUBGRAPH
from onnxlint.fix.cure import Cure
from onnxlint.fix.patch import patch_for
from onnxlint.fix.trial import Trial
from onnxlint.model.graph import Node
from onnxlint.rules.context import Context
from onnxlint.vendors.placement import Placement


def worthwhile(context: Context, cures: list[Cure], trial: Trial, heeds_cap: bool) -> list[Cure]:
    """Drop the cures that would only add a tiny subgraph, or only add nodes to the CPU."""
    placement = context.placement
    cured = _fully_cured(placement, cures)
    if not cured:
        return cures
    subgraphs = placement.partition(placement.refused - cured)
    new = [nodes for nodes in subgraphs if placement.offloaded.isdisjoint(nodes)]
    if placement.offloaded and len(subgraphs) > len(placement.subgraphs):
        light = [nodes for nodes in new if _share(placement, nodes) < WORTH_A_SUBGRAPH]
        tiny = _only_refused(placement, {node for nodes in light for node in nodes})
        cures = [cure for cure in cures if not _replaces(cure, tiny)]

    left_behind: set[Node] = set()
    if subgraphs and heeds_cap:
        left_behind = cured.difference(*subgraphs)
    if not placement.offloaded:
        for nodes in new:
            if _only_moves_data(placement, nodes, cures, trial):
                left_behind.update(nodes)
    on_the_cpu = _only_refused(placement, left_behind)
    return [cure for cure in cures if not (_replaces(cure, on_the_cpu) and adds_nodes(cure))]


def _fully_cured(placement: Placement, cures: list[Cure]) -> set[Node]:
    """Return the refused nodes that nothing holds back after these cures."""
    cured = {(node.name, key) for cure in cures for node in cure.old for key in cure.cured}
    return {
        node
        for node, keys in placement.blockers.items()
        if all(any((name, key) in cured for name in node.names) for key in keys)
    }


def _share(placement: Placement, nodes: list[Node]) -> float:
    return compute.share(placement.macs, nodes) or 0


def _only_refused(placement: Placement, nodes: Set[Node]) -> set[str]:
    """Name those of these nodes that have no worse problem. Anything worse is worth curing."""
    return {
        name
        for node in nodes
        if all(reason.effect == "refused" for reason in placement.reasons.get(node, ()))
        for name in node.names
    }


def _only_moves_data(
    placement: Placement, subgraph: list[Node], cures: list[Cure], trial: Trial
) -> bool:
    """Tell whether a new subgraph would be dropped, once it holds the cures' nodes."""
    if any(placement.macs[node.index] for node in subgraph):
        return False
    names = {name for node in subgraph for name in node.names}
    patches = (patch_for(cure.old[-1], cure.form) for cure in cures if _replaces(cure, names))
    return not any(patch and trial.is_offloaded_alone(patch) for patch in patches)


def _replaces(cure: Cure, names: Set[str]) -> bool:
    return any(node.name in names for node in cure.old)


def adds_nodes(cure: Cure) -> bool:
    """Tell whether a cure makes more nodes than it replaces, which is a loss on the CPU."""
    patch = patch_for(cure.old[-1], cure.form)
    return patch is not None and len(patch.nodes) > len(patch.old)
