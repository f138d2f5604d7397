"""Work out which tensors a target holds as integers, and how many bits each one gets."""

from collections.abc import Iterator
from functools import cached_property

from onnxlint import vendors
from onnxlint.analysis.layers import FusedLayer
from onnxlint.model.graph import Node, Tensor
from onnxlint.model.op_sets import MOVES
from onnxlint.targets.target import Target
from onnxlint.vendors.placement import Placement
from onnxlint.vendors.timing import Timing

WIDE_BITS = 16
QUANTISERS = frozenset({"QuantizeLinear", "DequantizeLinear"})
KEEP_VALUES = (MOVES - {"Concat"}) | {"Dropout", "DepthToSpace", "SpaceToDepth", "MaxPool"}
"""These ops only pick or move values of their first input, and so keep its step."""


class Network:
    """The fused layers that one target runs in integers. Its graph is the resolved one."""

    def __init__(self, placement: Placement, target: Target) -> None:
        assert target.profile.int8 is not None
        self.placement, self.target, self.rules = placement, target, target.profile.int8
        self.graph = placement.graph.resolved
        self.nodes = {self.graph.nodes[node.index] for node in placement.on_device}
        """The nodes that run on the device."""
        subgraphs = vendors.vendor_of(target).layers(placement, target)
        self.layers = [layer for one in subgraphs for layer in one if layer.main in self.nodes]
        self.layer_of = {node: layer for layer in self.layers for node in layer.nodes}

    @cached_property
    def latency_ms(self) -> float | None:
        """The estimated time of one inference, if the target has figures for that.

        A layer of the 16-bit list takes the time that it would in a model with 16 bits throughout.
        """
        timing = Timing(self.placement, self.target)
        if timing.latency is None:
            return None
        wide = [one.main.index for one in self.layers if self.weight_bits(one) > self.rules.bits]
        if not wide:
            return timing.latency.ms
        slow = Timing(self.placement, self.target.varied(release=None, **self.rules.last_resort))
        if not self.rules.last_resort or slow.latency is None:
            return None
        added = (slow.node_ms.get(index, 0) - timing.node_ms.get(index, 0) for index in wide)
        return timing.latency.ms + sum(added)

    @cached_property
    def has_stored_scales(self) -> bool:
        """Whether the device takes its steps from the model's QuantizeLinear nodes."""
        quantisers = (node for node in self.nodes if node.op == "QuantizeLinear")
        return any(not node.inputs[0].fixed for node in quantisers)

    def making(self, tensor: Tensor) -> FusedLayer | None:
        """Return the layer that computes a tensor, or None if the device does not."""
        return self.layer_of.get(tensor.producer) if tensor.producer else None

    def reading(self, tensor: Tensor) -> list[FusedLayer]:
        """List the layers that read a tensor, other than the one that computes it."""
        layers = dict.fromkeys(self.layer_of.get(node) for node in tensor.consumers)
        return [layer for layer in layers if layer and layer is not self.making(tensor)]

    def computing_from(self, tensor: Tensor) -> list[FusedLayer]:
        """List the layers that compute from a tensor, past those that only move its values."""
        found, pending, seen = [], [tensor], set()
        while pending:
            for layer in self.reading(pending.pop()):
                if layer in seen:
                    continue
                seen.add(layer)
                if keeps_step(layer) or layer.kind == "reshape":
                    pending += layer.outputs
                else:
                    found.append(layer)
        return found

    def holds(self, tensor: Tensor) -> bool:
        """Tell whether the device computes or reads a tensor, and so rounds it."""
        return bool(self.making(tensor) or self.reading(tensor))

    def stored_form(self, tensor: Tensor) -> Tensor:
        """Return the output of the layer that a tensor lies within, or else the tensor itself."""
        layer = self.making(tensor)
        return layer.output if layer and tensor not in layer.outputs else tensor

    def bits(self, tensor: Tensor) -> int:
        return WIDE_BITS if self.stored_form(tensor) in self._wide else self.rules.bits

    def weight_bits(self, layer: FusedLayer) -> int:
        """Return the bits of a layer's constants. They are wide if any of its tensors is."""
        is_listed = layer.output.name in self.listed(self.rules.wide_weights_option)
        if is_listed or not self._wide.isdisjoint([*layer.inputs, layer.output]):
            return WIDE_BITS
        return self.rules.bits

    def constant_bits(self, layer: FusedLayer, constant: Tensor) -> int:
        """Return the bits of an operand that is no kernel. A whole map is held as an input is."""
        if is_per_channel(constant, layer.output):
            return self.weight_bits(layer)
        return max(map(self.bits, layer.inputs), default=self.rules.bits)

    def listed(self, option: str) -> tuple[str, ...]:
        """Return the names in a list option, which the profile may not have."""
        return tuple(self.target.options.get(option) or ())

    @cached_property
    def _wide(self) -> set[Tensor]:
        """The tensors in the 16-bit list, and those that must then have 16 bits too."""
        names = set(self.listed(self.rules.wide_tensors_option))
        if not names:
            return set()
        pending = [t for layer in self.layers for t in layer.outputs if t.name in names]
        wide = set(pending)
        while pending:
            added = set(self._of_equal_width(pending.pop())) - wide
            wide |= added
            pending += added
        return wide

    def _of_equal_width(self, tensor: Tensor) -> Iterator[Tensor]:
        """Yield the tensors that a neighbouring layer needs in the same bits as this one."""
        maker = self.making(tensor)
        if maker and maker.main.op not in self.rules.change_width:
            yield from maker.inputs + maker.outputs
        for reader in self.reading(tensor):
            yield from reader.inputs
            if reader.main.op not in self.rules.change_width:
                yield from reader.outputs


def keeps_step(layer: FusedLayer) -> bool:
    """Tell whether a layer only moves values, so that its output is not rounded again."""
    return all(node.op in KEEP_VALUES for node in layer.nodes)


def origin(tensor: Tensor) -> Tensor:
    """Follow a tensor back, past the nodes that only move or quantise its values."""
    while (node := tensor.producer) and (node.op in KEEP_VALUES or node.op in QUANTISERS):
        tensor = node.inputs[0]
    return tensor


def is_per_channel(constant: Tensor, output: Tensor) -> bool:
    """Tell whether an elementwise constant has one value, or one for each channel of an image."""
    if not constant.static:
        return False
    if constant.size == 1:
        return True
    has_channels = constant.rank >= 3 and len(output.shape or ()) >= 3
    return has_channels and constant.size == constant.dim(-3)


def constant_operand(node: Node) -> Tensor | None:
    """Return the fixed operand of a node with two inputs, if the other one is variable."""
    fixed = [tensor for tensor in node.inputs if tensor.fixed]
    return fixed[0] if len(node.inputs) == 2 and len(fixed) == 1 else None
