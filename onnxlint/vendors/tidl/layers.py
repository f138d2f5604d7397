"""Work out the layers that TIDL's optimiser makes of a subgraph.

The passes follow `tidl_optimizeNet` of TI's importer, in its order, since an earlier fusion
decides whether a later one applies. They say what TIDL does, also where that is a mistake.
"""

from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property

from onnxlint.analysis.layers import Layers
from onnxlint.errors import UnknownError
from onnxlint.model.graph import Node, Tensor
from onnxlint.model.parameters import dilations, kernel, padded_axes, pads, strides
from onnxlint.targets.target import Target
from onnxlint.vendors.placement import Placement
from onnxlint.vendors.tidl.details import details_of
from onnxlint.vendors.tidl.facts import TidlFacts
from onnxlint.vendors.tidl.hand_over import hand_over_order, imported_nodes
from onnxlint.vendors.tidl.layer import QUANTISERS, TidlLayer, layer_for, scale_and_offset
from onnxlint.vendors.tidl.layer_counts import count_layers
from onnxlint.vendors.tidl.operands import stored
from onnxlint.vendors.tidl.outlines import gelu_from, layer_norm_from

PREFOLD = "advanced_options:pre_batchnorm_fold"
SCALE_TYPE = "advanced_options:quantization_scale_type"
PREQUANTISED = "advanced_options:prequantized_model"
ASYMMETRIC = 4
"""The `quantization_scale_type` that gives each tensor a zero point."""

_FIRMWARE = "advanced_options:c7x_firmware_version"
_FIRMWARE_WITH_SILU = "11_00_07_00"
_SMALLEST_PATCH = 4
_CONVOLUTIONS = ("conv", "deconv")
_TAKE_CLIP = (*_CONVOLUTIONS, "gemm", "matmul", "eltwise", "concat", "affine")
_TAKE_RELU = (*_CONVOLUTIONS, "gemm", "eltwise", "affine")


class TidlLayers(Layers[TidlLayer]):
    """The layers of one of TIDL's subgraphs."""

    def __init__(self, nodes: Sequence[Node]) -> None:
        """Start with one layer for each node. The nodes are in the partitioner's order."""
        in_order = sorted(nodes, key=lambda node: node.index)
        super().__init__(layer_for(node) for node in in_order if not _makes_weight(node))
        self._nodes = nodes

    def first_reader(self, tensor: Tensor) -> Node | None:
        """Return the reader that the importer meets first, or None if the tensor also leaves."""
        if self.leaves(tensor) or not tensor.consumers:
            return None
        return tensor.sole_consumer or min(tensor.consumers, key=self._order.__getitem__)

    @cached_property
    def _order(self) -> dict[Node, int]:
        return hand_over_order(self._nodes)

    @cached_property
    def entering(self) -> list[Tensor]:
        """The variable tensors that come from outside the subgraph."""
        inputs = dict.fromkeys(tensor for layer in self for tensor in layer.inputs)
        return [tensor for tensor in inputs if not self.making(tensor)]

    @cached_property
    def leaving(self) -> list[Tensor]:
        """The tensors that the subgraph hands back."""
        return [tensor for layer in self for tensor in layer.outputs if self.leaves(tensor)]

    @property
    def conversions(self) -> list[Tensor]:
        """The float inputs and outputs, each of which gets a layer that converts it."""
        return [tensor for tensor in self.entering + self.leaving if tensor.dtype == "float32"]

    @property
    def total(self) -> int:
        """The length of TIDL's list of layers: `count`, the conversions and the constants."""
        constants = sum(len(layer.constant_layers) for layer in self)
        return self.count + len(self.conversions) + constants

    def original_of(self, tensor: Tensor) -> Tensor:
        """Follow a tensor back through the layers that change nothing."""
        while (maker := self.making(tensor)) and maker.changes_nothing:
            tensor = maker.data
        return tensor

    def feeding(self, layer: TidlLayer) -> TidlLayer | None:
        """Return the layer that computes this one's data, if no other node needs that tensor."""
        data = layer.data
        maker = self.making(data) if data.sole_consumer else None
        return maker if maker and maker.output is data else None


def layers_of(placement: Placement, target: Target) -> list[TidlLayers]:
    """Give the layers of each subgraph, made of the nodes of the resolved graph."""
    memo, resolved = details_of(placement).memo, placement.graph.resolved.nodes
    if "layers" not in memo:
        memo["layers"] = [
            optimise([resolved[node.index] for node in subgraph], target)
            for subgraph in imported_nodes(placement)
        ]
        for layers in memo["layers"]:
            count_layers(layers)
    subgraphs: list[TidlLayers] = memo["layers"]
    return subgraphs


