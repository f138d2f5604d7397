"""A Pad that reflects, repeats or wraps its edge becomes Slices and a Concat."""

from collections.abc import Iterator

import numpy as np

from onnxlint.model.graph import Node
from onnxlint.rewrites.expression import Value, join, narrow

_WIDEST = 8


def rewrite(node: Node) -> Iterator[Value]:
    x, mode, pads = node.inputs[0], node.get("mode"), node.get("pads")
    if mode == "constant" or not any(pads) or min(pads) < 0 or max(pads) > _WIDEST:
        return
    axes = node.get("axes", range(x.rank))
    y: Value = x
    for axis, begin, end in zip(axes, pads[: len(axes)], pads[len(axes) :], strict=True):
        if not (begin or end):
            continue
        axis, size = axis % x.rank, x.dim(axis)
        if mode != "edge" and max(begin, end) >= size:
            return
        sources = np.pad(np.arange(size), (begin, end), mode).tolist()
        before, after = sources[:begin], sources[begin + size :]
        edge = {index: narrow(y, axis, index, index + 1) for index in before + after}
        y = join([*map(edge.__getitem__, before), y, *map(edge.__getitem__, after)], axis)
    yield y
