"""Find the patches with which a rewrite cures what a target holds against some nodes."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Set
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from onnxlint.fix.catalogue import MODEL_REWRITES, NodeRewrite
from onnxlint.fix.cure import Cure, builds_in, equivalents, is_quantised, overridable_tensors
from onnxlint.fix.fault_search import FaultSearch
from onnxlint.fix.faults import (
    NEAR,
    FaultTrial,
    can_have_faults,
    faults_by_name,
    neighbourhood,
)
from onnxlint.fix.patch import LONGEST_CHAIN, Patch, must_keep_name, patch_for
from onnxlint.fix.trial import Trial, is_well_formed, signature
from onnxlint.fix.worth import worthwhile
from onnxlint.model.graph import Node, Tensor
from onnxlint.model.ort.session import OLDEST_OPSET
from onnxlint.rules.context import Context
from onnxlint.targets.reason import Key, Reason, is_denied

_SHUFFLE_OPS = ("Transpose", "Reshape")
_SHAPE_RULES = ("dynamic-shape", "missing-shape")
_WHOLE_MODEL_RULES = {
    rule for rewrite in MODEL_REWRITES.values() if rewrite.is_only_cure for rule in rewrite.rules
}


class _Choice(NamedTuple):
    """The outcome of trying a rewrite on one node, in terms that hold for any node like it."""

    position: int
    """The index of the best form among the rewrite's equivalents."""
    replaced: int
    """How many nodes that form replaces."""
    cured: set[Key]


