"""Rewrites of ConvTranspose."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from onnxlint.fix.expression import END, Value, derived, like, narrow, op, reshape, swap
from onnxlint.fix.rewrites._convolution import Convolution, output_size, plane_of
from onnxlint.fix.rewrites._shared import (
    agreed_pads,
    batch_size,
    is_dilated,
    odd_square,
)
from onnxlint.model import parameters
from onnxlint.model.graph import Node
from onnxlint.model.weights import Array


def whole_strides(node: Node) -> Iterator[Value]:
    """A ConvTranspose gets the `output_padding` that makes its output a multiple of its input.

    Slices then drop the added rows and columns.
    """
    if "output_shape" in node.attributes or parameters.pads_to_same_size(node):
        return
    x, y, strides = node.inputs[0], node.outputs[0], parameters.strides(node)
    missing = [x.dim(axis) * stride - y.dim(axis) for axis, stride in enumerate(strides, 2)]
    given = node.get("output_padding", [0] * len(strides))
    padding = [own + more for own, more in zip(given, missing, strict=True)]
    is_valid = all(extra < stride for extra, stride in zip(padding, strides, strict=True))
    if not is_valid or min(missing) < 0 or not any(missing):
        return
    result: Value = like(node, output_padding=padding)
    for axis, added in enumerate(missing, 2):
        if added:
            result = narrow(result, axis, 0, y.dim(axis))
    yield result


def sub_pixel_conv(node: Node) -> Iterator[Value]:
    """A ConvTranspose becomes a Conv, with a channel for each output phase, and DepthToSpace."""
    kernel, strides = parameters.kernel(node), parameters.strides(node)
    if len(kernel) != 2 or strides[0] != strides[1] or is_dilated(node):
        return
    if "output_shape" in node.attributes:
        return
    stride, pads, extra = strides[0], agreed_pads(node), node.get("output_padding", (0, 0))
    # Output `stride * q + phase` sums input `q - j` times tap `stride * j + phase + pad`.
    # On each axis, `reach` is the largest such j, and `taps` is how many values j takes.
    reach = [(kernel[axis] - 1 - pads[axis]) // stride for axis in (0, 1)]
    if min(reach) < 0:
        return
    taps = tuple(reach[axis] + 1 + math.ceil(pads[axis] / stride) for axis in (0, 1))
    # This is by how much the output is longer than `stride` times the input.
    surplus = [kernel[a] - stride - pads[a] - pads[a + 2] + extra[a] for a in (0, 1)]
    ends = [math.ceil(surplus[a] / stride) + taps[a] - 1 - reach[a] for a in (0, 1)]
    conv = _conv_of_phases(node, taps, reach, [max(end, 0) for end in ends])
    kernels = dict.fromkeys([taps, odd_square(taps)])
    if taps == (2, 2) and any(conv.pads):  # TIDL pads a 2x2 kernel wrongly.
        kernels = dict.fromkeys([odd_square(taps)])
    for grown in kernels:
        y = _interleaved(node, conv, conv.with_kernel(grown))
        for axis in (0, 1):
            if crop := -surplus[axis] % stride - stride * min(ends[axis], 0):
                y = narrow(y, axis + 2, 0, -crop)
        yield y


def _has_phases_last(node: Node) -> bool:
    """Tell whether the phases of one output channel must be adjacent, as in the mode CRD."""
    return bool(node.get("group") > 1) or batch_size(node.inputs[0]) > 1


def _interleaved(node: Node, conv: Convolution, phases: Value) -> Value:
    """Move the phases, which `conv` computes, from the channels into the plane."""
    x, stride = node.inputs[0], parameters.strides(node)[0]
    if stride == 1:
        return phases
    if batch_size(x) == 1 or not x.static:
        mode = "CRD" if _has_phases_last(node) else None
        return op("DepthToSpace", phases, blocksize=stride, mode=mode)
    padded = [x.dim(axis + 2) + conv.pads[axis] + conv.pads[axis + 2] for axis in (0, 1)]
    plane = [output_size(padded[axis], conv.kernel[axis], stride=1) for axis in (0, 1)]
    # TIDL's DepthToSpace is wrong at a batch above 1, so Transposes move one axis at a time.
    batch, channels, (height, width) = x.dim(0), node.outputs[0].dim(1), plane
    maps = batch * channels
    columns = swap(reshape(phases, [maps, stride, stride, height * width]), 4, 2, 3)
    rows = swap(reshape(columns, [maps, stride, height, width * stride]), 4, 1, 2)
    return reshape(rows, [batch, channels, height * stride, width * stride])


def _conv_of_phases(
    node: Node, taps: Sequence[int], reach: list[int], ends: list[int]
) -> Convolution:
    """Describe the Conv that computes each phase of a ConvTranspose's output as a channel."""
    x, weights, bias, groups = node.inputs[0], node.inputs[1], node.operand(2), node.get("group")
    stride, pads = parameters.strides(node)[0], agreed_pads(node)
    inputs, outputs = weights.dim(0) // groups, weights.dim(1)
    channels = groups * outputs * stride**2

    def spread(value: Array) -> Array:
        for axis in (0, 1):  # Each spatial axis becomes two at the end: phase and tap.
            j = reach[axis] - np.arange(taps[axis])
            index = stride * j + np.arange(stride)[:, None] + pads[axis]
            inside = (index >= 0) & (index < value.shape[2])
            gathered = np.moveaxis(value, 2, -1)[..., np.where(inside, index, 0)]
            value = np.where(inside, gathered, 0)
        value = value.reshape(groups, inputs, *value.shape[1:])
        return np.transpose(
            value, (0, 2, 3, 5, 1, 4, 6) if _has_phases_last(node) else (0, 3, 5, 2, 1, 4, 6)
        )

    repeat: Any = np.repeat if _has_phases_last(node) else np.tile
    return Convolution(
        x,
        plane_of(x),
        derived(weights, (channels, inputs, *taps), spread),
        bias and derived(bias, [channels], lambda value: repeat(value, stride**2)),
        groups,
        taps,
        pads=[*reach, *ends],
        opset=node.opset,
    )


def crop_after_deconv(node: Node) -> Iterator[Value]:
    """A ConvTranspose gets one pad for all sides, and Slices drop the surplus outputs."""
    if "output_shape" in node.attributes or parameters.pads_to_same_size(node):
        return
    pads = agreed_pads(node)
    least, count = min(pads), len(pads) // 2
    if max(pads) == least:
        return
    y: Value = like(node, pads=[least] * len(pads))
    for axis, (begin, end) in enumerate(zip(pads[:count], pads[count:], strict=True), 2):
        if max(begin, end) > least:
            y = narrow(y, axis, begin - least, least - end if end > least else END)
    yield y
