"""The parser that each command starts from, and the flags that they share."""

import argparse
import re
from typing import Any, NoReturn

from onnxlint.errors import UsageError, unknown_name
from onnxlint.report import FORMATS
from onnxlint.results import CONFIDENCES, SEVERITIES

_MAX_SECONDS = 10**6


class Parser(argparse.ArgumentParser):
    """A parser that raises UsageError, and suggests the nearest flag for a misspelt one."""

    def __init__(self, prog: str, description: str, examples: str = "", **more: Any) -> None:
        super().__init__(
            prog,
            description=description,
            epilog=examples,
            formatter_class=argparse.RawDescriptionHelpFormatter,
            allow_abbrev=False,
            **more,
        )

    def error(self, message: str) -> NoReturn:
        if match := re.match(r"unrecognized arguments:.*? (--?[a-zA-Z][\w-]*)", message):
            message = str(unknown_name("flag", match[1], self._option_string_actions))
            message = message.partition("; known: ")[0]
        raise UsageError(f"{message} (see `{self.prog} --help`)")


def add_model_flags(parser: argparse.ArgumentParser) -> None:
    """Add the flags for targets and inputs. Each `dest` is a field of Choices."""
    group = parser.add_argument_group("target and inputs")

    def repeated(*flags: str, dest: str, metavar: str, help: str) -> None:
        group.add_argument(*flags, dest=dest, metavar=metavar, help=help, action="append")

    repeated(
        "-t",
        "--target",
        dest="targets",
        metavar="NAME",
        help="NAME, NAME@RELEASE or PROFILE.toml; `onnxlint targets` lists them",
    )
    repeated("-O", dest="options", metavar="KEY=VALUE", help="an option, as its vendor spells it")
    group.add_argument(
        "--options", dest="options_file", metavar="FILE", help="options as a JSON object; -O wins"
    )
    repeated("--shape", dest="shapes", metavar="INPUT=1x3xHxW", help="lint an input at this size")
    repeated("--dim", dest="dims", metavar="NAME=SIZE", help="pin a named dimension")
    repeated(
        "--input-range",
        dest="input_ranges",
        metavar="INPUT=LOW:HIGH",
        help="the values that an input takes, for FP16 checks",
    )
    repeated(
        "--sample",
        dest="samples",
        metavar="FILE.npz",
        help="real inputs, for the FP16 and 8-bit checks",
    )
    group.add_argument(
        "--static",
        action=argparse.BooleanOptionalAction,
        help="never run the whole model, so skip the FP16 probes and the 8-bit emulation",
    )
    group.add_argument(
        "--probe-budget",
        type=float,
        metavar="X",
        help="let probes and emulations take X times the usual compute, memory and time",
    )
    group.add_argument("--probe-seed", type=int, metavar="N", help="seed the probes (default 0)")
    group.add_argument("--config", metavar="FILE", help="use this file, not the closest one")
    group.add_argument("--isolated", action="store_true", help="use no configuration file")


def add_report_flags(parser: argparse.ArgumentParser, title: str) -> argparse._ArgumentGroup:
    """Add the flags that ask for reports, and return their group."""
    group = parser.add_argument_group(title)
    add = group.add_argument
    add("--format", choices=FORMATS, metavar="FORMAT", help=", ".join(FORMATS))
    add("--html", metavar="FILE", help="also write the HTML report")
    add("--sarif", metavar="FILE", help="also write SARIF")
    add("--markdown", metavar="FILE", help="also write Markdown")
    add("--all", action="store_true", help="show every finding in full")
    return group


def add_gate_flags(parser: argparse.ArgumentParser) -> None:
    """Add the flags that say which findings are shown, and what fails."""
    add = parser.add_argument_group("what fails").add_argument
    levels = (*SEVERITIES[::-1], "never")
    add("--fail-on", choices=levels, metavar="LEVEL", help="error (default), warning, note, never")
    add("--min-offload", metavar="SHARE", help="fail below this share of the compute, as 0.95")
    add("--max-subgraphs", type=int, metavar="N", help="fail above this many subgraphs")
    add("--max-latency", metavar="TIME", help="fail above this estimated time, as 33ms")
    add("--baseline", metavar="FILE", help="fail only on what got worse than this file records")
    add("--update-baseline", action="store_true", help="record these results in the baseline")
    add("--select", action="append", metavar="RULE", help="report only these rules")
    add("--ignore", action="append", metavar="RULE", help="hide these rules")
    add(
        "--min-confidence", choices=CONFIDENCES, metavar="LEVEL", help="low (default), medium, high"
    )


def add_running_flags(parser: Parser, *, jobs: str, changed: str, timeout: str) -> None:
    """Add `--jobs`, `--changed` and `--timeout`, each with its help for this command."""
    add = parser.add_argument_group("running").add_argument
    add("-j", "--jobs", type=int, metavar="N", help=jobs)
    add("--changed", action="store_true", help=changed)
    add("--timeout", type=float, metavar="SECONDS", help=timeout)


def check_running_flags(parser: Parser, args: argparse.Namespace) -> None:
    """Raise UsageError for a value of `--jobs` or `--timeout` that is out of range."""
    if args.jobs is not None and args.jobs < 1:
        parser.error("--jobs must be 1 or more")
    if args.timeout is not None and not 0 < args.timeout <= _MAX_SECONDS:
        parser.error(f"--timeout must be above 0 and at most {_MAX_SECONDS:,}")
