"""Run probes and samples through a model, in the child process and within the budget."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal, TypeVar

from onnxlint.analysis.fp16 import budget
from onnxlint.analysis.fp16.anatomy import anatomy_of
from onnxlint.analysis.fp16.budget import NotProbedError
from onnxlint.analysis.fp16.emulation import Emulation, Rounding, emulate
from onnxlint.analysis.fp16.inputs import SIGNALS, Input, Kind, describe_input, is_numeric
from onnxlint.analysis.fp16.probes import STYLES, Feed, make_probe
from onnxlint.analysis.fp16.samples import read_sample
from onnxlint.analysis.fp16.trace import Inside, Trace, Watch, record
from onnxlint.model.graph import Tensor
from onnxlint.model.interpreter import interpret
from onnxlint.model.model import Model
from onnxlint.model.runtime import RuntimeFailedError
from onnxlint.progress import progress
from onnxlint.settings import InputRange, Settings
from onnxlint.wording import listing

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Stimulus:
    """One set of inputs."""

    name: str
    kind: Literal["sample", "probe", "stress"]
    """A stress probe is harsher than real data."""
    feed: Callable[[], Feed]


class Prober:
    """Every method, and the constructor, may raise NotProbedError."""

    def __init__(self, model: Model, settings: Settings) -> None:
        if model.missing_data:
            files = listing(model.missing_data, most=2)
            raise NotProbedError(f"the weights in {files} are missing", "put them beside the model")
        self._model, self._settings, self._anatomy = model, settings, anatomy_of(model)
        self._traces: dict[tuple[Stimulus, frozenset[Inside]], Trace] = {}
        self._seconds_spent = 0.0
        self.unused_samples: list[str] = []
        tensors = [tensor for tensor in self._anatomy.graph.inputs if tensor.consumers]
        if odd := next((tensor for tensor in tensors if not is_numeric(tensor)), None):
            raise NotProbedError(f"no probe can be made for input {odd.name!r} ({odd.type})")
        samples = self._read_samples(tensors)
        self.inputs = [self._describe(tensor, samples) for tensor in tensors]
        self.stimuli = samples + self._probes(self.inputs)
        shapes = {spec.name: spec.shape for spec in self.inputs}
        budget.check_budget(model, shapes, settings.probe_budget)

    def raw_pixels(self) -> Stimulus | None:
        """A picture in 0..255, where an image's range had to be assumed."""
        inputs = [
            replace(spec, range=InputRange(0, 255))
            if spec.kind is Kind.IMAGE and spec.origin == "assumed"
            else spec
            for spec in self.inputs
        ]
        return (
            None if inputs == self.inputs else replace(self._probes(inputs)[0], name="raw pixels")
        )

    def trace(self, stimulus: Stimulus, inside: frozenset[Inside] = frozenset()) -> Trace:
        if (stimulus, inside) not in self._traces:
            masked = frozenset(tensor.name for tensor in self._anatomy.masks.tensors)
            small = frozenset(t.name for found in self._anatomy.divisions for t in found.watched)
            watch = Watch(masked, small, inside, self._settings.probe_budget)
            self._traces[stimulus, inside] = self._run("running", record, stimulus, watch)
        return self._traces[stimulus, inside]

    def emulate(self, stimulus: Stimulus, rounding: Rounding) -> Emulation:
        return self._run("emulating FP16 on", emulate, stimulus, rounding)

    def _run(self, doing: str, function: Callable[..., T], stimulus: Stimulus, plan: object) -> T:
        factor = self._settings.probe_budget
        allowed, memory = budget.SECONDS * factor, int(budget.MEMORY * factor)
        seconds, start = max(allowed - self._seconds_spent, 0), time.monotonic()
        try:
            with progress(f"{self._model.name}: {doing} {stimulus.name}"):
                graph, feed = self._model.graph, stimulus.feed()
                return interpret(graph, function, feed, plan, seconds=seconds, memory=memory)
        except RuntimeFailedError as error:
            is_late = time.monotonic() - start >= seconds
            why = f"the budget of {allowed:g} s ran out" if is_late else str(error)
            raise budget.over_budget(f"{why} on {stimulus.name}", 4 * factor) from None
        finally:
            self._seconds_spent += time.monotonic() - start

    def _read_samples(self, inputs: list[Tensor]) -> list[Stimulus]:
        samples = []
        for path in self._settings.samples:
            feeds = read_sample(path, inputs)
            self.unused_samples += [] if feeds else [path]
            for index, feed in enumerate(feeds):
                name = f"sample {path}[{index}]" if len(feeds) > 1 else f"sample {path}"
                samples.append(Stimulus(name, "sample", feed.copy))
        return samples

    def _describe(self, tensor: Tensor, samples: list[Stimulus]) -> Input:
        if tensor.shape is None and not samples:
            raise NotProbedError(f"input {tensor.name!r} has no shape", "pass --shape or --sample")
        return describe_input(
            tensor,
            self._settings.input_ranges.get(tensor.name),
            self._model.metadata,
            self._anatomy.constants.row_peaks,
            [sample.feed()[tensor.name] for sample in samples],
        )

    def _probes(self, inputs: list[Input]) -> list[Stimulus]:
        has_signal = any(spec.kind in SIGNALS for spec in inputs)
        return [
            Stimulus(
                f"the {style} probe",
                "stress" if style == "extreme" and has_signal else "probe",
                partial(make_probe, inputs, style, self._settings.probe_seed),
            )
            for style in STYLES
        ]


def prober_of(model: Model, settings: Settings) -> Prober:
    """Targets share one, and with it the runs in FP32."""
    return model.once(("fp16 prober", repr(settings)), lambda: Prober(model, settings))
