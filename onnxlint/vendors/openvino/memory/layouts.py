"""Which layers keep their channels in blocks of 16, and what that adds to weights."""

import math

from onnxlint.model.graph import Node
from onnxlint.vendors.openvino.memory.layers import CONVOLUTIONS, MATMULS, Layer

BLOCK = 16
FEWEST_CONVOLUTIONS = 12
_IMAGE_CHANNELS = 4
"""A convolution with no more input channels reads planar data and writes blocks."""
_NEEDS_PLANAR = MATMULS | {"Input", "Attention", "Transpose", "Softmax", "Gather"}


def round_up(size: int, block: int) -> int:
    return -(-size // block) * block


def blocked_layers(layers: list[Layer], half_precision: bool) -> set[Layer]:
    """The plugin decides for the whole network; other layers follow their first input."""
    convolutions = {layer: layer.node for layer in layers if layer.op in CONVOLUTIONS}
    suitable = {
        layer
        for layer, node in convolutions.items()
        if node and _suits_blocks(node, BLOCK, half_precision)
    }
    if len(convolutions) < FEWEST_CONVOLUTIONS or 2 * len(suitable) <= len(convolutions):
        return set()
    blocked = set()
    for layer in layers:
        follows = bool(layer.reads) and layer.reads[0] in blocked
        if node := convolutions.get(layer):
            follows = follows and _suits_blocks(node, BLOCK // 2, half_precision)
        if layer in suitable or (
            follows and layer.op not in _NEEDS_PLANAR and len(layer.tensor.shape or ()) == 4
        ):
            blocked.add(layer)
    return blocked


def with_reorders(layers: list[Layer], blocked: set[Layer]) -> list[Layer]:
    """Where neighbours disagree on the layout, a copy stands between them."""
    ordered = []
    for layer in layers:
        source = layer.reads[0] if layer.reads else layer
        differ = (source in blocked) != (layer in blocked)
        is_map = source.tensor.static and source.tensor.rank > 2
        if differ and is_map and (source in blocked or source.tensor.dim(1) > _IMAGE_CHANNELS):
            if source.op != "Input":  # The conversion of an input also lays it out.
                layer.reads[0] = Layer(0, "Reorder", source.node, source.tensor, [source])
                ordered.append(layer.reads[0])
            if layer in blocked:
                blocked.add(layer.reads[0])
        ordered.append(layer)
    for index, layer in enumerate(ordered):
        layer.index = index
    return ordered


def _suits_blocks(node: Node, fewest_channels: int, half_precision: bool) -> bool:
    before, after = node.inputs[0], node.outputs[0]
    if not (before.static and after.static and 2 < before.rank < 5):
        return False
    if half_precision and before.dim(0) > 1:
        return False
    groups, inputs, outputs = node.get("group", 1), before.dim(1), after.dim(1)
    if min(inputs, outputs) < fewest_channels:
        is_image = before.rank == 4 and min(before.dims[2:]) > 1  # A signal has a planar kernel.
        return is_image and inputs <= _IMAGE_CHANNELS and outputs >= BLOCK * groups
    per_group = inputs // groups, outputs // groups
    return (
        groups in (1, inputs)
        or all(size % BLOCK == 0 for size in per_group)
        or all(1 < size < BLOCK and BLOCK % size == 0 for size in per_group)
    )


def filter_elements(dims: tuple[int, ...], groups: int, blocked: bool) -> int:
    """A convolution's weights, as its kernel stores them."""
    outputs, inputs, window = dims[0] // groups, dims[1], math.prod(dims[2:])
    if groups > 1 and outputs == inputs == 1:
        return window * (round_up(groups, BLOCK) if blocked else groups)
    if blocked:
        inputs = inputs if inputs <= _IMAGE_CHANNELS else round_up(inputs, BLOCK)
        return groups * round_up(outputs, BLOCK) * inputs * window
    return groups * round_up(outputs, BLOCK if groups > 1 else 2 * BLOCK) * inputs * window
