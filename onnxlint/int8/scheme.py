"""Choose the step and the range of each tensor that the device holds, from the calibration."""

import math
from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from onnxlint.analysis.flow import made_by
from onnxlint.analysis.layers import FusedLayer
from onnxlint.errors import UnknownError
from onnxlint.int8.calibration import Calibration
from onnxlint.int8.network import KEEP_VALUES, WIDE_BITS, Network, keeps_step
from onnxlint.int8.rounding import Constant, Correction, Grid, Rounding, operand_key
from onnxlint.int8.sizes import SQUASHING
from onnxlint.int8.weights import (
    Kernel,
    affine_steps,
    along_channels,
    gain_and_shift,
    kernel_of,
    rounded_constants,
)
from onnxlint.model.dtypes import FLOATS
from onnxlint.model.extremes import widened
from onnxlint.model.graph import Node, Tensor
from onnxlint.model.weights import Array

_NEVER_NEGATIVE = ("Relu", "Sigmoid", "HardSigmoid", "Softmax")
_KEEP_SIGN = KEEP_VALUES | {"Concat", "Add", "Mul", "AveragePool", "GlobalAveragePool", "Resize"}
_SHIFT_STEPS = 32767 / 127
"""A narrow shift is added in 16 bits, in units of the input's step times the gain's. So it can be
at most this many of the input's steps, times the largest gain."""
_SHIFT_LOSS = math.sqrt(2)
"""A step that is the accumulator's times a power of two is 1 to 2 times the finest. The true
factor follows from every earlier scale, so the emulation takes the middle."""


def rounding_for(network: Network, calibration: Calibration) -> Rounding:
    """Say how an emulation must round each result and each operand."""
    rounding = Rounding()
    for node in network.nodes:
        if node.op in network.rules.narrow_indices:
            rounding.wraps[node.outputs[0].name] = 2 ** network.bits(node.outputs[0])
    if not network.has_stored_scales:  # Otherwise the model's own nodes do the rounding.
        scheme = _Scheme(network, calibration, rounding)
        for layer in sorted(network.layers, key=lambda layer: layer.nodes[-1].index):
            scheme.add(layer)
    return rounding


