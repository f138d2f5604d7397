"""A device that is described by its profile alone."""

from collections.abc import Set
from dataclasses import replace
from itertools import groupby
from operator import attrgetter
from typing import Literal

from msgspec import structs

from onnxlint.analysis import lifetimes
from onnxlint.errors import UnknownError
from onnxlint.model.graph import Graph, Node
from onnxlint.model.model import Model
from onnxlint.results import Memory, Pool
from onnxlint.targets.facts import Fact, Facts
from onnxlint.targets.judge import judge_of
from onnxlint.targets.reason import Reason
from onnxlint.targets.target import Target
from onnxlint.vendors.contract import Vendor
from onnxlint.vendors.placement import MemoryPlan, Partition, Placement, Reasons, judge_nodes
from onnxlint.vendors.session import version_failures

BUDGETS = ("weights", "scratch", "total")
SECOND_GATE = "device"


class GenericFacts(Facts, kw_only=True):
    """The facts of a profile whose vendor is `generic`."""

    all_or_nothing: Fact[Literal["fails", "cpu"]] | None = None
    """What one refused node does, if the toolchain never splits a model: the compile `fails`,
    or the whole model runs on the `cpu`."""


def place(model: Model, target: Target) -> Placement:
    """Offload each run of accepted nodes in file order, or else the whole model or nothing."""
    graph, all_or_nothing = model.graph.resolved, GenericFacts.of(target).all_or_nothing
    reasons = _judge(graph.nodes, target, "")
    if all_or_nothing and all_or_nothing.value == "fails":
        reasons = {node: list(map(_as_failure, own)) for node, own in reasons.items()}
    partition = _whole(graph, reasons) if all_or_nothing else _runs_of_nodes(graph)
    remarks = list(version_failures(model, target))
    in_fp16 = target.profile.fp16 is not None
    placement = Placement(graph, reasons, partition, "", remarks, in_fp16=in_fp16)
    stops = bool(remarks)
    if SECOND_GATE in target.profile.gates:
        offloaded = [node for node in graph.nodes if node in placement.offloaded and not stops]
        placement = replace(placement, eligibility=_judge(offloaded, target, SECOND_GATE))
        second = [reason for own in (placement.eligibility or {}).values() for reason in own]
        if all_or_nothing and any(one.certain and one.effect == "fails" for one in second):
            stops = True
    return replace(placement, partition=lambda _: []) if stops else placement


def _judge(nodes: list[Node], target: Target, gate: str) -> Reasons:
    """Judge each node at a gate, together with the nodes in its bodies."""
    judge = judge_of(target, gate)
    return judge_nodes(
        nodes, lambda node: [reason for inner in (node, *node.nested) for reason in judge(inner)]
    )


def _as_failure(reason: Reason) -> Reason:
    return structs.replace(reason, effect="fails") if reason.effect == "refused" else reason


def _runs_of_nodes(graph: Graph) -> Partition:
    def partition(refused: Set[Node]) -> list[list[Node]]:
        runs = groupby(graph.nodes, refused.__contains__)
        return [list(run) for is_refused, run in runs if not is_refused]

    return partition


def _whole(graph: Graph, reasons: Reasons) -> Partition:
    """Offload nothing if a node is surely refused, and otherwise all the checked nodes as one."""
    certain = {node for node, own in reasons.items() if any(r.blocks and r.certain for r in own)}

    def partition(refused: Set[Node]) -> list[list[Node]]:
        checked = [node for node in graph.nodes if node not in refused]
        return [checked] if checked and certain.isdisjoint(refused) else []

    return partition


def plan_memory(placement: Placement, target: Target) -> MemoryPlan:
    """Add up the offloaded nodes' weights, and the most bytes of theirs that are live at once."""
    size_of = lifetimes.fp16_bytes if placement.in_fp16 else attrgetter("nbytes")
    plan = MemoryPlan()
    memory = plan.memory = Memory()
    try:
        nodes = [node for subgraph in placement.subgraphs for node in subgraph]
        memory.weights = sum(map(size_of, lifetimes.weights_of(nodes)))
        peak = lifetimes.peak(nodes, size_of)
        memory.scratch, memory.total = peak.bytes, memory.weights + peak.bytes
        memory.peak_tensors = [tensor.name for tensor in peak.tensors]
        plan.live_bytes = dict(zip((node.index for node in nodes), peak.live_bytes, strict=True))
    except UnknownError as error:
        plan.unknown = str(error)
    budgets = {name: target.budget(name) for name in target.profile.memory}
    memory.scratch_budget = budgets.get("scratch")
    memory.pools = [
        Pool(name, getattr(memory, name), budgets.get(name))
        for name in BUDGETS
        if name != "total" or name in budgets
    ]
    return plan


VENDOR = Vendor(
    place=place,
    plan_memory=plan_memory,
    facts=GenericFacts,
    gates={SECOND_GATE: "Which of the nodes that the toolchain takes are eligible for the device."},
    budgets=BUDGETS,
    stands_alone=True,
)
