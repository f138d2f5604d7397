"""Rewrites of ops that cut, join or pad tensors, into plain Slices and Concats."""

from collections.abc import Iterator
from functools import partial
from itertools import accumulate, chain, pairwise
from typing import Any

import numpy as np

from onnxlint.errors import NotApplicableError
from onnxlint.fix.expression import END, Value, Weights, join, like, narrow, op, reshape
from onnxlint.fix.rewrites._shared import as_channels, at_rank_3, is_outer_axis, take_strided
from onnxlint.model.dtypes import NUMPY_FLOATS
from onnxlint.model.graph import Node
from onnxlint.model.limits import SMALL_ELEMENTS

_MOST_SLICES = 16
_MOST_OPERANDS = 16
_MOST_COPIES = 16
_PAD_MODES = ("constant", "edge", "reflect", "wrap")
_WIDEST_COPIED_PAD = 8
_LARGEST_FILL = 2**22


def slice_steps(node: Node) -> Iterator[Value]:
    """A Slice becomes Slices of one axis each, without steps.

    A step becomes Reshape, Slice, Reshape.
    """
    x, starts = node.inputs[0], node.get("starts")
    axes, steps = node.get("axes", range(len(starts))), node.get("steps", [1] * len(starts))
    if min(steps, default=0) < 1:
        return
    windows = list(zip(axes, starts, node.get("ends"), steps, strict=True))
    # Steps come first, since they need the sizes, which `dims` tracks only through them.
    windows.sort(key=lambda window: window[-1], reverse=True)
    dims = list(x.dims) if max(steps) > 1 else []
    y: Value = x
    for axis, start, end, step in windows:
        if step > 1:
            taken = range(dims[axis])[start:end:step]
            if not taken:
                return
            y, dims[axis] = take_strided(y, dims, axis % x.rank, taken), len(taken)
        elif start or end < END:
            y = narrow(y, axis % x.rank, start, end)
    if y is not x:
        yield y


def gather_as_slices(node: Node) -> Iterator[Value]:
    """A Gather with constant indices becomes Slices.

    The indices may make up at most 16 runs of consecutive values.
    """
    x, indices = node.inputs
    if not 0 < indices.size <= SMALL_ELEMENTS:
        return
    axis = node.get("axis") % x.rank
    runs: list[list[int]] = []
    for index in indices.value.ravel().tolist():
        if index < 0:
            index += x.dim(axis)
        if not 0 <= index < END:
            return
        if runs and runs[-1][1] == index:
            runs[-1][1] += 1
        else:
            runs.append([index, index + 1])
    if len(runs) > _MOST_SLICES:
        return
    if is_outer_axis(x.shape, axis):
        merged = at_rank_3(x, x.dims, axis)
        parts = [narrow(merged, 1, start, end) for start, end in runs]
        yield reshape(join(parts, 1), node.outputs[0].dims)
        return
    y = join([narrow(x, axis, start, end) for start, end in runs], axis)
    if indices.rank == 0:
        yield op("Squeeze", y, axes=[axis])
    else:
        yield y if indices.rank == 1 else reshape(y, node.outputs[0].dims)


def split_as_slices(node: Node) -> Iterator[tuple[Value, ...]]:
    """A Split becomes one Slice for each part."""
    x = node.inputs[0]
    axis = node.get("axis") % x.rank
    if None in node.results:
        return
    bounds = list(pairwise(accumulate((part.dim(axis) for part in node.outputs), initial=0)))
    if is_outer_axis(x.shape, axis):
        merged = at_rank_3(x, x.dims, axis)
        parts = zip(bounds, node.outputs, strict=True)
        yield tuple(reshape(narrow(merged, 1, *ends), part.dims) for ends, part in parts)
    else:
        yield tuple(narrow(x, axis, start, end) for start, end in bounds)


def nest_concat(node: Node) -> Iterator[Value]:
    """A Concat of many tensors becomes a Concat of Concats, of at most 16 each."""
    parts: list[Value] = list(node.inputs)
    if len(parts) <= _MOST_OPERANDS:
        return
    while len(parts) > 1:
        starts = range(0, len(parts), _MOST_OPERANDS)
        parts = [join(parts[at : at + _MOST_OPERANDS], node.get("axis")) for at in starts]
    yield parts[0]