def optimise(nodes: Sequence[Node], target: Target) -> TidlLayers:
    """Fuse the nodes of one subgraph. This leaves `count` and `constant_layers` unset."""
    layers = TidlLayers(nodes)
    _merge_quantisers(layers)
    _merge_patterns(layers, target)
    _merge_activations(layers, "Clip")
    _merge_pads(layers)
    _merge_copies(layers)
    _merge_activations(layers, "Relu")
    _merge_affine_steps(layers)
    _merge_activations(layers, "Relu")
    _drop_steps_that_change_nothing(layers)
    _recognise_channel_scales(layers)
    if prefolds(target):
        _prefold_affine_steps(layers, target)
    _merge_reshapes(layers)
    return layers


def is_asymmetric(target: Target) -> bool:
    """Tell whether tensors get a zero point, as they do in a model that is already quantised."""
    return target.options.get(SCALE_TYPE) == ASYMMETRIC or bool(target.options[PREQUANTISED])


def has_firmware(target: Target, version: str) -> bool:
    """Tell whether the firmware is this version or later, as it is unless an option says not."""
    return bool((target.options.get(_FIRMWARE) or version) >= version)


def prefolds(target: Target) -> bool:
    """Tell whether TIDL folds an affine step into the Conv after it, as it does by default."""
    return target.options.get(PREFOLD) != 0 and not is_asymmetric(target)


def _makes_weight(node: Node) -> bool:
    return node.op in QUANTISERS and stored(node.outputs[0]) is not None


def _merge_quantisers(layers: TidlLayers) -> None:
    """A QuantizeLinear and its DequantizeLinear only give the layer before them its range."""
    for layer in layers:
        if layer.main.op in QUANTISERS and (maker := layers.making(layer.data)):
            layers.merge(maker.main, layer.main)


def _merge_patterns(layers: TidlLayers, target: Target) -> None:
    """Make one layer of each written-out layer norm, GELU and SiLU."""
    has_silu = has_firmware(target, _FIRMWARE_WITH_SILU)
    may_halve_first = "gelu-halved-first" in TidlFacts.of(target).pattern_rules.value
    for layer in layers:
        first = layer.main
        if first.op == "ReduceMean":
            members = layer_norm_from(first, layers.first_reader)
            if _merge_all(layers, members):
                layer.kind, layer.role, layer.outline = "other", "norm", members
        elif layer.role == "affine":
            members = gelu_from(first, layers.first_reader, may_halve_first=may_halve_first)
            if _merge_all(layers, members):
                layer.role, layer.steps, layer.activations = "activation", [], ["Gelu"]
                layer.outline = members
        elif first.op == "Sigmoid" and has_silu and _merge_all(layers, _silu_from(first, layers)):
            layer.activations = ["Silu"]


def _merge_all(layers: TidlLayers, members: list[Node]) -> bool:
    """Merge a pattern's members into the first, unless one is elsewhere or already fused."""
    held = [layers.holding(node) for node in members]
    if not members or any(layer is None or layer.main not in members for layer in held):
        return False
    for node in members[1:]:
        layers.merge(members[0], node)
    return True


def _silu_from(sigmoid: Node, layers: TidlLayers) -> list[Node]:
    """Match a Sigmoid whose first reader multiplies it by its input.

    TIDL compares the layers that make the two tensors, and not the tensors themselves.
    """
    gate, data = sigmoid.outputs[0], sigmoid.inputs[0]
    product = layers.first_reader(gate)
    if product is None or product.op != "Mul":
        return []
    other = product.inputs[1] if product.inputs[0] is gate else product.inputs[0]
    has_one_maker = layers.making(data) is not None and other.producer is data.producer
    return [sigmoid, product] if other is data or has_one_maker else []


def _merge_activations(layers: TidlLayers, op: str) -> None:
    """Fuse each Clip, or each Relu, to the layer before it."""
    for layer in layers:
        if layer.main.op != op or not (before := layers.feeding(layer)):
            continue
        if _takes_activation(before, op):
            before.activations += layer.activations
            layers.merge(before.main, layer.main)


def _takes_activation(layer: TidlLayer, op: str) -> bool:
    if op == "Clip":
        return layer.role in _TAKE_CLIP or layer.main.op in ("Clip", "Relu")
    return layer.role in _TAKE_RELU or layer.activations[:1] in (["Gelu"], ["Silu"])