class _Scheme:
    """Fills in a Rounding, one layer at a time in running order."""

    def __init__(self, network: Network, calibration: Calibration, rounding: Rounding) -> None:
        self.network, self.rules = network, network.rules
        self.calibration, self.rounding = calibration, rounding
        self.grids: dict[Tensor, Grid] = {}
        self.unsigned: set[Tensor] = set()
        self.accumulators: dict[Tensor, float] = {}
        """The step of the sums from which a Conv that ends in a Clip takes its output."""

    def add(self, layer: FusedLayer) -> None:
        self._add_entering(layer)
        with suppress(UnknownError), np.errstate(all="ignore"):
            self._add_constants(layer)
        for node in layer.nodes:
            if self._is_never_negative(node):
                self.unsigned.update(node.outputs)
        for tensor in filter(self._is_rounded, layer.outputs):
            kept = self.grids.get(layer.nodes[0].inputs[0]) if keeps_step(layer) else None
            self.grids[tensor] = kept or self._result_grid(tensor)
            if kept is None:
                self.rounding.results[tensor.name] = self.grids[tensor]

    def _is_rounded(self, tensor: Tensor) -> bool:
        return tensor.dtype in FLOATS and not tensor.fixed and tensor.name in self.calibration

    def _add_entering(self, layer: FusedLayer) -> None:
        """Round the tensors that the layer takes from the CPU. Their ranges are the true ones."""
        for tensor in layer.inputs:
            if self._is_rounded(tensor) and not self.network.making(tensor):
                low, high = self.calibration.extremes(tensor.name)
                grid = self.grids[tensor] = self._grid(tensor, low, high)
                for node in set(tensor.consumers).intersection(layer.nodes):
                    self.rounding.entering[operand_key(node, tensor)] = grid

    def _add_constants(self, layer: FusedLayer) -> None:
        rules, main, bits = self.rules, layer.main, self.network.weight_bits(layer)
        clipping = rules.weight_clipping
        plain = Constant(bits, rules.steps == "power-of-two", clipping)
        if steps := affine_steps(layer):
            self._add_affine(layer, steps, plain)
            return
        for tensor in rounded_constants(layer):
            own_bits = self.network.constant_bits(layer, tensor)
            self.rounding.constants[operand_key(main, tensor)] = plain._replace(
                bits=own_bits, is_stretched=bool(clipping and clipping.stretches)
            )
        if kernel := kernel_of(layer):
            self._add_kernel(layer, kernel, plain)

    def _add_kernel(self, layer: FusedLayer, kernel: Kernel, plain: Constant) -> None:
        rules, main, data = self.rules, layer.main, self._data_grid(layer)
        is_convolution = main.op.startswith("Conv")
        least_step = 0.0
        if rules.narrow_bias and is_convolution and data:
            # A bias counts in units of the input's step times the weights' step.
            bias_levels = 2 ** (2 * plain.bits - (2 if data.low < 0 else 1))
            least_step = float(np.abs(kernel.bias).max()) / bias_levels / data.step
        stored = plain._replace(
            channel_axis=kernel.channel_axis,
            is_per_channel=rules.weight_scales == "channel",
            gain=kernel.gain,
            least_step=least_step,
        )
        self.rounding.constants[operand_key(main, kernel.weights)] = stored
        if rules.rounded_bias and is_convolution and kernel.bias.any():
            error = plain._replace(clipping=None).round(kernel.bias) - kernel.bias
            offset = along_channels(error, kernel.weights.rank - 2)
            self._correct(kernel.result, Correction(offset))
        if rules.clips_by_saturating and is_convolution and data and made_by(layer.output, "Clip"):
            weight_step = stored.coarsest_step(widened(kernel.weights.value))
            self.accumulators[layer.output] = data.step * weight_step

    def _add_affine(self, layer: FusedLayer, steps: list[Node], plain: Constant) -> None:
        """Round the gains and the shifts of a layer that only scales and shifts its channels."""
        gain, shift = gain_and_shift(steps)
        held_gain = plain.round(gain) if gain.size > 1 else gain
        held_shift = shift
        if self.rules.narrow_shifts:
            held_shift = self._narrow_shift(layer, gain, shift, plain._replace(clipping=None))
        factor = np.where(gain == 0, 1, held_gain / gain)
        self._correct(steps[-1].outputs[0], Correction(held_shift - shift * factor, factor))

    def _narrow_shift(self, layer: FusedLayer, gain: Array, shift: Array, plain: Constant) -> Array:
        """Round and limit a shift. A single one is not rounded, unless an activation follows."""
        if shift.size > 1 or any(node.op in ("Relu", "Clip") for node in layer.nodes):
            shift = plain.round(np.atleast_1d(shift)).reshape(shift.shape)
        data = self._data_grid(layer)
        if data is None or plain.bits == WIDE_BITS or not gain.any():
            return shift
        most = _SHIFT_STEPS * data.step * float(np.abs(gain).max())
        if self.rules.steps == "shifted":
            most *= 2  # The true step may be that much coarser, and the shift would then fit.
        return np.asarray(np.clip(shift, -most, most))

    def _correct(self, tensor: Tensor, correction: Correction) -> None:
        offset, factor = correction
        is_finite = np.isfinite(offset).all() and np.isfinite(factor).all()
        if is_finite and (offset.any() or (factor != 1).any()):
            self.rounding.corrections[tensor.name] = correction

    def _data_grid(self, layer: FusedLayer) -> Grid | None:
        return self.grids.get(layer.inputs[0]) if layer.inputs else None

    def _is_never_negative(self, node: Node) -> bool:
        if node.op == "Clip":
            return _bounds(node)[0] >= 0
        if node.op in _KEEP_SIGN:
            data = node.inputs if node.op in ("Concat", "Add", "Mul") else node.inputs[:1]
            return self.unsigned.issuperset(data)
        return node.op in _NEVER_NEGATIVE

    def _result_grid(self, tensor: Tensor) -> Grid:
        rules, maker = self.rules, tensor.producer
        assert maker is not None
        if maker.op == "Softmax" and rules.fixed_softmax_step:
            return self._softmax_grid(maker)
        if maker.op == "Clip" and all(map(math.isfinite, _bounds(maker))):
            return self._clip_grid(tensor, *_bounds(maker))
        if rules.ranges == "extremes":
            low, high = self.calibration.extremes(tensor.name)
        else:
            low, high = self.calibration.mean(tensor.name, rules.ranges == "trimmed-mean")
        for least, most in self._input_ranges(tensor):
            low, high = (min(max(end, least), most) for end in (low, high))
        is_shifted = rules.steps == "shifted" or self._has_plain_kernel(tensor)
        is_shifted = is_shifted and maker.op not in SQUASHING  # A table gives those any step.
        return self._grid(tensor, low, high, _SHIFT_LOSS if is_shifted else 1)

    def _clip_grid(self, tensor: Tensor, low: float, high: float) -> Grid:
        """Lay the levels over a Clip's bounds, which widen if the sums have a coarser step."""
        grid = self._grid(tensor, low, high)
        excess = self.accumulators.get(tensor, 0) / grid.step
        if not 1 < excess < math.inf:
            return grid
        self.rounding.open_clips.add(tensor.name)
        factor = 2.0 ** math.ceil(math.log2(excess))
        return Grid(grid.step * factor, grid.low * factor, grid.high * factor)

    def _input_ranges(self, tensor: Tensor) -> Iterator[tuple[float, float]]:
        """Yield the ranges to which its readers narrow a tensor, for all other readers too."""
        for layer in self.network.computing_from(tensor):
            # A Sigmoid that is part of a fused SiLU narrows nothing.
            is_alone = all(node is layer.main or node.op in KEEP_VALUES for node in layer.nodes)
            if is_alone and layer.main.op in self.rules.input_ranges:
                yield self.rules.input_ranges[layer.main.op]

    def _softmax_grid(self, softmax: Node) -> Grid:
        bits = self.network.bits(softmax.outputs[0])
        step = 2.0**-bits
        if bits == WIDE_BITS and self.rules.wide_softmax_steps:
            with suppress(UnknownError):
                width = softmax.inputs[0].dim(softmax.get("axis"))
                step = 1 / (self.rules.wide_softmax_steps * width)
        return Grid(step, 0, (2**bits - 1) * step)

    def _grid(self, tensor: Tensor, low: float, high: float, loss: float = 1) -> Grid:
        """Lay the tensor's levels over a range, which always includes 0."""
        levels = 2 ** self.network.bits(tensor)
        low, high = min(low, 0), max(high, 0)
        if self._has_zero_point(tensor):
            step = (high - low) / (levels - 1) or 1.0
            first = round(low / step)
            return Grid(step, first * step, (first + levels - 1) * step)
        reach = max(-low, high) * loss or 1.0
        if self.rules.steps == "power-of-two":
            reach = 2.0 ** math.ceil(math.log2(reach))
        if tensor in self.unsigned:
            return Grid(reach / levels, 0, reach - reach / levels)
        step = 2 * reach / levels
        return Grid(step, -reach, reach - step)

    def _has_zero_point(self, tensor: Tensor) -> bool:
        if not self.rules.zero_points or self._has_plain_kernel(tensor):
            return False
        return not any(map(self._is_plain, self.network.computing_from(tensor)))

    def _has_plain_kernel(self, tensor: Tensor) -> bool:
        layer = self.network.making(tensor)
        return layer is not None and self._is_plain(layer)

    def _is_plain(self, layer: FusedLayer) -> bool:
        """Tell whether a layer takes and gives no zero point, and scales only by shifting."""
        if layer.kind == "reshape":
            return False
        op = "BatchNormalization" if affine_steps(layer) else layer.main.op
        has_weights = op == "MatMul" and layer.main.inputs[1].fixed
        return op in self.rules.without_zero_point and not has_weights


def _bounds(clip: Node) -> tuple[float, float]:
    try:
        low, high = (np.ravel(clip.get(*end))[0] for end in (("min", -np.inf), ("max", np.inf)))
    except UnknownError:
        return -math.inf, math.inf
    # Before opset 11, an omitted bound is the largest float.
    return float(low) if low > -1e38 else -math.inf, float(high) if high < 1e38 else math.inf
