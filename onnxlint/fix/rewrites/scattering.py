"""Rewrites of ScatterND."""

import math
from collections.abc import Iterator

import numpy as np

from onnxlint.fix.expression import Value, like, op, reshape, reshaped
from onnxlint.model.graph import Node


def flat_scatter(node: Node) -> Iterator[Value]:
    """A ScatterND gets the leading axes of its indices and its updates merged into one."""
    x, indices, updates = node.inputs
    if indices.rank > 2:
        count, depth = math.prod(indices.dims[:-1]), indices.dim(-1)
        blocks = reshaped(updates, [count, *x.dims[depth:]])
        yield like(node, x, reshaped(indices, [count, depth]), blocks)


def scatter_rows(node: Node) -> Iterator[Value]:
    """A ScatterND with a reduction becomes a ScatterElements on the rows of a matrix."""
    x, indices, updates = node.inputs
    reduction = node.get("reduction", "none")
    if reduction == "none":
        return
    count, depth = math.prod(indices.dims[:-1]), indices.dim(-1)
    indexed, width = x.dims[:depth], math.prod(x.dims[depth:])
    rows = reshaped(indices, [count, depth])
    if depth > 1:
        strides = [math.prod(indexed[axis + 1 :]) for axis in range(depth)]
        from_start = op("Mod", rows, np.array(indexed, np.int64))  # An index may be negative.
        offsets = op("Mul", from_start, np.array(strides, np.int64))
        rows = op("ReduceSum", offsets, axes=[1], keepdims=1)
    if width > 1:
        rows = op("Expand", rows, shape=[count, width])
    matrix, blocks = reshaped(x, [math.prod(indexed), width]), reshaped(updates, [count, width])
    scattered = op("ScatterElements", matrix, rows, blocks, axis=0, reduction=reduction)
    # TIDL accepts any ScatterElements that a Reshape reads directly, and then cannot import it.
    yield reshape(op("Identity", scattered), x.dims)
