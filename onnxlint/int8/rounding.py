"""Round the values of a run as an integer device holds them. This runs in the child process."""

import math
import uuid
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from onnxlint.emulation.arrays import is_float, peak
from onnxlint.int8.weights import clipped_peak, clipping_limit
from onnxlint.model.graph import Node, Tensor
from onnxlint.model.ort.interpreter import Values
from onnxlint.model.weights import Array
from onnxlint.targets.number_formats import WeightClipping

OperandKey = tuple[str, str]
"""The names of a node's first output and of one of its operands."""
_KEPT_BYTES = 128 * 2**20
"""How many bytes of rounded weights are kept from one frame to the next."""


def operand_key(node: Node, operand: Tensor) -> OperandKey:
    return node.outputs[0].name, operand.name


class Grid(NamedTuple):
    """The values that a tensor can hold: the multiples of `step` from `low` to `high`."""

    step: float
    low: float
    high: float

    def round(self, value: Array) -> Array:
        if not is_float(value):
            return value
        # Unlike `clip`, `fmax` also replaces NaN, which an integer cannot hold.
        held: Array = np.fmax(value, self.low, out=np.empty_like(value))
        np.minimum(held, self.high, out=held)
        held /= self.step
        np.rint(held, out=held)
        held *= self.step
        return held


class Constant(NamedTuple):
    """How the device stores one constant. Its step follows from its own values."""

    bits: int
    is_power_of_two: bool
    clipping: WeightClipping | None
    channel_axis: int = 0
    is_per_channel: bool = False
    gain: Array | None = None
    """The factors that are folded into its channels before it is rounded."""
    least_step: float = 0.0
    """The finest step at which the layer's bias still fits."""
    is_stretched: bool = False
    """Whether what is left of it after clipping is scaled up to its former range."""

    def round(self, value: Array) -> Array:
        if not is_float(value):
            return value
        gain = self._broadcast_gain(value)
        folded = value if gain is None else value * gain
        step, levels = self._step(folded), 2 ** (self.bits - 1)
        held: Array = folded / step
        np.rint(held, out=held)
        np.clip(held, -levels, levels - 1, out=held)
        # The nodes after it still apply the gain, so it is taken out again.
        held *= step if gain is None else step / np.where(gain == 0, 1, gain)
        return self._stretched(value, held) if self.is_stretched else held

    def coarsest_step(self, value: Array) -> float:
        gain = self._broadcast_gain(value)
        return float(self._step(value if gain is None else value * gain).max())

    def _other_axes(self, value: Array) -> tuple[int, ...]:
        return tuple(axis for axis in range(value.ndim) if axis != self.channel_axis)

    def _broadcast_gain(self, value: Array) -> Array | None:
        if self.gain is None or (self.gain == 1).all():
            return None
        return np.expand_dims(self.gain, self._other_axes(value)).astype(value.dtype)

    def _stretched(self, value: Array, held: Array) -> Array:
        """Scale a clipped constant by the power of two that gives it back its peak."""
        largest = peak(value)
        limit = clipping_limit(value, largest, self.clipping, self.bits)
        if limit == largest:
            return held
        if limit < 0:  # The bounds have crossed, so every value becomes the lower one.
            held = np.full_like(held, -limit)
        stretch = 2.0 ** math.ceil(math.log2(largest / abs(limit)))
        return np.asarray(held * stretch)

    def _step(self, folded: Array) -> Array:
        if self.is_per_channel:
            reach = np.abs(folded).max(axis=self._other_axes(folded), keepdims=True)
        else:
            reach = np.asarray(clipped_peak(folded, peak(folded), self.clipping, self.bits))
        if self.is_power_of_two:
            reach = 2 ** np.ceil(np.log2(reach))
        step = np.maximum(reach / 2 ** (self.bits - 1), max(self.least_step, 1e-30))
        return np.asarray(step, folded.dtype)


