"""Run the emulation on the user's samples: calibrate on all of them, and then score them."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from onnxlint.analysis import compute
from onnxlint.analysis.flow import made_by
from onnxlint.emulation.budget import NotProbedError
from onnxlint.emulation.inputs import SIGNALS
from onnxlint.emulation.prober import Prober, Stimulus
from onnxlint.int8.calibration import Calibration, Span, record, record_rounded
from onnxlint.int8.graph_hazards import FAINT_SCORE
from onnxlint.int8.network import Network, origin
from onnxlint.int8.saturation import is_saturated, logits_of
from onnxlint.int8.scheme import rounding_for
from onnxlint.int8.scoring import Part, Scores, Sums, score
from onnxlint.model.graph import Tensor

_LOST_DB, _LOST_LIKENESS = 1.0, 0.5
"""Below both, a part is lost altogether. One that is only shifted or scaled is still alike."""
HURT_DB = 11.0
"""Below this signal, a part is badly hurt."""
SOUND_DB = 15.0
"""From this signal on, a part is taken as sound."""
_NARROW_PASS_DB = 18.0
"""Between `HURT_DB` and this signal, calibrating again on rounded values may change the class."""
_MOST_FRAMES = 32
_FAINT_SHARE = 0.01
"""A sample that spans less than this share of its input's range is too faint."""
_STEADY_SHARE = 0.01
"""A class whose share of a Softmax varies by less than this is not judged by itself."""
_TRIAL_MACS = 4e9
"""A cure is tried on as many frames as this much compute allows, and on two at least."""


@dataclass(frozen=True)
class Measurement:
    """The signal that an emulation left, in dB."""

    frames: int
    tensors: dict[str, float]
    parts: dict[Part, float | None]
    """None for a part that hardly varies on the samples, and so cannot be judged."""
    likeness: dict[Part, float]
    saturated: set[Part]
    """The parts that have the signal of their logits, because the samples saturate them."""

    @cached_property
    def scored(self) -> dict[Part, float]:
        return {part: signal for part, signal in self.parts.items() if signal is not None}

    @cached_property
    def worst(self) -> Part:
        """The weakest of the parts that are lost, or else of all."""
        lost = [part for part in self.scored if self.is_lost(part)]
        return min(lost or self.scored, key=self.scored.__getitem__)

    @property
    def signal_db(self) -> float:
        return self.scored[self.worst]

    def is_lost(self, part: Part) -> bool:
        return self.scored[part] < _LOST_DB and self.likeness[part] < _LOST_LIKENESS


