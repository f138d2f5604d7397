"""How ONNX Runtime groups the nodes that a provider takes (`partitioning_utils.cc`)."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Set

from onnxlint.model.graph import Node


def by_level(nodes: Iterable[Node], refused: Set[Node]) -> list[list[Node]]:
    """The level rises at each step from a taken node to a refused one.

    All taken nodes of a level are one partition, whether they are connected or not.
    """
    levels: dict[Node | None, int] = {}
    partitions = defaultdict(list)
    for node in nodes:
        level, off = 0, node in refused
        for tensor in node.reads:
            if (before := levels.get(tensor.producer)) is not None:
                level = max(level, before + (off and tensor.producer not in refused))
        levels[node] = level
        if not off:
            partitions[level].append(node)
    return [partitions[level] for level in sorted(partitions)]


def partition(
    nodes: Iterable[Node], refused: Set[Node], trivial: Collection[str]
) -> list[list[Node]]:
    """A partition of only `trivial` ops goes back to the CPU; its neighbours are not merged."""
    return [part for part in by_level(nodes, refused) if any(n.kind not in trivial for n in part)]
