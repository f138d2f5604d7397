"""BitwiseNot, BitShift or Pow on integers becomes plain arithmetic."""

from collections.abc import Iterator
from functools import reduce

import numpy as np

from onnxlint.model import dtypes
from onnxlint.model.bounds import SMALL_ELEMENTS
from onnxlint.model.graph import Node
from onnxlint.rewrites.expression import Value, op

_INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
_POWERS = range(2, 9)


def rewrite(node: Node) -> Iterator[Value]:
    x, dtype = node.inputs[0], str(node.inputs[0].dtype)
    if dtype not in _INTEGERS:
        return
    if node.op == "BitwiseNot":
        ones = int(~np.zeros((), dtype))
        yield op("Sub", ones, x)
        yield op("BitwiseXor", x, ones)
        return
    other = node.inputs[1]
    if other.size > SMALL_ELEMENTS:
        return
    amounts = other.value
    if node.op == "Pow":
        if other.size == 1 and other.rank <= x.rank and amounts.item() in _POWERS:
            yield reduce(
                lambda y, _: op("Mul", y, x), range(2, int(amounts.item())), op("Mul", x, x)
            )
    elif dtype.startswith("u") and amounts.max(initial=0) < dtypes.BITS[dtype]:
        factors = np.asarray(np.ones_like(amounts) << amounts)
        yield op("Mul" if node.get("direction") == "LEFT" else "Div", x, factors)
