"""`onnxlint fix`: read, rewrite, compare and write."""

import tempfile
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import msgspec

from onnxlint.diagnose.run import examine
from onnxlint.errors import ModelError
from onnxlint.fix.auto import ENCLOSE, Choice, Chooser, Plan
from onnxlint.fix.catalogue import ON_READING, PIN_SHAPES, REFRESH_SHAPES, REWRITES, Rewrite
from onnxlint.fix.compare import MismatchError
from onnxlint.fix.offers import offer_fixes
from onnxlint.fix.prospects import prospects
from onnxlint.fix.rewriter import Change, Rewriter
from onnxlint.fix.stored_sizes import refreshed, with_output_shapes
from onnxlint.fix.verify import Verification, verify
from onnxlint.fix.write import write_model
from onnxlint.model.model import Model, read_model
from onnxlint.results import Result
from onnxlint.settings import Settings
from onnxlint.targets.target import Target
from onnxlint.util.files import check_output
from onnxlint.util.format import listing


class Applied(NamedTuple):
    """A rewrite that was kept, as one row of the report."""

    name: str
    nodes: int
    """How many nodes it replaced."""
    summary: str


@dataclass
class Fixed:
    """What `fix` did to a model."""

    before: Result
    """The lint of the given model. Its findings name no rewrites."""
    after: Result
    target: Target
    """The target that `after` holds for, with any options that `--auto` chose."""
    applied: list[Applied]
    declined: dict[str, str]
    """Why each rewrite that matched was not kept."""
    verification: Verification | None
    """None where no node and no version changed."""
    files: list[Path]
    choices: list[Choice]
    """What `--auto` chose."""
    on_request: list[Rewrite] = field(default_factory=list)
    """Inexact rewrites that would do more."""
    prospects: list[str] = field(default_factory=list)
    """What `--auto` would try, if it was not given."""


def fix(
    model: Model,
    target: Target,
    settings: Settings,
    output: Path,
    rewrites: list[Rewrite],
    *,
    optional: Sequence[Rewrite] = (),
    auto: bool = False,
    before_writing: Callable[[], None] = lambda: None,
) -> Fixed:
    """Write a model that suits the target better. On an OnnxlintError nothing is written.

    With `auto`, it also chooses options, and among the inexact rewrites in `optional`.
    `before_writing` is called once the draft has passed, and may raise to keep it from landing.
    """
    try:
        stored = model.as_if_stored()
        check_output(output, _sources(stored, settings))
        _require_runnable(stored)
        with tempfile.TemporaryDirectory(prefix="onnxlint-", ignore_cleanup_errors=True) as scratch:
            folder = Path(scratch).resolve()
            fixer = _Fixer(stored, target, settings, output, folder, before_writing)
            return fixer.choose(rewrites, optional) if auto else fixer.rewrite(rewrites, optional)
    except Exception:
        model.check_unchanged()  # If the input was replaced, that is the cause to report.
        raise


