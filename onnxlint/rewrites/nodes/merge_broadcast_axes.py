"""An op that broadcasts at a high rank runs with the axes that broadcast alike merged."""

import math
from collections.abc import Iterator
from itertools import groupby

from onnxlint.model.graph import Node
from onnxlint.rewrites.expression import Value, like, op, reshape, reshaped


def rewrite(node: Node) -> Iterator[Value]:
    y = node.outputs[0]
    if y.rank < 5:
        return
    operands = node.inputs[:1] if node.op == "Expand" else node.inputs
    shapes = [(1,) * (y.rank - x.rank) + x.dims for x in (*operands, y)]
    axes = [axis for axis in range(y.rank) if y.dim(axis) != 1]
    groups = [list(run) for _, run in groupby(axes, lambda axis: [s[axis] == 1 for s in shapes])]
    *merged, result = ([math.prod(s[axis] for axis in group) for group in groups] for s in shapes)
    parts = [reshaped(x, dims) for x, dims in zip(operands, merged, strict=True)]
    if node.op == "Expand":
        yield reshape(op("Expand", *parts, shape=result), y.dims)
        return
    yield reshape(like(node, *parts), y.dims)
    # They alternate too often: broadcast first, and then all axes are alike.
    full = [
        part if dims == result else op("Expand", part, shape=result)
        for part, dims in zip(parts, merged, strict=True)
    ]
    yield reshape(like(node, *(reshape(part, [y.size]) for part in full)), y.dims)
