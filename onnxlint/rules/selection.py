"""Apply the user's choice of rules, severities and confidence."""

from fnmatch import fnmatchcase

from msgspec.structs import replace

from onnxlint.results import CONFIDENCES, SEVERITIES, Finding
from onnxlint.settings import Settings


def select(findings: list[Finding], settings: Settings) -> list[Finding]:
    """The findings to show, still ordered by cost within each severity."""
    kept = (_unexempted(found, settings) for found in findings if _wanted(found, settings))
    graded = [
        replace(found, severity=settings.severities.get(found.rule, found.severity))
        for found in kept
        if found
    ]
    return sorted(graded, key=lambda found: -SEVERITIES.index(found.severity))


def _wanted(found: Finding, settings: Settings) -> bool:
    # These exist only where the user set a gate, so hiding them would disarm it in silence.
    if found.rule == "too-many-subgraphs" or (found.rule, found.cause) == (
        "low-offload",
        "minimum",
    ):
        return True
    return (
        found.rule not in settings.ignore
        and found.rule in (settings.select or [found.rule])
        and CONFIDENCES.index(found.confidence) >= CONFIDENCES.index(settings.min_confidence)
    )


def _unexempted(found: Finding, settings: Settings) -> Finding | None:
    patterns = [p for one in settings.exemptions if one.rule == found.rule for p in one.nodes]
    if not patterns or not found.nodes:
        return found
    # Names such as `blocks[0]` are no glob for themselves.
    nodes = [
        name
        for name in found.nodes
        if not any(name == pattern or fnmatchcase(name, pattern) for pattern in patterns)
    ]
    if not nodes:
        return None
    return replace(found, nodes=nodes, tensors=found.tensors if nodes[0] == found.nodes[0] else "")
