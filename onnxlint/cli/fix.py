"""`onnxlint fix`: write a model that suits a target better, and say what changed."""

import math
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from onnxlint.cli.arguments import job_for, model_for
from onnxlint.cli.parser import Parser, add_model_flags
from onnxlint.errors import UsageError, unknown_name
from onnxlint.report import phrases
from onnxlint.report.terminal import Terminal
from onnxlint.rewrites.catalogue import REWRITES, Rewrite
from onnxlint.wording import listing, plural

if TYPE_CHECKING:
    from onnxlint.fixes.compare import Difference
    from onnxlint.fixes.fix import Fixed
    from onnxlint.fixes.verify import Check

_LEFT_SHOWN = 5
_ALWAYS_ON = {"pin-shapes", "refresh-shapes"}
_EXAMPLES = """examples:
  onnxlint fix yolo.onnx --target tidl-am69a --shape images=1x3x640x640 --output fixed.onnx
  onnxlint fix net.onnx --target apple-ane -O ModelFormat=MLProgram --with float16 -o half.onnx"""


def main(argv: list[str]) -> int:
    args = _parser().parse_intermixed_args(argv)
    rewrites = _chosen(args.requested, args.refused)
    job = job_for(args, args.model)
    if len(job.targets) != 1:
        names = listing(target.name for target in job.targets)
        raise UsageError(f"fix works for one target at a time; choose among {names} with --target")

    from onnxlint.fixes.fix import fix

    model = model_for(args, job)
    fixed = fix(model, job.targets[0], job.settings, Path(args.output), rewrites)
    blocks = _report(fixed, Terminal.of(sys.stdout))
    print("\n\n".join("\n".join(block) for block in blocks if block))
    if args.fail_on is None:
        return int(fixed.after.runs is False)
    return int(args.fail_on != "never" and bool(fixed.after.failing(args.fail_on)))


def _parser() -> Parser:
    description = "Write a model that suits a target better and computes the same."
    parser = Parser("onnxlint fix", description, _EXAMPLES)
    parser.add_argument("model", metavar="MODEL")
    parser.add_argument("-o", "--output", metavar="FIXED.onnx", required=True, help="never MODEL")
    inexact = listing((one.name for one in REWRITES.values() if one.changes), "or")
    for flag, dest, help in (
        ("--with", "requested", f"also use a rewrite that is not exact: {inexact}"),
        ("--without", "refused", "leave a rewrite out"),
    ):
        parser.add_argument(
            flag, dest=dest, metavar="REWRITE", action="append", default=[], help=help
        )
    parser.add_argument(
        "--fail-on",
        choices=("error", "warning", "note", "never"),
        help="exit with 1 if the fixed model has such a finding (default: if it does not run)",
    )
    add_model_flags(parser)
    return parser


def _chosen(requested: list[str], refused: list[str]) -> list[Rewrite]:
    wanted, unwanted = (
        {name.strip() for item in given for name in item.split(",")}
        for given in (requested, refused)
    )
    for name in sorted(unwanted & _ALWAYS_ON):
        raise UsageError(f"{name} cannot be left out: the other rewrites rely on it")
    for name in sorted((wanted | unwanted) - REWRITES.keys() - _ALWAYS_ON):
        raise unknown_name("rewrite", name, REWRITES)
    return [
        one
        for name, one in REWRITES.items()
        if name not in unwanted and (name in wanted or not one.changes)
    ]


def _report(fixed: "Fixed", terminal: Terminal) -> Iterator[list[str]]:
    yield terminal.wrap(phrases.title(fixed.before), style="bold", hang=2)
    rows = [[name, f"{count:,}" if count else "", text] for name, count, text in fixed.changes]
    if rows:
        yield terminal.table([["Rewrite", "Nodes", "What it does"], *rows], "<><")
    else:
        yield terminal.wrap("No rewrite helps; the model is written as it is.", "  ")
    columns = zip(*phrases.overview([fixed.before, fixed.after]), strict=True)
    yield terminal.table([["", "Before", "After"], *list(columns)[2:]], "<>>")
    if fixed.check:
        yield terminal.wrap(_comparison(fixed.check), "  ")
    left = fixed.after.failing("warning")
    lines = []
    for found in left[:_LEFT_SHOWN]:
        label = f"  {found.severity}[{found.rule}]: "
        place = f" ({phrases.where(found)})" if found.nodes else ""
        lines += terminal.wrap(found.message + place, label, label_style=found.severity, hang=6)
    if rest := left[_LEFT_SHOWN:]:
        lines += terminal.wrap(f"And {phrases.tally(rest)}; lint the new model to see all.", "  ")
    yield terminal.wrap("What remains:", style="bold") + lines if lines else []
    hints = [f"{name} was left out: {why}." for name, why in fixed.declined.items()]
    hints += [f"`--with {one.name}` does more, but {one.changes}." for one in fixed.on_request]
    yield [line for hint in hints for line in terminal.wrap(hint, hang=2)]
    yield terminal.wrap(f"Wrote {listing(fixed.files)}.", style="bold")


def _comparison(check: "Check") -> str:
    sentences = []
    if check.whole:
        sentences += [f"Outputs compared in ONNX Runtime on {check.inputs}: {_apart(check.whole)}."]
    if check.doubt:
        lead = "That settles nothing" if check.whole else "Not compared as a whole"
        sentences += [f"{lead}: {check.doubt}."]
    if check.doubt and check.regions:
        regions = plural(check.regions, "rewritten region")
        sentences += [f"Checked {regions} alone: {_apart(check.in_regions)}."]
    sentences += [f"Not checked: {listing(check.unchecked)}."] * bool(check.unchecked)
    return " ".join(sentences)


def _apart(found: "Difference") -> str:
    if math.isinf(found.relative):
        return "they differ in shape or in whole numbers"
    share = f" ({found.relative:.2g} of that output's peak)" if found.absolute else ""
    return f"the largest difference is {found.absolute:.2g}{share}"
