"""Rewrites of pools and reductions, mostly into several smaller steps."""

import math
from collections.abc import Iterator, Sequence
from functools import reduce
from typing import cast

import numpy as np

from onnxlint.errors import NotApplicableError
from onnxlint.fix.expression import Value, Weights, like, narrow, op, reshape, swap
from onnxlint.fix.rewrites._convolution import Convolution, output_size, plane_of
from onnxlint.fix.rewrites._shared import agreed_pads, is_dilated, odd_square, sum_as_product
from onnxlint.model import parameters
from onnxlint.model.dtypes import NUMPY_FLOATS
from onnxlint.model.graph import Node, Tensor

_GLOBAL_POOLS = {"ReduceMean": "GlobalAveragePool", "ReduceMax": "GlobalMaxPool"}
_SUMS = ("ReduceMean", "ReduceSum")
_LONGEST_STEP = 13


def max_pool_steps(node: Node) -> Iterator[Value]:
    """A large MaxPool becomes a chain of 3x3 and 2x2 pools.

    Its window and its strides must be square. Unequal pads become equal, and Slices drop the
    surplus outputs.
    """
    kernel, strides = parameters.kernel(node), parameters.strides(node)
    if len(kernel) != 2 or is_dilated(node):
        return
    if kernel[0] != kernel[1] or strides[0] != strides[1]:
        return
    size, stride, pads = kernel[0], strides[0], list(agreed_pads(node))
    if node.get("ceil_mode") and stride > 1:
        for axis in (2, 3):
            reach = (node.outputs[0].dim(axis) - 1) * stride + size
            pads[axis] = max(reach - node.inputs[0].dim(axis) - pads[axis - 2], 0)
    if max(pads) >= size:  # Runtimes disagree on whether a window of nothing but padding counts.
        return
    kept: dict[int, range] = {}
    if node.inputs[0].static:
        pads, kept = _evened_pads(node, pads)
    steps = _windows_and_strides(size, stride, is_padded=any(pads))
    y: Value = node.inputs[0]
    for index, (window, step) in enumerate(steps):
        # Pads come early, so that no plane is too small, and by one where that is enough.
        room = sum(later - 1 for later, _ in steps[index + 1 :])
        now = [min(pad, max(1, pad - room)) for pad in pads]
        pads = [pad - used for pad, used in zip(pads, now, strict=True)]
        y = op("MaxPool", y, kernel_shape=[window] * 2, strides=[step] * 2, pads=now)
    for axis, wanted in kept.items():
        y = narrow(y, axis, wanted.start, wanted.stop)
    if len(steps) > 1:
        yield y


def _evened_pads(pool: Node, pads: list[int]) -> tuple[list[int], dict[int, range]]:
    """Return equal pads for a square pool, and the wanted outputs on each axis that gets others.

    TIDL shifts a window with unequal pads, or with pads above half of its size.
    """
    size, stride = parameters.kernel(pool)[0], parameters.strides(pool)[0]
    even, kept = [], {}
    for axis in (2, 3):
        begin, end = pads[axis - 2], pads[axis]
        length, wanted = pool.inputs[0].dim(axis), pool.outputs[0].dim(axis)
        is_enough = output_size(length + 2 * begin, size, stride) >= wanted
        first = 0 if is_enough else math.ceil((end - begin) / stride)
        pad = begin + first * stride
        if pad > size // 2:
            raise NotApplicableError("its pads cannot be made equal")
        if output_size(length + 2 * pad, size, stride) > wanted:
            kept[axis] = range(first, first + wanted)
        even.append(pad)
    return even * 2, kept


def _windows_and_strides(size: int, stride: int, *, is_padded: bool) -> list[tuple[int, int]]:
    """Return the window and the stride of each pool in the chain.

    After a stride of 2, each further element of a window covers two of the input.
    """
    steps = []
    while stride % 2 == 0 and stride > 2 and size > 1 and not is_padded:
        steps.append((2 + size % 2, 2))
        size, stride = size // 2, stride // 2
    while size > 3:
        steps.append((3, 1))
        size -= 2
    return [*steps, (size, stride)]


