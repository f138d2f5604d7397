"""A MatMul with weights becomes a product of two matrices."""

import math
from collections.abc import Iterator

from onnxlint.model.graph import Node
from onnxlint.rewrites.expression import Value, derived, op, reshape


def rewrite(node: Node) -> Iterator[Value]:
    (a, b), y = node.inputs, node.outputs[0]
    if b.rank > 2 or a.rank == b.rank == 2:
        return
    right = b if b.rank == 2 else derived(b, (b.dim(0), 1), lambda value: value)
    yield reshape(op("MatMul", reshape(a, [math.prod(a.dims[:-1]), a.dim(-1)]), right), y.dims)
