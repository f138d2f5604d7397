"""Rewrites of Resize. Sampling positions follow the formulas of ONNX's specification."""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from onnxlint.errors import NotApplicableError, UnknownError
from onnxlint.fix.expression import Value, Weights, join, like, narrow, op, swap
from onnxlint.fix.rewrites._shared import batch_size
from onnxlint.model.dtypes import NUMPY_FLOATS
from onnxlint.model.graph import Node
from onnxlint.model.parameters import resize_axes, resize_request, resize_scales
from onnxlint.model.weights import Array

_LARGEST_MATRIX = 2**20
_LONGEST_AXIS = 2**16


def resize_higher_rank(node: Node) -> Iterator[Value]:
    """A rank-3 Resize runs at rank 5 or 4, between Unsqueeze and Squeeze.

    Rank 5 comes first, since it keeps every bit in ONNX Runtime.
    """
    mode = node.get("coordinate_transformation_mode")
    if node.inputs[0].rank != 3 or mode == "tf_crop_and_resize":
        return
    if node.get("mode") == "linear":
        # ONNX Runtime has one kernel for ranks 3 and 5, so that every bit stays the same. A
        # vocoder resizes a phase, whose last bit can change the waveform.
        yield _with_new_axes(node, 0, count=2)
    # At rank 4, kernels scale only the last two axes.
    yield _with_new_axes(node, 0 if _scales_channels(node) else 2, count=1)


def _with_new_axes(node: Node, at: int, count: int) -> Value:
    """Run the Resize with `count` axes of size 1 inserted before the axis `at`."""
    name = "sizes" if node.operand("sizes") else "scales"
    if (given := node.operand(name)) is None:
        raise NotApplicableError("it has neither sizes nor scales")
    ones, changes = np.ones(count, given.dtype), dict[str, Any]()
    if "axes" in node.attributes or node.get("keep_aspect_ratio_policy", "stretch") != "stretch":
        axes = [axis % 3 for axis in resize_axes(node)]
        changes["axes"] = [axis + count if axis >= at else axis for axis in axes]
    elif given.fixed:
        changes[name] = np.insert(given.value, at, ones)
    else:
        head = [narrow(given, 0, 0, at)] if at else []
        changes[name] = op("Concat", *head, ones, narrow(given, 0, at) if at else given, axis=0)
    new = range(at, at + count)
    return op("Squeeze", like(node, op("Unsqueeze", node.inputs[0], axes=new), **changes), axes=new)


def _scales_channels(node: Node) -> bool:
    """Tell whether a rank-3 Resize is known to change the size of its middle axis."""
    try:
        return resize_scales(node).get(-2, 1) != 1
    except UnknownError:
        return False


