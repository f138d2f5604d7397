"""Rewrites of nodes that compile alone, and fail only among certain other nodes.

A trial of the node alone would show no problem to cure, so these go by the cause of the finding.
"""

from collections.abc import Callable
from functools import partial

from onnxlint.fix.catalogue import NODE_REWRITES
from onnxlint.fix.cure import equivalents
from onnxlint.fix.patch import Edit, Patch, patch_for
from onnxlint.fix.rewrites.matmul import transposed_product
from onnxlint.model.graph import Node
from onnxlint.results import Finding
from onnxlint.rules.context import Context


def respell_in_context(context: Context) -> Edit | None:
    """A node that fails only among certain others gets a form that a compiler treats apart.

    A rank-3 Resize before it runs at rank 4, an activation after 8-bit arithmetic in int32, a
    MatMul between Reshapes as the transposed product, and a 1-D depthwise Conv in 2-D.
    """
    by_name = {node.name: node for node in context.model.graph.resolved.nodes}
    patches: dict[Node, Patch] = {}
    for failing, reason in context.placement.all_reasons():
        node = by_name.get(failing.name) if failing else None
        if node and (patch := _patch(node, reason.cause)):
            patches[patch.old[-1]] = patch  # Several nodes may follow one Resize.
    return Edit(list(patches.values())) if patches else None


def respell_in_context_cures(context: Context, finding: Finding) -> bool:
    if _limit(finding.cause) not in _CURES:
        return False
    nodes = [node for node in context.model.graph.resolved.nodes if node.name in finding.nodes]
    return len(nodes) == len(finding.nodes) and all(_patch(node, finding.cause) for node in nodes)


def _limit(cause: str) -> str:
    """Return the name of a cause's limit, without its gate and its op."""
    return cause.rpartition(".")[2]


def _patch(node: Node, cause: str) -> Patch | None:
    cure = _CURES.get(_limit(cause))
    return cure(node) if cure else None


def _by_rewrite(name: str, node: Node, position: int = 0) -> Patch | None:
    """Return the patch for one of the equivalents that a rewrite of a node yields."""
    rewrite = NODE_REWRITES[name]
    forms = list(equivalents(rewrite, node)) if node.kind in rewrite.ops else []
    return patch_for(node, forms[position]) if forms else None


def _resize_at_rank_4(node: Node) -> Patch | None:
    source = node.inputs[0].producer
    while source and source.inputs and source.kind != "Resize":
        source = source.inputs[0].producer
    return _by_rewrite("resize-higher-rank", source, position=-1) if source else None


def _transposed_product(node: Node) -> Patch | None:
    ranks = [len(factor.shape or ()) for factor in node.inputs]
    if node.kind != "MatMul" or min(ranks) < 2:
        return None
    return patch_for(node, transposed_product(node, node.inputs, ranks))


_CURES: dict[str, Callable[[Node], Patch | None]] = {
    "after-resize": _resize_at_rank_4,
    "fused-type": partial(_by_rewrite, "widen-data"),
    "static-depthwise": partial(_by_rewrite, "conv-2d"),
    "unmerged": _transposed_product,
}