class Search:
    """Tries rewrites on the nodes of one placed model."""

    def __init__(
        self, context: Context, causes: Set[Key] | None = None, *, heeds_cap: bool = True
    ) -> None:
        """Prepare a search. With `causes`, only the nodes that have one of them are tried.

        Without `heeds_cap`, it also cures the nodes that a cap on subgraphs would leave behind.
        """
        self.context, self.causes, self.heeds_cap = context, causes, heeds_cap
        self.graph = context.model.graph.resolved
        self._choices: dict[Hashable, _Choice | None] = {}
        """Layers repeat, so nodes that a trial cannot tell apart share one choice."""
        self._signatures: dict[Node, Hashable] = {}
        self._well_formed: dict[Hashable, bool] = {}
        self._surroundings: dict[Node, Hashable] = {}
        self._nodes_to_try: dict[str, list[Node]] = {}
        self._unsafe: list[Cure] = []
        self._trial, self._fault_trial = Trial(context), FaultTrial(context)

    def cures(self, rewrites: Collection[NodeRewrite]) -> list[Cure]:
        """Return the cures that are worth making. No two of one rewrite replace the same node."""
        of_faults = FaultSearch(self.context, self.causes, self.overridable).cures(rewrites)
        cures: list[Cure] = []
        taken = {node for cure in of_faults for node in cure.old}
        for rewrite in rewrites:
            own = []
            for node in self._candidates(rewrite):
                cure = None if node in taken else self._best_cure(rewrite, node)
                if cure is None or not taken.isdisjoint(cure.old):
                    continue
                if cure.lands_on_fault:
                    self._unsafe.append(cure)
                else:
                    own.append(cure)
                    taken.update(cure.old)
            for cure in own:  # A later rewrite may try the nodes that are still refused.
                taken.difference_update(self._left_uncured(cure))
            cures += own
        self._unsafe = [cure for cure in self._unsafe if taken.isdisjoint(cure.old)]
        return [*of_faults, *worthwhile(self.context, cures, self._trial, self.heeds_cap)]

    def may_cure(self, rewrites: Collection[NodeRewrite], name: str, key: Key) -> bool:
        """Tell whether `cures` could cure this problem of the named node, at much less cost."""
        if key in self._faults.get(name, ()):
            return True
        for rewrite in rewrites:
            for node in self._candidates(rewrite):
                if not (rewrite.sees_neighbours or name in self._names_in_chain[node]):
                    continue
                cure = self._best_cure(rewrite, node)
                if cure and key in cure.cured and any(old.name == name for old in cure.old):
                    return True
        return False

    def unsafe_cures(self) -> list[Cure]:
        """Return, after `cures`, the spellings for nodes that have no cure without a fault.

        A second rewrite may cure that fault in turn. No two replace the same node.
        """
        cures: list[Cure] = []
        taken: set[Node] = set()
        for cure in self._unsafe:
            if taken.isdisjoint(cure.old):
                cures.append(cure)
                taken.update(cure.old)
        return cures

    @cached_property
    def overridable(self) -> set[Tensor]:
        return overridable_tensors(self.graph)

    @cached_property
    def _faults(self) -> dict[str, set[Key]]:
        return faults_by_name(self.context.placement)

    @cached_property
    def _names_in_chain(self) -> dict[Node, list[str]]:
        nodes = (node for own in self._candidates_by_kind.values() for node in own)
        return {node: [one.name for one in _replaceable_chain(node)] for node in nodes}

    @cached_property
    def problems(self) -> dict[Node, set[Key]]:
        """Map the user's nodes to what the target holds against them.

        A node in a body has the problems of the If or Loop that holds it.
        """
        by_name, unsized = self._objections()
        found = {}
        for node in self.graph.nodes:
            keys = by_name.get(node.name)
            if not keys or node.outputs[0].folds:
                continue
            if self.causes is not None and self.causes.isdisjoint(keys):
                continue
            if node.name in unsized and not all(tensor.static for tensor in node.inputs):
                continue  # It would be refused in any form, until the inputs are pinned.
            for inner in (node, *node.nested):
                found[inner] = keys
        return found

    def _objections(self) -> tuple[dict[str, set[Key]], set[str]]:
        """Return the curable problems by node name, and the nodes refused for unknown sizes."""
        placement = self.context.placement
        by_name: dict[str, set[Key]] = defaultdict(set)
        unsized: set[str] = set()
        for node, reason in placement.all_reasons():
            if node is None or reason.after_partition:
                continue
            is_best_left = is_quantised(node) or is_denied(placement.reasons.get(node, ()))
            if is_best_left and reason.effect != "fails":
                continue
            if reason.rule in _SHAPE_RULES:
                if node in placement.refused:
                    unsized.update(node.names)
            elif self._may_be_cured(reason):
                for name in node.names:
                    by_name[name].add(reason.key)
        return by_name, unsized

    def _may_be_cured(self, reason: Reason) -> bool:
        """Tell whether another form of the node could, and should, remove this reason."""
        is_users_choice = reason.cause in self.context.target.options  # Such as a deny list.
        needs_whole_model = reason.rule in _WHOLE_MODEL_RULES
        return reason.effect != "note" and not is_users_choice and not needs_whole_model

    def _left_uncured(self, cure: Cure) -> list[Node]:
        """Return the nodes that a cure copies with all their problems.

        An example is the node that takes the output name of a dropped Identity.
        """
        refused = (node for node in cure.old if node in self.problems)
        return [node for node in refused if cure.cured.isdisjoint(self.problems[node])]

    @cached_property
    def _candidates_by_kind(self) -> dict[str, list[Node]]:
        found = dict.fromkeys(self.problems)
        # A shuffle is matched at its last node, which the target itself may accept.
        for op in _SHUFFLE_OPS:
            shuffles = [node for node in found if node.op in _SHUFFLE_OPS]
            for node in shuffles:
                found |= dict.fromkeys(reader for reader in node.consumers if reader.op == op)
        by_kind = defaultdict(list)
        for node in found:
            if node.opset >= OLDEST_OPSET:
                by_kind[node.kind].append(node)
        return by_kind

    @cached_property
    def _near_readers(self) -> set[Node]:
        """The nodes that come one or two steps after a node with a problem."""
        readers = {reader for node in self.problems for reader in node.consumers}
        return readers | {later for reader in readers for later in reader.consumers}

    def _candidates(self, rewrite: NodeRewrite) -> list[Node]:
        """Return the nodes to try, last first, so that a chain is matched before its parts."""
        if rewrite.for_faults:
            return []
        if rewrite.name in self._nodes_to_try:
            return self._nodes_to_try[rewrite.name]
        nodes = [node for op in rewrite.ops for node in self._candidates_by_kind.get(op, ())]
        if rewrite.sees_neighbours:  # The target may object only to a node one or two steps before.
            nodes += [node for node in self._near_readers if node.kind in rewrite.ops]
        nodes = sorted(dict.fromkeys(nodes), key=lambda node: -node.index)
        self._nodes_to_try[rewrite.name] = nodes
        return nodes

    def _best_cure(self, rewrite: NodeRewrite, node: Node) -> Cure | None:
        """Return the first of the node's equivalents that cures the most, if any cures."""
        chain = _replaceable_chain(node)
        if node not in self._signatures:
            problems = tuple(frozenset(self.problems.get(one, ())) for one in chain)
            self._signatures[node] = problems, signature(chain, self.overridable)
        # A signature says nothing of the other nodes around it.
        key = rewrite.name, node if rewrite.sees_neighbours else self._signatures[node]
        if key not in self._choices:
            self._choices[key] = self._choose(rewrite, node)
        if (alone := self._choices[key]) is None:
            return None
        safe: _Choice | None = alone
        if can_have_faults(self.context):
            safe = self._safe_choice(rewrite, node, key, alone)
        choice = safe or alone
        form = next(islice(equivalents(rewrite, node), choice.position, None))
        old = form.old if isinstance(form, Patch) else list(reversed(chain[: choice.replaced]))
        return Cure(rewrite, old, form, choice.cured, lands_on_fault=safe is None)

    def _safe_choice(
        self, rewrite: NodeRewrite, node: Node, key: Hashable, alone: _Choice
    ) -> _Choice | None:
        """Keep the choice that was made for a node alone, or the next that lands on no fault."""
        if node not in self._surroundings:
            self._surroundings[node] = signature(neighbourhood([node], NEAR), self.overridable)
        key = key, self._surroundings[node]
        if key not in self._choices:
            choice: _Choice | None = alone
            unsafe: set[int] = set()
            while choice and not self._is_safe(rewrite, node, choice.position):
                unsafe.add(choice.position)
                choice = self._choose(rewrite, node, unsafe)
            self._choices[key] = choice
        return self._choices[key]

    def _is_safe(self, rewrite: NodeRewrite, node: Node, position: int) -> bool:
        patch = patch_for(node, next(islice(equivalents(rewrite, node), position, None)))
        return patch is not None and self._fault_trial.is_safe(patch)

    def _choose(
        self, rewrite: NodeRewrite, node: Node, unsafe: Set[int] = frozenset()
    ) -> _Choice | None:
        """Place each equivalent but those at the positions `unsafe`, until one cures everything."""
        if self._signatures[node] not in self._well_formed:
            self._well_formed[self._signatures[node]] = is_well_formed(self.context.model, node)
        if not self._well_formed[self._signatures[node]]:
            return None
        best, most_cured = None, 0
        for position, form in enumerate(equivalents(rewrite, node)):
            patch = None if position in unsafe else patch_for(node, form)
            if patch is None or builds_in(patch, self.overridable):
                continue
            wanted = {key for one in patch.old for key in self.problems.get(one, ())}
            if not wanted:
                break
            cured = wanted & self._trial.cured_by(patch)
            if len(cured) > most_cured:
                best, most_cured = _Choice(position, len(patch.old), cured), len(cured)
            if cured == wanted:
                break
        return best


def _replaceable_chain(node: Node) -> list[Node]:
    """Return the node, then the producers of first operands that a rewrite may replace with it."""
    chain = [node]
    while len(chain) < LONGEST_CHAIN and chain[-1].inputs:
        last = chain[-1]
        # If the node's output name must stay, the node can go only if its producer takes the name.
        hands_name_back = last is node and must_keep_name(node.outputs[0])
        producer = last.inputs[0].producer
        if producer is None or not (last.op in _SHUFFLE_OPS or hands_name_back):
            break
        chain.append(producer)
    return chain
