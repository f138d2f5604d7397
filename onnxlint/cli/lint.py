"""`onnxlint MODEL|FOLDER...`"""

import sys
from argparse import Namespace
from pathlib import Path

from onnxlint import __version__
from onnxlint.cli import complain
from onnxlint.cli.arguments import choices_of, config_for
from onnxlint.cli.batch import Outcome, failure, printable_path, run_jobs
from onnxlint.cli.guard import check_outputs
from onnxlint.cli.output import extra_reports, write_reports
from onnxlint.cli.parser import (
    Parser,
    add_gate_flags,
    add_model_flags,
    add_report_flags,
    add_running_flags,
    check_running_flags,
)
from onnxlint.cli.paths import models_in
from onnxlint.config.baseline import Baseline
from onnxlint.config.choices import Choices
from onnxlint.config.job import Job, check_options, make_job
from onnxlint.config.unused import config_mistakes, unknown_names
from onnxlint.errors import UsageError
from onnxlint.report import WITH_LAYERS
from onnxlint.results import Report

_FORMAT_OF = {".json": "json", ".sarif": "sarif", ".md": "markdown", ".html": "html"}
_DESCRIPTION = """\
Predict how ONNX models fare on TI's TIDL, Apple's Neural Engine and Intel
iGPUs, before compiling and without the device.

other commands, each with its own --help:
  onnxlint targets [NAME]   list the targets, or show one's ops and options
  onnxlint explain [RULE]   list the rules, or explain one
  onnxlint fix MODEL        write a model that suits the target better
  onnxlint extract MODEL    cut a node or a subgraph out as a small model
  onnxlint diff OLD NEW     compare two exports, or two folders of them"""
_EXAMPLES = """\
examples:
  onnxlint model.onnx --target tidl-am69a
  onnxlint model.onnx --target tidl-am62a@10.1 -O tensor_bits=16
  onnxlint model.onnx --target apple-ane --shape images=1x3x640x640
  onnxlint models/ -t tidl-am69a -t intel-igpu --html report.html
  onnxlint models/ -t tidl-am69a --min-offload 0.95 --format github

exit codes:
  0  nothing at the failing level
  1  findings at the failing level
  2  a file or an option could not be used"""


def main(argv: list[str]) -> int:
    parser = make_parser()
    if not argv:
        parser.print_help(sys.stderr)
        return 2
    args = parser.parse_intermixed_args(argv)
    check_running_flags(parser, args)
    if args.changed:
        from onnxlint.cli.changed import affected_models

        args.models = affected_models(args, args.models)
        if not args.models:
            return 0
    report = Report()
    paths = _paths(args, report)
    if args.output == "-":
        args.output = None
    check_outputs(args, paths, reports=True)
    outputs = _outputs(args)
    jobs: list[Job] = []
    given = Choices()
    baselines: dict[str, Baseline] = {}
    try:
        given = choices_of(args)
        layers = any(format in WITH_LAYERS for _, format in outputs)
        planned = _jobs(args, given, paths, report, layers=layers)
        baselines = open_baselines(planned, update=args.update_baseline)
        jobs = planned
    except UsageError as error:
        report.errors.append(failure("", error))
    outcomes = run_jobs(jobs, workers=args.jobs, seconds=args.timeout)
    _collect(given, jobs, outcomes, report)
    read = [file for outcome in outcomes for file in outcome.files]
    _apply_baselines(baselines, jobs, outcomes, update=args.update_baseline)
    if args.update_baseline:
        for baseline in dict.fromkeys(baselines.values()):
            baseline.save(read)
            complain(f"recorded the results in {printable_path(str(baseline.path))}", "note")

    for found in report.errors:
        complain(f"{found.model}: {found.message}" if found.model else found.message)
    write_reports(report, outputs, argv, jobs, [*read, *baselines], everything=args.all)
    return 2 if report.errors else int(any(outcome.fails for outcome in outcomes))


def _paths(args: Namespace, report: Report) -> dict[str, bool]:
    """Map each model to whether it was named, rather than found in a folder."""
    paths: dict[str, bool] = {}
    for argument in args.models:
        try:
            for path in models_in(argument):
                paths[path] = paths.get(path, False) or path == argument
        except UsageError as error:
            report.errors.append(failure(argument, error))
    return paths


def _outputs(args: Namespace) -> list[tuple[str | None, str]]:
    """List each output with its format. None stands for stdout."""
    format = args.format or _FORMAT_OF.get(Path(args.output or "").suffix.lower(), "text")
    return [(args.output, format), *extra_reports(args)]


def _jobs(
    args: Namespace, given: Choices, paths: dict[str, bool], report: Report, *, layers: bool
) -> list[Job]:
    jobs = []
    for path in paths:
        try:
            config = config_for(args, path)
            if not (config and config.excludes(path)):
                jobs.append(make_job(path, given, config, layers=layers))
        except UsageError as error:
            if (found := failure("", error)) not in report.errors:
                report.errors.append(found)
    if jobs:
        check_options(given, jobs)
    elif not report.errors:
        complain("the configuration excludes every model that was given", "note")
    return jobs


def _collect(given: Choices, jobs: list[Job], outcomes: list[Outcome], report: Report) -> None:
    for outcome in outcomes:
        report.results += outcome.results
        report.errors += outcome.errors
    if outcomes and all(outcome.read for outcome in outcomes):  # An unread one may have the name.
        report.errors += (failure("", error) for error in unknown_names(given, outcomes))
    for mistake in config_mistakes(given, list(zip(jobs, outcomes, strict=True))):
        if mistake.is_error:
            report.errors.append(failure("", mistake.message))
        else:
            complain(mistake.message, "warning")


def open_baselines(jobs: list[Job], *, update: bool) -> dict[str, Baseline]:
    """Read each baseline of the jobs once, however its path is spelled."""
    paths = {task.baseline for job in jobs for task in job.tasks if task.baseline}
    if update and jobs and not paths:
        raise UsageError("--update-baseline needs --baseline FILE, or `baseline` in onnxlint.toml")
    files = {Path(path).resolve(): path for path in sorted(paths)}
    opened = {file: Baseline(path, may_be_absent=update) for file, path in files.items()}
    return {path: opened[Path(path).resolve()] for path in paths}


def _apply_baselines(
    baselines: dict[str, Baseline], jobs: list[Job], outcomes: list[Outcome], *, update: bool
) -> None:
    for job, outcome in zip(jobs, outcomes, strict=True):
        for task, result in zip(outcome.tasks, outcome.results, strict=True):
            if not task.baseline:
                continue
            if update:
                baselines[task.baseline].record(job.path, result)
            baselines[task.baseline].judge(job.path, result)


def make_parser() -> Parser:
    usage = "onnxlint MODEL|FOLDER... --target NAME [flags]"
    parser = Parser("onnxlint", _DESCRIPTION, _EXAMPLES, usage=usage)
    parser.add_argument("models", nargs="+", metavar="MODEL", help="a file, or a folder of them")
    parser.add_argument("-V", "--version", action="version", version=f"onnxlint {__version__}")
    add_model_flags(parser)

    group = add_report_flags(parser, "output")
    group.add_argument(
        "-o", "--output", metavar="FILE", help="write to this file; its ending sets the format"
    )
    add_gate_flags(parser)
    add_running_flags(
        parser,
        jobs="models at a time (default: one per core)",
        changed="lint the models that these changed files affect",
        timeout="for each model (default: 300 a target)",
    )
    return parser
