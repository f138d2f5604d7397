"""An ArgMax or ArgMin searches the channel axis of a rank-4 tensor, between Reshapes."""

import math
from collections.abc import Iterator

from onnxlint.model.graph import Node
from onnxlint.rewrites.expression import Value, like, op, reshape


def rewrite(node: Node) -> Iterator[Value]:
    x = node.inputs[0]
    axis = node.get("axis") % x.rank
    if (x.rank, axis) != (4, 1):
        dims = [math.prod(x.dims[:axis]), x.dim(axis), 1, math.prod(x.dims[axis + 1 :])]
        yield reshape(like(node, reshape(x, dims), axis=1, keepdims=1), node.outputs[0].dims)
    elif not node.get("keepdims"):
        yield op("Squeeze", like(node, axis=1, keepdims=1), axes=[1])
