"""Flatten, Squeeze or Unsqueeze becomes a Reshape."""

from collections.abc import Iterator

from onnxlint.model.graph import Node
from onnxlint.rewrites.expression import Value, reshape


def rewrite(node: Node) -> Iterator[Value]:
    y = node.outputs[0]
    dims = [size if isinstance(size, int) else -1 for size in y.shape or y.dims]
    # A Squeeze without axes may remove a dynamic one too.
    if dims.count(-1) <= 1 and (node.op != "Squeeze" or node.get("axes") or y.static):
        yield reshape(node.inputs[0], dims)
