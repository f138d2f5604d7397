"""Build a Graph from a protobuf model whose nodes are sorted and whose shapes are inferred.

Here and in other loops over all nodes, a short repeated field is read as `field[:]`. Iterating over
the field itself takes twice as long, since protobuf ends that with an exception.
"""

from collections import ChainMap
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx
from msgspec import structs

from onnxlint.errors import ModelError
from onnxlint.model import dtypes
from onnxlint.model.graph import Graph, Node, Shape, Tensor, is_static
from onnxlint.model.schemas import schema_of
from onnxlint.model.walk import HOLDERS

Resolver = Callable[[Graph], Graph]
_LITERALS = {"int": np.int64, "float": np.float32, "string": object}
_KINDS: dict[str | None, str] = {
    None: "tensor",
    **{field.name: field.name.removesuffix("_type") for field in onnx.TypeProto.DESCRIPTOR.fields},
}


class TypeFacts(NamedTuple):
    """What a protobuf type says, under the names that `Tensor` uses."""

    dtype: str | None = None
    shape: Shape | None = None
    static: bool = False
    kind: str = "tensor"


def build_graph(model: onnx.ModelProto, folder: Path, resolver: Resolver) -> Graph:
    """Build the graph. Most callers want `true_shapes.graph_of`, which knows the resolver."""
    return _Builder(model, folder, resolver).graph(model.graph, ChainMap(), captured={})


def twin_of(graph: Graph) -> Graph:
    """Copy a graph, with new nodes and tensors but the same protobuf. Building one is slower."""
    return _twin(graph, {None: None})


def retyped_twin_of(graph: Graph, model: onnx.ModelProto) -> Graph:
    """Build the graph of `model`, which differs from that of `graph` only in its tensors' types.

    `graph` must not be a resolved copy.
    """
    if any(node.bodies for node in graph.nodes):  # Their protobuf holds types too.
        return build_graph(model, graph.folder, graph.resolver)
    twin, types = twin_of(graph), _declared_types(model.graph)
    twin.model = model
    for name, tensor in twin.tensors.items():
        if not tensor.constant:
            facts = _facts_of(types.get(name))
            tensor.dtype, tensor.shape, tensor.static, tensor.container = facts
    return twin


def _twin(graph: Graph, twins: dict[Tensor | Node | None, Any]) -> Graph:
    """Copy a graph or a body. `twins` has the copy of each tensor and node so far."""
    twin = twins.__getitem__
    for tensor in graph.tensors.values():
        twins[tensor] = structs.replace(tensor)
    for node in graph.nodes:
        bodies = {name: _twin(body, twins) for name, body in node.bodies.items()}
        twins[node] = node.relinked(twin, bodies)
    for tensor in graph.tensors.values():
        copy = twins[tensor]
        copy.producer, copy.consumers = twins[tensor.producer], list(map(twin, tensor.consumers))
    return Graph(
        graph.model,
        graph.folder,
        list(map(twin, graph.nodes)),
        list(map(twin, graph.inputs)),
        list(map(twin, graph.outputs)),
        {name: twins[tensor] for name, tensor in graph.tensors.items()},
        graph.resolver,
        [(twins[node], why) for node, why in graph.conflicts],
    )


def opsets_of(model: onnx.ModelProto) -> dict[str, int]:
    """Map each domain that the model imports to its version."""
    opsets = {domain_of(entry.domain): entry.version for entry in model.opset_import}
    return opsets or {"": 1}  # Before IR 3 the opset was implied.


def domain_of(name: str) -> str:
    """Return the one spelling of a domain. ONNX's own has two, and the empty one is used."""
    return "" if name == "ai.onnx" else name


def node_name(node: onnx.NodeProto) -> str:
    """Return a node's name, or else that of its first output."""
    return node.name or next(filter(None, node.output), node.op_type)


def type_facts(proto: onnx.TypeProto) -> TypeFacts:
    """Read a protobuf type. A sequence has the element type of its tensors, and no shape."""
    kind = _KINDS[proto.WhichOneof("value")]
    if kind == "sequence":
        element = proto.sequence_type.elem_type.tensor_type
        return TypeFacts(dtypes.NAMES.get(element.elem_type), kind=kind)
    tensor = proto.tensor_type
    shape = tuple(map(_size, tensor.shape.dim[:])) if tensor.HasField("shape") else None
    return TypeFacts(dtypes.NAMES.get(tensor.elem_type), shape, is_static(shape), kind)


def _declared_types(graph: onnx.GraphProto) -> dict[str, onnx.TypeProto]:
    return {info.name: info.type for info in (*graph.value_info, *graph.output, *graph.input)}


def _facts_of(proto: onnx.TypeProto | None) -> TypeFacts:
    return TypeFacts() if proto is None else _facts_of_bytes(proto.SerializeToString())


@lru_cache(maxsize=2**12)
def _facts_of_bytes(data: bytes) -> TypeFacts:
    """Read a serialised type. Types repeat, and writing one is cheaper than reading it."""
    return type_facts(onnx.TypeProto.FromString(data))


def _size(dim: onnx.TensorShapeProto.Dimension) -> int | str | None:
    size = dim.dim_value
    if size or dim.HasField("dim_value"):
        return size if size >= 0 else None
    return dim.dim_param or None


class _Scope:
    """The tensors that the nodes of one graph can name."""

    def __init__(self, outer: ChainMap[str, Tensor], captured: dict[Tensor, None]) -> None:
        self.own: dict[str, Tensor] = {}
        self.outer = outer
        self.captured = captured
        """The tensors that this graph takes from the graphs around it, in order."""

    def find(self, name: str) -> Tensor:
        if tensor := self.own.get(name):
            return tensor
        self.captured[self.outer[name]] = None
        return self.outer[name]


