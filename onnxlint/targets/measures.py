"""What a limit's `on` and `where` can name, as functions of a node."""

import math
import re
from collections.abc import Callable, Hashable, Mapping
from functools import lru_cache, partial
from operator import attrgetter
from typing import Any, TypeVar

from onnxlint.errors import UnknownError, UsageError, unknown_name
from onnxlint.model import parameters
from onnxlint.model.graph import Node, Shape, Tensor
from onnxlint.model.schemas import op_names, parameter_names

T = TypeVar("T")
Measure = Callable[[Node], Any]
"""Reads one value from a node. It returns None where there is none, and then no limit applies."""


class Each(tuple[Any, ...]):
    """Several values, each of which must be within the bounds."""


class ByTypes(partial[T]):
    """Marks a function that gives one answer for all nodes with the same `types_of`."""


def types_of(node: Node) -> Hashable:
    """Return a node's op, and the type, static sizes and constancy of each of its tensors."""
    types = [
        tensor and (tensor.container, tensor.dtype, _without_names(tensor.shape), tensor.fixed)
        for tensor in node.operands + node.results
    ]
    return node.kind, node.opset, len(node.operands), *types


@lru_cache(maxsize=2**12)
def _without_names(shape: Shape | None) -> Shape | None:
    return shape and tuple(size if isinstance(size, int) else None for size in shape)


def _dtype(tensor: Tensor) -> str:
    if tensor.dtype is None:
        raise UnknownError(f"the type of {tensor.name!r} is unknown")
    return tensor.dtype


def _static_sizes(tensor: Tensor) -> list[int]:
    return [size for size in tensor.shape or () if isinstance(size, int)]


def _dimension(axis: int) -> Callable[[Tensor], int | None]:
    """Measure one axis of a tensor. A tensor without that axis has nothing to measure."""
    return lambda tensor: tensor.dim(axis) if -tensor.rank <= axis < tensor.rank else None


PROPERTIES: dict[str, Callable[[Tensor], Any]] = {
    "channels": _dimension(1),
    "constant": attrgetter("fixed"),
    "dtype": _dtype,
    "empty": lambda tensor: 0 in _static_sizes(tensor),
    "kind": attrgetter("container"),
    "largest-dimension": lambda tensor: max(_static_sizes(tensor), default=None),
    "present": lambda _: True,
    "rank": attrgetter("rank"),
    "rank-known": lambda tensor: tensor.shape is not None,
    "shape": attrgetter("dims"),
    "size": attrgetter("size"),
    "static": attrgetter("static"),
}

_GROUPS: dict[str, Callable[[Node], Any]] = {
    "inputs": attrgetter("inputs"),
    "outputs": attrgetter("outputs"),
    "variables": lambda node: [tensor for tensor in node.inputs if not tensor.fixed],
}


def _of_window(read: Measure) -> Measure:
    """Restrict a measure to convolutions and pools."""
    return lambda node: read(node) if "Conv" in node.op or "Pool" in node.op else None


def _window_side(axis: int) -> Measure:
    def read(node: Node) -> int | None:
        kernel = parameters.kernel(node)
        return kernel[axis] if len(kernel) >= -axis else None

    return _of_window(read)


def _is_depthwise(node: Node) -> bool:
    """Say whether a convolution has several groups, each of one channel in and one out."""
    groups = node.get("group", 1)
    if groups <= 1:
        return False
    weight = node.inputs[3 if node.op == "QLinearConv" else 1]
    return bool(weight.dim(0) == groups and weight.dim(1) == 1)


def _plane_size(node: Node) -> int:
    data = node.inputs[0]
    return math.prod(data.dim(axis) for axis in range(2, data.rank))


NAMED: dict[str, Measure] = {
    "op": attrgetter("kind"),
    "opset": attrgetter("opset"),
    "since-version": ByTypes(attrgetter("schema.since")),
    "input-count": ByTypes(lambda node: len(node.inputs)),
    "output-count": ByTypes(lambda node: len(node.outputs)),
    "variable-count": lambda node: len(_GROUPS["variables"](node)),
    "kernel": _of_window(parameters.kernel),
    "stride": _of_window(parameters.strides),
    "dilation": _of_window(parameters.dilations),
    "padding": _of_window(parameters.pads),
    "spatial-rank": _of_window(lambda node: len(parameters.kernel(node))),
    "window-depth": _window_side(-3),
    "window-height": _window_side(-2),
    "window-width": _window_side(-1),
    "largest-window": _of_window(lambda node: max(parameters.kernel(node), default=None)),
    "largest-stride": _of_window(lambda node: max(parameters.strides(node), default=None)),
    "depthwise": _is_depthwise,
    "batch": lambda node: node.inputs[0].dim(0),
    "plane-size": _plane_size,
    "highest-rank": lambda node: max(tensor.rank for tensor in (*node.inputs, *node.outputs)),
    "axis-length": lambda node: node.inputs[0].dim(node.get("axis")),
    "axis-from-end": parameters.axis_from_end,
    "axes-from-end": parameters.axes_from_end,
    "axis-count": lambda node: len(parameters.axes_from_end(node)),
}


def _parameters_of_any_op() -> frozenset[str]:
    return frozenset(name for op in op_names() for name in parameter_names(op) or ())


def measure(
    name: str, kind: str, named: Mapping[str, Measure], options: Mapping[str, Any]
) -> Measure:
    """Find the measure of this name, among the vendor's `named` ones or those of every profile.

    `kind` is the op that the limit is for, or empty for a limit on every op.
    """
    if name in named or name in NAMED:
        return named.get(name) or NAMED[name]
    if name.startswith("option:"):
        if (option := name.removeprefix("option:")) not in options:
            raise unknown_name("option", option, options)
        return ByTypes(lambda _: options[option])
    operand, _, aspect = name.partition(".")
    position = re.fullmatch(r"(in|out)put(\d+)", operand)
    if not position and operand not in _GROUPS:
        known = parameter_names(kind) if kind else _parameters_of_any_op()
        if known is not None and operand not in known:
            raise unknown_name("measure", operand, [*sorted(known), *named, *NAMED, *_GROUPS])
    if not aspect:
        return lambda node: node.get(name)
    if aspect == "given":
        return lambda node: operand in node.attributes or node.operand(operand) is not None
    if axis := re.fullmatch(r"dim(-?\d{1,2})", aspect):
        read = _dimension(int(axis[1]))
    elif aspect in PROPERTIES:
        read = PROPERTIES[aspect]
    else:
        problem = unknown_name("property", aspect, [*PROPERTIES, "given", "dim0", "dim-1"])
        raise UsageError(f"{name}: {problem}")
    if operand in _GROUPS:
        return ByTypes(lambda node: Each(map(read, _GROUPS[operand](node))))

    def of_operand(node: Node) -> Any:
        if position:
            tensors = node.operands if position[1] == "in" else node.results
            index = int(position[2])
        elif operand in node.schema.inputs:
            tensors, index = node.operands, node.schema.inputs[operand]
        else:
            tensors, index = node.results, node.schema.outputs.get(operand, len(node.results))
        if index < len(tensors) and (tensor := tensors[index]):
            return read(tensor)
        return False if aspect == "present" else None

    return ByTypes(of_operand)