def long_pool_steps(node: Node) -> Iterator[Value]:
    """A MaxPool with a long side becomes a chain of pools of at most 13 on each side."""
    kernel, pads = list(parameters.kernel(node)), list(agreed_pads(node))
    if max(kernel) <= _LONGEST_STEP or is_dilated(node) or node.get("ceil_mode"):
        return
    if any(pad >= size for pad, size in zip(pads, kernel * 2, strict=True)):
        return
    y: Value = node.inputs[0]
    while max(kernel) > _LONGEST_STEP:
        step = [_LONGEST_STEP if size > _LONGEST_STEP else 1 for size in kernel]
        now = [min(pad, size - 1) for pad, size in zip(pads, step * 2, strict=True)]
        y = op("MaxPool", y, kernel_shape=step, strides=[1] * len(step), pads=now)
        kernel = [size - used + 1 for size, used in zip(kernel, step, strict=True)]
        pads = [pad - used for pad, used in zip(pads, now, strict=True)]
    yield like(node, y, auto_pad=None, kernel_shape=kernel, pads=pads)


def global_pool_steps(node: Node) -> Iterator[Value]:
    """A pool over a whole plane becomes a reduction of the flattened plane, or one for each axis.

    A mean can also become one MatMul for each axis.
    """
    x = node.inputs[0]
    if not node.op.startswith("Global"):
        covers_plane = parameters.kernel(node) == tuple(x.dim(axis) for axis in range(2, x.rank))
        if not covers_plane or any(agreed_pads(node)) or is_dilated(node):
            return
        yield op(f"Global{node.op}", x)
    kind = "ReduceMax" if "Max" in node.op else "ReduceMean"
    yield from _reductions(kind, x, range(2, x.rank), keeps_axes=True)


def average_pool_steps(node: Node) -> Iterator[Value]:
    """An AveragePool becomes a chain of 2x2 pools, a mean, or a depthwise convolution.

    If its divisor leaves out the pads, a Mul after the convolution corrects the border.
    """
    x, kernel, strides = node.inputs[0], parameters.kernel(node), parameters.strides(node)
    pads = agreed_pads(node)
    if len(kernel) != 2:
        return
    if is_dilated(node):
        if not node.get("ceil_mode") and (node.get("count_include_pad") or not any(pads)):
            yield _averaging_conv(node, pads)
        return
    if node.get("ceil_mode"):
        rests = ((x.dim(a + 2) + pads[a] + pads[a + 2] - kernel[a]) % strides[a] for a in (0, 1))
        if any(rests):  # The last window hangs over the edge.
            return
    windows_adjoin = kernel == strides and not any(pads)
    if windows_adjoin and kernel[0] == kernel[1] and kernel[0] in (4, 8, 16, 32, 64):
        y: Value = x
        for _ in range(int(math.log2(kernel[0]))):
            y = op("AveragePool", y, kernel_shape=[2, 2], strides=[2, 2], pads=pads)
        yield y
    if windows_adjoin and x.static and x.size == math.prod(kernel) * node.outputs[0].size:
        dims = node.outputs[0].dims
        rows, columns = math.prod(dims[:3]), dims[3]
        windows = swap(reshape(x, [rows, kernel[0], columns, kernel[1]]), 4, 1, 2)
        flat = reshape(windows, [rows, columns, math.prod(kernel)])
        yield reshape(op("ReduceMean", flat, axes=[2], keepdims=1), dims)
    y = _averaging_conv(node, pads)
    if any(pads) and not node.get("count_include_pad"):
        y = op("Mul", y, _border_factors(node))
    yield y


def _averaging_conv(node: Node, pads: Sequence[int]) -> Value:
    """Build the depthwise Conv, with an odd square kernel, that averages over a pool's window."""
    x, kernel, strides = node.inputs[0], parameters.kernel(node), parameters.strides(node)
    channels, dtype = x.dim(1), str(x.dtype)
    shape = (channels, 1, *kernel)
    box = Weights(dtype, shape, lambda: np.full(shape, 1 / math.prod(kernel), dtype))
    conv = Convolution(
        x, plane_of(x), box, None, channels, kernel, pads, strides, parameters.dilations(node),
        opset=node.opset,
    )  # fmt: skip
    return conv.with_kernel(odd_square(kernel))


