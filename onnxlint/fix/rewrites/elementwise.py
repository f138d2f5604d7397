"""Rewrites of element-wise ops, activations and norms, into simpler arithmetic."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from onnxlint.fix.expression import Value, Weights, derived, op, reshape
from onnxlint.fix.patch import Patch, must_keep_name, patch_of, renamed
from onnxlint.fix.rewrites._shared import sum_as_product
from onnxlint.model import dtypes, parameters
from onnxlint.model.dtypes import NUMPY_FLOATS
from onnxlint.model.graph import Node, Tensor
from onnxlint.model.limits import SMALL_ELEMENTS

_LARGEST_EXPANSION = 2**22
_LARGEST_SHIFT = 16
_POWERS = range(2, 9)


def drop_no_op(node: Node) -> Iterator[Value | Patch]:
    """A node that only repeats its input goes.

    That is an Identity or a Dropout, or a Cast, Expand, Flatten, Resize, Concat or reduction that
    changes nothing. Between an input and an output, it becomes an Identity or a Reshape.
    """
    x, (y, *others) = node.inputs[0], node.outputs
    if not _repeats_input(node, x, y) or any(mask.consumers or mask.is_output for mask in others):
        return
    if not must_keep_name(y):
        yield patch_of([node], {y: x})
        return
    # The name must stay, so the node before takes it.
    source = x.producer
    if source and source.outputs == (x,) and x.sole_consumer is node:
        nodes = list(renamed([source.proto], {x.name: y.name}))
        yield Patch([source, node], [y], list(dict.fromkeys(source.reads)), nodes)
    elif x.is_input and node.op != "Identity":
        yield op("Identity", x)
        yield reshape(x, x.dims)


def _repeats_input(node: Node, x: Tensor, y: Tensor) -> bool:
    match node.op:
        case "Dropout":
            return not node.get("training_mode")
        case "Cast":
            return x.dtype is not None and x.dtype == y.dtype
        case "Concat":
            return len(node.inputs) == 1
        case "ReduceSum" | "ReduceMean":
            return bool(node.get("noop_with_empty_axes")) and not node.get("axes")
        case "Expand" | "Flatten":
            return x.dims == y.dims
        case "Resize":
            is_cropped = str(node.get("coordinate_transformation_mode")).startswith("tf_")
            if is_cropped or x.dims != y.dims:
                return False
            return all(scale == 1 for scale in node.get("scales") or ())
    return True


def arithmetic(node: Node) -> Iterator[Value]:
    """Neg, Abs, Reciprocal, Clip, Min, Max, Sum, Mean or Expand becomes simpler arithmetic."""
    x, *rest = node.inputs
    if node.op == "Neg" and x.dtype in (*NUMPY_FLOATS, "int32", "int64"):
        yield _negated(x)
    if x.dtype not in NUMPY_FLOATS:
        return
    match node.op:
        case "Abs":
            yield op("Add", op("Relu", x), op("Relu", _negated(x)))
        case "Reciprocal":
            yield op("Pow", x, -1)  # Some releases of TIDL swap the operands of the Div.
            yield op("Div", 1, x)
        case "Clip":
            yield from _clipped(node)
        case "Sum" if rest:
            yield _pairwise("Add", node.inputs)
        case "Mean" if rest:
            yield op("Div", _pairwise("Add", node.inputs), len(node.inputs))
        case "Min" | "Max" if rest:
            yield _pairwise(node.op, node.inputs)
            opposite = "Max" if node.op == "Min" else "Min"
            yield _negated(_pairwise(opposite, [_negated(one) for one in node.inputs]))
        case "Expand" if node.outputs[0].size <= _LARGEST_EXPANSION:
            yield op("Mul", x, _broadcasting_ones(node))


def _broadcasting_ones(expand: Node) -> Weights:
    """Return the smallest tensor of ones that broadcasts the input as the Expand does."""
    x, dtype = expand.inputs[0], str(expand.inputs[0].dtype)
    padded = (1,) * (len(expand.get("shape")) - x.rank) + x.dims
    sizes = zip(padded, expand.outputs[0].dims, strict=True)
    shape = tuple(new if old == 1 else 1 for old, new in sizes)
    return Weights(dtype, shape, lambda: np.ones(shape, dtype))


def _negated(x: Value) -> Value:
    return op("Mul", x, -1)


def _pairwise(kind: str, operands: Sequence[Value]) -> Value:
    """Combine the operands two at a time, as a balanced tree that stays shallow."""
    if len(operands) == 1:
        return operands[0]
    middle = (len(operands) + 1) // 2
    return op(kind, _pairwise(kind, operands[:middle]), _pairwise(kind, operands[middle:]))


def _clipped(node: Node) -> Iterator[Value]:
    """Yield a Clip as Max and Min, and as Relu if it has only one bound."""
    x, low, high = node.inputs[0], _bound(node, "min"), _bound(node, "max")
    if low == 0 and high is None:
        yield op("Relu", x)
    y: Value = x
    for kind, bound in (("Max", low), ("Min", high)):
        if bound is not None:
            y = op(kind, y, bound)
    if y is not x:
        yield y
    if high is None and _is_moderate(low):
        yield op("Add", op("Relu", op("Sub", x, low)), low)
    if low is None and _is_moderate(high):
        yield op("Add", _negated(op("Relu", op("Add", _negated(x), high))), high)


def _bound(clip: Node, name: str) -> Tensor | float | None:
    """Return a Clip's "min" or "max", as a number if it is constant, or None if it is open."""
    operand = clip.operand(name)
    if operand is not None and not operand.fixed:
        return operand
    if operand is None and name not in clip.attributes:
        return None
    bound = float(np.ravel(clip.get(name))[0])
    largest = float(np.finfo(str(clip.inputs[0].dtype)).max)
    is_open = bound >= largest if name == "max" else bound <= -largest
    return None if is_open else bound