class Emulator:
    """Emulates one model under any options. Every method may raise NotProbedError."""

    def __init__(self, prober: Prober, network: Network) -> None:
        """Calibrate on the samples. The ranges are those of FP32, and so serve all options."""
        self._prober, self._graph = prober, network.placement.graph
        self._factor = prober.settings.probe_budget
        samples = prober.samples
        if not samples:
            raise NotProbedError("no sample has an array for this model's inputs")
        stride = -(-len(samples) // _MOST_FRAMES)
        self.frames: list[Stimulus] = []
        spans: list[dict[str, Span]] = []
        for sample in samples[::stride]:
            try:
                prober.check_budget({name: value.shape for name, value in sample.feed().items()})
                frame = prober.run(
                    record,
                    sample,
                    network.rules.outliers,
                    self._factor,
                    doing="calibrating on",
                    clock="samples",
                    graph=self._graph,
                )
            except NotProbedError:
                if not spans:
                    raise
                break
            if frame.failure:
                raise NotProbedError(f"{frame.failure} on {sample.name}")
            spans.append(frame.spans)
            self.frames.append(sample)
        self._spans, self.calibration = spans, Calibration(spans)
        self._check_liveliness()

    def measure(self, network: Network) -> Measurement:
        return self._measure(network, 1, f"emulating {network.rules.bits} bits on", "emulations")

    def try_cure(self, network: Network) -> Measurement:
        """Measure other options, on fewer frames if the model is large."""
        macs = compute.total(network.placement.macs) or _TRIAL_MACS
        count = max(2, int(_TRIAL_MACS / macs))
        stride = -(-len(self.frames) // count)
        return self._measure(network, stride, "trying a cure on", "cures")

    def _measure(self, network: Network, stride: int, doing: str, clock: str) -> Measurement:
        """Measure on every `stride`th frame. A narrow pass must also survive recalibration."""
        frames = self.frames[::stride]
        first = self._score(network, self.calibration, frames, doing, clock)
        recalibrates = network.rules.recalibrations and not network.has_stored_scales
        if recalibrates and HURT_DB <= first.signal_db < _NARROW_PASS_DB:
            with suppress(NotProbedError):  # The time is up, so the first result stands.
                calibration = self._recalibrate(network, stride, clock)
                second = self._score(network, calibration, frames, doing, clock)
                if second.frames == first.frames and second.signal_db < first.signal_db:
                    return second
        return first

    def _recalibrate(self, network: Network, stride: int, clock: str) -> Calibration:
        """Take the ranges from rounded runs. Clipping weakens later tensors, so they shrink."""
        spans, calibration = list(self._spans), self.calibration
        for _ in range(network.rules.recalibrations):
            args = rounding_for(network, calibration), network.rules.outliers, self._factor
            for index in range(0, len(self.frames), stride):
                spans[index] = spans[index] | self._prober.run(
                    record_rounded,
                    self.frames[index],
                    *args,
                    doing="calibrating again on",
                    clock=clock,
                    graph=self._graph,
                )
            calibration = Calibration(spans)
        return calibration

    def _score(
        self,
        network: Network,
        calibration: Calibration,
        frames: list[Stimulus],
        doing: str,
        clock: str,
    ) -> Measurement:
        args = rounding_for(network, calibration), self._factor
        scores, done = Scores(), 0
        for frame in frames:
            try:
                run = self._prober.run
                scores.add(run(score, frame, *args, doing=doing, clock=clock, graph=self._graph))
            except NotProbedError:
                if not done:
                    raise
                break
            done += 1
        signals = {name: sums.signal_db for name, sums in scores.tensors.items()}
        tensors = {name: signal for name, signal in signals.items() if signal is not None}
        parts = {
            part: self._judged(network, part, sums, tensors) for part, sums in scores.parts.items()
        }
        saturated = set()
        for part, signal in parts.items():
            hidden = _hidden_signal(network, part, scores)
            if signal is not None and hidden is not None and hidden < signal:
                parts[part] = hidden
                saturated.add(part)
        likeness = {part: sums.likeness for part, sums in scores.parts.items() if sums.values}
        measurement = Measurement(done, tensors, parts, likeness, saturated)
        if not measurement.scored:
            raise NotProbedError("no output varies enough on the samples", "give more samples")
        return measurement

    def _judged(
        self, network: Network, part: Part, sums: Sums, tensors: dict[str, float]
    ) -> float | None:
        """Return the signal of a part, where its own values are not what should be compared."""
        source = origin(source_of(network, part))
        if made_by(source, "Sigmoid") and self.calibration.peak(source.name) < FAINT_SCORE:
            return None
        is_one_class = part.column is not None and made_by(source, "Softmax")
        if is_one_class and sums.values and sums.variance < _STEADY_SHARE**2:
            return None
        if picker := made_by(source, "ArgMax", "ArgMin"):
            # An index is as good as the values among which it was picked, unless it wraps.
            names = (source.name, picker.inputs[0].name)
            return min((tensors[name] for name in names if name in tensors), default=None)
        return sums.signal_db

    def _check_liveliness(self) -> None:
        """Raise if every input that carries a signal is constant or faint in the samples."""
        expected = [spec for spec in self._prober.input_choices[0] if spec.role in SIGNALS]
        expected = [spec for spec in expected if spec.name in self.calibration]
        shares = []
        for spec in expected:
            low, high = self.calibration.extremes(spec.name)
            span = (spec.range.high - spec.range.low) / max(spec.range.std, default=1)
            is_flat = all(_is_flat(frame.feed()[spec.name]) for frame in self.frames)
            shares.append(0.0 if is_flat else (high - low) / (span or 1))
        if shares and max(shares) == 0:
            raise NotProbedError("the samples are constant", "give real inputs")
        if shares and max(shares) < _FAINT_SHARE:
            raise NotProbedError(
                "the samples span under 1% of their input's range",
                "give real inputs, or declare their range with --input-range",
            )


def _hidden_signal(network: Network, part: Part, scores: Scores) -> float | None:
    """Return the signal of a part's logits, if the samples saturate the part."""
    source, sums = source_of(network, part), scores.parts[part]
    logits = logits_of(source)
    if logits is None or logits.name not in scores.logits or not sums.values:
        return None
    # A column does not count, since the logits are not taken apart in the same way.
    if part.column is None and is_saturated(source, sums.mean, sums.variance):
        return scores.logits[logits.name].signal_db
    return None


def _is_flat(value: np.ndarray) -> bool:
    """Tell whether a frame repeats one value. A frame of a single value cannot do otherwise."""
    return value.size > 1 and bool(value.min() == value.max())


def source_of(network: Network, part: Part) -> Tensor:
    """Return the tensor that was joined into the output, or else the output itself."""
    return network.graph.tensors[part.source or part.output]
