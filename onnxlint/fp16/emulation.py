"""Run a model with its tensors rounded as a target rounds them, beside the FP32 reference."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from onnxlint.emulation import arrays
from onnxlint.emulation.probes import Feed
from onnxlint.emulation.side_by_side import side_by_side
from onnxlint.fp16 import number_format
from onnxlint.fp16.masks import SMALLEST_MASK
from onnxlint.model.graph import Node, Tensor
from onnxlint.model.ort.interpreter import Interpreter, Values
from onnxlint.model.weights import Array
from onnxlint.targets.number_formats import Beyond

HARMFUL = 0.1
"""A relative error well above what rounding alone causes."""


class Ceiling(NamedTuple):
    """The largest magnitude that a tensor can hold, and what a larger one becomes."""

    max: float
    beyond: Beyond


class Rounding(NamedTuple):
    """The tensors that an emulation rounds, and how it rounds them."""

    results: dict[str, Ceiling]
    """The ceiling of each tensor that an FP16 node computes, by name."""
    operands: dict[tuple[int, int], Ceiling]
    """The ceiling of each constant or FP32 operand, by node index and position."""
    masked: set[str]
    nan_is_zero: bool
    range_only: bool = False
    """Whether to keep every digit, so that all error comes from overflow."""

    def round_operands(self, node: Node, operands: Values) -> Values:
        return [
            _store(value, self.operands.get((node.index, position)), self)
            for position, value in enumerate(operands)
        ]

    def round_results(self, node: Node, results: Values) -> Values:
        pairs = zip(node.outputs, results, strict=True)
        return [_store(value, self.results.get(t.name), self) for t, value in pairs]


@dataclass
class Emulation:
    """How far an emulated run strayed from the reference."""

    errors: dict[str, float]
    """Each tensor's largest difference over its true peak; infinite after an infinity or NaN."""
    output_error: float | None
    """The largest error of any output; None if the reference cannot tell."""


def emulate(
    interpreter: Interpreter, feed: Feed, rounding: Rounding, budget_factor: float
) -> Emulation:
    """Run one feed with and without rounding, and compare every tensor."""
    errors: dict[str, float] = {}
    unsure: set[Tensor] = set()
    for exact, rounded in side_by_side(interpreter, feed, rounding, budget_factor):
        for position, value in enumerate(exact.results):
            tensor = exact.node.outputs[position]
            if not rounded.results:
                errors[tensor.name] = math.inf
            elif isinstance(value, np.ndarray):
                error = _error(value, rounded.results[position], tensor.name in rounding.masked)
                errors[tensor.name] = max(error, errors.get(tensor.name, 0))
            # A loop that ran in one piece was not rounded, and a NaN is no reference.
            follows_unsure = not unsure.isdisjoint(exact.node.reads)
            if rounded.is_cut or follows_unsure or _is_lost(tensor, value):
                unsure.add(tensor)
    for tensor in unsure:
        if errors.get(tensor.name, 0) < HARMFUL:
            errors.pop(tensor.name, None)
    outputs = interpreter.graph.outputs
    worst = max((errors[t.name] for t in outputs if t.name in errors), default=None)
    if worst is not None and worst < HARMFUL and not unsure.isdisjoint(outputs):
        worst = None
    return Emulation(errors, worst)


def _is_lost(tensor: Tensor, exact: Array) -> bool:
    """Tell whether the reference is NaN throughout, or is an output with any NaN."""
    if not (arrays.is_float(exact) and np.isnan(exact.max())):
        return False
    return tensor.is_output or bool(np.isnan(exact).all())


def _store(value: Array, ceiling: Ceiling | None, rounding: Rounding) -> Array:
    """Return a value as the target would hold it."""
    if ceiling is None or not arrays.is_float(value):
        return value
    is_in_range = value.min() >= -ceiling.max and value.max() <= ceiling.max  # A NaN is not.
    if not is_in_range:
        size = {"infinity": math.inf, "largest": ceiling.max, "zero": 0.0}[ceiling.beyond]
        value = np.where(np.abs(value) > ceiling.max, np.copysign(size, value), value)
        if rounding.nan_is_zero:
            value[np.isnan(value)] = 0
    return value if rounding.range_only else number_format.rounded(value)


def _error(exact: Array, rounded: Array, masked: bool) -> float:
    """Return the relative error of a tensor, or the share of its integers that differ."""
    if exact.shape != rounded.shape:
        return 1.0
    if not arrays.is_float(exact):
        return float(np.mean(exact != rounded)) if exact.size else 0.0
    bound = SMALLEST_MASK if masked else math.inf
    is_all_comparable = exact.min() > -bound and exact.max() < bound
    if not is_all_comparable:
        comparable = np.abs(exact) < bound
        exact, rounded = np.where(comparable, exact, 0), np.where(comparable, rounded, 0)
    difference = np.asarray(rounded - exact)
    largest = max(float(difference.max()), -float(difference.min()))
    if not math.isfinite(largest):
        return math.inf
    return largest / (arrays.peak(exact) or 1)
