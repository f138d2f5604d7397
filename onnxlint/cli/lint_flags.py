"""The flags of `onnxlint MODEL...`."""

from onnxlint import __version__
from onnxlint.cli.parser import Parser, add_model_flags
from onnxlint.report import FORMATS
from onnxlint.results import CONFIDENCES, SEVERITIES

_DESCRIPTION = """\
Predict how ONNX models fare on TI's TIDL, Apple's Neural Engine and Intel
iGPUs, before compiling and without the device.

other commands, each with its own --help:
  onnxlint targets [NAME]   list the targets, or show one's ops and options
  onnxlint explain [RULE]   list the rules, or explain one
  onnxlint fix MODEL        write a model that suits the target better
  onnxlint extract MODEL    cut a node or a subgraph out as a small model
  onnxlint diff OLD NEW     compare two exports on a target"""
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


def make_parser() -> Parser:
    usage = "onnxlint MODEL|FOLDER... --target NAME [flags]"
    parser = Parser("onnxlint", _DESCRIPTION, _EXAMPLES, usage=usage)
    parser.add_argument("models", nargs="+", metavar="MODEL", help="a file, or a folder of them")
    parser.add_argument("-V", "--version", action="version", version=f"onnxlint {__version__}")
    add_model_flags(parser)

    add = parser.add_argument_group("output").add_argument
    add("--format", choices=FORMATS, metavar="FORMAT", help=", ".join(FORMATS))
    add("-o", "--output", metavar="FILE", help="write to this file; its ending sets the format")
    add("--html", metavar="FILE", help="also write the HTML report")
    add("--sarif", metavar="FILE", help="also write SARIF")
    add("--markdown", metavar="FILE", help="also write Markdown")
    add("--all", action="store_true", help="show every finding in full")

    add = parser.add_argument_group("what fails").add_argument
    levels = (*SEVERITIES[::-1], "never")
    add("--fail-on", choices=levels, metavar="LEVEL", help="error (default), warning, note, never")
    add("--min-offload", metavar="SHARE", help="fail below this share of the compute, as 0.95")
    add("--max-subgraphs", type=int, metavar="N", help="fail above this many subgraphs")
    add("--select", action="append", metavar="RULE", help="report only these rules")
    add("--ignore", action="append", metavar="RULE", help="hide these rules")
    add(
        "--min-confidence", choices=CONFIDENCES, metavar="LEVEL", help="low (default), medium, high"
    )

    add = parser.add_argument_group("running").add_argument
    add("-j", "--jobs", type=int, metavar="N", help="models at a time (default: one per core)")
    add("--timeout", type=float, metavar="SECONDS", help="for each model (default: 300 a target)")
    return parser
