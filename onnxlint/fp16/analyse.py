"""Join the checks into one analysis of a model on a target, which rules and rewrites read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache

from onnxlint.emulation.budget import NotProbedError
from onnxlint.emulation.inputs import Inputs
from onnxlint.emulation.prober import Stimulus
from onnxlint.emulation.probes import is_uniform
from onnxlint.fp16 import blame, raw_pixels
from onnxlint.fp16.blame import Overflow, Reading, Underflow
from onnxlint.fp16.campaign import MovedRange, run_campaign
from onnxlint.fp16.emulation import Emulation, emulate
from onnxlint.fp16.prober import TracingProber, shared_prober
from onnxlint.fp16.scope import Kernels, Scope, scope_of
from onnxlint.fp16.shrinking import SmallerSize, size_dependent
from onnxlint.fp16.structure import Structure, structure_of
from onnxlint.fp16.trace import Trace
from onnxlint.model.graph import Node
from onnxlint.model.model import Model
from onnxlint.settings import Settings
from onnxlint.targets.number_formats import Fp16Rules


@dataclass(frozen=True)
class Analysis:
    """What is known about a model's values in FP16. With nothing run, only the graph is known."""

    structure: Structure
    scope: Scope
    inputs: Inputs = ()
    """The inputs of the first probes that ran."""
    traces: Mapping[Stimulus, Trace] = field(default_factory=dict)
    stopped_by: NotProbedError | None = None
    """Why there are no traces, or not all of them."""
    peaks: Mapping[str, float] = field(default_factory=dict)
    """The largest magnitude of each tensor over all runs, by name."""
    closest: Reading | None = None
    """The tensor with the least headroom."""
    overflow: Overflow | None = None
    underflow: Underflow | None = None
    inner: Sequence[Reading] = ()
    """The values inside kernels that passed their limits."""
    closest_inside: Reading | None = None
    """The value inside a kernel with the least headroom."""
    raw_pixels: Reading | None = None
    """The first overflow if an image whose range was assumed comes as 0..255."""
    moved: MovedRange | None = None
    shrunk: SmallerSize | None = None
    size_dependent: Sequence[Node] = ()
    """The nodes whose values at the smaller size are not those at the full size."""

    @property
    def missed(self) -> list[Node]:
        """The FP16 nodes that no run reached."""
        reached = {index for trace in self.traces.values() for index in trace.reached}
        return [node for node in self.scope.nodes if node.index not in reached]

    @property
    def spoilt(self) -> list[Stimulus]:
        """The runs that turned to NaN."""
        return [stimulus for stimulus, trace in self.traces.items() if trace.is_spoilt]

    @property
    def is_inconclusive(self) -> bool:
        """Whether some node was reached only by runs that turned to NaN, or that do not vary."""
        sound: set[int] = set()
        spoilt: set[int] = set()
        for stimulus, trace in self.traces.items():
            if trace.is_spoilt:
                spoilt |= trace.reached
            elif _varies(stimulus):
                sound |= trace.reached
        return not spoilt.issubset(sound)


def _varies(stimulus: Stimulus) -> bool:
    """Tell whether any input of a run holds more than one value."""
    if stimulus.style == "structured":
        return not all(map(is_uniform, stimulus.inputs))
    return stimulus.style != "flat"


def analyse(model: Model, rules: Fp16Rules, kernels: Kernels, settings: Settings) -> Analysis:
    """Read the graph and, unless the lint is static, run the model on probes and samples."""
    structure = structure_of(model)
    scope = scope_of(structure, rules, kernels)
    if settings.static or not scope.nodes:
        return Analysis(structure, scope)
    try:
        prober = shared_prober(model, settings)
    except NotProbedError as error:
        return Analysis(structure, scope, stopped_by=error)
    campaign = run_campaign(prober, scope)
    analysis = Analysis(
        structure,
        scope,
        campaign.inputs,
        campaign.traces,
        campaign.stopped_by,
        moved=campaign.moved,
    )
    if not campaign.traces:
        return analysis
    if shrunk := campaign.shrunk:
        nodes = size_dependent(model, scope.nodes, shrunk, _limits_on_inner_sums(scope))
        analysis = replace(analysis, shrunk=shrunk, size_dependent=nodes)
    analysis = _with_blame(_with_peaks(analysis), prober)
    return _with_raw_pixels(analysis, prober, campaign.ended_early)


def _limits_on_inner_sums(scope: Scope) -> dict[Node, float]:
    return {
        node: limit.max
        for node, _, limit in scope.inner
        if limit.on in ("sum-of-squares", "sum-of-exponentials") and limit.severity != "note"
    }


def _with_peaks(analysis: Analysis) -> Analysis:
    """Add how large each value became, over all runs."""
    readings: list[Reading] = []
    for stimulus, trace in analysis.traces.items():
        readings += blame.readings(analysis.scope, stimulus, trace)
    closest = max(readings, key=lambda reading: reading.excess, default=None)
    inside = list(blame.inner_readings(analysis.scope, analysis.traces))
    return replace(
        analysis,
        peaks=blame.highest_peaks(analysis.traces),
        closest=closest,
        inner=[reading for reading in inside if reading.excess > 1],
        closest_inside=max(filter(_bounds_range, inside), key=lambda r: r.excess, default=None),
    )


def _bounds_range(reading: Reading) -> bool:
    """Tell whether a limit inside a kernel is known to hold, and is one of range, not precision."""
    limit = reading.site.limit
    return limit.severity != "note" and limit.on != "whole-number-sum"


def _with_blame(analysis: Analysis, prober: TracingProber) -> Analysis:
    """Add the overflow and, unless that spoils the output already, the underflow."""
    structure, scope, traces = analysis.structure, analysis.scope, analysis.traces
    stopped_by = analysis.stopped_by

    @cache
    def emulator(stimulus: Stimulus, range_only: bool) -> Emulation | None:
        nonlocal stopped_by
        rounding = scope.rounding._replace(range_only=range_only)
        args = rounding, prober.settings.probe_budget
        try:
            return prober.run(
                emulate, stimulus, *args, doing="emulating FP16 on", clock="emulations"
            )
        except NotProbedError as error:
            stopped_by = error
            return None

    overflow = blame.find_overflow(structure.flat, scope, traces, emulator)
    underflow = None
    if overflow is None or overflow.absorbed:
        underflow = blame.find_underflow(structure, scope, traces, analysis.peaks, emulator)
    return replace(analysis, overflow=overflow, underflow=underflow, stopped_by=stopped_by)


def _with_raw_pixels(analysis: Analysis, prober: TracingProber, has_wide_margin: bool) -> Analysis:
    """Add what would overflow if an image whose range was assumed came as 0..255."""
    is_broken = analysis.overflow is not None and not analysis.overflow.absorbed
    if is_broken or analysis.stopped_by or not (raw := prober.raw_pixels(analysis.inputs)):
        return analysis
    safe_peaks = analysis.peaks if has_wide_margin and not prober.samples else None
    try:
        first = raw_pixels.first_overflow(prober, analysis.scope, raw, safe_peaks)
    except NotProbedError as error:
        return replace(analysis, stopped_by=error)
    return replace(analysis, raw_pixels=first)
