"""Apply the user's lists of nodes: those to allow, those to deny, and custom layers."""

from collections.abc import Callable
from operator import attrgetter

from onnxlint.errors import UsageError
from onnxlint.model.graph import Graph, Node
from onnxlint.targets.reason import Reason
from onnxlint.targets.target import Target

ALLOW = "allow_list:layer_name"
CUSTOM = "advanced_options:custom_layers_names_list"
ENABLE_CUSTOM = "advanced_options:enable_custom_layers"
DENY: dict[str, Callable[[Node], str]] = {
    "deny_list": attrgetter("op"),
    "deny_list:layer_type": attrgetter("op"),
    "deny_list:layer_name": attrgetter("name"),
}
"""Each deny option, with the function that gives what it compares of a node."""


def list_judge(target: Target) -> Callable[[Node], list[Reason]]:
    """Build the function that gives a reason for each list that keeps a node on the CPU."""
    allowed = set(target.options[ALLOW] or ())
    denied = {option: set(names) for option in DENY if (names := target.options[option])}
    if allowed and denied:
        raise UsageError(f"TIDL takes {ALLOW} or {next(iter(denied))}, not both")

    def judge(node: Node) -> list[Reason]:
        if allowed and node.name not in allowed:
            return [Reason("denied", ALLOW, f"{node.op} is not in {ALLOW}", severity="note")]
        return [
            Reason("denied", option, f"{node.op} is in {option}", severity="note")
            for option, names in denied.items()
            if DENY[option](node) in names
        ]

    return judge


def custom_layers(graph: Graph, target: Target) -> list[Node]:
    """Find the nodes that skip TIDL's limits because the user lists them as custom layers.

    The list alone only lifts the test of the op type, so a known op keeps its limits unless custom
    layers are enabled too. The allow and deny lists come first.
    """
    names = set(target.options[CUSTOM])
    if not names:
        return []
    by_lists = list_judge(target)
    listed = [node for node in graph.nodes if _is_named_in(node, names) and not by_lists(node)]
    if target.options[ENABLE_CUSTOM]:
        return listed
    known = {kind for kind, op in target.profile.ops.items() if op.supported}
    return [node for node in listed if node.kind not in known]


def _is_named_in(node: Node, names: set[str]) -> bool:
    return bool(node.outputs) and node.outputs[0].name in names
