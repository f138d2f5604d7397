"""Rewrites that move an op to another axis, or write its axes out."""

import math
from collections.abc import Iterator

from onnxlint.fix.expression import Call, Value, like, op, reshape, reshaped, swap
from onnxlint.fix.rewrites._shared import around_axis, as_channels
from onnxlint.model.graph import Node, Tensor

_IMAGE_RANK = 4


def softmax_last_axis(node: Node) -> Iterator[Value]:
    """A Softmax over another axis moves that axis to the end and back."""
    x, last = node.inputs[0], node.inputs[0].rank - 1
    if x.rank == 0:
        return
    axis = node.get("axis") % x.rank
    if node.opset >= 13 or axis == last:
        yield swap(op(node.op, swap(x, x.rank, axis, last), axis=last), x.rank, axis, last)
    else:  # Until opset 13 it spans every axis from `axis` on.
        rows = reshape(x, [*x.dims[:axis], math.prod(x.dims[axis:])])
        yield reshape(op(node.op, rows, axis=axis), x.dims)


def argmax_on_channels(node: Node) -> Iterator[Value]:
    """An ArgMax or ArgMin searches the channel axis of a rank-4 tensor, between Reshapes."""
    x = node.inputs[0]
    axis = node.get("axis") % x.rank
    if (x.rank, axis) != (4, 1):
        channels = reshape(x, as_channels(x.dims, axis))
        yield reshape(like(node, channels, axis=1, keepdims=1), node.outputs[0].dims)
    elif not node.get("keepdims"):
        yield op("Squeeze", like(node, axis=1, keepdims=1), axes=[1])


def concat_on_channels(node: Node) -> Iterator[Value]:
    """A Concat joins the channel axis of rank-4 tensors, between Reshapes."""
    dims = node.outputs[0].dims
    axis = node.get("axis") % len(dims)
    before, after = math.prod(dims[:axis]), math.prod(dims[axis + 1 :])
    parts = [reshaped(x, [before, x.dim(axis), 1, after]) for x in node.inputs]
    yield reshape(op("Concat", *parts, axis=1), dims)


def concat_at_rank_3(node: Node) -> Iterator[Value]:
    """A Concat joins the middle one of three axes, between Reshapes."""
    dims = node.outputs[0].dims
    axis = node.get("axis") % len(dims)
    before, after = around_axis(dims, axis)
    parts = [reshaped(x, [before, x.dim(axis), after]) for x in node.inputs]
    yield reshape(op("Concat", *parts, axis=1), dims)


def as_reshape(node: Node) -> Iterator[Value]:
    """Flatten, Squeeze or Unsqueeze becomes a Reshape."""
    y = node.outputs[0]
    dims = [size if isinstance(size, int) else -1 for size in y.shape or y.dims]
    if dims.count(-1) > 1:
        return
    may_remove_dynamic_axis = node.op == "Squeeze" and not node.get("axes") and not y.static
    if not may_remove_dynamic_axis:
        yield reshape(node.inputs[0], dims)


def squeeze_axes(node: Node) -> Iterator[Value]:
    """A Squeeze without axes names them, where the shapes in the model settle which they are."""
    x = node.inputs[0]
    for squeezed in squeeze_static_axes(node):
        if x.static or node.outputs[0].rank == x.rank - len(squeezed.parameters["axes"]):
            yield squeezed


def squeeze_static_axes(node: Node) -> Iterator[Call]:
    """A Squeeze without axes removes only the axes that are always 1."""
    x = node.inputs[0]
    axes = [axis for axis, size in enumerate(x.shape or ()) if size == 1]
    if axes and not node.get("axes"):
        yield op("Squeeze", x, axes=axes)


def reshape_as_squeeze(node: Node) -> Iterator[Value]:
    """A Reshape to a scalar becomes a Squeeze."""
    x = node.inputs[0]
    if node.outputs[0].rank == 0 and x.rank > 0:
        yield op("Squeeze", x, axes=range(x.rank))


def higher_rank(node: Node) -> Iterator[Value]:
    """An op below rank 4 runs at that rank, between Unsqueeze and Squeeze or between Reshapes.

    A global pool gets a height of 1, and the others get leading axes. A MatMul needs a constant.
    """
    x, y = node.inputs[0], node.outputs[0]
    if y.rank >= _IMAGE_RANK:
        return
    count = _IMAGE_RANK - y.rank
    if node.op == "MatMul":
        if any(one.stored for one in node.inputs) and all(one.rank > 1 for one in node.inputs):
            yield op("Squeeze", like(node, *map(_at_rank_4, node.inputs)), axes=range(count))
        return
    at = 2 if node.op.startswith("Global") else 0
    new = range(at, at + count)
    yield op("Squeeze", like(node, op("Unsqueeze", x, axes=new)), axes=new)
    yield reshape(like(node, reshape(x, [*x.dims[:at], *[1] * count, *x.dims[at:]])), y.dims)


def _at_rank_4(x: Tensor) -> Value:
    count = _IMAGE_RANK - x.rank
    if x.stored:
        return reshaped(x, [*[1] * count, *x.dims])
    return op("Unsqueeze", x, axes=range(count))
