"""Find which faults a patch cures and which it brings, by placing it among its neighbours.

A fault is a failure or a wrong result on nodes that the target has accepted. Most come from fusing
nodes, so the old nodes and the new ones alone do not show them.
"""

from collections.abc import Sequence, Set
from typing import NamedTuple

import onnx

from onnxlint.analysis.reach import leaving
from onnxlint.errors import NotApplicableError, UnknownError
from onnxlint.fix import region
from onnxlint.fix.cure import Fault
from onnxlint.fix.patch import Patch, renamed
from onnxlint.fix.trial import is_stand_in, place_region
from onnxlint.model.graph import Node
from onnxlint.model.limits import SMALL_ELEMENTS
from onnxlint.rules.context import Context
from onnxlint.targets.reason import Key
from onnxlint.vendors.placement import Placement


class Reach(NamedTuple):
    """How much of the model around a patch a trial sees."""

    steps: int
    most_nodes: int


NEAR = Reach(steps=3, most_nodes=12)
FAR = Reach(steps=12, most_nodes=64)
"""For a fault that does not show among the near nodes, as a wrong shape that was handed on."""


class Outcome(NamedTuple):
    """What a patch does to the faults around it."""

    cured: set[Fault]
    is_refused: bool
    """Whether the target refuses one of the new nodes."""


class _Placed(NamedTuple):
    """The verdict on some nodes. In both fields, None stands for the nodes of the patch."""

    faults: set[tuple[Node | None, Key]]
    refused: set[Node | None]


def can_have_faults(context: Context) -> bool:
    """Tell whether the target's profile lists any faults."""
    return "faults" in context.target.profile.facts


def faults_by_name(placement: Placement) -> dict[str, set[Key]]:
    """Map the names of the user's nodes to their faults."""
    found: dict[str, set[Key]] = {}
    for node, reason in placement.all_reasons():
        if node and reason.after_partition:
            for name in node.names:
                found.setdefault(name, set()).add(reason.key)
    return found


def border_faults(placement: Placement) -> set[Key]:
    """Return the faults that come only from where a subgraph ends."""
    return {reason.key for _, reason in placement.all_reasons() if reason.at_border}


def adjacent(node: Node) -> list[Node]:
    """Return the nodes that a node exchanges data with, and the others that read its inputs."""
    variables = [tensor for tensor in node.inputs if not tensor.fixed]
    producers = [tensor.producer for tensor in variables if tensor.producer]
    siblings = [reader for tensor in variables for reader in tensor.consumers[: NEAR.most_nodes]]
    found = dict.fromkeys([*producers, *node.consumers, *siblings])
    return [one for one in found if one is not node and not one.bodies and not one.outputs[0].folds]


def neighbourhood(nodes: Sequence[Node], reach: Reach) -> list[Node]:
    """Return these nodes and the nearest others, by distance."""
    found, edge = dict.fromkeys(nodes), list(nodes)
    for _ in range(reach.steps):
        beyond = dict.fromkeys(one for node in edge for one in adjacent(node) if one not in found)
        edge = list(beyond)[: reach.most_nodes + len(nodes) - len(found)]
        found |= dict.fromkeys(edge)
    return list(found)


