"""A norm's input is scaled by a power of two, and its epsilon with it, so that squares fit FP16."""

import math
from collections.abc import Iterator

from onnxlint.analysis.fp16.survey import Survey
from onnxlint.results import Finding
from onnxlint.rewrites.expression import op
from onnxlint.rewrites.patch import Edit, patch_of
from onnxlint.rewrites.whole._norms import AIM, Norm, norm_at, overflowing
from onnxlint.rules.context import Context
from onnxlint.rules.fp16._survey import survey_of

_MOST_POWER = 14
"""The scale must itself be a normal FP16 number."""


def cures(context: Context, finding: Finding) -> bool:
    found = survey_of(context)
    inside = {node for norm in _scales(context) for node in norm[0].degrees}
    if not found or finding.nodes[0] not in {node.name for node in inside}:
        return False
    return all(tensor.producer in inside for tensor in overflowing(found))


def edit(context: Context) -> Edit | None:
    patches = [
        patch_of(list(norm.degrees), {norm.output: norm.reading(op("Mul", norm.x, scale), scale)})
        for norm, scale in _scales(context)
    ]
    return Edit(patches) if patches else None


def _scales(context: Context) -> Iterator[tuple[Norm, float]]:
    if not (found := survey_of(context)):
        return
    numerics = found.numerics
    for node in found.anatomy.graph.nodes:
        if (norm := norm_at(node)) and (peak := _peak(found, norm)):
            power = math.floor(math.log2(AIM / peak) / 2)
            is_rounded = node in numerics.nodes and node.outputs[0] not in numerics.exact
            if (power < 0 and is_rounded) or (power > 0 and _is_faint(found, norm)):
                yield norm, 2.0 ** max(-_MOST_POWER, min(power, _MOST_POWER))


def _peak(found: Survey, norm: Norm) -> float:
    """Of its squares and their sums; 0 where they stay inside a kernel that may be wider."""
    lowest = 1 if _is_faint(found, norm) else 2
    peaks = [
        found.peaks.get(node.outputs[0].name, 0) ** (2 / degree)
        for node, degree in norm.degrees.items()
        if degree >= lowest
    ]
    inner = (r for r in found.inner if r.site.limit.severity != "note")
    return max([*peaks, *(r.peak for r in inner if r.site.node in norm.degrees)], default=0)


def _is_faint(found: Survey, norm: Norm) -> bool:
    """No scale helps where the denominator is little more than its epsilon: the input is zero."""
    small = found.underflow
    if small is None or small.node not in norm.degrees:
        return False
    return small.division is None or small.size > 2 * small.division.epsilon
