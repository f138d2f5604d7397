"""`fix --auto`: choose the target's options and the inexact rewrites that a model needs."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from onnxlint.diagnose.run import examine
from onnxlint.errors import UsageError
from onnxlint.fix import moves
from onnxlint.fix.apply import apply
from onnxlint.fix.catalogue import MODEL_REWRITES, REWRITES, ModelRewrite, Rewrite
from onnxlint.fix.moves import Move
from onnxlint.fix.offers import offer_fixes
from onnxlint.fix.patch import Edit
from onnxlint.fix.rewriter import Candidate, Change, Rewriter
from onnxlint.fix.rewrites.versions import name_for_lists
from onnxlint.fix.standard import describe_gain, harms, is_better, is_in_one_piece, is_ready
from onnxlint.model.model import Model
from onnxlint.settings import Settings
from onnxlint.targets.target import Target
from onnxlint.util.format import listing
from onnxlint.util.progress import progress

ENCLOSE = MODEL_REWRITES["enclose-ends"]
_MOST_MOVES = 8
"""How often the options of one plan are changed."""


@dataclass(frozen=True)
class Choice:
    """One thing that `--auto` chose, as a row of the report."""

    what: str
    why: str


@dataclass(frozen=True)
class Plan:
    """A rewritten model under some options, which `candidate.context.target` holds."""

    candidate: Candidate
    choices: tuple[Choice, ...] = ()
    declined: dict[str, str] = field(default_factory=dict)
    """Why each rewrite that matched was not kept."""

    def beats(self, other: "Plan") -> bool:
        return is_better(self.candidate.result, other.candidate.result)

    @property
    def is_ready(self) -> bool:
        return is_ready(self.candidate.result)


@dataclass
class Chooser:
    """Searches for the best plan. It changes no more than it needs to reach a ready one."""

    model: Model
    target: Target
    settings: Settings
    rewrites: list[Rewrite]
    """The rewrites that are used wherever they help: the exact ones, and those of `--with`."""
    optional: list[Rewrite]
    """The inexact rewrites that may be chosen."""
    scratch: Path
    _bases: dict[Target, Plan] = field(default_factory=dict)
    """The model after `rewrites`, under each setup. It outlives the refusal of an optional one."""

    def choose(self) -> Plan:
        """Try the target as it was given, and then each of the profile's setups."""
        best = self._plan_for(self.target)
        for move in map(Move, self.target.profile.auto.setups):
            target = moves.moved(self.target, move, self.target.given)
            if target and not best.is_ready:
                plan = self._plan_for(target)
                if plan.beats(best):
                    why = describe_gain(best.candidate.result, plan.candidate.result)
                    best = replace(plan, choices=(Choice(move.spelled(target), why), *plan.choices))
        return best

    def refuse(self, rewrite: Rewrite) -> None:
        """Leave a rewrite out of all later plans."""
        if rewrite in self.optional:
            self.optional.remove(rewrite)
        else:
            self.rewrites.remove(rewrite)
            if rewrite is not ENCLOSE:
                self._bases.clear()

    def _plan_for(self, target: Target) -> Plan:
        if target not in self._bases:
            rewriter = Rewriter(target, self.settings, self.rewrites, self.scratch)
            _, best = rewriter.run(self.model, self.model)
            self._bases[target] = self._with_ends_on_cpu(Plan(best, declined=rewriter.declined))
        return self._with_ends_enclosed(self._complete(self._bases[target]))

    def _with_ends_enclosed(self, plan: Plan) -> Plan:
        """Hide a head and a tail from the device. It comes last, as it hides them from rewrites."""
        start = plan.candidate
        is_allowed = start.context.target.profile.auto.encloses_ends and ENCLOSE in self.rewrites
        if not is_allowed or len(start.result.subgraphs) < 2:
            return plan
        enclosed = self._edited(start, ENCLOSE, ENCLOSE.function(start.context))
        if not is_better(enclosed.result, start.result):
            return plan
        choice = Choice(ENCLOSE.name, describe_gain(start.result, enclosed.result))
        return Plan(enclosed, (*plan.choices, choice), plan.declined)

    def _edited(self, start: Candidate, rewrite: Rewrite, edit: Edit | None) -> Candidate:
        if edit is None:
            return start
        context = start.context
        model = apply(context.model, edit, self.scratch)
        changes = [*start.changes, Change(rewrite, edit.patches, context.model, model)]
        return Candidate(*examine(model, context.target, self.settings), changes)

    def _with_ends_on_cpu(self, plan: Plan) -> Plan:
        """Leave a head and a tail to the CPU, and rewrite again.

        A fault in one of them can hold back a rewrite that the network between them needs.
        """
        if is_in_one_piece(plan.candidate.result) or not any(moves.ends(plan.candidate.context)):
            return plan
        named = self._with_names(plan)
        move = next(moves.ends(named.candidate.context))
        if (denied := self._after(named, move)) is None:
            return plan
        tried = self._rewritten(denied, self.rewrites)
        if not tried.beats(plan):
            return plan
        return replace(tried, choices=(_choice(move, plan.candidate, tried.candidate),))

    def _rewritten(self, plan: Plan, rewrites: list[Rewrite]) -> Plan:
        """Go on rewriting a plan's model, under the plan's options."""
        context = plan.candidate.context
        rewriter = Rewriter(context.target, self.settings, rewrites, self.scratch)
        _, best = rewriter.run(context.model, context.model)
        changes = plan.candidate.changes + best.changes
        context, result = best.context, best.result
        if target := moves.without_stale_names(context, self.target):
            context, result = examine(context.model, target, self.settings)
        return Plan(Candidate(context, result, changes), plan.choices, rewriter.declined)

    def _complete(self, base: Plan) -> Plan:
        """Add options and inexact rewrites. If options alone do as well, the model stays exact."""
        exact = self._with_options(base)
        if exact.is_ready:
            return exact
        rewritten = self._with_inexact_rewrites(base)
        if rewritten is base:
            return exact
        inexact = self._with_options(rewritten)
        return inexact if inexact.beats(exact) else exact

    def _with_inexact_rewrites(self, plan: Plan) -> Plan:
        """Keep each inexact rewrite that answers a finding and gains."""
        untried = list(self.optional)
        while not plan.is_ready and (called_for := _answering(plan.candidate, untried)):
            untried.remove(called_for[0])
            tried = self._with_rewrite(plan, called_for[0])
            if tried.beats(plan):
                plan = tried
        return plan

    def _with_rewrite(self, plan: Plan, rewrite: Rewrite) -> Plan:
        """Apply an inexact rewrite, and the others for which it opens the way."""
        tried = self._rewritten(plan, [*self.rewrites, rewrite])
        if all(change.rewrite is not rewrite for change in tried.candidate.changes):
            return plan
        why = describe_gain(plan.candidate.result, tried.candidate.result)
        return replace(tried, choices=(*plan.choices, Choice(rewrite.request, why)))

    def _with_options(self, start: Plan) -> Plan:
        """Cure what options can cure, and then leave the lesser subgraphs to the CPU."""
        if start.is_ready:
            return start
        named = plan = self._with_names(start)
        for _ in range(_MOST_MOVES):
            groups = _groups_of_moves(plan.candidate)
            better = next(filter(None, (self._best_of(plan, group) for group in groups)), None)
            if better is None:
                break
            plan = better
        return start if plan is named else plan

    def _with_names(self, plan: Plan) -> Plan:
        """Give each node a name that a deny list can hold, if the target has such a list."""
        start, rewrite = plan.candidate, REWRITES["name-nodes"]
        context = start.context
        if not (context.target.profile.auto.deny_option and rewrite in self.rewrites):
            return plan
        return replace(plan, candidate=self._edited(start, rewrite, name_for_lists(context)))

    def _best_of(self, plan: Plan, group: Iterable[Move]) -> Plan | None:
        """Return the plan after the best of these moves, or None if none of them gains."""
        best = plan
        for move in group:
            tried = self._after(plan, move)
            if tried and tried.beats(best):
                best = tried
            if best.is_ready:
                break
        return None if best is plan else best

    def _after(self, plan: Plan, move: Move) -> Plan | None:
        start = plan.candidate
        target = moves.moved(start.context.target, move, self.target.given)
        if target is None:
            return None
        with progress(f"trying {listing(move.options)}"):
            try:
                context, result = examine(start.context.model, target, self.settings)
            except UsageError:  # Such as a deny list beside the user's allow list.
                return None
        candidate = Candidate(context, result, start.changes)
        return Plan(candidate, (*plan.choices, _choice(move, start, candidate)), plan.declined)


def _choice(move: Move, before: Candidate, after: Candidate) -> Choice:
    gain = describe_gain(before.result, after.result)
    why = f"{move.effect}: {gain}" if move.effect else gain
    return Choice(move.spelled(after.context.target), why)


def _answering(candidate: Candidate, rewrites: list[Rewrite]) -> list[Rewrite]:
    """Pick the rewrites that answer one of a model's findings."""
    if not rewrites:
        return []
    findings = candidate.result.failing("warning")
    offer_fixes(candidate.context, findings)
    offered, rules = {found.fix for found in findings}, {found.rule for found in findings}
    return [
        one
        for one in rewrites
        if one.request in offered or (isinstance(one, ModelRewrite) and rules & set(one.rules))
    ]


def _groups_of_moves(candidate: Candidate) -> Iterator[Iterator[Move]]:
    """Yield the moves for each thing that stands between a model and being ready."""
    for found in harms(candidate.result):
        yield moves.cures_for(candidate.context, found)
    yield moves.merges(candidate.context, candidate.result.findings)
