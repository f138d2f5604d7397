"""A norm becomes the formula that defines it."""

from collections.abc import Iterator

import numpy as np

from onnxlint.model import parameters
from onnxlint.model.graph import Node
from onnxlint.rewrites.expression import FLOATS, Value, op


def rewrite(node: Node) -> Iterator[Value]:
    x = node.inputs[0]
    if x.dtype not in FLOATS:
        return
    squares = op("Mul", x, x)
    match node.op:
        case "ReduceL2" | "ReduceSumSquare" if axes := parameters.axes_from_end(node):
            axes = tuple(axis + x.rank for axis in axes)
            total = op("ReduceSum", squares, axes=axes, keepdims=node.get("keepdims"))
            yield op("Sqrt", total) if node.op == "ReduceL2" else total
        case "RMSNormalization" if x.dtype == node.inputs[1].dtype == "float32":
            mean = op("ReduceMean", squares, axes=range(node.get("axis") % x.rank, x.rank))
            root = op("Sqrt", op("Add", mean, node.get("epsilon")))
            yield op("Mul", op("Div", x, root), node.inputs[1])
        case "BatchNormalization" if not node.get("training_mode") and node.get("spatial", 1):
            yield _scaled_and_shifted(node)


def _scaled_and_shifted(node: Node) -> Value:
    x = node.inputs[0]
    scale, shift, mean, variance = (one.value.astype(float) for one in node.inputs[1:])
    factor = scale / np.sqrt(variance + node.get("epsilon"))
    shape = [-1] + [1] * (x.rank - 2)
    factor, shift = (a.reshape(shape).astype(x.dtype) for a in (factor, shift - mean * factor))
    return op("Add", op("Mul", x, factor), shift)
