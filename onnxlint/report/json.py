"""The results, field for field; see docs/json.md."""

import msgspec

from onnxlint.report import Run
from onnxlint.results import Report


def render(report: Report, run: Run) -> str:
    return msgspec.json.encode(report).decode() + "\n"
