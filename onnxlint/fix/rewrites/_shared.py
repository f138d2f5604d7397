"""Helpers that the rewrites of several topics use."""

import math
from collections.abc import Sequence

import numpy as np

from onnxlint.errors import NotApplicableError
from onnxlint.fix.expression import (
    Value,
    Weights,
    derived,
    join,
    narrow,
    op,
    reshape,
    reshaped,
    swap,
)
from onnxlint.model import parameters
from onnxlint.model.graph import Node, Shape, Tensor, is_static


def is_dilated(node: Node) -> bool:
    return max(parameters.dilations(node)) > 1


def agreed_pads(node: Node) -> tuple[int, ...]:
    """Return a window's pads. Raise NotApplicableError if runtimes disagree on its `auto_pad`."""
    if parameters.pads_to_same_size(node):
        windows = zip(parameters.kernel(node), parameters.strides(node), strict=True)
        if is_dilated(node) or any(size < stride for size, stride in windows):
            raise NotApplicableError("runtimes pad such a window differently")
    return parameters.pads(node)


def next_odd(size: int) -> int:
    """Return the size if it is odd, and else the one after it."""
    return size if size % 2 == 1 else size + 1


def odd_square(kernel: Sequence[int]) -> tuple[int, int]:
    """Return the smallest square kernel of odd side that holds this one."""
    side = next_odd(max(kernel))
    return side, side


def around_axis(dims: Sequence[int], axis: int) -> tuple[int, int]:
    """Return the products of the sizes before an axis, and of those after it."""
    return math.prod(dims[:axis]), math.prod(dims[axis + 1 :])


def as_channels(dims: Sequence[int], axis: int) -> list[int]:
    """Return the shape of rank 4 in which `axis` is the channel axis, with no element moved."""
    before, after = around_axis(dims, axis)
    return [before, dims[axis], 1, after]


def is_outer_axis(shape: Shape | None, axis: int) -> bool:
    """Tell whether an axis lies before the last three of a static shape, after a size above 1.

    Some importers merge such axes, so a Slice of one is written at rank 3.
    """
    if shape is None or not is_static(shape):
        return False
    return axis < len(shape) - 3 and any(size != 1 for size in shape[:axis])


def at_rank_3(x: Value, dims: Sequence[int], axis: int) -> Value:
    """Merge the axes before `axis`, and those after it."""
    before, after = around_axis(dims, axis)
    return reshape(x, [before, dims[axis], after])


def zero_padded(x: Value, pads: Sequence[int], opset: int) -> Value:
    """Pad the height and the width of a rank-4 tensor. `pads` are in the order of a Conv's."""
    if not any(pads):
        return x
    value = 0 if opset >= 11 else None
    return op("Pad", x, pads=[0, 0, *pads[:2], 0, 0, *pads[2:]], constant_value=value)


def take_strided(x: Value, dims: Sequence[int], axis: int, taken: range) -> Value:
    """Compute `x[taken]` along `axis`, for a positive step, with Slices that have no step.

    `dims` is the shape of x. The axis is cut into rows of one step each, so that the wanted
    elements are one column.
    """
    step, count, size = taken.step, len(taken), dims[axis]
    if is_outer_axis(tuple(dims), axis):
        before, after = around_axis(dims, axis)
        picked = take_strided(at_rank_3(x, dims, axis), [before, size, after], 1, taken)
        return reshape(picked, [*dims[:axis], count, *dims[axis + 1 :]])
    begin = min(taken.start, size - count * step)
    if begin < 0:  # The last row is cut short, so its element is taken by itself.
        last = narrow(x, axis, taken[-1], taken[-1] + 1)
        return last if count == 1 else join([take_strided(x, dims, axis, taken[:-1]), last], axis)
    rows = x if count * step == size else narrow(x, axis, begin, begin + count * step)
    before, after = around_axis(dims, axis)
    column = taken.start - begin
    picked = narrow(reshape(rows, [before, count, step, after]), 2, column, column + 1)
    return reshape(picked, [*dims[:axis], count, *dims[axis + 1 :]])


def sum_as_product(y: Value, x: Tensor, axis: int, share: float = 1) -> Value:
    """Add up one axis, and keep it, by a MatMul. y has the type, the rank and that size of x."""
    size, dtype = x.dim(axis), str(x.dtype)
    column = Weights(dtype, (size, 1), lambda: np.full((size, 1), share, dtype))
    return swap(op("MatMul", swap(y, x.rank, axis, -1), column), x.rank, axis, -1)


def batch_size(x: Tensor) -> int:
    """Return the size of the first axis, or 1 if it is not known."""
    size = x.shape[0] if x.shape else None
    return size if isinstance(size, int) else 1


def broadcast_to(x: Tensor, shape: tuple[int, ...], dims: Sequence[int]) -> Value:
    """Broadcast a norm's scale or bias to the normalised `shape`, and reshape that to `dims`."""
    if math.prod(x.dims[: -len(shape)]) != 1:
        raise NotApplicableError("its values vary along an axis that is not normalised")
    if x.size == math.prod(shape):
        return reshaped(x, dims)
    own = x.dims[-len(shape) :]
    return derived(x, dims, lambda value: np.broadcast_to(value.reshape(own), shape))
