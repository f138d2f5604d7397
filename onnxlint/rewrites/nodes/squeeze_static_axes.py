"""A Squeeze without axes removes only the axes that are always 1."""

from collections.abc import Iterator

from onnxlint.model.graph import Node
from onnxlint.rewrites.expression import Op, op


def rewrite(node: Node) -> Iterator[Op]:
    x = node.inputs[0]
    axes = [axis for axis, size in enumerate(x.shape or ()) if size == 1]
    if axes and not node.get("axes"):
        yield op("Squeeze", x, axes=axes)
