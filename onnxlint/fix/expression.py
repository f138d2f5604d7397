"""The expressions that rewrites are written in, such as `op("Mul", x, op("Sigmoid", x))`.

An expression is the same in every opset. `patch` turns it into the nodes of one opset.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

from msgspec import Struct

from onnxlint.errors import NotApplicableError
from onnxlint.model.graph import Node, Tensor
from onnxlint.model.weights import Array

END = 2**31 - 1
"""Past the end of any axis, also where indices are narrowed to 32 bits."""


class Call(Struct, eq=False):
    """An op applied to operands. As a value, it stands for its first output."""

    kind: str
    """The op, with its domain if it is not one of ONNX's own: `com.microsoft::Attention`."""
    operands: tuple[Any, ...]
    parameters: dict[str, Any]
    count: int = 1
    """How many outputs it has."""


class Output(Struct, eq=False):
    """One output of a call that has several."""

    source: Call
    index: int


class Weights(Struct, eq=False):
    """A constant that is computed only when a model is written, never for a lint."""

    dtype: str
    shape: tuple[int, ...]
    compute: Callable[[], Array]

    @property
    def size(self) -> int:
        return math.prod(self.shape)


Value = Tensor | Call | Output | Weights


def op(kind: str, *operands: Value | Array | float | None, **parameters: Any) -> Call:
    """Apply an op to operands. A bare number gets the type that the rewritten node reads.

    A parameter becomes an attribute or an input, as the opset has it. None leaves it out.
    """
    return Call(kind, operands, {k: value for k, value in parameters.items() if value is not None})


def like(node: Node, *first: Value | None, **changes: Any) -> Call:
    """Apply the same op as `node` does, with other first operands or other parameters."""
    operands = [*first, *node.operands[len(first) :]]
    for name in changes.keys() & node.schema.inputs.keys():
        if node.operand(name):
            operands[node.schema.inputs[name]] = None
    return op(node.kind, *operands, **(node.attributes | changes))


def outputs_of(source: Call, count: int) -> list[Output]:
    """Return all outputs of a call. None of them may be a patch's own output."""
    source.count = count
    return [Output(source, index) for index in range(count)]


def derived(source: Tensor, shape: Sequence[int], compute: Callable[[Array], Array]) -> Weights:
    """Return new weights that `compute` makes from the value of a constant."""
    if source.stored is None and source.known is None:
        raise NotApplicableError(f"the value of {source.name!r} is not stored")
    dtype = str(source.dtype)
    return Weights(dtype, tuple(shape), lambda: compute(source.value).astype(dtype).reshape(shape))


def stored(array: Array) -> Weights:
    return Weights(array.dtype.name, array.shape, lambda: array)


def reshape(x: Value, dims: Sequence[int]) -> Call:
    if 0 in dims:  # Reshape would read it as "keep this size".
        raise NotApplicableError("the tensor is empty")
    return op("Reshape", x, shape=dims)


def reshaped(x: Tensor, dims: Sequence[int]) -> Value:
    """Reshape a tensor, without a node if it is a constant or has that shape already."""
    if x.shape == tuple(dims):
        return x
    return derived(x, dims, lambda value: value) if x.stored else reshape(x, dims)


def narrow(x: Value, axis: int, start: int, end: int = END) -> Call:
    """Slice one axis."""
    return op("Slice", x, starts=[start], ends=[end], axes=[axis])


def swap(x: Value, rank: int, first: int, second: int) -> Value:
    """Exchange two axes of a tensor of the given rank."""
    order = list(range(rank))
    order[first], order[second] = order[second], order[first]
    return transposed(x, order)


def transposed(x: Value, order: list[int]) -> Value:
    return x if order == sorted(order) else op("Transpose", x, perm=order)


def join(parts: Sequence[Value], axis: int) -> Value:
    """Concatenate the parts, without a node if there is only one."""
    return op("Concat", *parts, axis=axis) if len(parts) > 1 else parts[0]
