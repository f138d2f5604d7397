"""Tell each finding whether `onnxlint fix` can cure it."""

from onnxlint.results import Finding
from onnxlint.rules.context import Context


def offer_fixes(context: Context, findings: list[Finding]) -> None:
    """Sets `Finding.fix`."""
