"""A 1-D convolution or MaxPool becomes a 2-D one of height 1."""

from collections.abc import Iterator

from onnxlint.model import parameters
from onnxlint.model.graph import Node
from onnxlint.rewrites.expression import Value, like, op
from onnxlint.rewrites.nodes import _windows


def rewrite(node: Node) -> Iterator[Value]:
    if len(parameters.kernel(node)) != 1:
        return
    (size,), (stride,) = parameters.kernel(node), parameters.strides(node)
    begin, end = _windows.pads(node)
    x = op("Unsqueeze", node.inputs[0], axes=[2])
    strides = [stride, stride]  # One row is one row at any stride.
    if node.op == "Conv":
        for kernel in dict.fromkeys([(1, size), (1, size | 1), _windows.odd_square([size])]):
            y = _windows.conv(node, x, kernel, strides=strides, pads=[0, begin, 0, end])
            yield op("Squeeze", y, axes=[2])
    elif max(parameters.dilations(node)) == 1:
        for height in (1, size):
            y = like(
                node, x, auto_pad=None, dilations=None, kernel_shape=[height, size],
                strides=[1, stride] if height == 1 else strides,
                pads=[(height - 1) // 2, begin, height // 2, end],
            )  # fmt: skip
            yield op("Squeeze", y, axes=[2])
