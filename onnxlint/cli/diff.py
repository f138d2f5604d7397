"""`onnxlint diff OLD NEW`"""

import os
from itertools import chain
from pathlib import Path

from msgspec.structs import replace

from onnxlint.cli import complain
from onnxlint.cli.arguments import check_names, choices_of, config_for
from onnxlint.cli.batch import printable_path, run_jobs
from onnxlint.cli.guard import check_outputs
from onnxlint.cli.output import terminal_for, write
from onnxlint.cli.parser import Parser, add_model_flags
from onnxlint.cli.paths import models_below
from onnxlint.config.job import check_options, make_job
from onnxlint.diagnose.comparison import compare
from onnxlint.errors import UsageError
from onnxlint.report.diff import FORMATS, DiffReport, render

_EXAMPLES = """examples:
  onnxlint diff v1.onnx v2.onnx --target tidl-am69a
  onnxlint diff main/models models --target apple-ane --format markdown --output comment.md

exit codes: 0 no regression, 1 a regression, 2 a file or an option could not be used"""


def main(argv: list[str]) -> int:
    parser = Parser("onnxlint diff", "Show what a new export changes for a target.", _EXAMPLES)
    parser.add_argument("old", metavar="OLD", help="a model, or a folder of them")
    parser.add_argument(
        "new", metavar="NEW", help="its new export, or a folder with the same paths"
    )
    add_model_flags(parser)
    parser.add_argument("--format", choices=FORMATS, default="text")
    parser.add_argument("-o", "--output", metavar="FILE", help="write there, not to stdout")
    args = parser.parse_intermixed_args(argv)
    pairs, report = _pairs(args.old, args.new)
    unpaired = [Path(args.new, name) for name in report.added]
    unpaired += [Path(args.old, name) for name in report.removed]
    check_outputs(args, [*chain.from_iterable(pairs), *map(str, unpaired)], reports=True)

    # Both get the new file's configuration: the old one is often a copy somewhere else.
    given, jobs = choices_of(args), []
    for old_path, new_path in pairs:
        config = config_for(args, new_path)
        if report.of_folders and config and config.excludes(new_path):
            continue
        job = make_job(new_path, given, config, layers=False)
        jobs += [replace(job, path=old_path), job]
    if jobs:
        check_options(given, jobs)
    outcomes = run_jobs(jobs)
    for old, new in zip(outcomes[::2], outcomes[1::2], strict=True):
        report.errors += [*old.errors, *new.errors]
        if not old.errors and not new.errors:
            report.comparisons += map(compare, old.results, new.results)
    for error in report.errors:
        complain(f"{error.model}: {error.message}")
    if jobs and not report.errors:
        new_jobs = (job for job in jobs[1::2] for _ in ("old", "new"))
        check_names(args, list(zip(new_jobs, outcomes, strict=True)))

    text = render(args.format, report, terminal_for(args.output))
    write(text, args.output, args.format, (file for one in outcomes for file in one.files))
    if report.errors:
        return 2
    return int(any(comparison.regressions for comparison in report.comparisons))


def _pairs(old: str, new: str) -> tuple[list[tuple[str, str]], DiffReport]:
    """Pair the models by their paths within two folders, and note those without a partner."""
    are_folders = {os.path.isdir(old), os.path.isdir(new)}  # noqa: PTH112  See `models_in`.
    if are_folders == {False}:
        return [(old, new)], DiffReport()
    if False in are_folders:
        raise UsageError(f"give two models or two folders; only one of {old} and {new} is a folder")
    before, after = _by_relative_path(old), _by_relative_path(new)
    if not before and not after:
        raise UsageError("there is no .onnx file in either folder")
    report = DiffReport(
        of_folders=True,
        added=[printable_path(name) for name in after if name not in before],
        removed=[printable_path(name) for name in before if name not in after],
    )
    return [(before[name], path) for name, path in after.items() if name in before], report


def _by_relative_path(folder: str) -> dict[str, str]:
    return {Path(path).relative_to(folder).as_posix(): path for path in models_below(folder)}
