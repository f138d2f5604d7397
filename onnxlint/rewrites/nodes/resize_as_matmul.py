"""A linear or nearest Resize becomes two products with interpolation matrices."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from onnxlint.model.graph import Node
from onnxlint.model.weights import Array
from onnxlint.rewrites.expression import FLOATS, Value, Weights, op, swap
from onnxlint.rewrites.nodes._sampling import nearest, plane_positions

_LARGEST_MATRIX = 2**20


def rewrite(node: Node) -> Iterator[Value]:
    x = node.inputs[0]
    if x.dtype not in FLOATS or node.get("mode") not in ("linear", "nearest"):
        return
    y: Value = x
    for axis, positions in zip((-2, -1), plane_positions(node), strict=True):
        size = x.dim(axis)
        if size * len(positions) > _LARGEST_MATRIX:
            return
        if node.get("mode") == "nearest":
            positions = nearest(node, positions, size)
        if not np.array_equal(positions, np.arange(size)):
            compute = partial(_matrix, positions, size, str(x.dtype))
            matrix = Weights(str(x.dtype), (size, len(positions)), compute)
            y = swap(op("MatMul", swap(y, x.rank, axis, -1), matrix), x.rank, axis, -1)
    if y is not x:
        yield y


def _matrix(positions: Array, size: int, dtype: str) -> Array:
    distances = np.abs(np.arange(size)[:, None] - positions.clip(0, size - 1))
    weights: Array = np.maximum(1 - distances, 0).astype(dtype)
    return weights
