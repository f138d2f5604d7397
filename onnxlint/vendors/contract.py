"""What a vendor declares: its code, and all that its profiles may name."""

from collections.abc import Callable, Mapping, Sequence

from msgspec import Struct, field

from onnxlint.analysis.layers import FusedLayer, Layers, fuse
from onnxlint.model.graph import Node
from onnxlint.model.model import Model
from onnxlint.targets.facts import Facts
from onnxlint.targets.judge import Check
from onnxlint.targets.measures import Measure
from onnxlint.targets.target import Target
from onnxlint.vendors.placement import MemoryPlan, Placement


def _no_nodes(model: Model, target: Target, placement: Placement) -> Mapping[Node, bool]:
    return {}


def plain_layers(placement: Placement, target: Target) -> list[Layers[FusedLayer]]:
    """Fuse each subgraph in the way that most toolchains do."""
    resolved = placement.graph.resolved.nodes
    return [fuse(resolved[node.index] for node in subgraph) for subgraph in placement.subgraphs]


class Vendor(Struct, frozen=True):
    """The contract between a vendor's code and the profiles that name it as their `vendor`."""

    place: Callable[[Model, Target], Placement]
    """Decides where each node runs. It is called again for other releases and for rewrites."""
    plan_memory: Callable[[Placement, Target], MemoryPlan]
    """Estimates the memory that the offloaded nodes need."""
    facts: type[Facts]
    gates: Mapping[str, str] = field(default_factory=dict)
    """What each `gates.NAME` table decides. The profile's own `ops` are always the first gate."""
    budgets: tuple[str, ...] = ()
    """The names of the `memory.NAME` tables that the code reads."""
    measures: Mapping[str, Measure] = field(default_factory=dict)
    """What `on` and `where` may name, beside the measures of every profile."""
    checks: Mapping[str, Check] = field(default_factory=dict)
    """What a limit's `check` may name."""
    offloaded_in_bodies: Callable[[Model, Target, Placement], Mapping[Node, bool]] = _no_nodes
    """Finds the nodes inside an If or a Loop that are offloaded without their holder. Each comes
    with whether it passes the second gate."""
    layers: Callable[[Placement, Target], Sequence[Layers[FusedLayer]]] = plain_layers
    """Gives the fused layers of each subgraph. Their nodes are those of the resolved graph."""
    stands_alone: bool = False
    """Whether a profile may start from nothing. If not, it must extend a built-in one."""
