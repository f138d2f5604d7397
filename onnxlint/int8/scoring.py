"""Compare a rounded run with the exact one, for each tensor and each part of an output.

The measure is the signal-to-noise ratio in dB: the variance of the exact values over the mean
squared error. At 0 dB the result says no more than a constant would.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from onnxlint.emulation.probes import Feed
from onnxlint.emulation.side_by_side import side_by_side
from onnxlint.int8.parts import Labels
from onnxlint.int8.rounding import Rounding, WithoutStoredSteps
from onnxlint.int8.saturation import all_logits
from onnxlint.model.graph import Node, Tensor
from onnxlint.model.ort.interpreter import Interpreter, Values
from onnxlint.model.weights import Array

CLEAN_DB = 99.0
"""The signal of a tensor without any error. No figure is above it, or below its negative."""
_FEWEST_VALUES = 4
_FLOAT_NOISE = 1e-6
_MOST_COLUMNS = 4
"""A last axis this short often holds quantities with units of their own, such as x, y and angle."""
_MOST_INNER_VALUES = 2048
"""A larger tensor inside the network is judged by about this many of its values."""
_MASKED = 1e30
"""A value this large is a mask, and is left out."""


class Sums(NamedTuple):
    """The sums from which a signal follows. Those of several frames add up."""

    values: float = 0
    total: float = 0
    squares: float = 0
    squared_error: float = 0
    total_error: float = 0
    products: float = 0
    """The sum of each exact value times its error."""

    def plus(self, other: "Sums") -> "Sums":
        return Sums(*(mine + theirs for mine, theirs in zip(self, other, strict=True)))

    @property
    def mean(self) -> float:
        return self.total / self.values

    @property
    def variance(self) -> float:
        return self.squares / self.values - self.mean**2

    @property
    def signal_db(self) -> float | None:
        """The signal, or None if the exact values vary too little to have one."""
        if self.values < _FEWEST_VALUES:
            return None
        spread = self.squares - self.total * self.mean
        if spread <= _FLOAT_NOISE**2 * self.squares:
            return None
        if self.squared_error == 0:
            return CLEAN_DB
        decibels = 10 * (math.log10(spread) - math.log10(self.squared_error))
        return min(max(decibels, -CLEAN_DB), CLEAN_DB)

    @property
    def likeness(self) -> float:
        """The correlation of the rounded values with the exact ones; 0 if either is constant."""
        exact_spread = self.squares - self.total**2 / self.values
        error_spread = self.squared_error - self.total_error * self.total_error / self.values
        shared = self.products - self.total * self.total_error / self.values
        rounded_spread = exact_spread + 2 * shared + error_spread
        if not (exact_spread > 0 and _FLOAT_NOISE * exact_spread < rounded_spread < math.inf):
            return 0.0
        return (exact_spread + shared) / math.sqrt(exact_spread * rounded_spread)


class Part(NamedTuple):
    """An output, or some of its values."""

    output: str
    source: str = ""
    """The tensor that a Concat joined into the output."""
    column: int | None = None


@dataclass
class Scores:
    """The sums of one frame or of several."""

    tensors: dict[str, Sums] = field(default_factory=dict)
    parts: dict[Part, Sums] = field(default_factory=dict)
    logits: dict[str, Sums] = field(default_factory=dict)
    """The logits before they are stored, since clipping the largest of them does no harm."""

    def add(self, other: "Scores") -> None:
        for name, sums in other.tensors.items():
            self.tensors[name] = sums.plus(self.tensors.get(name, Sums()))
        for part, sums in other.parts.items():
            self.parts[part] = sums.plus(self.parts.get(part, Sums()))
        for name, sums in other.logits.items():
            self.logits[name] = sums.plus(self.logits.get(name, Sums()))


class _KeepingLogits:
    """A Rounding that also keeps the latest node's logits as they were computed."""

    def __init__(self, rounding: Rounding, logits: set[Tensor]) -> None:
        self._rounding, self._logits = rounding, logits
        self.computed: dict[Tensor, Array] = {}

    def round_operands(self, node: Node, operands: Values) -> Values:
        return self._rounding.round_operands(node, operands)

    def round_results(self, node: Node, results: Values) -> Values:
        pairs = zip(node.outputs, results, strict=True)
        self.computed = {
            tensor: self._rounding.corrected(tensor.name, value)
            for tensor, value in pairs
            if tensor in self._logits
        }
        return self._rounding.round_results(node, results)


def score(interpreter: Interpreter, feed: Feed, rounding: Rounding, budget_factor: float) -> Scores:
    """Run one feed with and without rounding, and compare the two."""
    scores, labels = Scores(), Labels(interpreter)
    device = _KeepingLogits(rounding, all_logits(interpreter.graph))
    steps = side_by_side(interpreter, feed, device, budget_factor, WithoutStoredSteps())
    for exact, rounded in steps:
        labels.follow(exact)
        for position, value in enumerate(exact.results):
            tensor = exact.node.outputs[position]
            if not (isinstance(value, np.ndarray) and value.dtype.kind in "fiub" and value.size):
                continue
            # A node fails on rounded values where those are indices, and it then gives nothing.
            held = rounded.results[position] if rounded.results else np.zeros_like(value)
            if tensor.name in rounding.wraps:
                # A near tie moves an index far without any harm, so only its wrapping counts.
                scores.tensors[tensor.name] = _sums(value, value % rounding.wraps[tensor.name])
            elif held.shape != value.shape:
                continue
            else:
                scores.tensors[tensor.name] = _thinned_sums(value, held)
                if tensor in device.computed:
                    scores.logits[tensor.name] = _thinned_sums(value, device.computed[tensor])
            if tensor.is_output and held.shape == value.shape:
                scores.parts.update(_parts(tensor, value, held, labels))
    return scores


def _parts(
    output: Tensor, exact: Array, held: Array, labels: Labels
) -> Iterator[tuple[Part, Sums]]:
    yield Part(output.name), _sums(exact, held)
    if output in labels.of:
        order = np.argsort(labels.of[output], axis=None, kind="stable")
        ends = np.cumsum(np.bincount(labels.of[output].ravel()))
        for source, places in zip(labels.sources, np.split(order, ends[:-1]), strict=False):
            if places.size:
                sums = _sums(exact.ravel()[places], held.ravel()[places])
                yield Part(output.name, source.name), sums
    if exact.ndim and 1 < exact.shape[-1] <= _MOST_COLUMNS:
        for column in range(exact.shape[-1]):
            yield Part(output.name, column=column), _sums(exact[..., column], held[..., column])


def _thinned_sums(exact: Array, held: Array) -> Sums:
    stride = exact.size // _MOST_INNER_VALUES | 1
    return _sums(exact.ravel()[::stride], held.ravel()[::stride])


def _sums(exact: Array, held: Array) -> Sums:
    exact, held = exact.astype(np.float64).ravel(), held.astype(np.float64).ravel()
    squares = _dot(exact, exact)
    if not squares < _MASKED**2:
        comparable = np.abs(exact) < _MASKED
        exact, held = exact[comparable], held[comparable]
        squares = _dot(exact, exact)
    error = held - exact
    squared_error = _dot(error, error)
    if math.isnan(squared_error):
        squared_error = math.inf
    total, total_error = float(exact.sum()), float(error.sum())
    return Sums(exact.size, total, squares, squared_error, total_error, _dot(exact, error))


def _dot(first: Array, second: Array) -> float:
    """Sum the products. `np.dot` would wake a pool of threads, which costs more than it saves."""
    return float(np.einsum("i,i", first, second))
