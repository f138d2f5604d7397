"""A Squeeze without axes names them, where the shapes in the model settle which they are."""

from collections.abc import Iterator

from onnxlint.model.graph import Node
from onnxlint.rewrites.expression import Value
from onnxlint.rewrites.nodes import squeeze_static_axes


def rewrite(node: Node) -> Iterator[Value]:
    x = node.inputs[0]
    for squeezed in squeeze_static_axes.rewrite(node):
        if x.static or node.outputs[0].rank == x.rank - len(squeezed.parameters["axes"]):
            yield squeezed
