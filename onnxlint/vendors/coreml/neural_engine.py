"""Gate 2: which of the nodes in Core ML cannot run on the Neural Engine.

The others are only eligible. Core ML chooses a device by cost, and keeps small work on the CPU.
"""

from collections.abc import Sequence

from msgspec.structs import replace

from onnxlint.model.graph import Node
from onnxlint.targets.judge import judge_of
from onnxlint.targets.reason import Reason
from onnxlint.targets.target import Target
from onnxlint.vendors.coreml.checks import CHECKS
from onnxlint.vendors.coreml.measures import MEASURES
from onnxlint.vendors.placement import Reasons


def eligibility(nodes: Sequence[Node], target: Target) -> Reasons:
    """Find the reasons that keep each node off the Neural Engine, and the notes about it."""
    judge = judge_of(target, "ane", MEASURES, CHECKS)
    reasons = {}
    for node in nodes:
        if found := judge(node):
            certain_refusals = [reason for reason in found if reason.certain and reason.blocks]
            reasons[node] = certain_refusals or found
    if any(tensor.dtype == "float16" for node in nodes for tensor in node.outputs):
        return reasons
    # A program that is all in float32 stays off the Neural Engine with its bool nodes too.
    wrong = [why for own in reasons.values() for why in own if why.rule == "wrong-precision"]
    for node in nodes:
        if wrong and not any(reason.blocks for reason in reasons.get(node, ())):
            reasons[node] = [wrong[0]]
    return with_precision_errors(reasons)


def with_precision_errors(reasons: Reasons) -> Reasons:
    """Turn each `wrong-precision` reason into an error about the whole model.

    Callers use it where all of the model is in the wrong precision. A few nodes are only a warning.
    """
    return {node: [_about_the_model(reason) for reason in own] for node, own in reasons.items()}


def _about_the_model(reason: Reason) -> Reason:
    if reason.rule != "wrong-precision":
        return reason
    if reason.predicate in ("", reason.message):  # A profile's own message, with another subject.
        return replace(reason, severity="error")
    return replace(reason, message=f"the model {reason.predicate}", severity="error")
