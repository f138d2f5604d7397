"""Rewrites that run an op on a type which holds all values of its own."""

from collections.abc import Iterator

from onnxlint.fix.expression import Call, Value, like, op, outputs_of, reshape
from onnxlint.model import dtypes
from onnxlint.model.graph import Node

_NARROW_TYPES = ("bool", "int8", "uint8")
_DATA_OPERANDS = {"Where": (1, 2), "ScatterElements": (0, 2), "Clip": (0, 1, 2), "Mod": (0, 1)}
"""The operands that hold data of one type, for ops where that is not just the first."""


def widen_data(node: Node) -> Iterator[Value | tuple[Value, ...]]:
    """An op on booleans or small integers runs on a wider type, between Casts."""
    data = _DATA_OPERANDS.get(node.op, (0,))
    dtype = str(node.inputs[data[0]].dtype)
    for wide in _wider_types(node, dtype):
        operands = [
            _cast(x, wide) if x and index in data else x for index, x in enumerate(node.operands)
        ]
        result = like(node, *operands)
        if node.op == "Abs":  # A compiler may remove the Casts around an Abs itself.
            x = result.operands[0]
            yield _cast(op("Max", x, op("Neg", x)), dtype)
        elif node.op in ("ArgMax", "ArgMin"):
            yield result
        elif len(node.outputs) == 2:  # It is a MaxPool that also returns its indices.
            values, indices = outputs_of(result, 2)
            yield _cast(values, dtype), op("Identity", indices)
        else:
            yield _cast(result, dtype)
        if node.op == "Flatten" and node.outputs[0].static:  # A target may also lack the op.
            yield _cast(reshape(result.operands[0], node.outputs[0].dims), dtype)


def _wider_types(node: Node, dtype: str) -> list[str]:
    """List the types in which the op gives the same values as in `dtype`."""
    if dtype in _NARROW_TYPES and node.get("reduction", "none") == "none":  # A sum would not wrap.
        if node.op == "MaxPool":
            return ["float32"]
        return ["int32"] if node.op in ("Abs", "Mod") else ["int32", "float32"]
    if node.op == "Abs" and dtype == "int16":
        return ["int32"]
    if node.op == "Mod" and dtype == "uint32":
        return ["int64"]
    if node.op == "Sign" and dtype in dtypes.INTEGERS:  # Rounding never changes a sign.
        return ["float32"]
    return []


def _cast(x: Value, dtype: str) -> Call:
    return op("Cast", x, to=dtypes.CODES[dtype])
