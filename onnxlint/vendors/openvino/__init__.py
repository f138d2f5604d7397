"""Place a model on an Intel GPU through OpenVINO, under each value of the `device` option."""

from collections.abc import Iterator, Set

from msgspec.structs import replace

from onnxlint.model.graph import Graph, Node
from onnxlint.model.model import Model
from onnxlint.targets.reason import Reason
from onnxlint.targets.target import Target
from onnxlint.vendors.contract import Vendor
from onnxlint.vendors.openvino import gates, mixed_types, old_releases, partition
from onnxlint.vendors.openvino.checks import CHECKS, MEASURES
from onnxlint.vendors.openvino.facts import OpenVinoFacts
from onnxlint.vendors.openvino.memory.budget import oversized, plan_memory
from onnxlint.vendors.placement import Partition, Placement, Reasons, judge_nodes
from onnxlint.vendors.session import custom_ops, load_failures, version_failures

_OUTCOME = {
    "HETERO": "HETERO runs it on the CPU",
    "AUTO": "AUTO then runs the whole model on the CPU, without an error",
}


def place(model: Model, target: Target) -> Placement:
    """Decide where each node runs, and why."""
    graph, device = model.graph.resolved, target.options["device"]
    found = gates.node_reasons(graph, target, _extensions(model, target))
    for find in (oversized, old_releases.driver_notes, mixed_types.before_periodic):
        for node, reason in find(graph, target):
            found.setdefault(node, []).append(reason)
    reasons = {node: [_under_device(one, target) for one in own] for node, own in found.items()}
    if device == "ORT":
        remarks = list(map(_naming_the_runtime, load_failures(model, target)))
        reasons, cut = _through_provider(graph, target, reasons)
        subgraphs = cut(reasons.keys())
        remarks += gates.unranked_borders(model.graph, subgraphs, target)
        remarks += _provider_cycle(graph, subgraphs, reasons, target)
    else:
        remarks = [*version_failures(model, target), *gates.model_reasons(graph, target)]
        cut = _through_openvino(graph, device, reasons)
    remarks += [*old_releases.too_old(target), *_dynamic_note(model, target)]
    remarks += old_releases.unknown_ops(target)
    return Placement(
        graph,
        {node: reasons[node] for node in graph.nodes if node in reasons},
        _unless_stopped(cut, reasons, remarks),
        f"{device}, {target.options['precision']}",
        remarks,
        in_fp16=target.options["precision"] == "f16",
        in_onnx_runtime=device == "ORT",
    )


def _naming_the_runtime(reason: Reason) -> Reason:
    """Say that a ceiling on the model's version is ONNX Runtime's. OpenVINO itself has none."""
    if reason.rule != "model-version":
        return reason
    return replace(reason, message=f"{reason.message} under ONNX Runtime")


def _extensions(model: Model, target: Target) -> set[str]:
    """List the op kinds that the user's OpenVINO extension converts, standard ones included."""
    if target.options["device"] == "ORT":  # There the option names ops of ONNX Runtime's CPU.
        return set()
    return {*custom_ops(model, target), *(target.options.get("custom_ops") or ())}


def _dynamic_note(model: Model, target: Target) -> Iterator[Reason]:
    """Say what dynamic inputs cost, if the model has any."""
    cost = OpenVinoFacts.of(target).dynamic_shapes
    if model.dynamic_inputs and cost.value:
        yield Reason("dynamic-shape", "recompiles", cost.value, "note", source=cost.source)


def _under_device(reason: Reason, target: Target) -> Reason:
    """Turn a refusal into a failure of the model, unless the `device` falls back on the CPU."""
    device, facts = target.options["device"], OpenVinoFacts.of(target)
    rescued = {"HETERO": facts.rescued_by_hetero.value, "AUTO": facts.rescued_by_auto.value}
    if not reason.certain:  # One unknown tensor is one finding, whichever limits it hides.
        reason = replace(reason, cause="unknown", help="")
    if reason.effect != "refused":
        return reason
    if reason.gate not in rescued.get(device, ()):
        return replace(reason, effect="fails")
    if not reason.certain:
        return reason
    return replace(reason, message=f"{reason.message}; {_OUTCOME[device]}")


