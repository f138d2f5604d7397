"""A Split becomes one Slice for each part."""

from collections.abc import Iterator
from itertools import accumulate, pairwise

from onnxlint.model.graph import Node
from onnxlint.rewrites.expression import Value, narrow


def rewrite(node: Node) -> Iterator[tuple[Value, ...]]:
    x = node.inputs[0]
    axis = node.get("axis") % x.rank
    if None not in node.results:
        bounds = accumulate((part.dim(axis) for part in node.outputs), initial=0)
        yield tuple(narrow(x, axis, start, end) for start, end in pairwise(bounds))