class _Builder:
    def __init__(self, model: onnx.ModelProto, folder: Path, resolver: Resolver) -> None:
        self.model, self.folder, self.resolver = model, folder, resolver
        self.opsets = opsets_of(model)

    def graph(
        self, proto: onnx.GraphProto, outer: ChainMap[str, Tensor], captured: dict[Tensor, None]
    ) -> Graph:
        """Build the top graph or a body. What it takes from `outer` is added to `captured`."""
        types = _declared_types(proto)
        scope = _Scope(outer, captured)
        tensors = scope.own
        for stored in proto.initializer:
            tensors[stored.name] = self.stored(stored.name, stored)
        for sparse in proto.sparse_initializer:
            tensors[sparse.values.name] = self.sparse(sparse.values.name, sparse)

        inputs = []
        for info in proto.input:
            if info.name in tensors:
                tensors[info.name].overridable = self.model.ir_version >= 4
            else:
                tensor = tensors[info.name] = self.variable(info.name, types[info.name])
                tensor.is_input = True
                inputs.append(tensor)

        nodes: list[Node] = []
        for source in proto.node:
            if source.op_type == "Constant" and not domain_of(source.domain):
                name = source.output[0]
                tensors[name] = self.constant(name, source)
            else:
                nodes.append(self.node(len(nodes), source, scope, types))

        outputs = [scope.find(info.name) for info in proto.output]
        for tensor in outputs:
            if tensor.name in tensors:
                tensor.is_output = True
        return Graph(self.model, self.folder, nodes, inputs, outputs, tensors, self.resolver)

    def node(
        self, index: int, source: onnx.NodeProto, scope: _Scope, types: dict[str, onnx.TypeProto]
    ) -> Node:
        """Build a node, define its outputs in `scope`, and link it to its tensors."""
        op, domain = source.op_type, domain_of(source.domain)
        operands = tuple([scope.find(name) if name else None for name in source.input[:]])
        reads = inputs = _present(operands)
        bodies = {}
        if op in HOLDERS or domain:
            visible = scope.outer.new_child(scope.own)
            captured: dict[Tensor, None] = {}
            for attribute in source.attribute:
                if attribute.type == attribute.GRAPH:
                    bodies[attribute.name] = self.graph(attribute.g, visible, captured)
            reads += tuple(scope.find(tensor.name) for tensor in captured)
        results = tuple(
            [self.variable(name, types.get(name)) if name else None for name in source.output[:]]
        )
        opset = self.opsets.get(domain, 0)
        node = Node(
            index=index,
            name=node_name(source),
            op=op,
            domain=domain,
            kind=f"{domain}::{op}" if domain else op,
            opset=opset,
            schema=schema_of(domain, op, opset),
            proto=source,
            operands=operands,
            results=results,
            inputs=inputs,
            outputs=_present(results),
            reads=reads,
            bodies=bodies,
        )
        for tensor in node.outputs:
            tensor.producer = node
            scope.own[tensor.name] = tensor
        for tensor in reads:
            is_listed = bool(tensor.consumers) and tensor.consumers[-1] is node
            if tensor.name in scope.own and not is_listed:
                tensor.consumers.append(node)
        return node

    def variable(self, name: str, proto: onnx.TypeProto | None) -> Tensor:
        return Tensor(name, *_facts_of(proto))

    def stored(self, name: str, proto: onnx.TensorProto) -> Tensor:
        dtype, dims = _declared(name, proto.data_type, tuple(proto.dims[:]))
        return Tensor(name, dtype, dims, static=True, constant=True, stored=(proto, self.folder))

    def constant(self, name: str, node: onnx.NodeProto) -> Tensor:
        attributes = node.attribute[:]
        if len(attributes) != 1 or "value" not in attributes[0].name:
            raise ModelError(f"invalid model: Constant {node_name(node)!r} needs exactly one value")
        attribute = attributes[0]
        if attribute.name == "value":
            return self.stored(name, attribute.t)
        if attribute.name == "sparse_value":
            return self.sparse(name, attribute.sparse_tensor)
        if attribute.name == "value_ints":  # ONNX Runtime puts these in `int64_data` too.
            values = attribute.ints[:]
            tensor = onnx.helper.make_tensor("", onnx.TensorProto.INT64, [len(values)], values)
            return self.stored(name, tensor)
        dtype = _LITERALS.get(attribute.name.removeprefix("value_").removesuffix("s"), object)
        value = np.array(onnx.helper.get_attribute_value(attribute), dtype)
        return self.stored(name, onnx.numpy_helper.from_array(value))

    def sparse(self, name: str, proto: onnx.SparseTensorProto) -> Tensor:
        dtype, dims = _declared(name, proto.values.data_type, tuple(proto.dims))
        return Tensor(name, dtype, dims, static=True, constant=True, sparse=(proto, self.folder))


def _declared(name: str, data_type: int, dims: tuple[int, ...]) -> tuple[str, tuple[int, ...]]:
    if data_type not in dtypes.NAMES or (dims and min(dims) < 0):
        raise ModelError(f"invalid model: constant {name!r} has no valid type and shape")
    return dtypes.NAMES[data_type], dims


def _present(tensors: tuple[Tensor | None, ...]) -> tuple[Tensor, ...]:
    return tuple(filter(None, tensors)) if None in tensors else tensors  # type: ignore[return-value]
