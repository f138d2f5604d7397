"""Evaluate the small ops that exporters use to compute shapes.

ONNX Runtime or onnx.reference would be a further import for every lint. These few ops are one
NumPy call each.
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from onnxlint.errors import UnknownError
from onnxlint.model import dtypes
from onnxlint.model.graph import Node
from onnxlint.model.op_sets import RESHAPES
from onnxlint.model.weights import Array

_NUMPY_TYPES = dtypes.NUMPY_FLOATS | dtypes.INTEGERS | {"bool"}


def evaluate(node: Node, values: list[Array]) -> list[Array]:
    """Compute the node's outputs. Raises UnknownError if its operands do not fit together."""
    for tensor, value in zip(node.inputs, values, strict=True):
        if tensor.dtype not in _NUMPY_TYPES:
            raise UnknownError(f"NumPy cannot compute with {tensor.name!r}")
        if value.dtype.kind == "b" and node.op in ("Neg", "Sub", "Div", "Range"):
            raise UnknownError(f"{node.op} takes no booleans")
    if node.schema.since is None:
        raise UnknownError(f"opset {node.opset} has no {node.op}")
    try:
        result = EVALUATORS[node.op](node, *values)
    except (ValueError, IndexError, ArithmeticError) as error:
        # These are how NumPy refuses shapes that do not fit, an index out of range and a step of 0.
        raise UnknownError(f"{node.name!r} cannot be evaluated: {error}") from None
    parts = result if node.op == "Split" else [result]
    return [np.asarray(part) for part in parts]


def _divide(a: Array, b: Array) -> Any:
    """Divide as ONNX does, which rounds integers towards zero."""
    return a / b if a.dtype.kind == "f" else (a - np.fmod(a, b)) // b


def _slice(node: Node, data: Array, *_: Array) -> Array:
    if any(tensor.rank != 1 for tensor in node.inputs[1:]):
        raise UnknownError(f"the bounds of {node.name!r} are not lists")
    starts, ends = node.get("starts"), node.get("ends")
    axes, steps = node.get("axes", range(len(starts))), node.get("steps", [1] * len(starts))
    window = [slice(None)] * data.ndim
    for axis, start, end, step in zip(axes, starts, ends, steps, strict=True):
        window[axis] = slice(start, end, step)
    return data[tuple(window)]


def _concat(node: Node, *parts: Array) -> Array:
    return np.concatenate(parts, node.get("axis"))


def _split(node: Node, data: Array, *_: Array) -> list[Array]:
    axis = node.get("axis")
    return np.split(data, np.cumsum([part.dim(axis) for part in node.outputs[:-1]]), axis)


def _reduce(function: Callable[..., Any]) -> Callable[..., Any]:
    def reduce(node: Node, data: Array, *_: Array) -> Any:
        axes = node.get("axes") or ()
        if not axes and not node.get("noop_with_empty_axes"):
            axes = None  # NumPy then reduces every axis.
        return function(data, axis=axes, keepdims=bool(node.get("keepdims")))

    return reduce


def _fill(node: Node, shape: Array) -> Array:
    from onnx.numpy_helper import to_array

    value = node.get("value")
    return np.full(shape, 0 if value is None else to_array(value).item())


def _reshaped(node: Node, *values: Array) -> Array:
    """Give the first input the output's shape. The caller casts it to the output's type."""
    return values[0].reshape(node.outputs[0].dims)


def _elementwise(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda _, *values: function(*values)


SIZE_MOVERS: dict[str, Callable[..., Any]] = {
    **dict.fromkeys((*RESHAPES, "Identity", "Cast"), _reshaped),
    "Concat": _concat,
    "Gather": lambda node, data, _: np.take(data, node.inputs[1].value, node.get("axis")),
    "Slice": _slice,
}
"""These ops only move values, so they also work on a shape that has dynamic sizes in it."""

_ELEMENTWISE: dict[str, Callable[..., Any]] = {
    "Abs": np.abs, "Add": np.add, "And": np.logical_and, "Ceil": np.ceil, "Div": _divide,
    "Equal": np.equal, "Floor": np.floor, "Greater": np.greater,
    "GreaterOrEqual": np.greater_equal, "Less": np.less, "LessOrEqual": np.less_equal,
    "Mul": np.multiply, "Neg": np.negative, "Not": np.logical_not, "Or": np.logical_or,
    "Pow": np.float_power, "Range": np.arange, "Reciprocal": np.reciprocal,
    "Round": np.round, "Sqrt": np.sqrt, "Sub": np.subtract, "Tile": np.tile,
    "Where": np.where,
}  # fmt: skip

EVALUATORS: dict[str, Callable[..., Any]] = {
    **SIZE_MOVERS,
    **{op: _elementwise(function) for op, function in _ELEMENTWISE.items()},
    "CastLike": _reshaped,
    "Clip": lambda node, data, *_: np.clip(data, node.get("min"), node.get("max")),
    "ConstantOfShape": _fill,
    "Expand": lambda node, data, _: np.broadcast_to(data, node.outputs[0].dims),
    "Max": lambda _, *values: functools.reduce(np.maximum, values),
    "Min": lambda _, *values: functools.reduce(np.minimum, values),
    "Mod": lambda node, a, b: np.fmod(a, b) if node.get("fmod") else np.mod(a, b),
    "NonZero": lambda _, data: np.array(np.nonzero(data)),
    "ReduceMax": _reduce(np.max),
    "ReduceMin": _reduce(np.min),
    "ReduceProd": _reduce(np.prod),
    "ReduceSum": _reduce(np.sum),
    "Split": _split,
    "Transpose": lambda node, data: np.transpose(data, node.get("perm")),
}