def _through_openvino(graph: Graph, device: str, reasons: Reasons) -> Partition:
    """Return the partitioner of OpenVINO itself. Only HETERO splits a model."""
    certain = {node for node, own in reasons.items() if any(r.blocks and r.certain for r in own)}

    def cut(refused: Set[Node]) -> list[list[Node]]:
        if device == "HETERO":
            return partition.hetero(graph, refused)
        checked = [node for node in graph.nodes if node not in refused]
        return [checked] if checked and certain.isdisjoint(refused) else []

    return cut


def _through_provider(graph: Graph, target: Target, own: Reasons) -> tuple[Reasons, Partition]:
    """Return the reasons and the partitioner of ONNX Runtime's provider.

    OpenVINO's `own` reasons count only on the nodes that the provider hands to it.
    """
    facts = OpenVinoFacts.of(target)
    functions = {node for node in graph.nodes if node.kind in facts.provider_functions.value}
    listed = (node for node in graph.nodes if node not in functions)
    reasons = judge_nodes(listed, gates.provider_judge(target))
    order = partition.runtime_order(graph)
    position = {node: index for index, node in enumerate(order)}

    def cut(refused: Set[Node]) -> list[list[Node]]:
        subgraphs = partition.provider(order, {*refused, *functions}, facts)
        subgraphs += ([node] for node in functions if node not in refused)
        return sorted(subgraphs, key=lambda subgraph: position[subgraph[-1]])

    claimed = {node for subgraph in cut(reasons.keys()) for node in subgraph}
    return reasons | {node: own[node] for node in own.keys() & claimed}, cut


def _provider_cycle(
    graph: Graph, subgraphs: list[list[Node]], reasons: Reasons, target: Target
) -> Iterator[Reason]:
    """Report a partition that ONNX Runtime refuses, because a subgraph needs its own result."""
    if (node := partition.node_in_cycle(graph.nodes, subgraphs)) is None:
        return
    # An unchecked node is left out of the subgraphs here, though the provider may claim it.
    certain = all(any(reason.certain for reason in own) for own in reasons.values())
    yield Reason(
        "op-limit",
        "provider.cycle",
        f'the session fails with "the graph is not acyclic": the provider joins {node.name} '
        "to a later subgraph that also needs its result through a node on the CPU",
        "fails",
        "replace the ops that the provider does not take, or use OpenVINO without ONNX Runtime",
        target.source("provider"),
        certain,
    )


def _unless_stopped(cut: Partition, reasons: Reasons, remarks: list[Reason]) -> Partition:
    """Wrap a partitioner so that it offloads nothing from a model that does not run."""
    fatal = {node for node, own in reasons.items() if any(map(_stops, own))}
    stopped = any(map(_stops, remarks))

    def cut_if_running(refused: Set[Node]) -> list[list[Node]]:
        if stopped or not fatal.isdisjoint(refused):
            return []
        return cut(refused)

    return cut_if_running


def _stops(reason: Reason) -> bool:
    return reason.effect == "fails" and reason.certain


VENDOR = Vendor(
    place=place,
    plan_memory=plan_memory,
    facts=OpenVinoFacts,
    gates={
        "provider": "What ONNX Runtime's provider hands to OpenVINO, under `device=ORT`.",
        "ranks": "What needs a known rank. No other device rescues a node that fails here.",
        "query": "What the GPU plugin says it supports. HETERO and AUTO rescue the others.",
        "compile": "What the GPU plugin can compile. Only AUTO rescues the others.",
        "static-model": "As `compile`, for a model on the plugin's static path.",
        "dynamic-model": "As `compile`, for a model on the plugin's dynamic path.",
    },
    measures=MEASURES,
    checks=CHECKS,
)
