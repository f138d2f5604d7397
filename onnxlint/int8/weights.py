"""Describe a layer's constants as the device stores them: folded, clipped and rounded."""

import math
from dataclasses import dataclass
from itertools import takewhile

import numpy as np

from onnxlint.analysis.layers import FusedLayer
from onnxlint.int8.network import KEEP_VALUES, constant_operand, is_per_channel
from onnxlint.model import affine
from onnxlint.model.dtypes import FLOATS
from onnxlint.model.extremes import widened
from onnxlint.model.graph import Node, Tensor
from onnxlint.model.weights import Array
from onnxlint.targets.number_formats import WeightClipping

_ARITHMETIC = ("Add", "Sub", "Mul", "Div")
_AFTER_AFFINE_STEPS = KEEP_VALUES | {"Relu", "Clip"}
_MOST_FOR_A_MEDIAN = 2**16
"""The median of a larger constant is taken from this many of its values."""


@dataclass(frozen=True)
class Kernel:
    """The weights of a Conv or a matrix product, with the steps after it folded in."""

    weights: Tensor
    channel_axis: int
    """The axis of `weights` that counts output channels."""
    gain: Array
    """What the weights are multiplied by: one value, or one for each channel."""
    bias: Array
    result: Tensor
    """The tensor in which the gain and the bias have been applied."""


def kernel_of(layer: FusedLayer) -> Kernel | None:
    """Return a layer's kernel, if it has one. Raises UnknownError if a value cannot be read."""
    main = layer.main
    if main.op not in ("Conv", "ConvTranspose", "Gemm", "MatMul"):
        return None
    weights, bias = main.inputs[1], main.operand(2)
    if not (weights.fixed and weights.dtype in FLOATS and weights.rank > 1 and weights.size > 0):
        return None
    axis = _channel_axis(main)
    gain, offset = np.ones(1), _flat(bias) if bias and bias.constant else np.zeros(1)
    result = main.outputs[0]
    for step in layer.nodes[layer.nodes.index(main) + 1 :]:
        folded = _scale_and_shift(step) if main.op.startswith("Conv") else None
        if folded is None or max(part.size for part in folded) not in (1, weights.dim(axis)):
            break
        scale, shift = folded
        if offset.size not in (1, weights.dim(axis)):  # A ConvTranspose with groups.
            break
        gain, offset = gain * scale, offset * scale + shift
        result = step.outputs[0]
    return Kernel(weights, axis, gain, offset, result)


def _channel_axis(node: Node) -> int:
    if node.op == "Conv" or (node.op == "Gemm" and node.get("transB")):
        return 0
    return 1 if node.op == "ConvTranspose" else node.inputs[1].rank - 1


def affine_steps(layer: FusedLayer) -> list[Node]:
    """List the nodes of a layer that only scales and shifts its channels, and may then clip them.

    Any other layer has none.
    """
    steps = list(takewhile(_is_affine, layer.nodes))
    rest = layer.nodes[len(steps) :]
    return steps if all(node.op in _AFTER_AFFINE_STEPS for node in rest) else []


def gain_and_shift(steps: list[Node]) -> tuple[Array, Array]:
    """Combine affine steps into `x * gain + shift`, in shapes that broadcast against `x`.

    Raises UnknownError if a value cannot be read.
    """
    gain, shift = np.ones(()), np.zeros(())
    for step in steps:
        later_axes = step.inputs[0].rank - 2 if step.op == "BatchNormalization" else 2
        folded = _scale_and_shift(step)
        assert folded is not None
        scale, offset = (along_channels(part, later_axes) for part in folded)
        gain, shift = gain * scale, shift * scale + offset
    return np.asarray(gain), np.asarray(shift)


def along_channels(values: Array, later_axes: int) -> Array:
    """Shape one value, or one for each channel, to broadcast over the axes after the channels."""
    if values.size == 1:
        return values.reshape(())
    return np.expand_dims(values, tuple(range(1, 1 + later_axes)))


def _is_affine(node: Node) -> bool:
    """Tell whether a node is `x * scale + shift`, with constants for each channel."""
    if node.op == "BatchNormalization":
        return all(tensor.constant for tensor in node.inputs[1:])
    constant = constant_operand(node) if node.op in _ARITHMETIC else None
    if constant is None or not is_per_channel(constant, node.outputs[0]):
        return False
    return node.op != "Div" or constant is node.inputs[1]


def _scale_and_shift(node: Node) -> tuple[Array, Array] | None:
    """Write a node as `x * scale + shift` for each channel, if it has that form."""
    if not _is_affine(node):
        return None
    constant = constant_operand(node)
    if constant is None:
        return affine.of_batch_norm(node, [_flat(tensor) for tensor in node.inputs[1:5]])
    constant_first = constant is not node.inputs[1]
    return affine.of_arithmetic(node.op, _flat(constant), constant_first=constant_first)


def _flat(tensor: Tensor) -> Array:
    return tensor.value.astype(np.float64).ravel()


def rounded_constants(layer: FusedLayer) -> list[Tensor]:
    """List the constants other than a kernel that a layer holds with one step for all values.

    A single number and an offset for each channel are left to `affine_steps`.
    """
    main = layer.main
    if main.op not in (*_ARITHMETIC, "Concat", "MatMul", "Max", "Min", "Sum"):
        return []
    operands = main.inputs[:1] if main.op == "MatMul" else main.inputs
    constants = [t for t in operands if t.fixed and t.dtype in FLOATS and t.static and t.size > 1]
    if main.op in ("Add", "Sub"):
        return [tensor for tensor in constants if not is_per_channel(tensor, main.outputs[0])]
    return constants


def clipped_peak(values: Array, peak: float, clipping: WeightClipping | None, bits: int) -> float:
    """Return the largest magnitude that a constant keeps, given its true `peak`."""
    return abs(clipping_limit(values, peak, clipping, bits))


def clipping_limit(values: Array, peak: float, clipping: WeightClipping | None, bits: int) -> float:
    """Return the upper bound to which a constant is clipped. A tiny median makes it negative."""
    if clipping is None or clipping.off:
        return peak
    if peak <= (clipping.above + 1) * 2 ** (bits - 8) - 1:
        return peak
    flat = values.ravel()
    stride = flat.size // _MOST_FOR_A_MEDIAN | 1  # An odd stride does not stay in one column.
    wanted = clipping.times_median * float(np.median(np.abs(widened(flat[::stride]))))
    if peak <= wanted:
        return peak
    # The limit lies 1 away from the next power of two, so a median of 0 leaves a range of 1.
    power = 2.0 ** math.ceil(math.log2(wanted)) if wanted > 0 else 0.0
    return power - 1 if 0 < abs(power - 1) < peak else peak
