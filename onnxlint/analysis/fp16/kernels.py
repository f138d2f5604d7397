"""Values that exist only inside a kernel, computed from its operands and its result."""

from collections.abc import Callable

import numpy as np

from onnxlint.analysis.fp16.formats import is_float, peak
from onnxlint.model.graph import Node
from onnxlint.model.interpreter import Step
from onnxlint.model.weights import Array
from onnxlint.targets.fp16_schema import Measure

_PARTS = 8


def measure_inside(step: Step, measure: Measure, limit: float) -> float:
    """0 for an op that has no such value. It may also be 0 if it is sure to be within `limit`."""
    if not (is_float(step.operands[0]) and is_float(step.results[0])):
        return 0
    return _MEASURES[measure](step, limit)


def _deviations(node: Node, x: Array) -> Array | None:
    """What a norm squares, with each group that it sums along the last axis."""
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


def _square(step: Step, limit: float) -> float:
    x = step.operands[0]
    deviations = _deviations(step.node, x) if 2 * peak(x) > limit**0.5 else None
    return 0 if deviations is None else peak(deviations) * peak(deviations)


def _sum_of_squares(step: Step, limit: float) -> float:
    if step.node.op == "ReduceL2":
        return peak(step.results[0]) * peak(step.results[0])
    deviations = _deviations(step.node, step.operands[0])
    return 0 if deviations is None else peak(np.square(deviations).sum(-1, dtype=np.float64))


def _sum_of_exponentials(step: Step, limit: float) -> float:
    node, result = step.node, step.results[0]
    if node.op == "ReduceLogSumExp":
        return float(np.exp(min(float(result.max()), 700)))
    if node.op != "Softmax" or result.size <= limit:
        return 0
    axis = node.get("axis")
    if node.opset < 13:
        result, axis = result.reshape(*result.shape[:axis], -1), -1
    return peak(1 / result.max(axis, keepdims=True))  # The largest term is exp(0).


def _matrices(step: Step) -> tuple[Array, Array]:
    a, b = step.operands[:2]
    a, b = a.T if step.node.get("transA") else a, b.T if step.node.get("transB") else b
    return a, b[:, None] if b.ndim == 1 else b


def _partial_sum(step: Step, limit: float) -> float:
    """The running sum at each eighth of the way. A kernel may add in another order."""
    if step.node.op not in ("MatMul", "Gemm"):
        return 0
    a, b = _matrices(step)
    if peak(np.abs(a).sum(-1, keepdims=True)) * peak(b) <= limit:
        return 0
    running, largest = np.zeros((), a.dtype), 0.0
    width = -(-a.shape[-1] // _PARTS)
    for start in range(0, a.shape[-1] - width, width):
        running = running + a[..., start : start + width] @ b[..., start : start + width, :]
        largest = max(largest, peak(running))
    return largest


def _whole_number_sum(step: Step, limit: float) -> float:
    total = peak(step.results[0])
    counts = total > limit and all(np.array_equal(x, np.rint(x)) for x in step.operands[:2])
    return total if counts else 0


_MEASURES: dict[Measure, Callable[[Step, float], float]] = {
    "square": _square,
    "sum-of-squares": _sum_of_squares,
    "sum-of-exponentials": _sum_of_exponentials,
    "partial-sum": _partial_sum,
    "whole-number-sum": _whole_number_sum,
}
