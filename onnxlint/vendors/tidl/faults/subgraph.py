"""What a fault's condition is given, and what it returns."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple

from onnxlint.model.graph import Node, Tensor
from onnxlint.targets.target import Target
from onnxlint.vendors.tidl.facts import FaultName, TidlFacts
from onnxlint.vendors.tidl.layer import TidlLayer
from onnxlint.vendors.tidl.layers import TidlLayers, optimise


class Hit(NamedTuple):
    """One place where a fault strikes."""

    fault: FaultName
    nodes: Sequence[Node]


def may_have(name: FaultName, target: Target) -> bool:
    """Tell whether a target has a fault, or is not known to be free of it."""
    facts = TidlFacts.of(target)
    fault = facts.faults.value.get(name)
    if fault is None or target.release in fault.absent_in:
        return False
    return facts.soc is None or facts.soc.value not in fault.absent_on


class Subgraph:
    """The nodes of one subgraph. Its layers are worked out only if a condition asks for them."""

    def __init__(self, nodes: Sequence[Node], target: Target) -> None:
        self.nodes = sorted(nodes, key=lambda node: node.index)
        self._as_partitioned = nodes
        self.inside = set(nodes)
        self.target = target
        self.signs: dict[tuple[object, Tensor], bool] = {}
        """What `signs.py` has found out so far, by question and tensor."""
        self.batched: set[Node] | None = None
        """The nodes whose batch TIDL moves, once `batches.py` has found them."""

    @cached_property
    def layers(self) -> TidlLayers:
        return optimise(self._as_partitioned, self.target)

    def layer_of(self, node: Node) -> TidlLayer:
        """Return the layer of a node, which may be any but the DequantizeLinear of a weight."""
        layer = self.layers.holding(node)
        assert layer is not None
        return layer

    def source_of(self, tensor: Tensor) -> Node | None:
        """Return the node that computes a tensor, if that node is in the subgraph."""
        return tensor.producer if tensor.producer in self.inside else None

    @property
    def is_fixed_point(self) -> bool:
        return bool(self.target.options["tensor_bits"] != 32)


Condition = Callable[[Node, Subgraph], Hit | None]
"""Looks for a fault at one node."""
