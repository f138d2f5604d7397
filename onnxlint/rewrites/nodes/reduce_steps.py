"""A reduction becomes a global pool, or steps over one axis each."""

from collections.abc import Iterator
from itertools import chain

from onnxlint.model import parameters
from onnxlint.model.graph import Node
from onnxlint.rewrites.expression import FLOATS, Value, op
from onnxlint.rewrites.nodes._reductions import reductions

_POOLS = {"ReduceMean": "GlobalAveragePool", "ReduceMax": "GlobalMaxPool"}


def rewrite(node: Node) -> Iterator[Value]:
    x = node.inputs[0]
    axes = [axis + x.rank for axis in parameters.axes_from_end(node)]
    if not axes:
        return
    pools = []
    if axes == [2, 3] and x.rank == 4 and node.op in _POOLS and x.dtype in FLOATS:
        pools.append(op(_POOLS[node.op], x))
    for y in chain(pools, reductions(node.op, x, axes)):
        yield y if node.get("keepdims") else op("Squeeze", y, axes=axes)
