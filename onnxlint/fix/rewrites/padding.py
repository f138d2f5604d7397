"""Rewrites that take the padding out of a convolution or a pool."""

from collections.abc import Iterator
from dataclasses import replace
from functools import reduce

import numpy as np

from onnxlint.fix.expression import END, Value, derived, join, like, narrow, op, stored
from onnxlint.fix.rewrites._convolution import Convolution
from onnxlint.fix.rewrites._shared import agreed_pads, is_dilated, zero_padded
from onnxlint.model import parameters
from onnxlint.model.dtypes import NUMPY_FLOATS
from onnxlint.model.graph import Node

_WIDEST_SHIFTED_POOL = 3


def drop_idle_taps(node: Node) -> Iterator[Value]:
    """A convolution loses the rows and columns of its kernel that only ever see padding.

    For example, a 3x3 kernel with a dilation of 36 is a 1x1 kernel on a plane of 32x32.
    """
    conv, weights = Convolution.of(node), node.inputs[1]
    rows, columns = kept = [
        _taps_in_use(conv, axis, node.outputs[0].dim(axis + 2)) for axis in (0, 1)
    ]
    kernel = [len(rows), len(columns)]
    if kernel == list(conv.kernel):
        return
    pads = list(conv.pads)
    for axis, taps in enumerate(kept):
        pads[axis] -= taps.start * conv.dilations[axis]
        pads[axis + 2] -= (conv.kernel[axis] - taps.stop) * conv.dilations[axis]
    cropped = derived(
        weights,
        [*weights.dims[:2], *kernel],
        lambda value: value[:, :, rows.start : rows.stop, columns.start : columns.stop],
    )
    dilations = [1, 1] if kernel == [1, 1] else conv.dilations
    smaller = replace(conv, weights=cropped, kernel=kernel, pads=pads, dilations=dilations)
    yield smaller.with_kernel(kernel)


def _taps_in_use(conv: Convolution, axis: int, outputs: int) -> range:
    """Return the taps of one axis, less those at each end that lie in the pad in every window."""
    size, dilation, count = conv.plane[axis], conv.dilations[axis], conv.kernel[axis]
    if not isinstance(size, int):
        return range(count)
    before, after = conv.pads[axis], conv.pads[axis + 2]
    last_window = (outputs - 1) * conv.strides[axis]
    # A tap goes only if the pad has room for it, since a pad cannot be negative.
    first, stop = 0, count
    while first + 1 < stop:
        is_idle = last_window + first * dilation < before
        if not is_idle or (first + 1) * dilation > before:
            break
        first += 1
    while first + 1 < stop:
        is_idle = (stop - 1) * dilation >= before + size
        if not is_idle or (count - stop + 1) * dilation > after:
            break
        stop -= 1
    return range(first, stop)


def pad_before_conv(node: Node) -> Iterator[Value]:
    """A convolution's padding becomes a Pad node.

    The Pad adds one row too many and a Slice drops it, so that no importer merges the Pad back.
    """
    conv = Convolution.of(node)
    if any(conv.pads):
        yield conv.after_pad(conv.kernel)


def max_of_shifts(node: Node) -> Iterator[Value]:
    """A small MaxPool of stride 1 becomes the Max of shifted copies, on each axis.

    The copies are made by Slice and Concat. They repeat the edge where the pool has padding, so a
    dilated pool may have none.
    """
    kernel, pads = parameters.kernel(node), agreed_pads(node)
    if max(parameters.strides(node)) > 1 or (is_dilated(node) and any(pads)):
        return
    if not 1 < max(kernel) <= _WIDEST_SHIFTED_POOL:
        return
    y: Value = node.inputs[0]
    for axis, window in enumerate(kernel, 2):
        size, count = node.inputs[0].dim(axis), node.outputs[0].dim(axis)
        before = pads[axis - 2]
        if max(before, pads[axis - 2 + len(kernel)]) >= window:
            return
        starts = [tap * parameters.dilations(node)[axis - 2] - before for tap in range(window)]
        shifts = [_shifted(y, axis, size, range(start, start + count)) for start in starts]
        y = reduce(lambda most, shift: op("Max", most, shift), shifts)
    yield y


def repeat_edges(node: Node) -> Iterator[Value]:
    """A MaxPool loses its pads, and the edges of its input are repeated in their place."""
    x, pads = node.inputs[0], agreed_pads(node)
    if not any(pads) or is_dilated(node):
        return
    y: Value = x
    for window, stride in zip(parameters.windows(node), parameters.strides(node), strict=True):
        size, first = x.dim(window.axis), -window.pad_before
        last = first + (node.outputs[0].dim(window.axis) - 1) * stride
        if first + window.span <= 0 or last >= size:  # That window holds nothing but padding.
            return
        y = _shifted(y, window.axis, size, range(first, max(last + window.span, size)))
    yield like(node, y, pads=[0] * len(pads), auto_pad=None, ceil_mode=None)


def _shifted(x: Value, axis: int, size: int, positions: range) -> Value:
    """Take these positions of an axis. Those beyond an end repeat the element at that end."""
    inside = [position for position in positions if 0 <= position < size]
    first, last = narrow(x, axis, 0, 1), narrow(x, axis, size - 1, size)
    parts: list[Value] = [first for position in positions if position < 0]
    if inside:
        parts.append(x if len(inside) == size else narrow(x, axis, inside[0], inside[-1] + 1))
    parts += [last for position in positions if position >= size]
    return join(parts, axis)


def crop_as_slice(node: Node) -> Iterator[Value]:
    """A Pad's negative pads become Slices. If it has positive ones too, it must add a constant."""
    x, pads = node.inputs[0], node.get("pads")
    if min(pads, default=0) >= 0 or (max(pads) > 0 and node.get("mode") != "constant"):
        return
    axes = node.get("axes", range(x.rank))
    y: Value = x
    for axis, begin, end in zip(axes, pads[: len(axes)], pads[len(axes) :], strict=True):
        if min(begin, end) < 0:
            y = narrow(y, axis % x.rank, max(-begin, 0), end if end < 0 else END)
    yield like(node, y, pads=[max(pad, 0) for pad in pads]) if max(pads) > 0 else y


def whole_patches(node: Node) -> Iterator[Value]:
    """A convolution whose stride equals its kernel reads a plane that its windows fill exactly.

    Its pads become a Pad, and Slices drop the rows and columns that no window reaches.
    """
    conv = Convolution.of(node)
    if tuple(conv.kernel) != tuple(conv.strides) or is_dilated(node):
        return
    if node.inputs[1].dtype not in NUMPY_FLOATS:
        return
    top, left, bottom, right = conv.pads
    if any(conv.pads):  # With a row too many, there is a Slice, and no importer merges the Pad.
        bottom += 1
    x = zero_padded(conv.x, [top, left, bottom, right], node.opset)
    for axis, added in ((2, top + bottom), (3, left + right)):
        reached = node.outputs[0].dim(axis) * conv.strides[axis - 2]
        if reached < node.inputs[0].dim(axis) + added:
            x = narrow(x, axis, 0, reached)
    if x is not conv.x:
        # TIDL reads a bias for such a Conv even if it has none.
        zeros = np.zeros(node.inputs[1].dim(0), node.inputs[1].dtype)
        yield replace(conv, x=x, bias=conv.bias or stored(zeros), pads=[0, 0, 0, 0]).as_it_is()
