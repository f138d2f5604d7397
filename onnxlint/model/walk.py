"""Copy a protobuf model, and iterate over its graphs and tensors."""

from collections.abc import Iterable, Iterator
from typing import TypeVar

import onnx

Proto = TypeVar("Proto", onnx.ModelProto, onnx.NodeProto)
HOLDERS = frozenset({"If", "Loop", "Scan", "SequenceMap"})
"""The standard ops that have bodies."""


def copied(proto: Proto) -> Proto:
    copy = type(proto)()
    copy.CopyFrom(proto)
    return copy


def bodies(node: onnx.NodeProto) -> list[onnx.GraphProto]:
    """List the graphs inside a node."""
    if node.op_type not in HOLDERS and not node.domain:  # Much cheaper than reading attributes.
        return []
    return [item.g for item in node.attribute if item.type == onnx.AttributeProto.GRAPH]


def all_nodes(nodes: Iterable[onnx.NodeProto]) -> Iterator[onnx.NodeProto]:
    """Yield each node, followed by the nodes inside it."""
    for node in nodes:
        yield node
        for body in bodies(node):
            yield from all_nodes(body.node)


def all_graphs(graph: onnx.GraphProto) -> Iterator[onnx.GraphProto]:
    """Yield a graph, and then every body in it, at any depth."""
    yield graph
    for node in graph.node:
        for body in bodies(node):
            yield from all_graphs(body)


def declarations(model: onnx.ModelProto) -> Iterator[tuple[int, onnx.ValueInfoProto]]:
    """Yield every stored type but those of the model's inputs, with the number of its graph."""
    for index, graph in enumerate(all_graphs(model.graph)):
        inputs = graph.input if index > 0 else ()
        for info in (*graph.value_info, *graph.output, *inputs):
            yield index, info


def all_tensors(model: onnx.ModelProto) -> Iterator[onnx.TensorProto]:
    """Yield every initializer and tensor attribute, including those of bodies and functions."""
    yield from _tensors(model.graph)
    for function in model.functions:
        yield from _attribute_tensors(function.node)


def _tensors(graph: onnx.GraphProto) -> Iterator[onnx.TensorProto]:
    yield from graph.initializer
    for sparse in graph.sparse_initializer:
        yield from (sparse.values, sparse.indices)
    yield from _attribute_tensors(graph.node)


def _attribute_tensors(nodes: Iterable[onnx.NodeProto]) -> Iterator[onnx.TensorProto]:
    for node in nodes:
        for attribute in node.attribute[:]:
            kind = attribute.type
            if kind < onnx.AttributeProto.TENSOR or kind == onnx.AttributeProto.INTS:
                continue  # Most attributes are numbers or strings, and this is the quickest test.
            if attribute.HasField("t"):
                yield attribute.t
            elif attribute.HasField("g"):
                yield from _tensors(attribute.g)
            elif attribute.HasField("sparse_tensor"):
                yield from (attribute.sparse_tensor.values, attribute.sparse_tensor.indices)
            else:
                yield from attribute.tensors
