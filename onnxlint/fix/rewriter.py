"""Try the rewrites that a target needs, and keep those after which the model lints better."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import msgspec

from onnxlint.diagnose.run import examine, examine_placed
from onnxlint.diagnose.score import improvement, is_held_back_by, why_worse
from onnxlint.errors import NotApplicableError, UnknownError
from onnxlint.fix.apply import apply
from onnxlint.fix.catalogue import ModelRewrite, NodeRewrite, Rewrite
from onnxlint.fix.cure import Cure, equivalents
from onnxlint.fix.faults import border_faults, faults_by_name
from onnxlint.fix.patch import Edit, Patch, patch_for
from onnxlint.fix.search import Search
from onnxlint.fix.stored_sizes import hand_on_proof, is_same_patch, unproven_nodes
from onnxlint.model.model import Model
from onnxlint.model.ort.session import RuntimeFailedError
from onnxlint.results import Result
from onnxlint.rules.context import Context
from onnxlint.settings import Settings
from onnxlint.targets.reason import Key
from onnxlint.targets.target import Target
from onnxlint.util.format import listing
from onnxlint.util.progress import progress

_MOST_ROUNDS = 10
"""How often the list of rewrites is gone through, each judged by itself."""
_MOST_PASSES = 4
"""How often the list is gone through when rewrites are judged together."""
_MOST_REPEATS = 100
"""How often one rewrite is applied in a row, if it asks for that."""
_COSTLY_RULES = ("int8-accuracy", "non-finite-weight", "optimisation-level")
"""Each reads all weights or places the model again, and rarely counts in the score."""


class _Depth(Enum):
    """How thoroughly the model is linted after each rewrite."""

    BRIEF = auto()
    """Without probes, and without the costly rules."""
    STATIC = auto()
    """Without probes."""
    FULL = auto()


class Change(NamedTuple):
    """One application of one rewrite."""

    rewrite: Rewrite
    patches: list[Patch]
    before: Model
    after: Model


@dataclass
class Candidate:
    """A linted model, with the changes that led to it."""

    context: Context
    result: Result
    changes: list[Change]
    cures: list[Cure] | None = None
    """What the rewrites of nodes can do for it. This is searched for once, on first use."""
    unsafe_cures: list[Cure] = field(default_factory=list)
    """The spellings that the same search passed over, since they land on a fault."""
    attempts: "dict[tuple[Rewrite, _Depth], Candidate | None]" = field(
        default_factory=dict, init=False
    )
    """What each rewrite that was tried made of it. Later rounds ask again."""

    @cached_property
    def faults(self) -> Counter[Key]:
        """Count the nodes that have each fault.

        One at a subgraph's border is left out. It comes and goes as the model is offloaded, and a
        deny list cures it, so it counts only as any other finding does.
        """
        placement = self.context.placement
        at_border = border_faults(placement)
        by_name = faults_by_name(placement)
        return Counter(key for keys in by_name.values() for key in keys - at_border)


@dataclass
class Rewriter:
    """Improves a model for one target, a rewrite at a time."""

    target: Target
    settings: Settings
    rewrites: list[Rewrite]
    scratch: Path
    declined: dict[str, str] = field(default_factory=dict)
    """Why a rewrite that matched was not kept."""
    _followed: set[tuple[Rewrite, _Depth]] = field(default_factory=set, init=False)
    """The losses that `_repaired` has gone on from."""
    _show: Callable[[str], None] = field(init=False, repr=False, compare=False)
    """Changes the line of progress, during a run."""

    def run(self, model: Model, refreshed: Model) -> tuple[Candidate, Candidate]:
        """Return the model as it came and the best one found, starting from `refreshed`."""
        with progress(f"{model.name}: linting") as self._show:
            return self._run(model, refreshed)

    def _run(self, model: Model, refreshed: Model) -> tuple[Candidate, Candidate]:
        given = self._lint(model, [], _Depth.FULL)
        first = given if refreshed is model else self._lint(refreshed, [], _Depth.FULL)
        # A full lint after each rewrite takes long, and only rarely changes what is kept. The
        # outcome is linted in full, and the search is repeated if a shortcut may have misled it.
        best = first
        if not is_held_back_by(first.result, _COSTLY_RULES):
            best = self._improve(first, _Depth.BRIEF)
        if is_held_back_by(best.result, _COSTLY_RULES):
            best = self._improve(first, _Depth.STATIC)
        if _gain(first, best) < 0:
            best = self._improve(first, _Depth.FULL)
        for rewrite in self.rewrites:
            if not rewrite.is_exact:  # The user asked for it, and so is told why it is not used.
                self.declined.setdefault(rewrite.name, "it finds nothing to change")
        for change in best.changes:
            self.declined.pop(change.rewrite.name, None)
        return given, best

    def _improve(self, first: Candidate, depth: _Depth) -> Candidate:
        """Apply the structural rewrites, then those for FP16, then the structural ones again."""
        structural = [one for one in self.rewrites if not one.needs_probes]
        numeric = [one for one in self.rewrites if one.needs_probes]
        best = first
        was_emulated = first.result.int8 is not None and first.result.int8.checked == "samples"
        if depth is not _Depth.FULL and (first.result.fp16 or was_emulated):
            best = self._lint_again(first, depth)
        best = self._keep_gains(best, structural, depth)
        best = self._try_unsafe_cures(best, structural, depth)
        if not best.changes:
            best = first
        elif depth is not _Depth.FULL:
            best = self._lint_again(best, _Depth.FULL)
        rescaled = self._keep_gains(best, numeric, _Depth.FULL)
        if rescaled is best:
            return best
        return self._keep_gains(rescaled, structural, _Depth.FULL)

    def _keep_gains(self, best: Candidate, rewrites: list[Rewrite], depth: _Depth) -> Candidate:
        """Try each rewrite in turn and keep it if it gains, until none does."""
        for _ in range(_MOST_ROUNDS):
            start, without_gain = best, []
            for rewrite in rewrites:
                if (tried := self._attempt(best, rewrite, depth)) is None:
                    continue
                gain = _gain(best, tried)
                if gain > 0 or (gain == 0 and not rewrite.is_exact):
                    best = tried
                    continue
                if repaired := self._repaired(best, tried, rewrites, depth):
                    return repaired
                without_gain.append(rewrite)
                if gain < 0:
                    self.declined[rewrite.name] = _why_worse(best, tried)
            if best is start and without_gain:
                # An earlier rewrite may cure a fault that one of these lands on.
                at = rewrites.index(without_gain[0])
                best = self._try_together(best, rewrites[at:] + rewrites[:at], depth)
            if best is start:
                break
        return best

    def _repaired(
        self, best: Candidate, tried: Candidate, rewrites: list[Rewrite], depth: _Depth
    ) -> Candidate | None:
        """Go on from a rewrite that opens the way for others, and return the outcome if it gains.

        Folding brings many nodes onto the device, and their faults with them. Those are cheaper to
        cure in the small, folded graph. It is tried once, as it costs a whole search.
        """
        rewrite = tried.changes[-1].rewrite
        opens_the_way = isinstance(rewrite, ModelRewrite) and rewrite.always
        if not opens_the_way or (rewrite, depth) in self._followed:
            return None
        offloads_more = tried.result.nodes.offloaded > best.result.nodes.offloaded
        if not (offloads_more and tried.faults - best.faults):
            return None
        self._followed.add((rewrite, depth))
        repaired = self._keep_gains(tried, rewrites, depth)
        return repaired if _gain(best, repaired) > 0 else None

    def _try_together(self, best: Candidate, rewrites: list[Rewrite], depth: _Depth) -> Candidate:
        """Apply all the rewrites before judging the result, and keep it if it gains.

        Two neighbours may pay only together, and one rewrite may only prepare for another.
        """
        tried = best
        for _ in range(_MOST_PASSES):
            start = tried
            for rewrite in rewrites:
                tried = self._attempt(tried, rewrite, depth) or tried
            if _gain(best, tried) > 0:
                return tried
            if tried is start:
                break
        return best

    def _try_unsafe_cures(
        self, best: Candidate, rewrites: list[Rewrite], depth: _Depth
    ) -> Candidate:
        """Apply the spellings that land on a fault, and keep them if other rewrites cure it."""
        for rewrite in rewrites:
            unsafe = [cure for cure in best.unsafe_cures if cure.rewrite is rewrite]
            tried = self._attempt(replace(best, cures=unsafe), rewrite, depth) if unsafe else None
            if tried is None:
                continue
            repaired = self._keep_gains(tried, rewrites, depth)
            if _gain(best, repaired) > 0:
                best = repaired
            else:
                self.declined[rewrite.name] = _why_worse(best, repaired)
        return best

    def _attempt(self, start: Candidate, rewrite: Rewrite, depth: _Depth) -> Candidate | None:
        """Apply one rewrite and lint the result. Return None if it changes nothing."""
        if (rewrite, depth) not in start.attempts:
            tried = None
            if changes := self._changes(start, rewrite):
                tried = self._lint(changes[-1].after, start.changes + changes, depth)
            start.attempts[rewrite, depth] = tried
        return start.attempts[rewrite, depth]

    def _changes(self, start: Candidate, rewrite: Rewrite) -> list[Change]:
        """Apply one rewrite, as often as it asks for."""
        context, changes = start.context, []
        try:
            for _ in range(_MOST_REPEATS):
                if not (edit := self._edit(start, context, rewrite)):
                    break
                self._show(f"{context.model.name}: trying {rewrite.name}")
                model = apply(context.model, edit, self.scratch)
                hand_on_proof(context.model, model)
                changes.append(Change(rewrite, edit.patches, context.model, model))
                context = replace(context, model=model)
                if not edit.again:
                    break
        except (NotApplicableError, RuntimeFailedError, UnknownError) as error:
            self.declined[rewrite.name] = str(error)
            return []
        return changes

    def _edit(self, start: Candidate, context: Context, rewrite: Rewrite) -> Edit | None:
        if isinstance(rewrite, NodeRewrite):
            return self._edit_nodes(start, rewrite)
        assert isinstance(rewrite, ModelRewrite)
        # A list is only a note, but its nodes split the model as any others do.
        problems = [f for f in start.result.findings if f.severity != "note" or f.rule == "denied"]
        is_called_for = any(found.rule in rewrite.rules for found in problems)
        if is_called_for or rewrite.always or not rewrite.is_exact:
            return rewrite.function(context)
        return None

    def _edit_nodes(self, start: Candidate, rewrite: NodeRewrite) -> Edit | None:
        if start.cures is None:
            allowed = [one for one in self.rewrites if isinstance(one, NodeRewrite)]
            search = Search(start.context)
            start.cures = search.cures(allowed)
            start.unsafe_cures = search.unsafe_cures()
        own = (cure for cure in start.cures if cure.rewrite is rewrite)
        patches = [patch for cure in own if (patch := patch_for(cure.old[-1], cure.form))]
        proven = [patch for patch in patches if _is_proven(start.context.model, rewrite, patch)]
        if patches and not proven:
            raise NotApplicableError(
                "it would build in a size that the file stores but that may vary with the data"
            )
        return Edit(proven) if proven else None

    def _lint(self, model: Model, changes: list[Change], depth: _Depth) -> Candidate:
        return Candidate(*examine(model, self.target, self._settings_at(depth)), changes)

    def _lint_again(self, candidate: Candidate, depth: _Depth) -> Candidate:
        """Lint a model at another depth. Its nodes need not be placed again."""
        self._show(f"{candidate.context.model.name}: linting")
        context = replace(candidate.context, settings=self._settings_at(depth))
        return replace(candidate, context=context, result=examine_placed(context))

    def _settings_at(self, depth: _Depth) -> Settings:
        static = self.settings.static or depth is not _Depth.FULL
        ignore = self.settings.ignore
        if depth is _Depth.BRIEF:
            ignore = (*ignore, *_COSTLY_RULES)
        return msgspec.structs.replace(self.settings, static=static, ignore=ignore, layers=False)


def _gain(before: Candidate, after: Candidate) -> float:
    """Return a number above zero if a model is better. Nothing but running outweighs a fault."""
    if before.result.runs is False and after.result.runs is not False:
        return 1
    earlier, later = before.faults, after.faults
    if later - earlier:
        return -1
    if earlier - later and (after.result.runs is not False or before.result.runs is False):
        return 1
    return improvement(before.result, after.result)


def _why_worse(before: Candidate, after: Candidate) -> str:
    if brought := after.faults - before.faults:
        return f"it would lead to the fault {listing(sorted(cause for _, cause in brought))}"
    return why_worse(before.result, after.result)


def _is_proven(model: Model, rewrite: NodeRewrite, patch: Patch) -> bool:
    """Tell whether the rewrite makes the same patch without the sizes that the file only stores."""
    twins = unproven_nodes(model)
    if not any(node in twins for node in patch.old):
        return True
    if (twin := twins.get(patch.old[-1])) is None:
        return False
    others = (patch_for(twin, form) for form in equivalents(rewrite, twin))
    return any(other and is_same_patch(patch, other) for other in others)