class _Fixer:
    """Finds a plan for one model, and carries it out."""

    def __init__(
        self,
        model: Model,
        target: Target,
        settings: Settings,
        output: Path,
        scratch: Path,
        before_writing: Callable[[], None],
    ) -> None:
        self.model, self.target, self.settings = model, target, settings
        self.output, self.scratch, self.before_writing = output, scratch, before_writing
        self.fresh = refreshed(model)
        self.search_settings = _showing_everything(settings)

    def rewrite(self, rewrites: list[Rewrite], optional: Sequence[Rewrite]) -> Fixed:
        """Use these rewrites under the target's own options."""
        rewriter = Rewriter(self.target, self.search_settings, rewrites, self.scratch)
        given, best = rewriter.run(self.model, self.fresh)
        offer_fixes(best.context, best.result.findings)
        before = given.result
        after: Result | None = best.result
        if self.settings != self.search_settings:
            _, before = examine(self.model, self.target, self.settings)
            after = None
        fixed = self._write(Plan(best, declined=rewriter.declined), before, after)
        offered = {found.fix for found in best.result.findings}
        unrequested = [one for one in REWRITES.values() if not one.is_exact and one not in rewrites]
        fixed.on_request = [one for one in unrequested if one.request in offered]
        fixed.prospects = prospects(best, [one for one in fixed.on_request if one in optional])
        return fixed

    def choose(self, rewrites: list[Rewrite], optional: Sequence[Rewrite]) -> Fixed:
        """Write the best plan that passes the comparison."""
        _, before = examine(self.model, self.target, self.settings)
        chooser = Chooser(
            self.fresh, self.target, self.search_settings, [*rewrites], [*optional], self.scratch
        )
        refused: dict[str, str] = {}
        while True:  # Each refusal leaves one rewrite fewer.
            plan = chooser.choose()
            try:
                plan = replace(plan, declined=plan.declined | refused)
                return self._write(plan, before, None, unasked=optional)
            except MismatchError as error:
                if not (error.rewrite.is_exact or error.rewrite in optional):
                    raise  # The user asked for that rewrite.
                chooser.refuse(error.rewrite)
                refused[error.rewrite.name] = f"the comparison refused it, as {error.what}"

    def _write(
        self, plan: Plan, before: Result, after: Result | None, unasked: Sequence[Rewrite] = ()
    ) -> Fixed:
        """Compare and write a plan's model. Where `after` is None, it is a lint of that file.

        The inexact rewrites in `unasked` pass only if the whole model could be compared.
        """
        best, verification = plan.candidate, None
        target, graph = best.context.target, best.context.model.graph

        def approve(draft: Path) -> None:
            nonlocal verification, after
            if best.changes:
                verification = self._verify(best.changes, draft)
                chosen = [one.rewrite for one in best.changes if one.rewrite in unasked]
                if chosen and not verification.inputs:
                    what = f"its effect cannot be measured ({verification.doubt})"
                    raise MismatchError(
                        chosen[-1], f"{what}; `{chosen[-1].request}` uses it anyway"
                    )
            if after is None:
                as_written = read_model(str(draft))
                as_written.name = str(self.output)
                after = _lint(as_written, target, self.settings)
            self.model.check_unchanged()
            self.before_writing()

        written = write_model(
            with_output_shapes(graph),
            graph.folder,
            self.output,
            _sources(self.model, self.settings),
            apart=bool(best.context.model.external),
            approve=approve,
        )
        assert after is not None
        used = {change.rewrite.name for change in best.changes}
        return Fixed(
            before=before,
            after=after,
            target=target,
            applied=[*_applied_on_reading(self.model, self.fresh), *_applied(best.changes)],
            declined={name: why for name, why in plan.declined.items() if name not in used},
            verification=verification,
            files=written,
            choices=list(plan.choices),
        )

    def _verify(self, changes: list[Change], draft: Path) -> Verification:
        """Compare the draft with the original.

        A TopK that was enclosed is out of the comparison's sight, so the model before that last
        step is compared with the original, and the draft with that model.
        """
        *earlier, last = changes
        if last.rewrite is not ENCLOSE or not earlier:
            return verify(changes, draft, self.settings)
        graph, between = last.before.graph, self.scratch / "before-enclosing.onnx"
        write_model(with_output_shapes(graph), graph.folder, between, [], apart=False)
        verification = verify(earlier, between, self.settings)
        verify([last], draft, self.settings)
        return verification


def _lint(model: Model, target: Target, settings: Settings) -> Result:
    context, result = examine(model, target, settings)
    offer_fixes(context, result.findings)
    return result


def _sources(model: Model, settings: Settings) -> list[Path]:
    return [*model.files, *map(Path, settings.samples)]


def _showing_everything(settings: Settings) -> Settings:
    """Undo the selection of findings, since hiding one must not switch its cure off."""
    return msgspec.structs.replace(
        settings,
        select=(),
        ignore=(),
        exemptions=(),
        severities={},
        min_confidence="low",
        layers=False,
    )


def _require_runnable(model: Model) -> None:
    """Raise ModelError if the model lacks its weights, or has shapes that cannot work."""
    if model.missing_data:
        files = listing(model.missing_data, most=2)
        raise ModelError(f"{model.name}: its weights in {files} are missing or cut short")
    if conflicts := model.graph.resolved.conflicts:
        node, problem = conflicts[0]
        raise ModelError(f"{model.name}: {node.op} {node.name!r} cannot run: {problem}")


def _applied_on_reading(model: Model, fresh: Model) -> Iterator[Applied]:
    if model.pinned:
        yield Applied(PIN_SHAPES, 0, ON_READING[PIN_SHAPES])
    if fresh is not model:
        yield Applied(REFRESH_SHAPES, 0, ON_READING[REFRESH_SHAPES])


def _applied(changes: list[Change]) -> Iterator[Applied]:
    counts = Counter[Rewrite]()
    for change in changes:
        counts[change.rewrite] += sum(len(patch.old) for patch in change.patches)
    for rewrite, count in counts.items():
        caveat = "" if rewrite.is_exact else f". Not exact: {rewrite.caveat}"
        yield Applied(rewrite.name, count, rewrite.summary + caveat)