def _merge_pads(layers: TidlLayers) -> None:
    """Turn a Pad into the padding of the Conv or the pool after it."""
    for layer in layers:
        if layer.role not in ("conv", "pool"):
            continue
        before = layers.feeding(layer)
        if before and before.role == "pad" and _takes_pad(layer.main, before.main):
            layer.pad = before.main
            layers.merge(layer.main, before.main, before=True)


def _takes_pad(node: Node, pad: Node) -> bool:
    """An average pool takes any Pad. Others want half their kernel as its larger side."""
    if node.op in ("AveragePool", "GlobalAveragePool"):
        return True
    try:
        sides = padded_axes(pad)
        larger = tuple(max(sides.get(axis, (0, 0))) for axis in (-2, -1))
        return larger == tuple(size // 2 for size in kernel(node))
    except UnknownError:
        return False


def _merge_copies(layers: TidlLayers) -> None:
    """Remove each Identity, Dropout and Cast that is the only reader of a layer."""
    for layer in layers:
        if layer.role == "copy" and (before := layers.feeding(layer)):
            layers.merge(before.main, layer.main)


def _merge_affine_steps(layers: TidlLayers) -> None:
    """Fold an affine step into the step, the Conv, or the Concat of Convs before it."""
    for layer in layers:
        before = layers.feeding(layer) if layer.role == "affine" else None
        if before is None or before.activations:
            continue
        if before.role in ("affine", *_CONVOLUTIONS) or _joins_bare_convolutions(before, layers):
            before.steps += layer.steps
            before.activations += layer.activations
            layers.merge(before.main, layer.main)


def _joins_bare_convolutions(concat: TidlLayer, layers: TidlLayers) -> bool:
    if concat.role != "concat":
        return False
    for tensor in concat.main.inputs:
        maker = layers.making(tensor) if tensor.sole_consumer else None
        if maker is None or maker.role not in _CONVOLUTIONS or maker.activations:
            return False
    return True


def _drop_steps_that_change_nothing(layers: TidlLayers) -> None:
    """Make a copy of each affine layer that scales by 1 and adds 0, whatever is fused to it."""
    for layer in layers:
        if layer.role != "affine":
            continue
        is_whole_subgraph = not layers.making(layer.data) and not layers.reading(layer.output)
        try:
            scale, offset = scale_and_offset(layer.steps)
        except UnknownError:
            continue
        if (scale == 1).all() and not offset.any() and not is_whole_subgraph:
            layer.kind, layer.role = "reshape", "copy"


def _recognise_channel_scales(layers: TidlLayers) -> None:
    """Make an affine layer of each depthwise 1x1 Conv, which only scales its channels."""
    for layer in layers:
        if layer.role != "conv" or layer.kind != "depthwise":
            continue
        conv = layer.main
        keeps_shape = conv.inputs[0].shape == conv.outputs[0].shape
        with suppress(UnknownError):
            if keeps_shape and kernel(conv) == (1, 1):
                layer.kind, layer.role = "elementwise", "affine"
                layer.steps.insert(0, conv)


def is_patch_embedding(layer: TidlLayer, target: Target) -> bool:
    """Tell whether a Conv cuts its input into square patches, which TIDL runs as a product."""
    conv = layer.main
    if layer.role != "conv" or layer.pad or target.options[PREQUANTISED]:
        return False
    try:
        side = kernel(conv)[0]
        if side < _SMALLEST_PATCH or not kernel(conv) == strides(conv) == (side, side):
            return False
        is_plain = conv.get("group") == 1 and dilations(conv) == (1, 1) and not any(pads(conv))
        return is_plain and all(size % side == 0 for size in conv.inputs[0].dims[-2:])
    except UnknownError:
        return False


def _prefold_affine_steps(layers: TidlLayers, target: Target) -> None:
    """Fold an affine layer without an activation into the weights of the Conv after it."""
    for layer in layers:
        before = layers.feeding(layer) if layer.role == "conv" else None
        if before is None or before.role != "affine" or before.activations:
            continue
        if not is_patch_embedding(layer, target):
            layer.prefolded = before.steps
            layers.merge(layer.main, before.main, before=True)


def _merge_reshapes(layers: TidlLayers) -> None:
    for layer in layers:
        before = layers.feeding(layer) if layer.role == "reshape" else None
        if before and before.role == "reshape":
            layers.merge(before.main, layer.main)
