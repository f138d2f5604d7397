"""One renderer for each format: a module named after it, with `render(report, run) -> str`."""

import importlib

from msgspec import Struct, field

from onnxlint.report.terminal import Terminal
from onnxlint.results import Report

FORMATS = ("text", "json", "sarif", "github", "markdown", "html")
WITH_LAYERS = ("json", "html")


class Run(Struct):
    """What a renderer may need beside the results."""

    command: str = ""
    configs: list[str] = field(default_factory=list)
    everything: bool = False
    """Fold nothing away."""
    terminal: Terminal = field(default_factory=Terminal)


def render(format: str, report: Report, run: Run) -> str:
    text: str = importlib.import_module(f"{__name__}.{format}").render(report, run)
    return text
