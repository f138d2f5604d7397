"""Apply the user's choice of rules, severities and confidence."""

from onnxlint.results import CONFIDENCES, Finding
from onnxlint.settings import Settings


def select(findings: list[Finding], settings: Settings) -> list[Finding]:
    floor = CONFIDENCES.index(settings.min_confidence)
    return [
        found
        for found in findings
        if found.rule not in settings.ignore
        and found.rule in (settings.select or [found.rule])
        and CONFIDENCES.index(found.confidence) >= floor
    ]
