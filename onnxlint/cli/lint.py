"""`onnxlint MODEL|FOLDER...`"""

import shlex
import sys
from argparse import Namespace
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import msgspec

from onnxlint import files
from onnxlint.batch import Outcome, printable_path, run_jobs
from onnxlint.cli import complain
from onnxlint.cli.arguments import choices_of, config_for
from onnxlint.cli.lint_flags import make_parser
from onnxlint.cli.output import terminal_for, write
from onnxlint.cli.paths import models_in
from onnxlint.config.choices import Choices
from onnxlint.config.job import Job, check_options, likely_typos, make_job, unknown_names
from onnxlint.errors import UsageError
from onnxlint.report import WITH_LAYERS, Run, render
from onnxlint.results import Failure, Report

_FORMAT_OF = {".json": "json", ".sarif": "sarif", ".md": "markdown", ".html": "html"}
_INPUT_SUFFIXES = (".onnx", ".data", ".onnx_data", ".npz", ".toml", ".prototxt")
_MAX_SECONDS = 10**6


def main(argv: list[str]) -> int:
    parser = make_parser()
    if not argv:
        parser.print_help(sys.stderr)
        return 2
    args = parser.parse_intermixed_args(argv)
    if args.jobs is not None and args.jobs < 1:
        parser.error("--jobs must be 1 or more")
    if args.timeout is not None and not 0 < args.timeout <= _MAX_SECONDS:
        parser.error(f"--timeout must be above 0 and at most {_MAX_SECONDS:,}")
    report = Report()
    paths = _paths(args, report)
    outputs = _outputs(args, paths)
    jobs: list[Job] = []
    given = Choices()
    try:
        given = choices_of(args)
        layers = any(format in WITH_LAYERS for _, format in outputs)
        jobs = _jobs(args, given, paths, report, layers=layers)
    except UsageError as error:
        report.errors.append(Failure("", printable_path(str(error))))
    outcomes = run_jobs(jobs, workers=args.jobs, seconds=args.timeout)
    _collect(given, jobs, outcomes, report)

    for failure in report.errors:
        complain(f"{failure.model}: {failure.message}" if failure.model else failure.message)
    configs = dict.fromkeys(printable_path(str(job.config)) for job in jobs if job.config)
    run = Run(printable_path(shlex.join(["onnxlint", *argv])), list(configs), args.all)
    for path, format in outputs:
        text = render(format, report, replace(run, terminal=terminal_for(path)))
        write(text, path, format, _inputs(jobs, outcomes))
    return 2 if report.errors else int(any(map(_fails, jobs, outcomes)))


def _paths(args: Namespace, report: Report) -> dict[str, bool]:
    """Each model, and whether it was named rather than found in a folder."""
    paths: dict[str, bool] = {}
    for argument in args.models:
        try:
            for path in models_in(argument):
                paths[path] = paths.get(path, False) or path == argument
        except UsageError as error:
            report.errors.append(Failure(printable_path(argument), printable_path(str(error))))
    return paths


def _outputs(args: Namespace, models: dict[str, bool]) -> list[tuple[str | None, str]]:
    """Each file, or None for stdout, with its format."""
    output = None if args.output == "-" else args.output
    format = args.format or _FORMAT_OF.get(Path(output or "").suffix.lower(), "text")
    extras = [(path, name) for name in ("html", "sarif", "markdown") if (path := vars(args)[name])]
    outputs = [(output, format), *extras]
    paths = [path for path, _ in outputs if path]
    if len({Path(path).resolve() for path in paths}) < len(paths):
        raise UsageError("two reports cannot be written to one file")
    for path in paths:
        files.check_output(path, models)
        # As in `onnxlint --html *.onnx`, where the first model would be taken for the report.
        if Path(path).suffix.lower() in _INPUT_SUFFIXES:
            raise UsageError(f"cannot write a report to {path}: that is the name of an input")
    return outputs


def _jobs(
    args: Namespace, given: Choices, paths: dict[str, bool], report: Report, *, layers: bool
) -> list[Job]:
    jobs = []
    for path in paths:
        try:
            config = config_for(args, path)
            if not (config and config.excludes(path)):
                job = make_job(path, given, config)
                settings = msgspec.structs.replace(job.settings, layers=layers)
                jobs.append(replace(job, settings=settings))
        except UsageError as error:
            if (failure := Failure("", printable_path(str(error)))) not in report.errors:
                report.errors.append(failure)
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
        report.errors += (Failure("", str(error)) for error in unknown_names(given, outcomes))
    if not report.errors:
        for job, outcome in zip(jobs, outcomes, strict=True):
            for message in likely_typos(job, outcome, given):
                complain(message, "warning")


def _fails(job: Job, outcome: Outcome) -> bool:
    level = job.fail_on
    return level != "never" and any(result.failing(level) for result in outcome.results)


def _inputs(jobs: list[Job], outcomes: list[Outcome]) -> Iterator[files.StrPath]:
    """Lazy, as they matter only where an output exists already."""
    for job, outcome in zip(jobs, outcomes, strict=True):
        yield from outcome.files
        yield from job.settings.samples
        for target in job.targets:
            options = target.profile.options
            yield from (str(v) for k, v in target.given.items() if options[k].type == "path")