class FaultTrial:
    """Tries patches on one placed model, each among its neighbours."""

    def __init__(self, context: Context) -> None:
        self.context, self.graph = context, context.model.graph.resolved
        self._unpatched: dict[tuple[Reach, tuple[Node, ...]], _Placed] = {}

    def is_safe(self, patch: Patch) -> bool:
        """Tell whether a patch brings no fault, on its own nodes or on their neighbours."""
        if self._is_in_a_body(patch):  # No target with faults takes the nodes of a body.
            return True
        try:
            after = self._after(patch, NEAR).faults
            return not after or after <= self._merged(self._before(patch, NEAR), patch)
        except (NotApplicableError, UnknownError):
            return False

    def outcome(self, patch: Patch, wanted: Set[Fault]) -> Outcome | None:
        """Return the faults that a patch cures, or None if it brings one or cures none wanted."""
        try:
            for reach in (NEAR, FAR):
                before = self._before(patch, reach)
                if not before.faults.isdisjoint(wanted):
                    break
            else:
                return None
            after = self._after(patch, reach)
        except (NotApplicableError, UnknownError):
            return None
        if not after.faults <= self._merged(before, patch):
            return None
        gone = removed_by(patch)
        cured = {
            (node, key)
            for node, key in before.faults
            if node and (None if node in gone else node, key) not in after.faults
        }
        return None if cured.isdisjoint(wanted) else Outcome(cured, None in after.refused)

    def _is_in_a_body(self, patch: Patch) -> bool:
        node, nodes = patch.old[-1], self.graph.nodes
        return node.index >= len(nodes) or nodes[node.index] is not node

    @staticmethod
    def _merged(before: _Placed, patch: Patch) -> set[tuple[Node | None, Key]]:
        """Give the old nodes' faults to the patch as a whole, as those of its new nodes are."""
        gone = removed_by(patch)
        return {(None if node in gone else node, key) for node, key in before.faults}

    def _before(self, patch: Patch, reach: Reach) -> _Placed:
        key = reach, tuple(patch.old)
        if key not in self._unpatched:
            nodes = _in_order(neighbourhood(patch.old, reach))
            self._unpatched[key] = self._place(nodes, [node.proto for node in nodes], Patch([], []))
        return self._unpatched[key]

    def _after(self, patch: Patch, reach: Reach) -> _Placed:
        nodes, gone = _in_order(neighbourhood(patch.old, reach)), removed_by(patch)
        protos = []
        for node in nodes:
            if node not in gone:
                protos.append(node.proto)
            if node is patch.old[-1]:
                protos += patch.nodes
        if patch.same_as:
            name = patch.outputs[0].name
            protos = list(renamed(protos, {name: patch.same_as.name}))
        return self._place(nodes, protos, patch)

    def _place(self, nodes: list[Node], protos: list[onnx.NodeProto], patch: Patch) -> _Placed:
        """Place `protos`, which stand for `nodes` with the patch made, and sort out the reasons."""
        made = {name for proto in protos for name in proto.output}
        read = {name for proto in protos for name in proto.input}
        known = dict.fromkeys([*(t for node in nodes for t in node.reads), *patch.leaves])
        leaves = [tensor for tensor in known if tensor.name in read and tensor.name not in made]
        needed = leaving(nodes)
        if patch.same_as and patch.outputs[0] in needed:
            needed = list(dict.fromkeys([*needed, patch.same_as]))
        outputs = [tensor for tensor in needed if tensor.name in made]
        model = region.region(self.graph, protos, leaves, outputs)
        region.add_constants(model, patch, SMALL_ELEMENTS)
        placement = place_region(self.context, model, leaves, outputs)

        gone = removed_by(patch)
        neighbours = {node.outputs[0].name: node for node in nodes if node not in gone}
        owners = [neighbours.get(next(filter(None, proto.output))) for proto in protos]
        placed = _Placed(set(), set())
        for node, reason in placement.all_reasons():
            if node is None or is_stand_in(node):
                continue
            owner = owners[int(node.name)]
            if reason.after_partition:
                placed.faults.add((owner, reason.key))
            elif reason.blocks:
                placed.refused.add(owner)
        return placed


def _in_order(nodes: list[Node]) -> list[Node]:
    return sorted(nodes, key=lambda node: node.index)


def removed_by(patch: Patch) -> list[Node]:
    """Return the old nodes that are gone once a patch is made. The others still have readers."""
    gone: list[Node] = []
    for node in reversed(_in_order(patch.old)):
        is_replaced = any(tensor in patch.outputs for tensor in node.outputs)
        is_needed = any(tensor.is_output or tensor in patch.leaves for tensor in node.outputs)
        if is_replaced or (not is_needed and all(reader in gone for reader in node.consumers)):
            gone.insert(0, node)
    return gone
