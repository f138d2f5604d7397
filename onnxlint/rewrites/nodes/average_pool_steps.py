"""An AveragePool becomes a chain of 2x2 pools, two means, or a depthwise convolution."""

import math
from collections.abc import Iterator

import numpy as np

from onnxlint.model import parameters
from onnxlint.model.graph import Node
from onnxlint.model.weights import Array
from onnxlint.rewrites.expression import Value, Weights, op, reshape
from onnxlint.rewrites.nodes import _windows


def rewrite(node: Node) -> Iterator[Value]:
    x, kernel, strides = node.inputs[0], parameters.kernel(node), parameters.strides(node)
    pads = _windows.pads(node)
    if len(kernel) != 2 or max(parameters.dilations(node)) > 1:
        return
    if any(pads) and not node.get("count_include_pad"):  # Its divisor varies along the border.
        return
    if node.get("ceil_mode"):
        rests = ((x.dim(a + 2) + pads[a] + pads[a + 2] - kernel[a]) % strides[a] for a in (0, 1))
        if any(rests):
            return
    if len({*kernel, *strides}) == 1 and kernel[0] in (4, 8, 16, 32, 64) and not any(pads):
        y: Value = x
        for _ in range(kernel[0].bit_length() - 1):
            y = op("AveragePool", y, kernel_shape=[2, 2], strides=[2, 2], pads=pads)
        yield y
    if (
        kernel == strides
        and not any(pads)
        and x.static
        and x.size == math.prod(kernel) * node.outputs[0].size
    ):
        dims = node.outputs[0].dims
        windows = reshape(x, [math.prod(dims[:3]), kernel[0], dims[3], kernel[1]])
        yield reshape(op("ReduceMean", op("ReduceMean", windows, axes=[3]), axes=[1]), dims)
    side, channels, dtype = _windows.odd_square(kernel)[0], x.dim(1), str(x.dtype)
    shape = channels, 1, side, side

    def box() -> Array:
        weights = np.zeros(shape, dtype)
        weights[..., : kernel[0], : kernel[1]] = 1 / math.prod(kernel)
        return weights

    ends = [pads[axis + 2] + side - kernel[axis] for axis in (0, 1)]
    yield op(
        "Conv", x, Weights(dtype, shape, box),
        group=channels, kernel_shape=[side, side], strides=strides, pads=[*pads[:2], *ends],
    )  # fmt: skip