class Correction(NamedTuple):
    """Turns the exact result of a layer into the one that its rounded gains and shifts give."""

    offset: Array
    factor: Array = np.ones(())

    def apply(self, value: Array) -> Array:
        if not is_float(value):
            return value
        if (self.factor != 1).any():
            value = value * self.factor.astype(value.dtype)
        return np.asarray(value + self.offset.astype(value.dtype))


@dataclass
class Rounding:
    """The number format of one network: what it rounds, and to which values."""

    results: dict[str, Grid] = field(default_factory=dict)
    entering: dict[OperandKey, Grid] = field(default_factory=dict)
    """The tensors that come from the CPU, which only the device's nodes get rounded."""
    constants: dict[OperandKey, Constant] = field(default_factory=dict)
    corrections: dict[str, Correction] = field(default_factory=dict)
    open_clips: set[str] = field(default_factory=set)
    """The outputs of the Clips that only their grid bounds."""
    wraps: dict[str, int] = field(default_factory=dict)
    """The number at which each index starts again from 0."""
    key: uuid.UUID = field(default_factory=uuid.uuid4)
    _unclipped: dict[str, Array] = field(default_factory=dict)

    def round_operands(self, node: Node, operands: Values) -> Values:
        if node.outputs[0].name in self.open_clips:
            self._unclipped = {node.outputs[0].name: operands[0]}
        pairs = zip(node.reads, operands, strict=True)
        return [self._operand(operand_key(node, tensor), value) for tensor, value in pairs]

    def round_results(self, node: Node, results: Values) -> Values:
        pairs = zip(node.outputs, results, strict=True)
        return [self._result(tensor.name, value) for tensor, value in pairs]

    def corrected(self, name: str, value: Array) -> Array:
        """Return a result as the device computes it, before it is stored."""
        value = self._unclipped.get(name, value)
        return self.corrections[name].apply(value) if name in self.corrections else value

    def _operand(self, key: OperandKey, value: Array) -> Array:
        if key in self.entering:
            return self.entering[key].round(value)
        if key not in self.constants:
            return value
        kept = _kept_weights(self.key)
        if key in kept.arrays:
            return kept.arrays[key]
        rounded = self.constants[key].round(value)
        if kept.size + rounded.nbytes <= _KEPT_BYTES:
            kept.arrays[key] = rounded
            kept.size += rounded.nbytes
        return rounded

    def _result(self, name: str, value: Array) -> Array:
        if name in self.wraps:
            return np.asarray(value % self.wraps[name])
        value = self.corrected(name, value)
        return self.results[name].round(value) if name in self.results else value


@dataclass
class _KeptWeights:
    arrays: dict[OperandKey, Array] = field(default_factory=dict)
    size: int = 0


@lru_cache(maxsize=1)
def _kept_weights(key: uuid.UUID) -> _KeptWeights:
    """Return the store for the latest Rounding, which reaches the child anew with each frame."""
    return _KeptWeights()


class WithoutStoredSteps:
    """The reference for a quantised model: its activations keep their ranges, and every digit.

    The ranges stay because a quantiser drops a Relu or a Clip that its range implies.
    """

    def __init__(self) -> None:
        self._unrounded: dict[Tensor, Array] = {}

    def round_operands(self, node: Node, operands: Values) -> Values:
        is_quantiser = node.op == "QuantizeLinear" and not node.inputs[0].constant
        if is_quantiser and is_float(operands[0]) and operands[1].size == 1:
            value, scale, *rest = operands
            zero = rest[0].reshape(()) if rest else np.zeros((), np.uint8)
            if zero.dtype.kind in "iu":
                limits, step = np.iinfo(zero.dtype), scale.item()
                low, high = ((end - int(zero)) * step for end in (limits.min, limits.max))
                self._unrounded[node.outputs[0]] = np.asarray(np.clip(value, low, high))
        return operands

    def round_results(self, node: Node, results: Values) -> Values:
        if node.op != "DequantizeLinear" or node.inputs[0] not in self._unrounded:
            return results
        quantised = node.inputs[0]
        value = self._unrounded[quantised]
        if node is quantised.consumers[-1]:
            del self._unrounded[quantised]
        return [value]
