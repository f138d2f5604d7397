"""`onnxlint fix`: write a model that suits a target better, and say what changed."""

import os
import sys
from argparse import Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from onnxlint.cli import complain
from onnxlint.cli.arguments import job_for, model_for
from onnxlint.cli.batch import escape_paths, printable_path
from onnxlint.cli.fix_report import auto_prospects, needed_options, report_blocks
from onnxlint.cli.guard import check_outputs
from onnxlint.cli.hand_off import hand_off_lines, write_options
from onnxlint.cli.lint import open_baselines
from onnxlint.cli.output import extra_reports, write_reports
from onnxlint.cli.parser import (
    Parser,
    add_gate_flags,
    add_model_flags,
    add_report_flags,
    add_running_flags,
    check_running_flags,
)
from onnxlint.cli.time_limit import TimeLimit
from onnxlint.errors import UsageError, unknown_name
from onnxlint.fix.catalogue import ON_READING, REWRITES, Rewrite
from onnxlint.report import WITH_LAYERS
from onnxlint.report.terminal import Terminal
from onnxlint.results import Report
from onnxlint.util.format import listing
from onnxlint.util.worker import interrupts_held

if TYPE_CHECKING:
    from onnxlint.fix.fix import Fixed

_GATES = ("fail_on", "min_offload", "max_subgraphs", "max_latency", "baseline")
_EXAMPLES = """examples:
  onnxlint fix yolo.onnx --target tidl-am69a --auto -o fixed.onnx --write-options options.json
  onnxlint fix yolo.onnx --target tidl-am69a --shape images=1x3x640x640 --output fixed.onnx
  onnxlint fix net.onnx --target apple-ane -O ModelFormat=MLProgram --with float16 -o half.onnx

exit codes:
  0  the model is written
  1  it is written but does not run; with a gate, a lint of it fails
  2  nothing is written"""


def main(argv: list[str]) -> int:
    parser = _parser()
    args = parser.parse_intermixed_args(argv)
    check_running_flags(parser, args)
    models = _affected_models(args) if args.changed else args.models
    if not models:
        complain("these files affect no model to fix, so nothing is written", "note")
        return 0
    if len(models) > 1:
        parser.error(f"fix works on one model at a time; choose among {listing(models, most=3)}")
    (args.model,) = models
    _check_outputs(args)
    rewrites, optional = _chosen(args.requested, args.refused)
    reports = extra_reports(args)
    if args.format not in (None, "text"):
        reports.insert(0, (None, args.format))
    job = job_for(args, args.model, layers=any(format in WITH_LAYERS for _, format in reports))
    if len(job.targets) != 1:
        names = listing(target.name for target in job.targets)
        raise UsageError(f"fix works for one target at a time; choose among {names} with --target")

    (task,) = job.tasks
    has_gate = args.update_baseline or any(getattr(args, gate) is not None for gate in _GATES)
    baselines = open_baselines([job], update=args.update_baseline) if has_gate else {}
    with TimeLimit(args.timeout) as time_limit:
        with interrupts_held():
            from onnxlint.fix.fix import fix

        model = model_for(args, job)
        fixed = fix(
            model,
            task.target,
            task.settings,
            Path(args.output),
            rewrites,
            optional=optional,
            auto=args.auto,
            before_writing=time_limit.finish,
        )
    fixed.after.model = printable_path(args.output)
    escape_paths(fixed.after)
    files = [*model.files, *fixed.files]
    if args.write_options:
        write_options(fixed.target, args.write_options, files)
    for baseline in baselines.values():
        if args.update_baseline:
            baseline.record(args.output, fixed.after)
            baseline.save(files)
            complain(f"recorded the result in {printable_path(str(baseline.path))}", "note")
        baseline.judge(args.output, fixed.after)
    _print_report(fixed, args)
    report = Report(results=[fixed.after])
    write_reports(report, reports, ["fix", *argv], [job], [*files, *baselines], everything=args.all)
    fails = task.fails(fixed.after) if has_gate else fixed.after.runs is False
    return int(fails)


def _affected_models(args: Namespace) -> list[str]:
    """List the models that the changed files affect. An earlier output of `fix` is not one."""
    from onnxlint.cli.changed import affected_models

    output = os.path.realpath(args.output)
    models = dict.fromkeys(affected_models(args, args.models))
    return [path for path in models if os.path.realpath(path) != output]


def _check_outputs(args: Namespace) -> None:
    """Check all outputs together, and then that no report has the name of a model."""
    check_outputs(args, [args.model], reports=False)
    reports_only = Namespace(**vars(args) | {"output": None, "write_options": None})
    check_outputs(reports_only, [args.model], reports=True)


def _print_report(fixed: "Fixed", args: Namespace) -> None:
    """Say what changed. This goes to stderr where `--format` needs stdout for a program."""
    stream = sys.stdout if args.format in (None, "text") else sys.stderr
    terminal = Terminal.of(stream)
    blocks = [
        *report_blocks(fixed, terminal, everything=args.all),
        hand_off_lines(fixed.target, args.output, args.write_options, terminal),
        needed_options(fixed, terminal),
        auto_prospects(fixed, terminal),
    ]
    print("\n\n".join("\n".join(block) for block in blocks if block), file=stream)


def _parser() -> Parser:
    description = "Write a model that suits a target better and computes the same."
    usage = "onnxlint fix MODEL --target NAME --output FIXED.onnx [flags]"
    parser = Parser("onnxlint fix", description, _EXAMPLES, usage=usage)
    parser.add_argument("models", nargs="+", metavar="MODEL")
    parser.add_argument("-o", "--output", metavar="FIXED.onnx", required=True, help="never MODEL")
    parser.add_argument(
        "--auto", action="store_true", help="also choose options, and rewrites that are not exact"
    )
    parser.add_argument(
        "--write-options", metavar="FILE", help="write the session's options there, as JSON"
    )
    inexact = listing((one.name for one in REWRITES.values() if not one.is_exact), "or")
    for flag, dest, help in (
        ("--with", "requested", f"also use a rewrite that is not exact: {inexact}"),
        ("--without", "refused", "leave a rewrite out"),
    ):
        parser.add_argument(
            flag, dest=dest, metavar="REWRITE", action="append", default=[], help=help
        )
    add_model_flags(parser)
    add_report_flags(parser, "a lint's report on the fixed model")
    add_gate_flags(parser)
    add_running_flags(
        parser,
        jobs="the most models at a time, which one model never exceeds",
        changed="fix the model, if any, that these changed files affect",
        timeout="write nothing if it takes longer (default: no limit)",
    )
    return parser


def _chosen(requested: list[str], refused: list[str]) -> tuple[list[Rewrite], list[Rewrite]]:
    """Return the rewrites to use, and the inexact ones that are left for `--auto` to choose."""
    wanted, unwanted = _names_in(requested), _names_in(refused)
    if always_on := unwanted & ON_READING.keys():
        raise UsageError(f"{min(always_on)} cannot be left out: the other rewrites rely on it")
    if unknown := (wanted | unwanted) - REWRITES.keys() - ON_READING.keys():
        raise unknown_name("rewrite", min(unknown), REWRITES)
    allowed = [rewrite for name, rewrite in REWRITES.items() if name not in unwanted]
    used = [rewrite for rewrite in allowed if rewrite.is_exact or rewrite.name in wanted]
    return used, [rewrite for rewrite in allowed if rewrite not in used]


def _names_in(values: list[str]) -> set[str]:
    return {name.strip() for value in values for name in value.split(",")}
