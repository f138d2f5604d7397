"""Find the range of each tensor on the samples, as a toolchain's calibration does."""

import math
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from onnxlint.emulation.arrays import peak
from onnxlint.emulation.budget import metered
from onnxlint.emulation.probes import Feed
from onnxlint.int8.rounding import Rounding
from onnxlint.model.graph import Node
from onnxlint.model.ort.interpreter import INNER_STEPS, Interpreter, Values
from onnxlint.model.weights import Array

_GROUP = 64
"""Trimming looks at the extremes of groups of this many values, which saves sorting them all."""


class Span(NamedTuple):
    """The extremes of a tensor on one frame, with and without its outliers."""

    low: float
    high: float
    trimmed_low: float
    trimmed_high: float


class Frame(NamedTuple):
    """What one run in FP32 showed."""

    spans: dict[str, Span]
    failure: str
    """Why a node could not be run, if one could not."""


def record(interpreter: Interpreter, feed: Feed, trimmed: float, budget_factor: float) -> Frame:
    """Run one feed, and keep the span of each tensor. `trimmed` is the share of outliers."""
    spans = {name: _span(value, trimmed) for name, value in feed.items() if _has_numbers(value)}
    failure = ""
    steps = interpreter.run(feed, inner_steps=INNER_STEPS * budget_factor)
    for step in metered(steps, budget_factor):
        if step.failure and not failure:
            failure = f"{step.node.op} {step.node.name!r} fails in ONNX Runtime: {step.failure}"
        for tensor, value in zip(step.node.outputs, step.results, strict=False):
            if _has_numbers(value):
                spans[tensor.name] = _span(value, trimmed)
    return Frame(spans, failure)


def record_rounded(
    interpreter: Interpreter, feed: Feed, rounding: Rounding, trimmed: float, budget_factor: float
) -> dict[str, Span]:
    """Run one feed with rounding, and keep the span that each result has before it is stored."""
    spans = {}

    def round_results(node: Node, results: Values) -> Values:
        for tensor, value in zip(node.outputs, results, strict=True):
            if tensor.name in rounding.results and _has_numbers(value):
                spans[tensor.name] = _span(rounding.corrected(tensor.name, value), trimmed)
        return rounding.round_results(node, results)

    inner_steps = INNER_STEPS * budget_factor
    steps = interpreter.run(feed, rounding.round_operands, round_results, inner_steps)
    for _ in metered(steps, budget_factor):
        pass
    return spans


def _has_numbers(value: object) -> bool:
    return isinstance(value, np.ndarray) and value.dtype.kind in "fiu" and value.size > 0


def _span(value: Array, trimmed: float) -> Span:
    outliers = int(value.size * trimmed)
    if 0 < outliers < value.size // _GROUP:
        flat = value.ravel()
        groups = flat[: flat.size - flat.size % _GROUP].reshape(_GROUP, -1)
        lows = np.partition(groups.min(axis=0), outliers)
        highs = np.partition(groups.max(axis=0), -1 - outliers)
        rest = flat[groups.size :]
        low, high = rest.min(initial=lows.min()), rest.max(initial=highs.max())
        span = Span(float(low), float(high), float(lows[outliers]), float(highs[-1 - outliers]))
    else:
        span = Span(*[float(value.min()), float(value.max())] * 2)
    if all(map(math.isfinite, span)):
        return span
    # An infinite mask is as bad as the largest finite one.
    largest = float(np.finfo(np.float32).max) if np.isinf(value).any() else peak(value)
    return Span(*np.nan_to_num(span, nan=0, posinf=largest, neginf=-largest).tolist())


class Calibration:
    """The spans of every tensor on every frame."""

    def __init__(self, frames: Iterable[Mapping[str, Span]]) -> None:
        self._spans: dict[str, list[Span]] = {}
        for frame in frames:
            for name, span in frame.items():
                self._spans.setdefault(name, []).append(span)

    def __contains__(self, name: str) -> bool:
        return name in self._spans

    def extremes(self, name: str) -> tuple[float, float]:
        spans = self._spans[name]
        return min(span.low for span in spans), max(span.high for span in spans)

    def mean(self, name: str, is_trimmed: bool) -> tuple[float, float]:
        """Return the mean over the frames of each frame's lowest value, and of its highest."""
        means = Span(*np.mean(self._spans[name], axis=0).tolist())
        return (means.trimmed_low, means.trimmed_high) if is_trimmed else (means.low, means.high)

    def peak(self, name: str) -> float:
        """Return the largest magnitude of a tensor, which is 0 if no frame reached it."""
        return max(map(abs, self.extremes(name))) if name in self else 0.0
