"""A norm's input is scaled by a power of two, and its epsilon with it, so that squares fit FP16."""

import math
from collections.abc import Iterator

from onnxlint.analysis.fp16.evidence import Reading
from onnxlint.analysis.fp16.survey import Survey
from onnxlint.results import Finding
from onnxlint.rewrites.expression import op
from onnxlint.rewrites.patch import Edit, patch_of
from onnxlint.rewrites.whole._norms import Norm, norm_at
from onnxlint.rules.context import Context
from onnxlint.rules.fp16._survey import survey_of

_AIM = 4096
"""For the largest square or sum. It leaves a headroom of 16 for inputs louder than the probes."""


def cures(context: Context, finding: Finding) -> bool:
    found = survey_of(context)
    inside = {node for norm in _scales(context) for node in norm[0].degrees}
    if not found or finding.nodes[0] not in {node.name for node in inside}:
        return False
    readings = found.overflow.readings if found.overflow else []
    return all(r.site.node in inside and r.site.tensor.producer in inside for r in readings)


def edit(context: Context) -> Edit | None:
    patches = [
        patch_of(list(norm.degrees), {norm.output: norm.reading(op("Mul", norm.x, scale), scale)})
        for norm, scale in _scales(context)
    ]
    return Edit(patches) if patches else None


def _scales(context: Context) -> Iterator[tuple[Norm, float]]:
    found = survey_of(context)
    for node in found.anatomy.graph.nodes if found else ():
        if found and (norm := norm_at(node)) and (peak := _peak(found, norm)):
            is_faint = found.underflow is not None and found.underflow.node in norm.degrees
            power = math.floor(math.log2(_AIM / peak) / 2)
            is_rounded = (
                node in found.numerics.nodes and node.outputs[0] not in found.numerics.exact
            )
            is_loud = is_rounded and power < 0
            if is_loud or (is_faint and power > 0):
                yield norm, 2.0 ** max(-14, min(power, 14))


def _peak(found: Survey, norm: Norm) -> float:
    """Of its squares and their sums; 0 where they stay inside a kernel that may be wider."""
    squares = [node.outputs[0] for node, degree in norm.degrees.items() if degree == 2]
    inner = [r.peak for r in found.inner if r.site.node in norm.degrees and _is_risk(r)]
    peaks = [found.peaks.get(tensor.name, 0) for tensor in squares]
    if found.underflow and found.underflow.node in norm.degrees and not squares:
        peaks = [found.peaks.get(next(iter(norm.degrees)).outputs[0].name, 0) ** 2]
    return max([*peaks, *inner], default=0)


def _is_risk(reading: Reading) -> bool:
    return reading.site.limit.severity != "note"
