"""Rewrites that keep an importer from fusing nodes which it fuses wrongly."""

from collections.abc import Iterator

from onnxlint.fix.expression import Value, like, op, reshape, swap
from onnxlint.fix.patch import Patch, patch_of
from onnxlint.model import dtypes
from onnxlint.model.graph import Node

_CHEAP_OPS = ("Sigmoid", "Slice")
_HELD_BY_FLOAT64 = ("bool", "int8", "uint8", "int16", "uint16", "int32", "float16", "float32")


def own_copy(node: Node) -> Iterator[Patch]:
    """A node gets its own copy of the Sigmoid or the Slice that it shares with other readers."""
    data = node.inputs if node.op == "Mul" else node.inputs[:1]
    for index, x in enumerate(data):
        shared = x.producer
        if shared and shared.kind in _CHEAP_OPS and not x.sole_consumer:
            copy = like(node, *data[:index], like(shared))
            yield patch_of([shared, node], {node.outputs[0]: copy})


def reshape_after(node: Node) -> Iterator[Value]:
    """A Reshape that gives every size follows a node.

    It changes no value. It tells an importer the shape, and keeps it from fusing the next node.
    """
    yield reshape(like(node), node.outputs[0].dims)


def identity_after(node: Node) -> Iterator[Value]:
    """An Identity follows a node, so that an importer does not match it with the next one."""
    yield op("Identity", like(node))


def reshape_before(node: Node) -> Iterator[Value]:
    """A Reshape that changes nothing keeps a node from being fused with the one before."""
    variables = [x for x in node.inputs if not x.fixed]
    if len(variables) == 1 and variables[0].producer is not None:
        operands = [reshape(x, x.dims) if x is variables[0] else x for x in node.operands]
        yield like(node, *operands)


def column_from_row(node: Node) -> Iterator[Value]:
    """A tensor with one long axis is reshaped to a row, which is then summed or transposed."""
    x, y = node.inputs[0], node.outputs[0]
    if node.op == "Reshape":
        if y.size > 1 and y.size in y.dims[:-1]:
            row = reshape(x, [1] * (y.rank - 1) + [y.size])
            yield swap(row, y.rank, y.dims.index(y.size), y.rank - 1)
    elif y.size == x.size:
        yield reshape(x, y.dims)
    elif y.size == 1:
        yield reshape(op(node.op, reshape(x, [1, x.size]), axes=[1], keepdims=1), y.dims)


def cast_in_steps(node: Node) -> Iterator[Value]:
    """A Cast goes through float64, which keeps it off an accelerator that lacks its types.

    One from int64 to bool can also become a comparison with 0.
    """
    source, result = node.inputs[0].dtype, node.outputs[0].dtype
    if (source, result) == ("int64", "bool"):
        yield op("Not", op("Equal", node.inputs[0], 0))
    is_held = source in _HELD_BY_FLOAT64 and result in _HELD_BY_FLOAT64
    # float64 drops digits of an int64, but none that these types keep.
    if is_held or (source == "int64" and result in ("bool", "float16", "float32")):
        x = node.inputs[0]
        yield like(node, op("Cast", x, to=dtypes.CODES["float64"]))
