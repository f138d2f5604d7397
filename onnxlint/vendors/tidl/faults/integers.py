"""The faults of int32 and int64 tensors, which TIDL can use as indices and for little else."""

from collections.abc import Iterable, Iterator

from onnxlint.analysis.reach import entering, leaves
from onnxlint.model.graph import Node, Tensor
from onnxlint.model.op_sets import RESHAPES
from onnxlint.vendors.tidl.faults.subgraph import Hit, Subgraph
from onnxlint.vendors.tidl.layer import ARITHMETIC

_PICK = ("Gather", "GatherElements", "GatherND", "ScatterElements", "ScatterND")
_WIDE_INTEGERS = ("int32", "int64")
_KEEP_INTEGERS = RESHAPES | {"Identity"}
_FAIL_ON_INTEGERS = ("Slice", "Split", "Transpose", "Mul", "Div", "Cast")
_GARBLE_INTEGERS = ("Add", "Sub", "Abs", "Expand")
"""TIDL runs an Expand as an Add of zeros."""


def of_integers(subgraph: Subgraph) -> Iterator[Hit]:
    """Follow the wide integers that enter a subgraph, and the indices that a TopK makes in it."""
    wide = [tensor for tensor in entering(subgraph.nodes) if tensor.dtype in _WIDE_INTEGERS]
    for node in _readers(wide, subgraph):
        if node.op in _FAIL_ON_INTEGERS:
            yield Hit("integer-data", [node])
        elif node.op in _GARBLE_INTEGERS:
            yield Hit("integer-sum", [node])
    for node in subgraph.nodes:
        if node.op == "TopK" and len(node.outputs) == 2:
            yield from _of_indices(node, subgraph)


def _of_indices(topk: Node, subgraph: Subgraph) -> Iterator[Hit]:
    """Follow a TopK's indices, and what is computed from them, up to the nodes that pick."""
    tensors = [topk.outputs[1]]
    users: dict[Node, None] = {}
    for tensor in tensors:  # The list grows meanwhile.
        for reader in tensor.consumers:
            if reader in subgraph.inside and reader not in users and reader.op not in _PICK:
                users[reader] = None
                tensors += reader.outputs
    if any(leaves(tensor, subgraph.inside) for tensor in tensors):
        yield Hit("topk-indices-leave", [topk])
    elif arithmetic := [node for node in users if node.op in (*ARITHMETIC, "Expand")]:
        yield Hit("topk-arithmetic", arithmetic)


def _readers(tensors: Iterable[Tensor], subgraph: Subgraph) -> Iterator[Node]:
    """Yield the nodes of the subgraph that get these integers, as they are or garbled."""
    pending = list(tensors)
    seen: set[Node] = set()
    while pending:
        for node in pending.pop().consumers:
            if node in seen or node not in subgraph.inside:
                continue
            seen.add(node)
            yield node
            if node.op in _KEEP_INTEGERS or node.op in _GARBLE_INTEGERS:
                pending += node.outputs
