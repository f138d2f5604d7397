"""Rewrites that give a node the same operands and attributes in a form that a toolchain reads."""

import math
from collections.abc import Iterator

import numpy as np

from onnxlint.fix.expression import Value, join, like, op, reshape, reshaped, stored
from onnxlint.fix.patch import Patch, must_keep_name, patch_of
from onnxlint.fix.rewrites._shared import broadcast_to
from onnxlint.model.dtypes import NUMPY_FLOATS
from onnxlint.model.graph import Node, Tensor

_MOST_COPIES = 16


def sub_as_add(node: Node) -> Iterator[Value]:
    """A Sub of two variables becomes an Add, with the second multiplied by -1."""
    first, second = node.inputs
    if first.dtype in NUMPY_FLOATS and not second.fixed:
        yield op("Add", first, op("Mul", second, -1))


def scalar_as_vector(node: Node) -> Iterator[Value]:
    """A constant operand of one element gets the shape [1]."""

    def is_scalar(tensor: Tensor) -> bool:
        return tensor.stored is not None and tensor.size == 1 and tensor.rank != 1

    others = [tensor.rank for tensor in node.inputs if not is_scalar(tensor)]
    if len(others) < len(node.inputs) and max(others, default=0) == node.outputs[0].rank > 0:
        yield like(node, *(reshaped(x, [1]) if is_scalar(x) else x for x in node.inputs))


def separate_bias(node: Node) -> Iterator[Value]:
    """A ConvTranspose's bias becomes an Add."""
    if bias := node.operand(2):
        per_channel = reshaped(bias, [bias.size] + [1] * (node.inputs[0].rank - 2))
        yield op("Add", like(node, *node.inputs[:2], None), per_channel)


def concat_constants_apart(node: Node) -> Iterator[Value]:
    """A Concat with several constants becomes a chain of Concats, with one constant each."""
    parts, axis = node.inputs, node.get("axis")
    variables = [index for index, part in enumerate(parts) if not part.fixed]
    if not variables or len(parts) - len(variables) < 2:
        return
    y: Value = parts[variables[0]]
    for part in reversed(parts[: variables[0]]):
        y = join([part, y], axis)
    for part in parts[variables[0] + 1 :]:
        y = join([y, part], axis)
    yield y


def drop_neutral_operand(node: Node) -> Iterator[Patch]:
    """An Add or a Sub of 0, or a Mul or a Div by 1, goes.

    Exporters leave these where they offset indices by the position in a batch of 1.
    """
    y = node.outputs[0]
    neutral = 0 if node.op in ("Add", "Sub") else 1
    orders = [node.inputs, node.inputs[::-1]] if node.op in ("Add", "Mul") else [node.inputs]
    for x, constant in orders:
        if not constant.fixed or x.fixed or x.dims != y.dims or must_keep_name(y):
            continue
        # The search cannot tell nodes apart by the values of larger floats, which are weights.
        is_seen = constant.dtype in ("int32", "int64") or constant.size == 1
        if is_seen and (constant.value == neutral).all():
            yield patch_of([node], {y: x})


def norm_last_axis(node: Node) -> Iterator[Value]:
    """A LayerNormalization over several axes gets them flattened into one."""
    x, *parameters = node.inputs
    axis = node.get("axis") % x.rank
    if axis < x.rank - 1:
        shape = x.dims[axis:]
        flat = [broadcast_to(tensor, shape, [math.prod(shape)]) for tensor in parameters]
        rows = reshape(x, [*x.dims[:axis], math.prod(shape)])
        yield reshape(like(node, rows, *flat, axis=-1), x.dims)


def separate_scale(node: Node) -> Iterator[Value]:
    """An InstanceNormalization's scale and bias become a Mul and an Add, if they are variables."""
    x, scale, bias = node.inputs
    if x.dtype in NUMPY_FLOATS and not (scale.fixed and bias.fixed):
        ones, zeros = np.ones(scale.dims, x.dtype), np.zeros(bias.dims, x.dtype)
        per_channel = [scale.size] + [1] * (x.rank - 2)
        scaled = op("Mul", like(node, x, stored(ones), stored(zeros)), reshaped(scale, per_channel))
        yield op("Add", scaled, reshaped(bias, per_channel))


def repeat_channel(node: Node) -> Iterator[Value]:
    """A variable of one channel is repeated for each channel of the constant that it meets."""
    y, variables = node.outputs[0], [x for x in node.inputs if not x.fixed]
    if len(node.inputs) != 2 or len(variables) != 1 or not 3 <= variables[0].rank == y.rank:
        return
    x, axis = variables[0], y.rank - 3
    if x.dim(axis) == 1 and y.dim(axis) > 1:
        first_channel = np.zeros(y.dim(axis), np.int64)
        forms: list[Value] = [op("Gather", x, first_channel, axis=axis)]
        if y.dim(axis) <= _MOST_COPIES:
            forms.insert(0, join([x] * y.dim(axis), axis))
        for repeated in forms:
            yield like(node, *(repeated if one is x else one for one in node.inputs))
