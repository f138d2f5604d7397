"""What a limit's `on` and `where` can name, as functions of a node."""

import re
from collections.abc import Callable, Mapping
from operator import attrgetter
from typing import Any

from onnxlint.errors import UnknownError, UsageError, unknown_name
from onnxlint.model import parameters
from onnxlint.model.graph import Node, Tensor
from onnxlint.model.schemas import op_names, parameter_names

Measure = Callable[[Node], Any]
"""Returns None where there is nothing to measure, and then no limit applies."""


class Each(tuple[Any, ...]):
    """Several values, each of which must be within the bounds."""


def _dtype(tensor: Tensor) -> str:
    if tensor.dtype is None:
        raise UnknownError(f"the type of {tensor.name!r} is unknown")
    return tensor.dtype


def _static_sizes(tensor: Tensor) -> list[int]:
    return [size for size in tensor.shape or () if isinstance(size, int)]


PROPERTIES: dict[str, Callable[[Tensor], Any]] = {
    "constant": attrgetter("fixed"),
    "dtype": _dtype,
    "empty": lambda tensor: 0 in _static_sizes(tensor),
    "kind": attrgetter("kind"),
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
    return lambda node: read(node) if "Conv" in node.op or "Pool" in node.op else None


NAMED: dict[str, Measure] = {
    "op": attrgetter("kind"),
    "opset": attrgetter("opset"),
    "since-version": attrgetter("schema.since"),
    "input-count": lambda node: len(node.inputs),
    "output-count": lambda node: len(node.outputs),
    "variable-count": lambda node: len(_GROUPS["variables"](node)),
    "kernel": _of_window(parameters.kernel),
    "stride": _of_window(parameters.strides),
    "dilation": _of_window(parameters.dilations),
    "padding": _of_window(parameters.pads),
    "spatial-rank": _of_window(lambda node: len(parameters.kernel(node))),
    "axis-from-end": parameters.axis_from_end,
    "axes-from-end": parameters.axes_from_end,
    "axis-count": lambda node: len(parameters.axes_from_end(node)),
}


def _parameters_of_any_op() -> frozenset[str]:
    return frozenset(name for op in op_names() for name in parameter_names(op) or ())


def measure(
    name: str, kind: str, named: Mapping[str, Measure], options: Mapping[str, Any]
) -> Measure:
    """`kind` is the op that the limit is for, or empty for a limit on every op."""
    if name in named or name in NAMED:
        return named.get(name) or NAMED[name]
    if name.startswith("option:"):
        if (option := name.removeprefix("option:")) not in options:
            raise unknown_name("option", option, options)
        return lambda _: options[option]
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
    if aspect not in PROPERTIES:
        raise UsageError(f"{name}: {unknown_name('property', aspect, [*PROPERTIES, 'given'])}")
    read = PROPERTIES[aspect]
    if operand in _GROUPS:
        return lambda node: Each(map(read, _GROUPS[operand](node)))

    def of_operand(node: Node) -> Any:
        if position:
            tensors, index = (
                node.operands if position[1] == "in" else node.results,
                int(position[2]),
            )
        elif operand in node.schema.inputs:
            tensors, index = node.operands, node.schema.inputs[operand]
        else:
            tensors, index = node.results, node.schema.outputs.get(operand, len(node.results))
        if index < len(tensors) and (tensor := tensors[index]):
            return read(tensor)
        return False if aspect == "present" else None

    return of_operand
