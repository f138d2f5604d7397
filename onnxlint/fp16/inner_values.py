"""Work out the sums and squares that a kernel holds inside, which no tensor shows."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from onnxlint.emulation.arrays import is_float, peak
from onnxlint.model.graph import Node
from onnxlint.model.ort.interpreter import Step
from onnxlint.model.weights import Array
from onnxlint.targets.number_formats import Quantity

_PARTS = 8
"""A running sum is looked at after each of so many parts of its terms."""
_LARGEST_EXPONENT = 700
"""The exponential of a larger number would overflow even a Python float."""


class InnerValue(NamedTuple):
    """A sum or a square inside one node's kernel, and the limit that it must keep."""

    node_index: int
    quantity: Quantity
    limit: float


def inner_peak(step: Step, inner: InnerValue) -> float:
    """Return how large a value inside a kernel became in one step.

    It is 0 for an op that has no such value, and may be 0 where it is surely within its limit.
    """
    if not is_float(step.operands[0]):
        return 0
    if inner.quantity != "box-area" and not is_float(step.results[0]):
        return 0
    return _PEAK_OF[inner.quantity](step, inner.limit)


def _square(step: Step, limit: float) -> float:
    x = step.operands[0]
    if 2 * peak(x) <= math.sqrt(limit):  # No value lies further than that from the mean.
        return 0
    deviations = _deviations(step.node, x)
    return 0 if deviations is None else peak(deviations) * peak(deviations)


def _sum_of_squares(step: Step, limit: float) -> float:
    if step.node.op == "ReduceL2":
        return peak(step.results[0]) * peak(step.results[0])
    deviations = _deviations(step.node, step.operands[0])
    return 0 if deviations is None else peak(np.square(deviations).sum(-1, dtype=np.float64))


def _deviations(node: Node, x: Array) -> Array | None:
    """Return the values that a norm squares, with each group that it sums on the last axis."""
    match node.op:
        case "LayerNormalization" | "RMSNormalization" | "SimplifiedLayerNormalization":
            groups = x.reshape(*x.shape[: node.get("axis", -1)], -1)
        case "InstanceNormalization":
            groups = x.reshape(*x.shape[:2], -1)
        case "GroupNormalization":
            groups = x.reshape(len(x), node.get("num_groups"), -1)
        case "LpNormalization" if node.get("p") == 2:
            groups = np.moveaxis(x, node.get("axis"), -1)
        case _:
            return None
    centred = node.op in ("LayerNormalization", "InstanceNormalization", "GroupNormalization")
    return groups - groups.mean(axis=-1, keepdims=True) if centred else groups


def _sum_of_exponentials(step: Step, limit: float) -> float:
    node, result = step.node, step.results[0]
    if node.op == "ReduceLogSumExp":
        return float(np.exp(min(float(result.max()), _LARGEST_EXPONENT)))
    if node.op != "Softmax" or result.size <= limit:
        return 0
    axis = node.get("axis")
    if node.opset < 13:
        result, axis = result.reshape(*result.shape[:axis], -1), -1
    return peak(1 / result.max(axis, keepdims=True))  # The largest term is exp(0).


def _partial_sum(step: Step, limit: float) -> float:
    """Return the largest running sum of a matrix product. A kernel may add in another order."""
    if step.node.op not in ("MatMul", "Gemm"):
        return 0
    a, b = _matrices(step)
    if peak(np.abs(a).sum(-1, keepdims=True)) * peak(b) <= limit:
        return 0
    running, largest = np.zeros((), a.dtype), 0.0
    width = math.ceil(a.shape[-1] / _PARTS)
    for start in range(0, a.shape[-1] - width, width):
        running = running + a[..., start : start + width] @ b[..., start : start + width, :]
        largest = max(largest, peak(running))
    return largest


def _matrices(step: Step) -> tuple[Array, Array]:
    """Return the two factors of a MatMul or a Gemm, as they are multiplied."""
    a, b = step.operands[:2]
    if step.node.get("transA"):
        a = a.T
    if step.node.get("transB"):
        b = b.T
    if b.ndim == 1:
        b = b[:, None]
    return a, b


def _whole_number_sum(step: Step, limit: float) -> float:
    """Return the peak of the result, if it is past the limit and a sum of whole numbers."""
    total = peak(step.results[0])
    if total <= limit:
        return 0
    are_whole = all(np.array_equal(x, np.rint(x)) for x in step.operands[:2])
    return total if are_whole else 0


def _box_area(step: Step, limit: float) -> float:
    """Return the area of the largest box that a NonMaxSuppression reads."""
    if step.node.op != "NonMaxSuppression":
        return 0
    boxes = step.operands[0].astype(np.float64)
    sides = boxes[..., 2:]
    if not step.node.get("center_point_box"):  # Then a box is two opposite corners.
        sides = sides - boxes[..., :2]
    return peak(sides.prod(axis=-1))


_PEAK_OF: dict[Quantity, Callable[[Step, float], float]] = {
    "box-area": _box_area,
    "square": _square,
    "sum-of-squares": _sum_of_squares,
    "sum-of-exponentials": _sum_of_exponentials,
    "partial-sum": _partial_sum,
    "whole-number-sum": _whole_number_sum,
}