def _is_moderate(bound: Tensor | float | None) -> bool:
    """Tell whether adding and subtracting this bound loses next to none of a value's digits."""
    return isinstance(bound, float) and abs(bound) <= _LARGEST_SHIFT


def constant_last(node: Node) -> Iterator[Value]:
    """A Sub, Div or Pow whose first operand is a constant is written with the variable first."""
    constant, x = node.inputs
    if not constant.fixed or x.fixed or x.dtype not in NUMPY_FLOATS or constant.dtype != x.dtype:
        return
    if node.op == "Sub":
        yield op("Add", _negated(x), constant)
    elif node.op == "Div":
        inverse = op("Pow", x, -1)
        is_one = constant.size == 1 and constant.rank <= x.rank and constant.value.item() == 1
        yield inverse if is_one else op("Mul", inverse, constant)
    elif constant.size <= SMALL_ELEMENTS and np.all(constant.value > 0):
        yield op("Exp", op("Mul", x, derived(constant, constant.dims, np.log)))


def float_exponent(node: Node) -> Iterator[Value]:
    """The integer exponent of a Pow takes the type of the base."""
    x, exponent = node.inputs
    if x.dtype in NUMPY_FLOATS and exponent.dtype in dtypes.INTEGERS:
        as_float = exponent.value.astype(x.dtype)
        if np.array_equal(as_float, exponent.value):
            yield op("Pow", x, as_float)


def integer_arithmetic(node: Node) -> Iterator[Value]:
    """BitwiseNot, BitShift or Pow on integers becomes plain arithmetic.

    A shift must be constant, and a power from 2 to 8.
    """
    x, dtype = node.inputs[0], str(node.inputs[0].dtype)
    if dtype not in dtypes.INTEGERS:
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
            power: Value = x
            for _ in range(int(amounts.item()) - 1):
                power = op("Mul", power, x)
            yield power
    elif dtype.startswith("u") and amounts.max(initial=0) < dtypes.BITS[dtype]:
        factors = np.asarray(np.ones_like(amounts) << amounts)
        yield op("Mul" if node.get("direction") == "LEFT" else "Div", x, factors)


