"""Where a vendor's toolchain puts each node of a model, and why."""

from collections.abc import Callable, Iterable, Set
from dataclasses import dataclass, field
from functools import cached_property

from onnxlint.analysis import compute
from onnxlint.model.graph import Graph, Node
from onnxlint.results import Memory, Table
from onnxlint.targets.reason import Reason

Reasons = dict[Node, list[Reason]]
Partition = Callable[[Set[Node]], list[list[Node]]]
"""Makes the subgraphs, each in running order, given the nodes that the accelerator refuses."""


@dataclass(eq=False, repr=False)
class Placement:
    """A vendor's verdict on each node, from which the subgraphs and all counts follow."""

    graph: Graph
    """The graph as the vendor's partitioner sees it. Its nodes are those that the log counts."""
    reasons: dict[Node, list[Reason]]
    """The first gate's reasons, in node order. Those from a body go to its If or Loop."""
    partition: Partition
    setup: str
    """The options that matter most, as `8-bit`."""
    remarks: list[Reason] = field(default_factory=list)
    """The reasons that concern the model as a whole, such as an opset that does not load."""
    eligibility: dict[Node, list[Reason]] | None = None
    """A second gate, which changes no subgraph: reasons against the device behind the first."""
    in_fp16: bool = False
    """Whether `on_device` nodes compute in FP16 under these options."""
    toolchain: str = ""
    """The toolchain's name, where an option chooses another than the profile's."""
    first_gate: str = ""
    """What holds the offloaded nodes where there is a second gate, as `Core ML`."""
    details: object = None
    """What else the vendor found out. Its own code reads this through a typed accessor."""
    in_onnx_runtime: bool = False
    """Whether ONNX Runtime loads the model, and runs what is not offloaded."""

    @cached_property
    def refused(self) -> set[Node]:
        """The nodes that fail the first gate, or were not checked: an unknown is never a pass."""
        return _blocked(self.reasons)

    @cached_property
    def blockers(self) -> dict[Node, set[tuple[str, str]]]:
        """The rule and cause of all that holds each refused node back."""
        own = ((node, {r.key for r in why if r.blocks}) for node, why in self.reasons.items())
        return {node: keys for node, keys in own if keys}

    @cached_property
    def unchecked(self) -> set[Node]:
        """The nodes that count as refused only because a check was impossible."""
        return {
            node
            for node in self.refused
            if not any(reason.blocks and reason.certain for reason in self.reasons[node])
        }

    @cached_property
    def subgraphs(self) -> list[list[Node]]:
        return self.partition(self.refused)

    @cached_property
    def offloaded(self) -> set[Node]:
        return {node for subgraph in self.subgraphs for node in subgraph}

    @cached_property
    def on_device(self) -> set[Node]:
        """The offloaded nodes that also pass the second gate."""
        return self.offloaded - _blocked(self.eligibility or {})

    @cached_property
    def macs(self) -> compute.Macs:
        return compute.count_macs(self.graph)

    @cached_property
    def idle(self) -> bool:
        """Whether the device gets no node, or only nodes without compute from a model with some."""
        if not self.on_device:
            return bool(self.graph.nodes)
        return compute.share(self.macs, self.on_device) == 0

    @cached_property
    def table(self) -> Table:
        return self.table_of(self.subgraphs)

    def table_of(self, subgraphs: list[list[Node]]) -> Table:
        nodes = [node for subgraph in subgraphs for node in subgraph]
        return Table(
            len(self.graph.nodes), len(nodes), len(subgraphs), compute.share(self.macs, nodes)
        )

    def all_reasons(self) -> Iterable[tuple[Node | None, Reason]]:
        yield from ((None, reason) for reason in self.remarks)
        for table in (self.reasons, self.eligibility or {}):
            yield from ((node, reason) for node, reasons in table.items() for reason in reasons)

    @cached_property
    def runs(self) -> bool | None:
        """Whether the model runs, or None if a check that could stop it was left open."""
        failures = [reason for _, reason in self.all_reasons() if reason.effect == "fails"]
        if any(reason.stops_model for reason in failures):
            return False
        return None if failures else True


@dataclass
class MemoryPlan:
    """The memory that the offloaded nodes need."""

    memory: Memory = field(default_factory=Memory)
    subgraphs: list[tuple[int | None, int | None]] = field(default_factory=list)
    """Weights and scratch for each subgraph, where the vendor plans them apart."""
    live_bytes: dict[int, int] = field(default_factory=dict)
    """The bytes that are live while each node runs, by the node's index."""
    unknown: str = ""
    """Why a figure is None."""


def judge_nodes(
    nodes: Iterable[Node], judge: Callable[[Node], list[Reason]]
) -> dict[Node, list[Reason]]:
    return {node: reasons for node in nodes if (reasons := judge(node))}


def one_subgraph(graph: Graph) -> Partition:
    """Partition for a toolchain that takes a model whole or not at all."""
    return lambda refused: [] if refused or not graph.nodes else [graph.nodes]


def _blocked(reasons: dict[Node, list[Reason]]) -> set[Node]:
    return {node for node, own in reasons.items() if any(reason.blocks for reason in own)}
