"""Checks on where a tensor loses its rank, or gains too high a one.

Each speaks only where the fault begins, so that one cause is one finding.
"""

import math

from onnxlint.model.graph import Node
from onnxlint.targets.judge import Check
from onnxlint.targets.schema import Limit
from onnxlint.targets.target import Target
from onnxlint.vendors.openvino import patterns

_ANY_RANK = (patterns.ACTIVATIONS - {"Neg", "PRelu"}) | {"Cast"}
"""On a model's input these fuse into its conversion, which has no rank limit."""


def _squeeze_keeps_rank(node: Node, *_: object) -> str | None:
    data = node.inputs[0]
    if "axes" in node.attributes or node.operand(1) or data.static or data.shape is None:
        return None
    return f"has no axes and {data.type} is dynamic, so the result has no known rank"


def _target_has_length(node: Node, *_: object) -> str | None:
    target = node.operand(1)
    # A length that is computed in the graph may be one that OpenVINO can work out.
    if target and target.is_input and not target.static:
        return "target shape has a dynamic length, so the result has no known rank"
    return None


def _branches_agree(node: Node, *_: object) -> str | None:
    for results in zip(*(body.outputs for body in patterns.running_bodies(node)), strict=False):
        found = sorted({tensor.rank for tensor in results if tensor.kind == "tensor"})
        if len(found) > 1:
            return f"gives rank {found[0]} in one branch and {found[1]} in the other"
    return None


def _rank_begins(node: Node, limit: Limit, target: Target) -> str | None:
    most = int(limit.max or 0)
    rank = max((t.rank for t in patterns.used_outputs(node) if t.kind == "tensor"), default=0)
    inputs = [tensor for tensor in node.inputs if len(tensor.shape or ()) > most]
    if node.kind in patterns.RESHAPES:
        following = node.outputs[0].sole_consumer
        if following and following.kind in patterns.RESHAPES:  # The two are merged.
            return None
    elif node.kind in _ANY_RANK or any(
        t.producer and t.producer.op not in _ANY_RANK for t in inputs
    ):
        return None
    else:
        rank = max([rank, *(tensor.rank for tensor in inputs)])
    if rank <= most:
        return None
    return f"works at rank {rank}; on the GPU, {target.toolchain} holds at most {most}"


def _rank_is_cut(node: Node, limit: Limit, target: Target) -> str | None:
    """The release copied each shape into four numbers without looking at its rank."""
    problem, output = _rank_begins(node, limit, target), node.outputs[0]
    if problem and output.static and output.rank > (most := int(limit.max or 0)):
        kept = math.prod(output.dims[:most])
        return (
            f"gives {output.type}, and {target.toolchain} keeps only the first {most} dimensions: "
            f"the output layout count {output.size} is not equal to the input layout count {kept}"
        )
    return problem


CHECKS: dict[str, Check] = {
    "branches-agree": _branches_agree,
    "rank-begins": _rank_begins,
    "rank-is-cut": _rank_is_cut,
    "squeeze-keeps-rank": _squeeze_keeps_rank,
    "target-has-length": _target_has_length,
}