def tile_as_concat(node: Node) -> Iterator[Value]:
    """A Tile becomes one Concat for each axis that it repeats.

    An axis may have up to 16 copies.
    """
    repeats = node.get("repeats")
    if repeats and min(repeats) > 0 and 1 < max(repeats) <= _MOST_COPIES:
        y: Value = node.inputs[0]
        for axis, count in enumerate(repeats):
            y = join([y] * count, axis)
        yield y


def explicit_pad_value(node: Node) -> Iterator[Value]:
    """A Pad with zeros gets that value, and the pads of every axis, written out."""
    x, given = node.inputs[0], node.get("pads")
    axes = node.get("axes", range(x.rank))
    if len(given) != 2 * len(axes):
        return
    pads = np.zeros((2, x.rank), np.int64)
    pads[:, list(axes)] = np.reshape(given, (2, -1))
    is_constant = node.get("mode") == "constant" and x.dtype in NUMPY_FLOATS
    value = node.operand("constant_value") or (0 if is_constant else None)
    if node.opset >= 11:
        yield like(node, x, None, None, None, pads=pads.ravel(), constant_value=value)


def pad_as_concat(node: Node) -> Iterator[Value]:
    """A Pad becomes a Concat, with Slices of the tensor's edge or with a constant.

    Reflect, edge and wrap pads may be up to 8 wide. If the target needs it, each Concat is on the
    channel axis, between Reshapes.
    """
    if node.get("mode") not in _PAD_MODES or node.inputs[0].rank == 0:
        return
    if any(pads := node.get("pads")) and min(pads) >= 0:
        yield _padded(node, on_channels=False)
        yield _padded(node, on_channels=True)


def _padded(node: Node, *, on_channels: bool) -> Value:
    """Pad one axis after another. With `on_channels`, each is first made axis 1 at rank 4."""
    x, pads = node.inputs[0], node.get("pads")
    sides = _filled_sides if node.get("mode") == "constant" else _copied_sides
    axes = node.get("axes", range(x.rank))
    y: Value = x
    shape: list[Any] = list(x.dims if on_channels else x.shape or ())
    for axis, begin, end in zip(axes, pads[: len(axes)], pads[len(axes) :], strict=True):
        if begin or end:
            axis %= x.rank
            view, along, size = shape, axis, x.dim(axis)
            if on_channels:
                view, along = as_channels(shape, axis), 1
                y = reshape(y, view)
            before, after = sides(node, y, view, along, (begin, end))
            if sides is _filled_sides:  # TIDL takes only one constant in a Concat.
                y = join([join([*before, y], along), *after], along)
            else:
                y = join([*before, y, *after], along)
            shape[axis] = size + begin + end
    return reshape(y, shape) if on_channels else y


def _copied_sides(
    node: Node, y: Value, shape: Any, axis: int, pads: tuple[int, int]
) -> list[list[Value]]:
    """Return the Slices of y that go before it, and those that go after it."""
    size, mode = shape[axis], node.get("mode")
    if max(pads) > _WIDEST_COPIED_PAD or (mode != "edge" and max(pads) >= size):
        raise NotApplicableError("the pad is too wide")
    sources = np.pad(np.arange(size), pads, mode).tolist()
    sides = sources[: pads[0]], sources[pads[0] + size :]
    edge: dict[int, Value] = {i: narrow(y, axis, i, i + 1) for i in chain(*sides)}
    return [[edge[index] for index in side] for side in sides]


def _filled_sides(
    node: Node, y: Value, shape: Any, axis: int, pads: tuple[int, int]
) -> list[list[Value]]:
    """Return the constant that goes before y, and the one that goes after it, each in a list."""
    dtype, value = str(node.inputs[0].dtype), node.get("constant_value", node.get("value", 0))
    if node.outputs[0].size > _LARGEST_FILL:
        raise NotApplicableError("the constant would be too large")
    blocks = [(*shape[:axis], pad, *shape[axis + 1 :]) for pad in pads]
    fills = [Weights(dtype, block, partial(np.full, block, value, dtype)) for block in blocks]
    return [[fill] if fill.size else [] for fill in fills]
