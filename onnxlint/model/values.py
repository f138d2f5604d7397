"""Refuse parameter values that ONNX forbids, and that its inference lets through."""

from onnxlint.errors import ModelError
from onnxlint.model.graph import Graph, Node

_WINDOW_OPS = frozenset(
    {"Conv", "ConvInteger", "ConvTranspose", "QLinearConv", "AveragePool", "LpPool", "MaxPool"}
    | {"com.microsoft::FusedConv"}
)
_VALUES_PER_AXIS = {"kernel_shape": 1, "strides": 1, "dilations": 1, "output_padding": 1, "pads": 2}
_POSITIVE = ("kernel_shape", "strides", "dilations")
_LARGEST = 2**31 - 1


def check_values(graph: Graph) -> None:
    for node in graph.walk():
        if problem := _problem(node):
            raise ModelError(f"invalid model: {node.op} {node.name!r} {problem}")


def _problem(node: Node) -> str | None:
    for index in node.schema.index_inputs:
        if (tensor := node.operand(index)) and "int" not in (tensor.dtype or "int"):
            return f"needs integers as input {index}, not {tensor.dtype}"
    if node.kind in _WINDOW_OPS:
        return _window_problem(node)
    if node.kind == "Transpose":
        perm = node.attributes.get("perm", ())
        if sorted(perm) != list(range(len(perm))):
            return f"has the perm {list(perm)[:12]}, which is no permutation"
    return None


def _window_problem(node: Node) -> str | None:
    given = node.attributes
    if given.get("group", 1) < 1:
        return f"has the group {given['group']}"
    axes: set[float] = set()
    if "Conv" in node.op:
        weights = node.operand(3 if node.op == "QLinearConv" else 1)
        if weights is None or (weights.static and max(weights.dims, default=0) > _LARGEST):
            return "has no valid weights"
        axes.update(t.rank - 2.0 for t in (node.inputs[0], weights) if t.shape is not None)
    for name, count in _VALUES_PER_AXIS.items():
        if values := given.get(name):
            if max(values) > _LARGEST or min(values) < (1 if name in _POSITIVE else -_LARGEST):
                return f"has the {name} {list(values)[:12]}"
            axes.add(len(values) / count)
    if len(axes) > 1 or not all(count.is_integer() for count in axes):
        return "has weights, an input or window attributes whose numbers of axes do not agree"
    return None
