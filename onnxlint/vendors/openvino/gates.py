"""Put each node to the gates that it would meet, after OpenVINO's own rewrites."""

from collections.abc import Callable, Collection, Iterator

from msgspec.structs import replace

from onnxlint.analysis.reach import needed_nodes
from onnxlint.model.constancy import possible_bodies
from onnxlint.model.graph import Graph, Node
from onnxlint.targets.judge import judge_of
from onnxlint.targets.reason import Reason
from onnxlint.targets.target import Target
from onnxlint.vendors.openvino import patterns
from onnxlint.vendors.openvino.checks import CHECKS, MEASURES
from onnxlint.vendors.openvino.facts import OpenVinoFacts


def judge(target: Target, gate: str) -> Callable[[Node], list[Reason]]:
    """Return the function that lists one gate's reasons against a node."""
    return judge_of(target, gate, MEASURES, CHECKS)


def provider_judge(target: Target) -> Callable[[Node], list[Reason]]:
    """Return the function that says why ONNX Runtime's provider leaves a node to the CPU."""
    against = judge(target, "provider")
    if not OpenVinoFacts.of(target).has_plugin_provider:
        return against

    def against_node_or_bodies(node: Node) -> list[Reason]:
        nested = [_in_body(reason, inner) for inner in node.nested for reason in against(inner)]
        return [*against(node), *nested]

    return against_node_or_bodies


def _in_body(reason: Reason, inner: Node) -> Reason:
    return replace(reason, message=f"{reason.message} (at {inner.name}, in a body)")


def node_reasons(
    graph: Graph, target: Target, extensions: Collection[str]
) -> dict[Node, list[Reason]]:
    """Judge each needed node. `extensions` are the op kinds that the user's own code converts."""
    nodes = needed_nodes(graph)
    facts = OpenVinoFacts.of(target)
    path = "dynamic-model" if _takes_dynamic_path(graph, nodes, facts) else "static-model"
    frontend = judge(target, "")
    plugin = [judge(target, gate) for gate in ("ranks", "query", "compile", path)]

    def reasons_of(node: Node) -> Iterator[Reason]:
        refusals = frontend(node)
        if node.kind in extensions and any(one.rule == "unsupported-op" for one in refusals):
            yield _left_to_extension(node, target.profile.device)
            return
        yield from refusals
        if any(reason.certain for reason in refusals):
            return
        folds = node.outputs[0].folds and node.op not in facts.never_folded.value
        if not (folds or patterns.is_no_op(node)):
            for gate in plugin:
                yield from gate(node)
        for body in possible_bodies(node):
            for inner in needed_nodes(body):
                for reason in reasons_of(inner):
                    yield _in_body(reason, inner)

    return {node: reasons for node in nodes if (reasons := list(reasons_of(node)))}


def _left_to_extension(node: Node, device: str) -> Reason:
    message = f"{node.kind} counts as running on the {device}, because custom_ops names it"
    help = (
        f"make sure that your extension converts it to ops that the {device} takes, or has a kernel"
    )
    return Reason("unsupported-op", f"extension.{node.kind}", message, "note", help)


def _takes_dynamic_path(graph: Graph, nodes: list[Node], facts: OpenVinoFacts) -> bool:
    """Tell whether an input or a node moves the whole model to the dynamic shape inference."""
    if not all(tensor.static for tensor in graph.inputs):
        return True
    if any(_needs_dynamic_path(node, facts) for node in nodes):
        return True
    return facts.rms_takes_dynamic_path.value and any(map(patterns.is_root_of_rms_norm, nodes))


def _needs_dynamic_path(node: Node, facts: OpenVinoFacts) -> bool:
    if node.outputs[0].folds:
        return False
    # A model may declare static shapes for the next two kinds, but OpenVINO infers its own.
    if node.kind in facts.data_dependent_ops.value:
        return not node.inputs[0].static or node.inputs[0].size > 1
    is_shaped_by_operands = node.kind in facts.shaped_by_operands.value
    if is_shaped_by_operands and not all(tensor.fixed for tensor in node.inputs[1:]):
        return True
    for tensor in (*node.reads, *node.outputs):
        if tensor.shape and (not tensor.static or tensor.rank > facts.highest_static_rank.value):
            return True
    if node.kind in facts.dynamic_path_recurrent_ops.value:
        if node.kind == "GRU" and not node.get("linear_before_reset"):
            return False
        return not patterns.has_unit_axis(node.inputs[0], node.get("layout", 0))  # The time axis.
    return node.kind in facts.dynamic_path_ops.value


def model_reasons(graph: Graph, target: Target) -> Iterator[Reason]:
    """Report the inputs and outputs that stop a model on any device."""
    source = target.source(target.profile.source)
    for tensor in (*graph.inputs, *graph.outputs):
        if tensor.container in ("sequence", "map"):
            side = "input" if tensor.is_input else "output"
            message = (
                f"{side} {tensor.name} is a {tensor.container}; OpenVINO takes only tensors there"
            )
            help = "pass tensors, and keep sequences inside the model"
            yield Reason("op-limit", "interface", message, "fails", help, source)
        elif tensor.is_input and tensor.container == "tensor" and tensor.shape is None:
            message = f"input {tensor.name} has no shape, and OpenVINO needs at least its rank"
            help = f"declare its shape, or pass --shape {tensor.name}=AxBxC"
            yield Reason("unknown-rank", "input", message, "fails", help, source)


def unranked_borders(
    declared: Graph, subgraphs: list[list[Node]], target: Target
) -> Iterator[Reason]:
    """Report the first tensor that enters one of the provider's subgraphs without a rank.

    The provider declares a subgraph's inputs as ONNX's plain inference left them.
    """
    if any(node.kind != node.op for node in declared.nodes):
        return  # For ops of other domains, ONNX Runtime infers more than ONNX does.
    for subgraph in subgraphs:
        own = set(subgraph)
        for tensor in (tensor for node in subgraph for tensor in node.inputs):
            plain = declared.tensors[tensor.name]
            if tensor.producer not in own and plain.container == "tensor" and plain.shape is None:
                message = (
                    f"{tensor.name} enters one of the provider's subgraphs, "
                    "and ONNX's inference gives it no rank"
                )
                help = "store its shape in the model, or fold the shapes with `onnxlint fix`"
                source = target.source("provider")
                yield Reason("unknown-rank", "border", message, "fails", help, source)
                return
