"""A Slice becomes Slices of one axis each, without steps."""

from collections.abc import Iterator

from onnxlint.model.graph import Node
from onnxlint.rewrites.expression import END, Value, narrow
from onnxlint.rewrites.nodes._strides import every


def rewrite(node: Node) -> Iterator[Value]:
    x, starts = node.inputs[0], node.get("starts")
    axes, steps = node.get("axes", range(len(starts))), node.get("steps", [1] * len(starts))
    if min(steps, default=0) < 1:
        return
    windows = sorted(zip(axes, starts, node.get("ends"), steps, strict=True), key=lambda w: -w[3])
    dims = list(x.dims) if max(steps) > 1 else []
    y: Value = x
    for axis, start, end, step in windows:
        if step > 1:
            taken = range(dims[axis])[start:end:step]
            if not taken:
                return
            y, dims[axis] = every(y, dims, axis % x.rank, taken), len(taken)
        elif start or end < END:
            y = narrow(y, axis % x.rank, start, end)
    if y is not x:
        yield y
