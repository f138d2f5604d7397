"""A Gemm loses its factors and transposes, or becomes MatMul and Add."""

from collections.abc import Iterator

import numpy as np

from onnxlint.model.graph import Node, Tensor
from onnxlint.rewrites.expression import FLOATS, Value, derived, op, swap


def rewrite(node: Node) -> Iterator[Value]:
    a, b, c = node.inputs[0], node.inputs[1], node.operand(2)
    alpha, beta = node.get("alpha"), node.get("beta")
    if a.dtype not in FLOATS:
        return
    left = swap(a, 2, 0, 1) if node.get("transA") else a
    bias = _scaled(c, beta) if c and beta else None
    if b.fixed:
        yield op("Gemm", left, _scaled(b, alpha), bias, transB=node.get("transB"))
    right: Value = b
    if node.get("transB"):
        right = derived(b, b.dims[::-1], np.transpose) if b.constant else swap(b, 2, 0, 1)
    product = op("MatMul", left, right)
    product = product if alpha == 1 else op("Mul", product, alpha)
    yield op("Add", product, bias) if bias else product


def _scaled(x: Tensor, factor: float) -> Value:
    if factor == 1:
        return x
    return derived(x, x.dims, lambda value: value * factor) if x.constant else op("Mul", x, factor)
