"""Rewrites of layer and instance norms."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from onnxlint.analysis.flow import made_by
from onnxlint.analysis.patterns import mean_square_under
from onnxlint.fix.expression import Value, derived, like, op, reshape, stored, swap
from onnxlint.fix.patch import Patch, patch_of
from onnxlint.model import parameters
from onnxlint.model.dtypes import NUMPY_FLOATS
from onnxlint.model.graph import Node, Tensor

_LAYER_NORM_OPSET = 17


class _SpelledNorm(NamedTuple):
    """The nodes of `d / sqrt(mean(d * d) + epsilon)`, where `d` is `x - mean(x)` on one axis."""

    nodes: list[Node]
    x: Tensor
    axis: int
    epsilon: float

    def of(self, x: Value) -> Value:
        """Normalise x over the same axis, which is moved to the end and back."""
        rank, size, dtype = self.x.rank, self.x.dim(self.axis), self.x.dtype
        rows = swap(x, rank, self.axis, -1)
        if self.nodes[-1].opset >= _LAYER_NORM_OPSET and dtype == "float32":
            scale, bias = np.ones(size, dtype), np.zeros(size, dtype)
            y = op("LayerNormalization", rows, scale, bias, axis=-1, epsilon=self.epsilon)
        else:
            centred = op("Sub", rows, op("ReduceMean", rows, axes=[-1], keepdims=1))
            variance = op("ReduceMean", op("Pow", centred, 2), axes=[-1], keepdims=1)
            y = op("Div", centred, op("Sqrt", op("Add", variance, self.epsilon)))
        return swap(y, rank, self.axis, -1)


def _spelled_norm(divide: Node) -> _SpelledNorm | None:
    """Match a written-out layer norm from its Div."""
    root = made_by(divide.inputs[1], "Sqrt")
    found = mean_square_under(root) if root else None
    if root is None or found is None or found.centring is None or found.centre is None:
        return None
    add, x = root.producers[0], found.centring.inputs[0]
    if found.x is not divide.inputs[0] or found.centre.inputs[0] is not x:
        return None
    axes, epsilon = parameters.axes_from_end(found.centre), add.inputs[1]
    means_agree = parameters.axes_from_end(found.mean) == axes
    keeps_axes = found.centre.get("keepdims") and found.mean.get("keepdims")
    if len(axes) != 1 or not means_agree or not keeps_axes or x.dtype not in NUMPY_FLOATS:
        return None
    if epsilon.size != 1 or epsilon.rank > x.rank:
        return None
    nodes = [found.centre, found.centring, found.square, found.mean, add, root, divide]
    return _SpelledNorm(nodes, x, axes[0], float(epsilon.value.item()))


def plain_layer_norm(node: Node) -> Iterator[Patch]:
    """A written-out layer norm runs over the last axis, and from opset 17 on as one op."""
    if norm := _spelled_norm(node):
        yield patch_of(norm.nodes, {node.outputs[0]: norm.of(norm.x)})


def zero_bias(node: Node) -> Iterator[Value]:
    """A LayerNormalization or a Conv without a bias gets one of zeros."""
    x, weights = node.inputs[:2]
    if node.operand(2) is None and weights.dtype in NUMPY_FLOATS:
        shape = weights.dims[:1] if node.op == "Conv" else weights.dims
        yield like(node, x, weights, stored(np.zeros(shape, weights.dtype)))


def negate_norm(node: Node) -> Iterator[Value | Patch]:
    """A layer or instance norm reads its input negated, and its scale changes sign to match.

    An importer that takes the result for unsigned, because the input was, then no longer does.
    """
    if node.op != "Div":
        x, scale = node.inputs[:2]
        yield like(node, op("Mul", x, -1), derived(scale, scale.dims, np.negative))
    elif norm := _spelled_norm(node):
        negated = norm.of(op("Mul", norm.x, -1))
        yield patch_of(norm.nodes, {node.outputs[0]: op("Mul", negated, -1)})


def norm_apart(node: Node) -> Iterator[Value | Patch]:
    """A layer or instance norm runs at another shape, between two Reshapes.

    It then shares no buffer with a Conv, a pool or a Resize, which pad what they read.
    """
    if node.op == "InstanceNormalization":
        dims = node.inputs[0].dims
        planes = reshape(node.inputs[0], [*dims[:2], 1, math.prod(dims[2:])])
        yield reshape(like(node, planes), dims)
    elif node.op == "LayerNormalization":
        x, *constants = node.inputs
        if node.get("axis") in (-1, x.rank - 1) and all(one.rank == 1 for one in constants):
            yield reshape(like(node, _as_rows(x), axis=-1), x.dims)
    elif (norm := _spelled_norm(node)) and norm.axis == -1:
        y = reshape(norm.of(_as_rows(norm.x)), norm.x.dims)
        yield patch_of(norm.nodes, {node.outputs[0]: y})


def _as_rows(x: Tensor) -> Value:
    """Merge all axes but the last into the last but one, at the same rank."""
    return reshape(x, [*[1] * (x.rank - 2), math.prod(x.dims[:-1]), x.dim(-1)])
