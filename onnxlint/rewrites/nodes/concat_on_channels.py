"""A Concat joins the channel axis of rank-4 tensors, between Reshapes."""

import math
from collections.abc import Iterator

from onnxlint.model.graph import Node
from onnxlint.rewrites.expression import Value, op, reshape, reshaped


def rewrite(node: Node) -> Iterator[Value]:
    dims = node.outputs[0].dims
    axis = node.get("axis") % len(dims)
    before, after = math.prod(dims[:axis]), math.prod(dims[axis + 1 :])
    parts = [reshaped(x, [before, x.dim(axis), 1, after]) for x in node.inputs]
    yield reshape(op("Concat", *parts, axis=1), dims)
