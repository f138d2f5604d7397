"""The route through ONNX Runtime's Core ML execution provider."""

from collections.abc import Iterator
from functools import partial

from msgspec import Struct

from onnxlint.analysis.compute import macs_of
from onnxlint.analysis.reach import downstream, leaving
from onnxlint.model.graph import Graph, Node
from onnxlint.model.model import Model
from onnxlint.targets.judge import judge_of
from onnxlint.targets.reason import Reason
from onnxlint.targets.target import Target
from onnxlint.util.format import plural
from onnxlint.vendors.coreml import failures, neural_engine
from onnxlint.vendors.coreml.checks import CHECKS
from onnxlint.vendors.coreml.facts import CoreMlFacts
from onnxlint.vendors.coreml.input_graph import input_graph
from onnxlint.vendors.coreml.measures import MEASURES
from onnxlint.vendors.coreml.partition import partition
from onnxlint.vendors.placement import Placement, Reasons
from onnxlint.vendors.session import custom_ops, load_failures


class ProviderVerdict(Struct):
    """The provider's answer for one graph: the main one, or the body of an If, Loop or Scan."""

    reasons: Reasons
    partitions: list[list[Node]]
    faults: Reasons
    """What goes wrong with nodes that were taken. They count as supported in the log."""


def place(model: Model, target: Target) -> Placement:
    """Place a model as a session with the Core ML provider would."""
    graph, approximate = input_graph(model, target)
    verdict = hand_over(graph, model, target)
    taken = [node for nodes in verdict.partitions for node in nodes]
    eligibility = neural_engine.eligibility(taken, target)
    for node, faults in verdict.faults.items():
        eligibility.setdefault(node, []).extend(faults)
    remarks = list(load_failures(model, target))
    if approximate:
        remarks.append(approximate)
    remarks += _dynamic_inputs(model, verdict, target)
    remarks += failures.lost_inputs(model, target)
    taken_in_bodies: list[Node] = []
    if target.options["EnableOnSubgraphs"]:
        for holder, _, inner in hand_over_bodies(graph, model, target):
            faults = [fault for own in inner.faults.values() for fault in own]
            verdict.reasons[holder] += faults
            taken_in_bodies += [node for nodes in inner.partitions for node in nodes]
    remarks += failures.unreadable_weights([*taken, *taken_in_bodies], model, target)
    if all(macs_of(node) == 0 for node in taken):  # No real work reaches Core ML.
        verdict.reasons = neural_engine.with_precision_errors(verdict.reasons)
    return Placement(
        graph,
        verdict.reasons,
        partial(partition, graph.nodes, trivial=CoreMlFacts.of(target).trivial_ops.value),
        target.options["ModelFormat"],
        remarks,
        eligibility,
        in_fp16=True,
        in_onnx_runtime=True,
    )


def hand_over(graph: Graph, model: Model, target: Target) -> ProviderVerdict:
    """Ask the provider about each node of one graph, and group those that it takes."""
    judge = judge_of(target, "", MEASURES, CHECKS)
    facts = CoreMlFacts.of(target)
    reasons: Reasons = {}
    faults: Reasons = {}
    external = frozenset() if facts.external_data.value else model.external
    for node in graph.nodes:
        if found := judge(node):
            if refusals := [reason for reason in found if reason.effect == "refused"]:
                reasons[node] = _without_repeated_type(refusals)
            else:
                faults[node] = found
        if external and any(tensor.name in external for tensor in node.inputs):
            reasons.setdefault(node, []).append(_external_data(node, target))
    partitions = partition(graph.nodes, reasons.keys(), facts.trivial_ops.value)
    taken = {node for nodes in partitions for node in nodes}
    # The user's library may infer shapes that the file does not store.
    kinds = custom_ops(model, target)
    after_custom_op = set(downstream([node for node in graph.nodes if node.kind in kinds]))
    for node, reason in _unranked_outputs(partitions, target):
        if node not in after_custom_op:
            faults.setdefault(node, []).append(reason)
    trivial = _trivial(target)
    return ProviderVerdict(
        {node: reasons.get(node) or [trivial] for node in graph.nodes if node not in taken},
        partitions,
        {node: own for node, own in faults.items() if node in taken},
    )


def hand_over_bodies(
    graph: Graph, model: Model, target: Target
) -> Iterator[tuple[Node, Graph, ProviderVerdict]]:
    """Yield the verdict on each body at any depth, with the node of `graph` that holds it."""
    for holder in graph.nodes:
        for body in holder.bodies.values():
            yield holder, body, hand_over(body, model, target)
            for _, nested, verdict in hand_over_bodies(body, model, target):
                yield holder, nested, verdict


def _without_repeated_type(refusals: list[Reason]) -> list[Reason]:
    """Drop the refusal of an input type where `wrong-precision` already explains it."""
    if any(reason.rule == "wrong-precision" for reason in refusals):
        return [r for r in refusals if r.rule == "wrong-precision" or r.measure != "input0.dtype"]
    return refusals


def _external_data(node: Node, target: Target) -> Reason:
    message = f"{node.op} reads a weight stored as external data; this release does not take that"
    source = CoreMlFacts.of(target).external_data.source
    return Reason(
        "op-limit", "external-data", message, help="save the model as one file", source=source
    )


def _trivial(target: Target) -> Reason:
    message = (
        "nodes that only move data stay on the CPU where they would be a partition by themselves"
    )
    return Reason(
        "trivial-partition",
        "trivial",
        message,
        "note",
        source=CoreMlFacts.of(target).trivial_ops.source,
    )


def _unranked_outputs(
    partitions: list[list[Node]], target: Target
) -> Iterator[tuple[Node, Reason]]:
    """Yield each node whose result leaves a partition with an unknown rank."""
    for tensor in (tensor for nodes in partitions for tensor in leaving(nodes)):
        if tensor.shape is None and (node := tensor.producer):
            message = (
                f"{node.op} ends a partition with a tensor of unknown rank, so "
                'creating the session fails with "Unable to get shape for output"'
            )
            help = "give Squeeze its axes, or export with static shapes"
            source = target.source(target.profile.source)
            yield node, Reason("session-failure", "unranked-output", message, "fails", help, source)


def _dynamic_inputs(model: Model, verdict: ProviderVerdict, target: Target) -> Iterator[Reason]:
    """Warn of dynamic shapes in an ML program, in words that follow a list of dynamic inputs."""
    if target.options["ModelFormat"] != "MLProgram" or not model.dynamic_inputs:
        return
    count = 0
    for nodes in verdict.partitions:
        if not all(tensor.static for node in nodes for tensor in node.inputs):
            count += 1
    if count:
        message = (
            f"{plural(count, 'partition')} may fail to compile or run, "
            'with "has unbounded dimension which is not supported"'
        )
        source = target.source(target.profile.source)
        yield Reason("dynamic-shape", "unbounded", message, "risk", source=source)
