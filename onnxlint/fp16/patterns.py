"""Match the patterns that a profile's `[fp16]` table picks by name, and gives the source of.

`keeps-fp32` names the parts of a graph that a toolchain leaves in FP32. A limit's `only` names
the nodes that it applies to.
"""

import math
from collections.abc import Callable, Collection

from onnxlint.analysis.flow import squared
from onnxlint.analysis.reach import reach
from onnxlint.errors import UnknownError
from onnxlint.fp16.divisions import Division, written_out_norm
from onnxlint.fp16.number_format import SMALLEST_NORMAL
from onnxlint.model.graph import Graph, Node
from onnxlint.targets.number_formats import Condition

_SUMS = ("ReduceSum", "ReduceMean")
_SPREADS_THROUGH = frozenset(
    {"Add", "Sub", "Mul", "Div", "Pow", "Min", "Max", "Sum", "Reciprocal", "Abs", "Neg", "Sqrt"}
    | {"Exp", "Log", "Relu", "Sigmoid", "Tanh", "Erf", "Sin", "Cos", "Floor", "Ceil", "Sign"}
    | {"Identity", "Squeeze", "Unsqueeze", "Reshape", "Flatten", "Expand", "Tile"}
    | {"Slice", "Split", "Concat", *_SUMS}
    | {"LayerNormalization", "InstanceNormalization", "MeanVarianceNormalization"}
    | {"LpNormalization"}
)
"""FP32 spreads from a pattern through these ops, both forwards and backwards."""


def kept_in_fp32(graph: Graph, divisions: list[Division], patterns: Collection[str]) -> set[Node]:
    """Return the nodes that stay in FP32: those of the patterns, and those that it spreads to."""
    fused: set[Node] = set()
    if "written-out-norm" in patterns:  # It becomes one kernel, from which nothing spreads.
        fused.update(node for division in divisions for node in written_out_norm(division))

    def spreading(nodes: list[Node]) -> list[Node]:
        return [node for node in nodes if node.op in _SPREADS_THROUGH and node not in fused]

    seeds: set[Node] = set()
    if "guarded-division" in patterns:
        seeds.update(division.node for division in divisions if _has_tiny_epsilon(division))
    if "summed-exp" in patterns:
        sums = (node for node in graph.nodes if node.op in _SUMS)
        summed = reach(sums, lambda node: spreading(node.producers))
        seeds.update(node for node in summed if node.op == "Exp")
    if "range" in patterns:
        ranges = (node for node in graph.nodes if node.op == "Range")
        seeds.update(node for node in ranges if "float" in str(node.outputs[0].dtype))
    downstream = reach(seeds - fused, lambda node: spreading(node.consumers))
    return fused | reach(downstream, lambda node: spreading(node.producers))


def _has_tiny_epsilon(division: Division) -> bool:
    """Tell whether an Add or a Max guards a division with an epsilon that FP16 would blur."""
    guard = division.guard
    if guard is None or guard.op == "Clip" or division.node.op == "Log":
        return False
    return division.epsilon <= SMALLEST_NORMAL


def meets(node: Node, condition: Condition) -> bool:
    """Tell whether a node is known to meet a limit's condition."""
    try:
        return _CONDITIONS[condition](node)
    except UnknownError:
        return False


def _has_several_taps(conv: Node) -> bool:
    """Tell whether each output of a convolution is a sum of two or more products."""
    return math.prod(conv.inputs[1].dims[1:]) > 1


def _has_offset_on_last_axis(node: Node) -> bool:
    """Tell whether a Slice starts anywhere but at the beginning of the last axis."""
    starts = node.get("starts")
    axes = node.get("axes") or range(len(starts))
    offset_axes = (axis for axis, start in zip(axes, starts, strict=False) if start != 0)
    return any(axis == -1 or axis == node.inputs[0].rank - 1 for axis in offset_axes)


def _feeds_softmax(node: Node) -> bool:
    """Tell whether a product of two activations reaches a Softmax, as attention scores do.

    One arithmetic op or Reshape, and then a Where, may lie between them.
    """
    if any(tensor.fixed for tensor in node.inputs):
        return False
    users = list(node.consumers)
    for between in (("Add", "Sub", "Mul", "Div", "Reshape"), ("Where",)):
        users += [after for user in users if user.op in between for after in user.consumers]
    return any(user.op == "Softmax" for user in users)


_CONDITIONS: dict[Condition, Callable[[Node], bool]] = {
    "always": lambda node: True,
    "several-taps": _has_several_taps,
    "offset-on-last-axis": _has_offset_on_last_axis,
    "feeds-softmax": _feeds_softmax,
    "float16-data": lambda node: node.inputs[0].dtype == "float16",
    "wider-data": lambda node: node.inputs[0].dtype != "float16",
    "squares": lambda node: squared(node) is not None,
}
