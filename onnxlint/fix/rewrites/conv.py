"""Rewrites of convolutions: other pads, kernels and strides that compute the same."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import reduce
from itertools import product

import numpy as np

from onnxlint.fix.expression import END, Value, Weights, derived, like, narrow, op
from onnxlint.fix.rewrites._convolution import Convolution, output_size, plane_of
from onnxlint.fix.rewrites._shared import (
    agreed_pads,
    is_dilated,
    next_odd,
    odd_square,
    take_strided,
    zero_padded,
)
from onnxlint.model import parameters
from onnxlint.model.graph import Node, Tensor
from onnxlint.model.weights import Array

_TILE_SIDES = (7, 5, 3)
_MOST_TILES = 16


def explicit_pads(node: Node) -> Iterator[Value]:
    """A convolution or a pool gets its pads written out."""
    is_implied = "pads" not in node.attributes or node.get("auto_pad") != "NOTSET"
    if is_implied and "output_shape" not in node.attributes:
        # `auto_pad` fixes the output's size, whatever the rounding mode.
        rounding = {"ceil_mode": None} if parameters.pads_to_same_size(node) else {}
        yield like(node, auto_pad=None, pads=agreed_pads(node), **rounding)


def conv_2d(node: Node) -> Iterator[Value]:
    """A 1-D convolution or MaxPool becomes a 2-D one of height 1."""
    if len(parameters.kernel(node)) != 1:
        return
    (size,), (stride,) = parameters.kernel(node), parameters.strides(node)
    begin, end = agreed_pads(node)
    x = op("Unsqueeze", node.inputs[0], axes=[2])
    strides = [stride, stride]  # One row is one row at any stride.
    if node.op == "Conv":
        conv = Convolution(
            x, (1, plane_of(node.inputs[0])[1]), _as_one_row(node.inputs[1]), node.operand(2),
            node.get("group"), (1, size), [0, begin, 0, end], strides,
            dilations=parameters.dilations(node) * 2, opset=node.opset,
        )  # fmt: skip
        for kernel in dict.fromkeys([(1, size), (1, next_odd(size)), odd_square([size])]):
            yield op("Squeeze", conv.with_kernel(kernel), axes=[2])
    elif not is_dilated(node):
        heights = (1, size) if begin == end else (1,)  # TIDL shifts a square with unequal pads.
        for height in heights:
            y = like(
                node, x, auto_pad=None, dilations=None, kernel_shape=[height, size],
                strides=[1, stride] if height == 1 else strides,
                pads=[(height - 1) // 2, begin, height // 2, end],
            )  # fmt: skip
            yield op("Squeeze", y, axes=[2])


def _as_one_row(weights: Tensor) -> Weights:
    outputs, inputs, size = weights.dims
    return derived(weights, (outputs, inputs, 1, size), lambda value: value)


def equal_pads(node: Node) -> Iterator[Value]:
    """A convolution gets the same pad at both ends, and Slices drop the surplus outputs.

    If that would enlarge its plane, it gets no pads, and a Pad comes first.
    """
    conv = Convolution.of(node)
    if not conv.has_equal_pads and node.inputs[0].static:
        yield conv.with_kernel(conv.kernel)
        yield conv.with_kernel([next_odd(size + 1) for size in odd_square(conv.kernel)])


def conv_square_kernel(node: Node) -> Iterator[Value]:
    """A convolution's kernel grows, with zeros, to the next odd square.

    For example, 6x6 becomes 7x7, and a depthwise 1x1 becomes 3x3. The pads become equal, and Slices
    drop any surplus outputs. This adds compute.
    """
    conv = Convolution.of(node)
    odd = tuple(next_odd(size) for size in conv.kernel)
    kernels = [odd, odd_square(conv.kernel)]
    if conv.kernel == (1, 1) and node.get("group") > 1:
        kernels.append((3, 3))  # Some toolchains have no depthwise kernel of one tap.
    for grown in dict.fromkeys(kernels):
        if grown != conv.kernel:
            yield conv.with_kernel(grown)


def conv_then_subsample(node: Node) -> Iterator[Value]:
    """A convolution runs at a smaller stride, and the surplus rows and columns are dropped.

    This serves a large or unequal stride, and adds compute.
    """
    conv = Convolution.of(node)
    kernels = dict.fromkeys([conv.kernel, odd_square(conv.kernel)])
    for stride, grown in product((2, 1), kernels):
        rest = [own // stride for own in conv.strides]
        if any(own % stride for own in conv.strides) or max(rest) == 1:
            continue
        y = replace(conv, strides=[stride, stride]).with_kernel(grown)
        yield op("MaxPool", y, kernel_shape=[1, 1], strides=rest, pads=[0] * 4)
        if node.inputs[0].static:
            dims = [*node.outputs[0].dims[:2], *_output_plane(node, stride)]
            for axis, step in enumerate(rest, 2):
                if step > 1:
                    taken = range(0, dims[axis], step)
                    y, dims[axis] = take_strided(y, dims, axis, taken), len(taken)
            yield y


def _output_plane(node: Node, stride: int) -> Iterator[int]:
    """Yield the height and the width of the convolution's output at another stride."""
    for window in parameters.windows(node):
        yield output_size(window.padded(node.inputs[0].dim(window.axis)), window.span, stride)


def conv_tiles(node: Node) -> Iterator[Value]:
    """A convolution with a large kernel becomes a sum of convolutions with tiles of it.

    There are at most 16 tiles.
    """
    kernel = parameters.kernel(node)
    if len(kernel) != 2 or is_dilated(node):
        return
    # A tile is one row, one column or a square. Some toolchains have no depthwise column.
    strips = [[min(size, side) for size in kernel] for side in _TILE_SIDES] if 1 in kernel else []
    for tile in [*strips, *([side, side] for side in _TILE_SIDES)]:
        corners = list(product(*(range(0, size, max(tile)) for size in kernel)))
        if 1 < len(corners) <= _MOST_TILES:
            padded = _padded_for_tiles(node, tile)
            parts = [_tile_conv(node, padded, corner, corners[-1], tile) for corner in corners]
            yield reduce(lambda total, part: op("Add", total, part), parts)


def _padded_for_tiles(node: Node, tile: Sequence[int]) -> Value:
    """Pad the input as the convolution does, and for the zeros that fill up the last tiles."""
    kernel, pads = parameters.kernel(node), list(agreed_pads(node))
    for axis in (0, 1):
        pads[axis + 2] += math.ceil(kernel[axis] / tile[axis]) * tile[axis] - kernel[axis]
    return zero_padded(node.inputs[0], pads, node.opset)


def _tile_conv(
    node: Node, padded: Value, corner: Sequence[int], last: Sequence[int], tile: Sequence[int]
) -> Value:
    """Convolve with the kernel's tile that begins at `corner`. The first tile adds the bias.

    `last` is the corner of the last tile. No two tiles share a Slice, which TIDL cannot import.
    """
    weights, x = node.inputs[1], padded
    for axis in (0, 1):
        unread = last[axis] - corner[axis]
        if last[axis] > 0:
            x = narrow(x, axis + 2, corner[axis], -unread if unread else END)

    def cut(value: Array) -> Array:
        grown = np.pad(value, [(0, 0), (0, 0), (0, tile[0]), (0, tile[1])])
        return grown[:, :, corner[0] : corner[0] + tile[0], corner[1] : corner[1] + tile[1]]

    return like(
        node, x, derived(weights, (*weights.dims[:2], *tile), cut),
        None if any(corner) else node.operand(2), auto_pad=None, kernel_shape=tile, pads=[0] * 4,
    )  # fmt: skip
