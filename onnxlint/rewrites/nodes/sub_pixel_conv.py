"""A ConvTranspose becomes a Conv, with a channel for each output phase, and DepthToSpace."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from onnxlint.model import parameters
from onnxlint.model.graph import Node
from onnxlint.model.weights import Array
from onnxlint.rewrites.expression import Op, Value, derived, narrow, op
from onnxlint.rewrites.nodes import _windows


def rewrite(node: Node) -> Iterator[Value]:
    kernel, strides = parameters.kernel(node), parameters.strides(node)
    if len(kernel) != 2 or strides[0] != strides[1] or max(parameters.dilations(node)) > 1:
        return
    if "output_shape" in node.attributes:
        return
    stride, pads, extra = strides[0], _windows.pads(node), node.get("output_padding", (0, 0))
    # Output `stride * q + phase` sums input `q - j` times tap `stride * j + phase + pad`.
    lasts = [(kernel[axis] - 1 - pads[axis]) // stride for axis in (0, 1)]
    spans = [lasts[axis] + 1 - (-pads[axis] // stride) for axis in (0, 1)]
    surplus = [kernel[a] - stride - pads[a] - pads[a + 2] + extra[a] for a in (0, 1)]
    for taps in dict.fromkeys([tuple(spans), _windows.odd_square(spans)]):
        ends = [-(-surplus[a] // stride) + taps[a] - 1 - lasts[a] for a in (0, 1)]
        if min(lasts) < 0:
            return
        y: Value = _phases(node, taps, lasts, [max(end, 0) for end in ends])
        if stride > 1:
            y = op("DepthToSpace", y, blocksize=stride, mode="CRD" if _grouped(node) else None)
        for axis in (0, 1):
            if crop := -surplus[axis] % stride - stride * min(ends[axis], 0):
                y = narrow(y, axis + 2, 0, -crop)
        yield y


def _grouped(node: Node) -> bool:
    return bool(node.get("group") > 1)


def _phases(node: Node, taps: Sequence[int], lasts: list[int], ends: list[int]) -> Op:
    weights, bias, groups = node.inputs[1], node.operand(2), node.get("group")
    stride, pads = parameters.strides(node)[0], _windows.pads(node)
    inputs, outputs = weights.dim(0) // groups, weights.dim(1)
    channels = groups * outputs * stride**2

    def spread(value: Array) -> Array:
        for axis in (0, 1):  # Each spatial axis becomes two at the end: phase and tap.
            j = lasts[axis] - np.arange(taps[axis])
            index = stride * j + np.arange(stride)[:, None] + pads[axis]
            inside = (index >= 0) & (index < value.shape[2])
            value = np.where(inside, np.moveaxis(value, 2, -1)[..., index * inside], 0)
        value = value.reshape(groups, inputs, *value.shape[1:])
        return value.transpose((0, 2, 3, 5, 1, 4, 6) if _grouped(node) else (0, 3, 5, 2, 1, 4, 6))

    repeat: Any = np.repeat if _grouped(node) else np.tile
    return op(
        "Conv",
        node.inputs[0],
        derived(weights, (channels, inputs, *taps), spread),
        bias and derived(bias, [channels], lambda value: repeat(value, stride**2)),
        group=groups, kernel_shape=taps, pads=[*lasts, *ends],
    )  # fmt: skip