def hard_swish(node: Node) -> Iterator[Value]:
    """HardSwish becomes a product with HardSigmoid or with Clip."""
    x = node.inputs[0]
    yield op("Mul", x, op("HardSigmoid", x, alpha=1 / 6, beta=0.5))
    yield op("Mul", x, op("Mul", op("Clip", op("Add", x, 3), min=0, max=6), 1 / 6))


def spell_activation(node: Node) -> Iterator[Value]:
    """An activation becomes the formula that defines it."""
    x = node.inputs[0]
    if x.dtype not in NUMPY_FLOATS:
        return
    match node.op:
        case "Gelu" if node.get("approximate") == "tanh":
            inner = op("Mul", x, op("Add", op("Mul", op("Mul", x, x), 0.044715), 1))
            yield _half_gated(x, op("Tanh", op("Mul", inner, math.sqrt(2 / math.pi))))
        case "Gelu":
            yield _half_gated(x, op("Erf", op("Div", x, math.sqrt(2))))
        case "Swish":
            alpha = node.get("alpha")
            yield op("Mul", x, op("Sigmoid", x if alpha == 1 else op("Mul", x, alpha)))
        case "Mish":  # tanh(softplus(x)) in terms of sigmoid(-x), which cannot overflow.
            sigmoid = op("Sigmoid", op("Mul", x, -1))
            square = op("Mul", sigmoid, sigmoid)
            yield op("Mul", x, op("Div", op("Sub", 1, square), op("Add", square, 1)))
        case "Softsign":
            magnitude = op("Add", op("Relu", x), op("Relu", op("Mul", x, -1)))
            yield op("Div", x, op("Add", magnitude, 1))
        case "HardSigmoid":
            line = op("Add", op("Mul", x, node.get("alpha")), node.get("beta"))
            yield op("Clip", line, min=0, max=1)
        case "PRelu":
            yield op("Add", op("Max", x, 0), op("Mul", op("Min", x, 0), node.inputs[1]))


def _half_gated(x: Value, sign: Value) -> Value:
    """Compute `x * (1 + sign) / 2`, as both forms of Gelu do."""
    return op("Mul", op("Mul", x, op("Add", sign, 1)), 0.5)


def spell_norm(node: Node) -> Iterator[Value]:
    """A norm becomes the formula that defines it."""
    x = node.inputs[0]
    if x.dtype not in NUMPY_FLOATS:
        return
    squares = op("Mul", x, x)
    match node.op:
        case "ReduceL2" | "ReduceSumSquare" if axes := parameters.axes_from_end(node):
            axes = tuple(axis + x.rank for axis in axes)
            for total in _sums(squares, x, axes, keeps_axes=bool(node.get("keepdims"))):
                yield op("Sqrt", total) if node.op == "ReduceL2" else total
        case "RMSNormalization" if x.dtype == node.inputs[1].dtype == "float32":
            mean = op("ReduceMean", squares, axes=range(node.get("axis") % x.rank, x.rank))
            root = op("Sqrt", op("Add", mean, node.get("epsilon")))
            yield op("Mul", op("Div", x, root), node.inputs[1])
        case "BatchNormalization" if not node.get("training_mode") and node.get("spatial", 1):
            yield _scaled_and_shifted(node)


def _sums(values: Value, x: Tensor, axes: tuple[int, ...], *, keeps_axes: bool) -> Iterator[Value]:
    """Yield the ways to add up values that have the shape of x: a ReduceSum, and MatMuls."""
    yield op("ReduceSum", values, axes=axes, keepdims=int(keeps_axes))
    if x.rank > 1:
        total = values
        for axis in axes:
            total = sum_as_product(total, x, axis)
        yield total if keeps_axes else op("Squeeze", total, axes=axes)


def _scaled_and_shifted(node: Node) -> Value:
    """Write a BatchNormalization as one Mul and one Add."""
    x = node.inputs[0]
    scale, shift, mean, variance = (one.value.astype(float) for one in node.inputs[1:])
    factor = scale / np.sqrt(variance + node.get("epsilon"))
    shape = [-1] + [1] * (x.rank - 2)
    factor, shift = (a.reshape(shape).astype(x.dtype) for a in (factor, shift - mean * factor))
    return op("Add", op("Mul", x, factor), shift)
