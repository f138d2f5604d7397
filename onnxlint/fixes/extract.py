"""Cut part of a model out as a model of its own."""

from collections.abc import Callable

import onnx

from onnxlint.analysis.reach import entering, leaves, reach
from onnxlint.errors import UsageError, unknown_name
from onnxlint.fixes.surgeon import to_model, to_surgeon
from onnxlint.model.graph import Graph, Node, Tensor
from onnxlint.rewrites.region import value_info
from onnxlint.vendors.placement import Placement
from onnxlint.wording import plural


def neighbourhood(graph: Graph, name: str, radius: int) -> set[Node]:
    """The nodes within `radius` edges of the one named, or of the If or Loop that holds it."""
    named = {inner.name: node for node in graph.nodes for inner in _with_bodies(node)}
    named = {t.name: node for node in graph.nodes for t in node.outputs} | named
    if name not in named:
        raise unknown_name("node", name, named)
    auxiliary = _auxiliary(graph)
    part = edge = {named[name]}
    for _ in range(min(radius, len(graph.nodes))):
        edge = {near for node in edge for near in (*node.producers, *node.consumers)}
        edge = edge - part - auxiliary
        part = part | edge
    return _with_sources(part, auxiliary.__contains__)


def subgraph(graph: Graph, placement: Placement, index: int) -> set[Node]:
    """The nodes of the user's file that make up one predicted subgraph."""
    if not 0 <= index < (count := len(placement.subgraphs)):
        numbered = f", numbered 0 to {count - 1}" if count else ""
        raise UsageError(
            f"no subgraph {index}: the model has {plural(count, 'subgraph')}{numbered}"
        )
    placed = {name for node in placement.graph.nodes for name in node.origins or (node.name,)}
    wanted = {name for node in placement.subgraphs[index] for name in node.origins or (node.name,)}
    part = {node for node in graph.nodes if node.name in wanted}
    if not part:
        raise UsageError(f"subgraph {index} holds only nodes that ONNX Runtime's optimiser added")
    auxiliary = _auxiliary(graph)
    # What an optimiser removed still lies between the nodes that it kept.
    return _with_sources(part, lambda node: node in auxiliary or node.name not in placed)


def cut(graph: Graph, part: set[Node]) -> onnx.ModelProto:
    """Inputs and outputs are declared with their true shapes."""
    nodes = [node for node in graph.nodes if node in part]
    auxiliary = _auxiliary(graph)
    inputs = entering(nodes)
    outputs = [t for node in nodes for t in node.outputs if _is_result(t, part, auxiliary)]
    outputs = outputs or list(nodes[-1].outputs)
    true = graph.resolved.tensors
    for tensor in inputs:
        if true[tensor.name].dtype is None:
            raise UsageError(
                f"cannot cut at {tensor.name!r}, whose type is unknown; take more nodes"
            )
    surgeon, variables = to_surgeon(graph)
    for tensor in inputs:
        variables[tensor.name].inputs.clear()
    surgeon.inputs = [variables[tensor.name] for tensor in inputs]
    surgeon.outputs = [variables[tensor.name] for tensor in outputs]
    surgeon.nodes = [surgeon.nodes[node.index] for node in nodes]
    proto = to_model(surgeon, graph.resolved)
    for info in (*proto.graph.input, *proto.graph.output):
        if (tensor := true[info.name]).kind == "tensor":
            info.CopyFrom(value_info(tensor))
    return proto


def _is_result(tensor: Tensor, part: set[Node], auxiliary: set[Node]) -> bool:
    read_inside = not part.isdisjoint(tensor.consumers)
    if tensor.producer in auxiliary and read_inside:
        return False
    return leaves(tensor, part)


def _auxiliary(graph: Graph) -> set[Node]:
    """Nodes that compute only weights and shapes, which a part cannot take as random inputs."""
    found: set[Node] = set()
    for node in graph.nodes:
        given = (tensor.constant or tensor.producer in found for tensor in node.reads)
        if node.kind in ("Shape", "Size") or all(given):
            found.add(node)
    return found


def _with_sources(part: set[Node], wanted: Callable[[Node], bool]) -> set[Node]:
    return reach(part, lambda node: filter(wanted, node.producers))


def _with_bodies(node: Node) -> list[Node]:
    return [node, *(inner for body in node.bodies.values() for inner in body.walk())]
