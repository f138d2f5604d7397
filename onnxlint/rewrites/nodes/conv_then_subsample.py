"""A convolution runs at a smaller stride, and the surplus rows and columns are dropped."""

from collections.abc import Iterator
from itertools import product

from onnxlint.model import parameters
from onnxlint.model.graph import Node
from onnxlint.rewrites.expression import Value, op
from onnxlint.rewrites.nodes import _windows
from onnxlint.rewrites.nodes._strides import every


def rewrite(node: Node) -> Iterator[Value]:
    kernel, strides = parameters.kernel(node), parameters.strides(node)
    if len(kernel) != 2 or max(strides) == 1:
        return
    x, pads = node.inputs[0], _windows.pads(node)
    kernels = dict.fromkeys([(kernel[0], kernel[1]), _windows.odd_square(kernel)])
    for stride, grown in product((2, 1), kernels):
        rest = [own // stride for own in strides]
        if any(own % stride for own in strides) or max(rest) == 1:
            continue
        y: Value = _windows.conv(node, x, grown, strides=[stride, stride], pads=pads)
        yield op("MaxPool", y, kernel_shape=[1, 1], strides=rest, pads=[0] * 4)
        if x.static:
            dims = [*node.outputs[0].dims[:2], *_plane(node, stride)]
            for axis, step in enumerate(rest, 2):
                if step > 1:
                    taken = range(0, dims[axis], step)
                    y, dims[axis] = every(y, dims, axis, taken), len(taken)
            yield y


def _plane(node: Node, stride: int) -> Iterator[int]:
    pads, dilations = _windows.pads(node), parameters.dilations(node)
    for axis, size in enumerate(parameters.kernel(node)):
        padded = node.inputs[0].dim(axis + 2) + pads[axis] + pads[axis + 2]
        yield (padded - (size - 1) * dilations[axis] - 1) // stride + 1
