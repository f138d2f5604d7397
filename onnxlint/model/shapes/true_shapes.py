"""Give a graph its true shapes, without the stored sizes that depend on the inputs' values.

An exporter records what it saw in one run, such as the five hits of a NonZero. Importers believe
it, so `Model.graph` keeps it. The resolved graph must not, or the five would become a constant.
"""

from pathlib import Path

import onnx

from onnxlint.model.build import build_graph, retyped_twin_of, twin_of
from onnxlint.model.graph import Graph, Node, Tensor
from onnxlint.model.op_sets import RANDOM_OPS, SHAPE_READERS, SIZE_OPERANDS
from onnxlint.model.shapes.infer import infer
from onnxlint.model.shapes.resolve import may_change, resolve_in_place
from onnxlint.model.walk import copied, declarations


def graph_of(model: onnx.ModelProto, folder: Path) -> Graph:
    """Build the graph of a sorted model with inferred shapes, whose weights are below `folder`."""
    return build_graph(model, folder, _resolved)


def folded_graph_of(model: onnx.ModelProto, original: Graph) -> Graph:
    """Build the resolved graph that is left once the constants of a model are folded.

    The model is that of `original`, with other shapes.
    """
    graph = retyped_twin_of(original, model)
    return _fold_in_place(resolve_in_place(without_traced_sizes(graph) or graph))


def folded_twin_of(original: Graph) -> Graph:
    """Do as `folded_graph_of` does, without a change of shapes."""
    graph = twin_of(original.resolved)
    graph.resolved = graph
    return _fold_in_place(graph)


def _fold_in_place(graph: Graph) -> Graph:
    folded = set(filter(_is_folded, graph.nodes))
    graph.nodes = [node for node in graph.nodes if node not in folded]
    for index, node in enumerate(graph.nodes):
        node.index = index
    for tensor in graph.tensors.values():
        tensor.consumers = [node for node in tensor.consumers if node not in folded]
        if tensor.producer in folded:
            tensor.producer = None
            tensor.constant, tensor.folds = True, False
    return graph


def _is_folded(node: Node) -> bool:
    """Tell whether folding removes a node. It spares quantised weights and their readers."""
    if not (node.outputs[0].folds and node.outputs[0].static):
        return False
    if node.op in ("QuantizeLinear", "DequantizeLinear"):
        return False
    return all(source.op != "DequantizeLinear" for source in node.producers)


def _resolved(graph: Graph) -> Graph:
    """Resolve a copy of the graph, or return the graph itself if that would change nothing."""
    if copy := without_traced_sizes(graph):
        return resolve_in_place(copy)
    if any(map(may_change, graph.nodes)):
        return resolve_in_place(twin_of(graph))
    return graph


def _rebuilt(graph: Graph, model: onnx.ModelProto) -> Graph:
    """Build the graph of `model`, which has the same nodes, and name them as `graph` does."""
    copy = graph_of(model, graph.folder)
    for node, twin in zip(graph.nodes, copy.nodes, strict=True):
        twin.name, twin.origins = node.name, node.origins
    return copy


def without_traced_sizes(graph: Graph) -> Graph | None:
    """Return a copy without the stored sizes that depend on values, or None if there are none."""
    dependence = _Dependence()
    dependence.values.update(graph.inputs)
    dependence.spread(graph)
    sizes = (size for tensor in dependence.sizes for size in tensor.shape or ())
    if not any(isinstance(size, int) for size in sizes):
        return None
    # Sibling bodies may use one name twice. Forgetting too much is safe: inference finds it again.
    names = {tensor.name for tensor in dependence.sizes}
    proto = copied(graph.model)
    for _, info in declarations(proto):
        if info.name in names:
            for dim in info.type.tensor_type.shape.dim:
                dim.ClearField("dim_value")
    return _rebuilt(graph, infer(proto).proto)


class _Dependence:
    """Finds the tensors that depend on the values of the inputs, and not just on their shapes."""

    def __init__(self) -> None:
        self.values: set[Tensor] = set()
        """The tensors whose values may differ between runs on inputs of the same shapes."""
        self.sizes: set[Tensor] = set()
        """The tensors whose sizes may differ too."""

    def spread(self, graph: Graph) -> None:
        for node in graph.nodes:
            for body in node.bodies.values():
                self.enter(node, body)
            if self.changes_size(node):
                self.values.update(node.outputs)
                if node.op not in SHAPE_READERS:
                    self.sizes.update(node.outputs)
            elif self.changes_value(node):
                self.values.update(node.outputs)

    def enter(self, node: Node, body: Graph) -> None:
        condition = body.inputs[1] if node.op == "Loop" and len(body.inputs) > 1 else None
        self.values.update(tensor for tensor in body.inputs if tensor is not condition)
        # A Loop's count and condition come first, so the two lists agree from their ends.
        for operand, inner in zip(node.operands[::-1], body.inputs[::-1], strict=False):
            if operand in self.sizes:
                self.sizes.add(inner)
        self.spread(body)

    def changes_value(self, node: Node) -> bool:
        if node.op in SHAPE_READERS:
            return False
        if node.op in RANDOM_OPS or not self.values.isdisjoint(node.reads):
            return True
        return any(not self.values.isdisjoint(body.outputs) for body in node.bodies.values())

    def changes_size(self, node: Node) -> bool:
        if not self.sizes.isdisjoint(node.inputs):
            return True
        for body in node.bodies.values():
            if not self.sizes.isdisjoint(body.outputs):
                return True
        if node.kind == "Loop":
            return not self.has_fixed_count(node)
        deciding = SIZE_OPERANDS.get(node.op)
        return deciding is not None and not self.values.isdisjoint(map(node.operand, deciding))

    def has_fixed_count(self, loop: Node) -> bool:
        count = loop.operand(0)
        conditions = [loop.operand(1), *loop.bodies["body"].outputs[:1]]
        return count is not None and count.constant and self.values.isdisjoint(conditions)
