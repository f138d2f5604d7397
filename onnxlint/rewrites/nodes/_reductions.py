"""Ways to reduce several axes while keeping them, for toolchains that take only some forms."""

from collections.abc import Iterator, Sequence
from functools import reduce
from typing import cast

import numpy as np

from onnxlint.model.graph import Tensor
from onnxlint.rewrites.expression import FLOATS, Value, Weights, op, swap


def reductions(kind: str, x: Tensor, axes: Sequence[int]) -> Iterator[Value]:
    """`axes` are sorted and not negative."""
    rank = x.rank
    yield reduce(lambda y, axis: op(kind, y, axes=[axis], keepdims=1), axes[::-1], cast(Value, x))
    if rank < 2:
        return

    def on_height(y: Value, axis: int) -> Value:
        reduced = op(kind, swap(y, rank, axis, -2), axes=[rank - 2], keepdims=1)
        return swap(reduced, rank, axis, -2)

    def by_product(y: Value, axis: int) -> Value:
        size, dtype = x.dim(axis), str(x.dtype)
        share = 1 / max(size, 1) if kind == "ReduceMean" else 1
        column = Weights(dtype, (size, 1), lambda: np.full((size, 1), share, dtype))
        return swap(op("MatMul", swap(y, rank, axis, -1), column), rank, axis, -1)

    if kind in ("ReduceMax", "ReduceMin"):
        yield reduce(on_height, axes, cast(Value, x))
    elif x.dtype in FLOATS:
        yield reduce(by_product, axes[::-1], cast(Value, x))