def _border_factors(node: Node) -> Weights:
    """Return, for each window of a pool, its size divided by the size of its part in the input."""
    x, y, factors = node.inputs[0], node.outputs[0], []
    for window, stride in zip(parameters.windows(node), parameters.strides(node), strict=True):
        starts = np.arange(y.dim(window.axis)) * stride - window.pad_before
        inside = np.minimum(starts + window.span, x.dim(window.axis)) - np.maximum(starts, 0)
        if inside.min() < 1:
            raise NotApplicableError("a window holds nothing but padding")
        factors.append(window.span / inside)
    shape = (1, 1, y.dim(2), y.dim(3))
    return Weights(str(x.dtype), shape, lambda: np.outer(*factors).astype(x.dtype).reshape(shape))


def reduce_steps(node: Node) -> Iterator[Value]:
    """A reduction becomes a global pool, one over merged axes, or steps over one axis each."""
    x, keeps_axes = node.inputs[0], bool(node.get("keepdims"))
    axes = [axis + x.rank for axis in parameters.axes_from_end(node)]
    if not axes:
        return
    if axes == [2, 3] and x.rank == 4 and node.op in _GLOBAL_POOLS and x.dtype in NUMPY_FLOATS:
        pooled = op(_GLOBAL_POOLS[node.op], x)
        yield pooled if keeps_axes else op("Squeeze", pooled, axes=axes)
    yield from _reductions(node.op, x, axes, keeps_axes=keeps_axes)


def _reductions(kind: str, x: Tensor, axes: Sequence[int], *, keeps_axes: bool) -> Iterator[Value]:
    """Yield the ways to reduce x over one axis at a time. `axes` are sorted and not negative."""
    if x.static and kind in _SUMS:
        yield from _sums_between_reshapes(kind, x, axes, keeps_axes=keeps_axes)
    for y in _steps_at_same_rank(kind, x, axes):
        yield y if keeps_axes else op("Squeeze", y, axes=axes)


def _sums_between_reshapes(
    kind: str, x: Tensor, axes: Sequence[int], *, keeps_axes: bool
) -> Iterator[Value]:
    """Yield sums or means that are each followed by a Reshape which gives all sizes.

    Without that Reshape, TIDL hands the shape of a reduction's input on to the next layers.
    """
    result = [size for axis, size in enumerate(x.dims) if axis not in axes]
    if keeps_axes:
        result = [1 if axis in axes else size for axis, size in enumerate(x.dims)]
    first, last = axes[0], axes[-1]
    are_adjacent = last - first + 1 == len(axes)
    if len(axes) > 1 and are_adjacent:
        merged = [*x.dims[:first], math.prod(x.dims[first : last + 1]), *x.dims[last + 1 :]]
        yield reshape(op(kind, reshape(x, merged), axes=[first], keepdims=1), result)
    y: Value = x
    dims = list(x.dims)
    for axis in reversed(axes):
        dims[axis] = 1
        y = reshape(op(kind, y, axes=[axis], keepdims=1), result if axis == first else list(dims))
    yield y


def _steps_at_same_rank(kind: str, x: Tensor, axes: Sequence[int]) -> Iterator[Value]:
    """Yield the reductions that need no Reshape, and so no static shape."""
    rank = x.rank

    def in_place(y: Value, axis: int) -> Value:
        return op(kind, y, axes=[axis], keepdims=1)

    def on_height(y: Value, axis: int) -> Value:
        reduced = op(kind, swap(y, rank, axis, -2), axes=[rank - 2], keepdims=1)
        return swap(reduced, rank, axis, -2)

    def by_product(y: Value, axis: int) -> Value:
        share = 1 / max(x.dim(axis), 1) if kind == "ReduceMean" else 1
        return sum_as_product(y, x, axis, share)

    yield reduce(in_place, reversed(axes), cast(Value, x))
    if rank < 2:
        return
    if kind in ("ReduceMax", "ReduceMin"):
        yield reduce(on_height, axes, cast(Value, x))
    elif x.dtype in NUMPY_FLOATS:
        yield reduce(by_product, reversed(axes), cast(Value, x))
