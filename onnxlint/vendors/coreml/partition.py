"""How ONNX Runtime groups the nodes that a provider takes (`partitioning_utils.cc`)."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Set

from onnxlint.model.graph import Node


def by_level(nodes: Iterable[Node], refused: Set[Node]) -> list[list[Node]]:
    """Group the taken nodes by level, which rises at each step from a taken to a refused node.

    All taken nodes of a level are one partition, whether they are connected or not.
    """
    levels: dict[Node | None, int] = {}
    partitions = defaultdict(list)
    for node in nodes:
        level, is_refused = 0, node in refused
        for tensor in node.reads:
            if (least := levels.get(tensor.producer)) is None:
                continue
            if is_refused and tensor.producer not in refused:
                least += 1
            if least > level:
                level = least
        levels[node] = level
        if not is_refused:
            partitions[level].append(node)
    return [partitions[level] for level in sorted(partitions)]


def partition(
    nodes: Iterable[Node], refused: Set[Node], trivial: Collection[str]
) -> list[list[Node]]:
    """Group the taken nodes, and drop each group that has only `trivial` ops.

    A dropped group goes back to the CPU, and its neighbours are not merged.
    """
    return [part for part in by_level(nodes, refused) if any(n.kind not in trivial for n in part)]
