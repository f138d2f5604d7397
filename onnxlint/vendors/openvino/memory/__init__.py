"""A model of the plugin's allocator: fuse nodes to layers, lay them out, pool their buffers."""

from collections.abc import Set
from dataclasses import dataclass, field

from onnxlint.model import dtypes
from onnxlint.model.graph import Graph, Node, Tensor
from onnxlint.vendors.openvino import patterns
from onnxlint.vendors.openvino.memory.buffers import requests_of
from onnxlint.vendors.openvino.memory.constants import constant_sizes
from onnxlint.vendors.openvino.memory.layers import layers_of
from onnxlint.vendors.openvino.memory.layouts import blocked_layers, with_reorders
from onnxlint.vendors.openvino.memory.pool import allocate


@dataclass(frozen=True)
class Engine:
    """What the allocations depend on, apart from the model."""

    float_bytes: int
    fused_head_sizes: range
    in_order: bool


@dataclass(frozen=True, slots=True)
class Allocation:
    bytes: int
    tensor: Tensor
    node: Node | None


@dataclass
class Allocations:
    weights: list[Allocation] = field(default_factory=list)
    pool: list[Allocation] = field(default_factory=list)
    """Each buffer, under the largest tensor that it holds."""
    outputs: list[Allocation] = field(default_factory=list)
    tensors: list[Allocation] = field(default_factory=list)
    """Every request to the pool, and the inputs."""
    unsized: list[Tensor] = field(default_factory=list)

    def each_buffer(self) -> list[Allocation]:
        return [*self.weights, *self.tensors, *self.outputs]


def allocations(graph: Graph, engine: Engine, only: Set[Node] | None = None) -> Allocations:
    """`only` are the nodes on the GPU, where that is not all."""
    found = Allocations()
    _add(found, graph, engine, only)
    return found


def _add(
    found: Allocations,
    graph: Graph,
    engine: Engine,
    only: Set[Node] | None = None,
    holder: Node | None = None,
) -> None:
    def charge(size: int, tensor: Tensor, node: Node | None) -> Allocation:
        return Allocation(size, tensor, holder or node or next(iter(tensor.consumers), None))

    nodes = [node for node in patterns.live_nodes(graph) if only is None or node in only]
    layers = layers_of(nodes, engine.fused_head_sizes)
    blocked = blocked_layers(layers, engine.float_bytes == 2)
    layers = with_reorders(layers, blocked)
    constants = constant_sizes(nodes, {layer.node for layer in blocked}, engine.float_bytes)
    found.weights += [charge(size, tensor, node) for tensor, (node, size) in constants.items()]

    requests = requests_of(layers, blocked, engine.float_bytes)
    found.tensors += [charge(one.bytes, one.layer.tensor, one.layer.node) for one in requests]
    for buffer in allocate(requests, layers, engine.in_order):
        largest = max(buffer.users, key=lambda user: user.bytes).layer
        found.pool.append(charge(buffer.bytes, largest.tensor, largest.node))
    # Inputs and outputs keep their declared types. An input is allocated at the first inference.
    found.outputs += [charge(t.nbytes, t, t.producer) for t in graph.outputs if _sized(t)]
    found.tensors += [charge(t.nbytes, t, None) for t in graph.inputs if _sized(t)]
    found.unsized += [layer.tensor for layer in layers if not _sized(layer.tensor)]
    for node in nodes:
        for body in patterns.running_bodies(node):  # Each is a network with a pool of its own.
            _add(found, body, engine, holder=holder or node)


def _sized(tensor: Tensor) -> bool:
    return tensor.static and tensor.dtype in dtypes.BITS
