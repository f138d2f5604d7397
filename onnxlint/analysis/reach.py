"""What lies before, after and around a set of nodes."""

from collections.abc import Callable, Iterable, Sequence, Set
from operator import attrgetter

from onnxlint.model.graph import Graph, Node, Tensor


def reach(starts: Iterable[Node], neighbours: Callable[[Node], Iterable[Node]]) -> set[Node]:
    """Includes `starts`, as do the two below."""
    found = set(starts)
    pending = list(found)
    while pending:
        for node in neighbours(pending.pop()):
            if node not in found:
                found.add(node)
                pending.append(node)
    return found


def upstream(nodes: Iterable[Node]) -> set[Node]:
    return reach(nodes, attrgetter("producers"))


def downstream(nodes: Iterable[Node]) -> set[Node]:
    return reach(nodes, attrgetter("consumers"))


def needed_nodes(graph: Graph) -> list[Node]:
    """Those that an output depends on, in order."""
    needed, nodes = set(graph.outputs), []
    for node in reversed(graph.nodes):
        if not needed.isdisjoint(node.outputs):
            needed.update(node.reads)
            nodes.append(node)
    return nodes[::-1]


def entering(nodes: Sequence[Node]) -> dict[Tensor, Node]:
    """The variables that the nodes take from elsewhere, each with a node that reads it."""
    inside = set(nodes)
    return {t: n for n in nodes for t in n.reads if not t.constant and t.producer not in inside}


def leaving(nodes: Sequence[Node]) -> list[Tensor]:
    inside = set(nodes)
    return [tensor for node in nodes for tensor in node.outputs if leaves(tensor, inside)]


def leaves(tensor: Tensor, inside: Set[Node]) -> bool:
    return tensor.is_output or not all(node in inside for node in tensor.consumers)
