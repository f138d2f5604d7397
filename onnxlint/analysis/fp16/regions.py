"""Patterns that a target keeps in FP32. A profile picks them by name, in `keeps_fp32`.

They follow OpenVINO's mark_subgraphs_to_keep_in_mixed_precision.cpp.
"""

from collections.abc import Collection

from onnxlint.analysis.fp16.divisions import Division, written_out_norm
from onnxlint.analysis.fp16.formats import SMALLEST_NORMAL
from onnxlint.analysis.reach import reach
from onnxlint.model.graph import Graph, Node

_SUMS = ("ReduceSum", "ReduceMean")
_SPREADS_THROUGH = frozenset(
    {"Add", "Sub", "Mul", "Div", "Pow", "Min", "Max", "Sum", "Reciprocal", "Abs", "Neg", "Sqrt"}
    | {"Exp", "Log", "Relu", "Sigmoid", "Tanh", "Erf", "Sin", "Cos", "Floor", "Ceil", "Sign"}
    | {"Identity", "Squeeze", "Unsqueeze", "Reshape", "Flatten", "Expand", "Tile"}
    | {"Slice", "Split", "Concat", *_SUMS}
    | {"LayerNormalization", "InstanceNormalization", "MeanVarianceNormalization"}
    | {"LpNormalization"}
)


def kept_in_fp32(graph: Graph, divisions: list[Division], patterns: Collection[str]) -> set[Node]:
    fused: set[Node] = set()
    if "written-out-norm" in patterns:
        fused.update(node for division in divisions for node in written_out_norm(division))

    def spreading(nodes: list[Node]) -> list[Node]:
        return [node for node in nodes if node.op in _SPREADS_THROUGH and node not in fused]

    seeds: list[Node] = []
    if "guarded-division" in patterns:
        seeds += [found.node for found in divisions if _is_guarded(found)]
    if "summed-exp" in patterns:
        sums = (node for node in graph.nodes if node.op in _SUMS)
        summed = reach(sums, lambda node: spreading(node.producers))
        seeds += [node for node in summed if node.op == "Exp"]
    if "range" in patterns:
        seeds += [n for n in graph.nodes if n.op == "Range" and "float" in str(n.outputs[0].dtype)]
    below = reach(set(seeds) - fused, lambda node: spreading(node.consumers))
    return fused | reach(below, lambda node: spreading(node.producers))


def _is_guarded(division: Division) -> bool:
    guard = division.guard
    if guard is None or guard.op == "Clip" or division.node.op == "Log":
        return False
    return division.epsilon <= SMALLEST_NORMAL
