"""Trace the nodes of an optimised graph to those of the user's file."""

from operator import attrgetter

from onnxlint.model.graph import Graph, Node, Tensor

_INDEX = attrgetter("index")
_MOST_SOURCES = 32
"""No fusion has so many. The nodes that the optimiser adds share a list, so it needs a bound."""


def trace_origins(optimised: Graph, original: Graph, named: dict[str, Node]) -> None:
    """Set `origins` on the nodes of a graph that the caller has just built, the closest first.

    `named` has the nodes of `original`, by the names under which the optimiser saw them.
    """
    _Tracer(optimised, original, named).trace(optimised, [])


class _Tracer:
    def __init__(self, optimised: Graph, original: Graph, named: dict[str, Node]) -> None:
        self.named = named
        self.tensors = {tensor.name: tensor for node in original.walk() for tensor in node.outputs}
        self.surviving = {t.name for node in optimised.walk() for t in (*node.reads, *node.outputs)}
        self.claimed = {named.get(node.proto.name) for node in optimised.walk()}

    def trace(self, graph: Graph, around: list[Node]) -> None:
        """Trace a graph or a body. Nodes that lead nowhere else get `around`, its holder."""
        found = {node: self.sources(node) for node in graph.nodes}
        for node in reversed(graph.nodes):
            if not found[node]:
                # What the optimiser added, such as a Reshape before a Gemm, is its consumer's.
                inherited = (found[reader] for reader in node.consumers if found[reader])
                found[node] = next(inherited, around)
            if not (sources := found[node]):
                continue
            closest = self.named.get(node.proto.name)
            if closest:
                node.name = closest.name
            else:
                closest = next((source for source in sources if source.op == node.op), sources[0])
            origins = (closest.name, *[source.name for source in sources if source is not closest])
            node.origins = () if origins == (node.name,) else origins
            for body in node.bodies.values():
                self.trace(body, [closest])

    def sources(self, node: Node) -> list[Node]:
        """List the original node of that name, and those that vanished into this one."""
        kept = self.named.get(node.proto.name)
        sources = [kept] if kept else []
        pending = [self.tensors[t.name] for t in node.outputs if t.name in self.tensors]
        while pending:
            source = pending.pop().producer
            if source and source not in self.claimed:
                self.claimed.add(source)
                sources.append(source)
                pending += [tensor for tensor in source.inputs if self.vanished(tensor, source)]
        sources.sort(key=_INDEX)
        return sources[:_MOST_SOURCES]

    def vanished(self, tensor: Tensor, consumer: Node) -> bool:
        """Tell whether a tensor was fused away. Folded shape arithmetic has another type."""
        return tensor.name not in self.surviving and tensor.dtype == consumer.outputs[0].dtype
