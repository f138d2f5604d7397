"""Rewrites that give a node the same operands and attributes in a form that a toolchain reads."""

import math
from collections.abc import Iterator

from onnxlint.fix.expression import Value, join, like, op, reshape, reshaped, swap
from onnxlint.fix.patch import Patch, must_keep_name, patch_of
from onnxlint.model.dtypes import NUMPY_FLOATS
from onnxlint.model.graph import Node, Tensor

_DEFAULTS = {
    "GridSample": ("mode", "padding_mode"),
    "LayerNormalization": ("axis",),
}


def sub_as_add(node: Node) -> Iterator[Value]:
    """A Sub of two variables becomes an Add, with the second multiplied by -1."""
    first, second = node.inputs
    if first.dtype in NUMPY_FLOATS and not second.fixed:
        yield op("Add", first, op("Mul", second, -1))


def write_defaults(node: Node) -> Iterator[Value]:
    """A GridSample or a LayerNormalization gets its default attributes written out."""
    omitted = {name: node.get(name) for name in _DEFAULTS[node.op] if name not in node.attributes}
    if omitted:
        yield like(node, **omitted)


def scalar_as_vector(node: Node) -> Iterator[Value]:
    """A constant operand of one element gets the shape [1]."""

    def is_scalar(tensor: Tensor) -> bool:
        return tensor.stored is not None and tensor.size == 1 and tensor.rank != 1

    others = [tensor.rank for tensor in node.inputs if not is_scalar(tensor)]
    if len(others) < len(node.inputs) and max(others, default=0) == node.outputs[0].rank > 0:
        yield like(node, *(reshaped(x, [1]) if is_scalar(x) else x for x in node.inputs))


def vector_as_matrix(node: Node) -> Iterator[Value]:
    """A MatMul with a vector gets a matrix of one row or one column in its place."""
    left, right = node.inputs
    if 1 in (left.rank, right.rank) and node.outputs[0].rank > 0:
        row = reshaped(left, [1, left.size]) if left.rank == 1 else left
        column = reshaped(right, [right.size, 1]) if right.rank == 1 else right
        axis = node.outputs[0].rank if right.rank == 1 else node.outputs[0].rank - 1
        yield op("Squeeze", op("MatMul", row, column), axes=[axis])
        if right.rank == 1 and not right.stored:  # TIDL takes a reshaped column for a row.
            turned = swap(reshaped(right, [1, right.size]), 2, 0, 1)
            yield op("Squeeze", op("MatMul", row, turned), axes=[axis])


def separate_bias(node: Node) -> Iterator[Value]:
    """A ConvTranspose's bias becomes an Add."""
    if bias := node.operand(2):
        per_channel = reshaped(bias, [bias.size] + [1] * (node.inputs[0].rank - 2))
        yield op("Add", like(node, *node.inputs[:2], None), per_channel)


def norm_last_axis(node: Node) -> Iterator[Value]:
    """A LayerNormalization over several axes gets them flattened into one."""
    x, *parameters = node.inputs
    axis = node.get("axis") % x.rank
    size = math.prod(x.dims[axis:])
    if axis < x.rank - 1 and all(
        tensor.dims[axis - x.rank :] == x.dims[axis:] for tensor in parameters
    ):
        if any(tensor.size != size for tensor in parameters):
            return
        flat = [reshaped(tensor, [size]) for tensor in parameters]
        yield reshape(like(node, reshape(x, [*x.dims[:axis], size]), *flat, axis=-1), x.dims)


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