def resize_nearest(node: Node) -> Iterator[Value]:
    """A nearest Resize that only repeats pixels takes its plainest form, or is a DepthToSpace.

    The plainest form is `asymmetric` with `floor`.
    """
    x = node.inputs[0]
    if node.get("mode") != "nearest":
        return
    factors = []
    for axis, positions in _positions_by_axis(node).items():
        if axis < -2:
            return
        factor, rest = divmod(len(positions), x.dim(axis))
        taken = _nearest_indices(node, positions, x.dim(axis))
        if rest or not np.array_equal(taken, np.arange(len(taken)) // factor):
            return
        factors.append(factor)
    empty = np.zeros(0, np.float32) if node.opset < 13 else None
    yield op(
        "Resize", x, empty, scales=[*[1.0] * (x.rank - 2), *factors], mode="nearest",
        coordinate_transformation_mode="asymmetric", nearest_mode="floor",
    )  # fmt: skip
    is_one_image = x.rank == 4 and batch_size(x) == 1  # TIDL's DepthToSpace is wrong on more.
    if is_one_image and factors[0] == factors[1] and 1 < factors[0] <= 4:
        yield op("DepthToSpace", join([x] * factors[0] ** 2, 1), blocksize=factors[0])


def resize_as_matmul(node: Node) -> Iterator[Value]:
    """A linear or nearest Resize becomes one product with an interpolation matrix for each axis.

    This serves `align_corners` too, and adds compute.
    """
    x = node.inputs[0]
    if x.dtype not in NUMPY_FLOATS or node.get("mode") not in ("linear", "nearest"):
        return
    y: Value = x
    for axis, positions in _positions_by_axis(node).items():
        size = x.dim(axis)
        if size * len(positions) > _LARGEST_MATRIX:
            return
        if node.get("mode") == "nearest":
            positions = _nearest_indices(node, positions, size)
        if not np.array_equal(positions, np.arange(size)):
            compute = partial(_matrix, positions, size, str(x.dtype))
            matrix = Weights(str(x.dtype), (size, len(positions)), compute)
            y = swap(op("MatMul", swap(y, x.rank, axis, -1), matrix), x.rank, axis, -1)
    if y is not x:
        yield y


def _matrix(positions: Array, size: int, dtype: str) -> Array:
    """Return the matrix that interpolates an axis of `size` elements linearly at `positions`."""
    distances = np.abs(np.arange(size)[:, None] - positions.clip(0, size - 1))
    weights: Array = np.maximum(1 - distances, 0).astype(dtype)
    return weights


def _positions_by_axis(node: Node) -> dict[int, Array]:
    """Return where each output element lies in the input, by the axis counted from the end.

    The axes are the last two, after any others that are resized.
    """
    x, y = node.inputs[0], node.outputs[0]
    is_plain = node.get("keep_aspect_ratio_policy", "stretch") == "stretch"
    if x.rank < 2 or not is_plain or node.get("antialias"):
        raise NotApplicableError("it is no plain resize")
    if given := resize_request(node, "scales"):
        outer = [axis for axis, scale in given.items() if axis < -2 and scale != 1]
    else:
        outer = [axis for axis in range(-x.rank, -2) if x.dim(axis) != y.dim(axis)]
    axes = [*outer, -2, -1]
    return {axis: _positions(node, x.dim(axis), y.dim(axis), given.get(axis)) for axis in axes}


def _positions(node: Node, size: int, count: int, scale: float | None) -> Array:
    """Return where each of `count` output elements lies on an input axis of `size` elements."""
    if size <= 0 or count <= 0 or count > _LONGEST_AXIS:
        raise NotApplicableError("an axis is empty or too long")
    if scale and int(np.float32(scale) * np.float32(size)) != count:
        raise NotApplicableError("rounding decides the size of the output")
    index, scale = np.arange(count, dtype=float), scale or count / size
    match node.get("coordinate_transformation_mode", "asymmetric"):
        case "asymmetric":
            return index / scale
        case "align_corners" if math.isclose(size * scale, count):
            return index * (size - 1) / max(count - 1, 1)
        case "pytorch_half_pixel" if count == 1:
            return index
        case "half_pixel" | "pytorch_half_pixel":
            return (index + 0.5) / scale - 0.5
    raise NotApplicableError("its coordinates are of another kind")


def _nearest_indices(node: Node, positions: Array, size: int) -> Array:
    """Round positions to the elements that a nearest Resize takes.

    Raises NotApplicableError where a position is so near a step that a runtime's rounding would
    decide.
    """
    mode = node.get("nearest_mode", "floor")
    shifted = positions + {"round_prefer_floor": -0.5, "round_prefer_ceil": 0.5}.get(mode, 0)
    is_whole = len(positions) % size == 0 or size % len(positions) == 0
    is_corners = node.get("coordinate_transformation_mode") == "align_corners"
    inner = shifted[1:-1] if is_corners else shifted[1:]  # An aligned corner is never in doubt.
    on_step = np.abs(inner - inner.round()) < 1e-4
    is_close_call = on_step.any() and (is_corners or not is_whole)
    rounds_up = node.opset < 11 and len(positions) < size
    if is_close_call or rounds_up:
        raise NotApplicableError("rounding decides which element it takes")
    rounding = np.floor if mode in ("floor", "round_prefer_ceil") else np.ceil
    indices: Array = rounding(shifted.round(6)).clip(0, size - 1).astype(np.int64)
    return indices
