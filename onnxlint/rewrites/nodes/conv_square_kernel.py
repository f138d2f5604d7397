"""A convolution's kernel grows, with zeros, to the next odd square."""

from collections.abc import Iterator

from onnxlint.model import parameters
from onnxlint.model.graph import Node
from onnxlint.rewrites.expression import Value
from onnxlint.rewrites.nodes import _windows


def rewrite(node: Node) -> Iterator[Value]:
    kernel = parameters.kernel(node)
    if len(kernel) != 2:
        return
    strides, pads = parameters.strides(node), _windows.pads(node)
    for grown in dict.fromkeys([(kernel[0] | 1, kernel[1] | 1), _windows.odd_square(kernel)]):
        if grown != kernel:
            yield _windows.conv(node, node.inputs[0], grown, strides=strides, pads=pads)
