"""Match the runs of layers that TIDL's optimiser replaces by a layer norm or a GELU.

It compares only the types of the layers, and follows only the first reader of each. Whether the
nodes really compute that function is asked in `faults/look_alikes.py`.
"""

from collections.abc import Callable, Sequence

from onnxlint.model.graph import Node, Tensor
from onnxlint.vendors.tidl.layer import layer_for

FirstReader = Callable[[Tensor], Node | None]
"""Gives the reader of a tensor that the importer meets first."""

# Each step is an op, or the role of a layer.
_LAYER_NORM = ("ReduceMean", "Sub", "Pow", "ReduceMean", "affine", "Sqrt", "Div")
_GELU = ("affine", "Erf", "affine", "eltwise", "affine")
_GELU_HALVED_FIRST = ("affine", "Erf", "affine", "affine", "eltwise")


def layer_norm_from(mean: Node, first_reader: FirstReader) -> list[Node]:
    """Match the outline of `d / sqrt(mean(pow(d, 2)) + epsilon)`, where `d` is `x - mean(x)`."""
    members = _follow(mean, _LAYER_NORM, first_reader)
    if not members:
        return []
    centre, divide = members[1], members[-1]
    have_two_variables = not any(tensor.constant for tensor in (*centre.inputs, *divide.inputs))
    return members if have_two_variables else []


def gelu_from(scale: Node, first_reader: FirstReader, *, may_halve_first: bool) -> list[Node]:
    """Match the outline of `(erf(x / sqrt(2)) + 1) * x * 0.5`."""
    if all(reader.op != "Erf" for reader in scale.consumers):
        return []
    members = _follow(scale, _GELU, first_reader)
    if not members and may_halve_first:
        members = _follow(scale, _GELU_HALVED_FIRST, first_reader)
    if not members:
        return []
    # Of a node with several outputs, such as a Split, TIDL looks for the first.
    x = layer_for(scale).data
    expected = x.producer.outputs[0] if x.producer else x
    return members if expected in gelu_product(members).inputs else []


def gelu_product(members: Sequence[Node]) -> Node:
    """Return the node of a GELU's outline that has two variable inputs."""
    return next(node for node in members if layer_for(node).role == "eltwise")


def _follow(start: Node, steps: Sequence[str], first_reader: FirstReader) -> list[Node]:
    members: list[Node] = []
    for step in steps:
        node = first_reader(members[-1].outputs[0]) if members else start
        if node is None or step not in (node.kind, layer_for(node).role):
            return []
        members.append(node)
    return members
