"""Everything that the FP16 rules report of one model on one target."""

from dataclasses import dataclass, field
from functools import cache

from onnxlint.analysis.fp16 import evidence
from onnxlint.analysis.fp16.anatomy import Anatomy, anatomy_of
from onnxlint.analysis.fp16.budget import NotProbedError
from onnxlint.analysis.fp16.emulation import Emulation
from onnxlint.analysis.fp16.evidence import Overflow, Reading, Underflow
from onnxlint.analysis.fp16.inputs import Input
from onnxlint.analysis.fp16.numerics import Kernels, Numerics, numerics_of
from onnxlint.analysis.fp16.prober import Prober, Stimulus, prober_of
from onnxlint.analysis.fp16.trace import Trace
from onnxlint.model.graph import Node
from onnxlint.model.model import Model
from onnxlint.settings import Settings
from onnxlint.targets.fp16_schema import Fp16Rules


@dataclass
class Survey:
    anatomy: Anatomy
    numerics: Numerics
    prober: Prober | None = None
    traces: dict[Stimulus, Trace] = field(default_factory=dict)
    stopped_by: NotProbedError | None = None
    """Why there are no traces, or not all of them."""
    peaks: dict[str, float] = field(default_factory=dict)
    """By tensor, over all runs."""
    closest: Reading | None = None
    """The tensor with the least headroom."""
    overflow: Overflow | None = None
    underflow: Underflow | None = None
    inner: list[Reading] = field(default_factory=list)
    raw_pixels: Reading | None = None
    """The first overflow if an image whose range was assumed comes as 0..255."""

    @property
    def inputs(self) -> list[Input]:
        return self.prober.inputs if self.prober else []

    @property
    def missed(self) -> list[Node]:
        """The FP16 nodes that no run reached."""
        traces = self.traces.values()
        return [n for n in self.numerics.nodes if all(n.index in t.missed for t in traces)]

    @property
    def in_control_flow(self) -> int:
        """How many nodes are inside an If, Loop or Scan, which runs as one."""
        return sum(len(node.nested) for node in self.numerics.nodes)


def survey(model: Model, rules: Fp16Rules, kernels: Kernels, settings: Settings) -> Survey:
    anatomy = anatomy_of(model)
    found = Survey(anatomy, numerics_of(anatomy, rules, kernels))
    if settings.static or not found.numerics.nodes:
        return found
    try:
        found.prober = prober_of(model, settings)
        inside = frozenset(map(evidence.inside_of, found.numerics.inner))
        for stimulus in found.prober.stimuli:
            found.traces[stimulus] = found.prober.trace(stimulus, inside)
    except NotProbedError as error:
        found.stopped_by = error
    if found.prober and found.traces:
        _conclude(found, found.prober)
    return found


def _conclude(found: Survey, prober: Prober) -> None:
    anatomy, numerics, traces = found.anatomy, found.numerics, found.traces

    @cache
    def emulate(stimulus: Stimulus, range_only: bool) -> Emulation | None:
        try:
            return prober.emulate(stimulus, numerics.rounding._replace(range_only=range_only))
        except NotProbedError as error:
            found.stopped_by = error
            return None

    for trace in traces.values():
        for name, peak in trace.peaks.items():
            found.peaks[name] = max(peak, found.peaks.get(name, 0))
    readings = (r for item in traces.items() for r in evidence.readings(numerics, *item))
    found.closest = max(readings, key=lambda reading: reading.excess, default=None)
    found.inner = list(evidence.inner_excesses(numerics, traces))
    found.overflow = evidence.find_overflow(anatomy.graph, numerics, traces, emulate)
    if found.overflow and not found.overflow.absorbed:
        return
    found.underflow = evidence.find_underflow(anatomy, numerics, traces, found.peaks, emulate)
    if not found.stopped_by and (raw := prober.raw_pixels()):
        try:
            seen = evidence.readings(numerics, raw, prober.trace(raw))
            found.raw_pixels = next((reading for reading in seen if reading.excess > 1), None)
        except NotProbedError as error:
            found.stopped_by = error
