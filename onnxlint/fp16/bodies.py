"""Lay out the bodies of If, Loop and Scan in line with the rest of a graph.

The checks then treat a node inside a body like any other.
"""

from collections.abc import Iterator

from msgspec.structs import replace

from onnxlint.model import constancy
from onnxlint.model.graph import Graph, Node, Tensor


def flattened(graph: Graph) -> Graph:
    """Return the nodes in one list, each body before its holder. `Node.index` is no position in it.

    Tensors gain their readers inside bodies, so the caller must own a graph that has bodies.
    """
    tensors = dict(graph.tensors)
    nodes: list[Node] = []

    def add(node: Node, is_inner: bool) -> None:
        for body in possible_bodies(node):
            tensors.update({tensor.name: tensor for tensor in body.tensors.values()})
            entering = zip(node.operands, body.inputs, strict=False)
            # The first output of a Loop's body is its condition.
            outputs = body.outputs[1:] if node.kind == "Loop" else body.outputs
            leaving = zip(outputs, node.results, strict=False)
            for inner in (*_links(node, entering), *body.nodes, *_links(node, leaving)):
                add(inner, is_inner=True)
        nodes.append(node)
        if is_inner:
            for tensor in dict.fromkeys(node.reads):
                if node not in tensor.consumers:
                    tensor.consumers.append(node)

    for node in graph.nodes:
        add(node, is_inner=False)
    return replace(graph, nodes=nodes, tensors=tensors)


def possible_bodies(node: Node) -> list[Graph]:
    """Return the bodies that may run. A condition that a caller can override rules none out."""
    if node.kind == "If" and node.inputs[0].overridable:
        return list(node.bodies.values())
    return constancy.possible_bodies(node)


def inner_nodes(node: Node) -> Iterator[Node]:
    """Yield the nodes that can run inside a node, at any depth."""
    for body in possible_bodies(node):
        for inner in body.nodes:
            yield inner
            yield from inner_nodes(inner)


def _links(holder: Node, pairs: Iterator[tuple[Tensor | None, Tensor | None]]) -> Iterator[Node]:
    """Yield an Identity for each value that enters or leaves a body. These are never run."""
    for source, result in pairs:
        if source and result:
            yield replace(
                holder, op="Identity", kind="Identity", bodies={},
                operands=(source,), inputs=(source,), reads=(source,),
                results=(result,), outputs=(result,),
            )  # fmt: skip
