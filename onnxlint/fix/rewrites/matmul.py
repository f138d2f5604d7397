"""Rewrites of matrix products."""

import math
import re
from collections.abc import Iterator, Sequence
from itertools import chain

import numpy as np

from onnxlint.errors import NotApplicableError
from onnxlint.fix.expression import Value, derived, like, op, reshape, reshaped, swap, transposed
from onnxlint.model.dtypes import NUMPY_FLOATS
from onnxlint.model.graph import Node, Tensor

_HIGH_RANK = 5


def plain_gemm(node: Node) -> Iterator[Value]:
    """A Gemm loses its factors and transposes, or becomes MatMul and Add.

    Alpha and beta move into the weights.
    """
    a, b, c = node.inputs[0], node.inputs[1], node.operand(2)
    alpha, beta = node.get("alpha"), node.get("beta")
    if a.dtype not in NUMPY_FLOATS:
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


def flat_matmul(node: Node) -> Iterator[Value]:
    """A MatMul with weights becomes a product of two matrices."""
    (a, b), y = node.inputs, node.outputs[0]
    if b.rank > 2 or a.rank == b.rank == 2:
        return
    if a.dim(-1) == 1:  # TIDL would take the one column for a row.
        return
    right = b if b.rank == 2 else derived(b, (b.dim(0), 1), lambda value: value)
    yield reshape(op("MatMul", reshape(a, [math.prod(a.dims[:-1]), a.dim(-1)]), right), y.dims)


def product_as_sum(node: Node) -> Iterator[Value]:
    """A MatMul by rows or columns becomes a Mul, and a ReduceSum over the shared axis."""
    left, right = node.inputs
    if min(left.rank, right.rank) < 2:
        return
    if left.dim(-1) == 1:
        yield op("Mul", left, right)
    elif right.dim(-1) == 1:
        rows = reshaped(right, [*right.dims[:-2], 1, right.dim(-2)])
        yield op("ReduceSum", op("Mul", left, rows), axes=[-1], keepdims=1)
    elif left.dim(-2) == 1:
        columns = reshaped(left, [*left.dims[:-2], left.dim(-1), 1])
        yield op("ReduceSum", op("Mul", right, columns), axes=[-2], keepdims=1)


def einsum_as_matmul(node: Node) -> Iterator[Value]:
    """An Einsum of two operands becomes a MatMul, between Transposes and Reshapes.

    Its equation must have no ellipsis.
    """
    terms = re.fullmatch(r"(\w+),(\w+)->(\w*)", node.get("equation").replace(" ", ""))
    if not terms:
        return
    takes_a_diagonal = any(term.count(axis) > 1 for term in terms.groups() for axis in term)
    if takes_a_diagonal:
        return
    left, right, result = terms.groups()
    if [x.rank for x in node.inputs] != [len(left), len(right)]:
        return
    a, b = node.inputs
    pairs = {*zip(left, a.dims, strict=True), *zip(right, b.dims, strict=True)}
    sizes = dict(pairs)
    broadcasts = len(sizes) < len(pairs)  # One letter then has two sizes.
    in_one_operand = set(left).symmetric_difference(right)
    is_summed_in_one_operand = any(axis not in result for axis in in_one_operand)
    if broadcasts or is_summed_in_one_operand:
        return
    batch = [axis for axis in result if axis in left and axis in right]
    rows = [axis for axis in result if axis not in right]
    columns = [axis for axis in result if axis not in left]
    summed = [axis for axis in left if axis not in result]

    def matrices(x: Tensor, term: str, *groups: list[str]) -> Value:
        dims = [math.prod(sizes[axis] for axis in group) for group in groups]
        return reshape(_ordered(x, term, [*chain(*groups)]), dims if batch else dims[1:])

    product = op(
        "MatMul", matrices(a, left, batch, rows, summed), matrices(b, right, batch, summed, columns)
    )
    axes = [*batch, *rows, *columns]
    yield _ordered(reshape(product, [sizes[axis] for axis in axes]), axes, result)


def _ordered(x: Value, have: Sequence[str], want: Sequence[str]) -> Value:
    """Transpose x from the axes named in `have` to their order in `want`."""
    return transposed(x, [have.index(axis) for axis in want])


def vector_as_matrix(node: Node) -> Iterator[Value]:
    """A MatMul with a vector gets a matrix of one row or one column in its place."""
    left, right = _factors(node)
    if 1 in (left.rank, right.rank) and node.outputs[0].rank > 0:
        row = reshaped(left, [1, left.size]) if left.rank == 1 else left
        column = reshaped(right, [right.size, 1]) if right.rank == 1 else right
        axis = node.outputs[0].rank if right.rank == 1 else node.outputs[0].rank - 1
        yield op("Squeeze", _product(node, row, column), axes=[axis])
        if right.rank == 1 and not right.stored:  # TIDL takes a reshaped column for a row.
            turned = swap(reshaped(right, [1, right.size]), 2, 0, 1)
            yield op("Squeeze", _product(node, row, turned), axes=[axis])


def merge_batch_axes(node: Node) -> Iterator[Value]:
    """A MatMul at a high rank runs with its batch axes merged into one.

    If a compiler would remove the Reshapes around it again, it computes the transposed product.
    """
    (left, right), y = _factors(node), node.outputs[0]
    if y.rank < _HIGH_RANK or min(left.rank, right.rank) < 2:
        return
    if right.fixed and right.rank > 2 and 1 in right.dims[-2:]:  # TIDL misreads such a batch.
        return
    batch = y.dims[:-2]
    # A factor has either all of the batch or none of it. One that has a part cannot be merged.
    if any(math.prod(x.dims[:-2]) not in (1, math.prod(batch)) for x in (left, right)):
        return
    shapes = [
        [math.prod(x.dims[:-2]), *x.dims[-2:]] if x.rank > 2 else x.dims for x in (left, right)
    ]
    merged = reshaped(left, shapes[0]), reshaped(right, shapes[1])
    yield reshape(_product(node, *merged), y.dims)
    yield reshape(transposed_product(node, merged, [len(shape) for shape in shapes]), y.dims)


def transposed_product(node: Node, factors: Sequence[Value], ranks: Sequence[int]) -> Value:
    """Compute A @ B as the transpose of B.T @ A.T. Each factor has a rank of 2 or more."""
    left, right = (swap(x, rank, -2, -1) for x, rank in zip(factors, ranks, strict=True))
    if node.op == "MatMul":
        return swap(op("MatMul", right, left), max(ranks), -2, -1)
    # ONNX Runtime has no kernel for every order of types, so these factors must be alike.
    if node.inputs[0].dtype != node.inputs[3].dtype:
        raise NotApplicableError("its factors have two types")
    product = op(node.op, right, *node.inputs[4:6], left, *node.inputs[1:3], *node.inputs[6:])
    return swap(product, max(ranks), -2, -1)


def _factors(node: Node) -> tuple[Tensor, Tensor]:
    """Return the factors of a MatMul, or of a QLinearMatMul that has one scale for each."""
    if node.op == "MatMul":
        return node.inputs[0], node.inputs[1]
    if any(tensor.size > 1 for tensor in (*node.inputs[1:3], *node.inputs[4:])):
        raise NotApplicableError("it has a scale for each row or column")
    return node.inputs[0], node.inputs[3]


def _product(node: Node, left: Value, right: Value) -> Value:
    """Multiply other factors, as a MatMul or a QLinearMatMul does its own."""
    if node.op == "MatMul":
        return op("MatMul", left, right)
    return like(node, left, *node.inputs[1:3], right)
