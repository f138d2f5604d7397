"""Run a model with its tensors rounded as a target rounds them, beside the FP32 reference."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from onnxlint.analysis.fp16 import formats
from onnxlint.analysis.fp16.masks import SMALLEST_MASK
from onnxlint.analysis.fp16.probes import Feed
from onnxlint.model.graph import Node
from onnxlint.model.interpreter import Interpreter, Values
from onnxlint.model.weights import Array
from onnxlint.targets.fp16_schema import Beyond


class Ceiling(NamedTuple):
    max: float
    beyond: Beyond


class Rounding(NamedTuple):
    results: dict[str, Ceiling]
    operands: dict[tuple[int, int], Ceiling]
    """By node index and position: constants, and what comes from outside FP16."""
    masked: set[str]
    nan_is_zero: bool
    range_only: bool = False
    """Leaves every digit, so that all error comes from overflow."""


@dataclass
class Emulation:
    errors: dict[str, float]
    """By tensor: the largest difference over the reference's peak; infinite if a value is not."""
    output_error: float | None
    """The worst of the outputs; None if the reference reached none."""


def emulate(interpreter: Interpreter, feed: Feed, rounding: Rounding) -> Emulation:
    def in_fp16(node: Node, operands: Values) -> Values:
        operands = [
            _store(value, rounding.operands.get((node.index, position)), rounding)
            for position, value in enumerate(operands)
        ]
        results = zip(node.outputs, interpreter.compute(node, operands), strict=True)
        return [_store(value, rounding.results.get(t.name), rounding) for t, value in results]

    errors = {}
    for exact, rounded in zip(interpreter.run(feed), interpreter.run(feed, in_fp16), strict=True):
        for position, value in enumerate(exact.results):
            name = exact.node.outputs[position].name
            if not rounded.results:
                errors[name] = math.inf
            elif isinstance(value, np.ndarray):
                errors[name] = _error(value, rounded.results[position], name in rounding.masked)
    outputs = [errors[t.name] for t in interpreter.graph.outputs if t.name in errors]
    return Emulation(errors, max(outputs, default=None))


def _store(value: Array, ceiling: Ceiling | None, rounding: Rounding) -> Array:
    if ceiling is None or not formats.is_float(value):
        return value
    if not -ceiling.max <= value.min() <= value.max() <= ceiling.max:  # True of a NaN too.
        size = {"infinity": math.inf, "largest": ceiling.max, "zero": 0.0}[ceiling.beyond]
        value = np.where(np.abs(value) > ceiling.max, np.copysign(size, value), value)
        if rounding.nan_is_zero:
            value[np.isnan(value)] = 0
    return value if rounding.range_only else formats.rounded(value)


def _error(exact: Array, rounded: Array, masked: bool) -> float:
    if exact.shape != rounded.shape:
        return 1.0
    if not formats.is_float(exact):
        return float(np.mean(exact != rounded)) if exact.size else 0.0
    bound = SMALLEST_MASK if masked else math.inf
    if not -bound < exact.min() <= exact.max() < bound:
        comparable = np.abs(exact) < bound
        exact, rounded = np.where(comparable, exact, 0), np.where(comparable, rounded, 0)
    difference = np.asarray(rounded - exact)
    largest = max(float(difference.max()), -float(difference.min()))
    return largest / (formats.peak(exact) or 1) if math.isfinite(largest) else math.inf
