"""Run a model in FP32 and keep a few numbers from each tensor."""

from dataclasses import dataclass, field
from typing import NamedTuple

from onnxlint.analysis.fp16 import formats
from onnxlint.analysis.fp16.budget import metered
from onnxlint.analysis.fp16.kernels import measure_inside
from onnxlint.analysis.fp16.masks import SMALLEST_MASK
from onnxlint.analysis.fp16.probes import Feed
from onnxlint.model.interpreter import Interpreter
from onnxlint.model.weights import Array
from onnxlint.targets.fp16_schema import Measure


class Inside(NamedTuple):
    """A sum or square to measure in a node's kernel, if it could pass `limit`."""

    node: int
    measure: Measure
    limit: float


class Watch(NamedTuple):
    masked: frozenset[str]
    denominators: frozenset[str]
    inside: frozenset[Inside]
    budget: float


@dataclass
class Trace:
    peaks: dict[str, float] = field(default_factory=dict)
    """Of each float input and result, but for those that may hold a mask."""
    floors: dict[str, float] = field(default_factory=dict)
    """The smallest magnitude above zero of each denominator."""
    inside: dict[Inside, float] = field(default_factory=dict)
    masking: set[str] = field(default_factory=set)
    """The tensors that did hold a mask's value."""
    missed: set[int] = field(default_factory=set)
    """The nodes that failed, or come after one that did."""
    failure: tuple[int, str] | None = None
    """The first of them, and why."""


def record(interpreter: Interpreter, feed: Feed, watch: Watch) -> Trace:
    trace = Trace()
    wanted: dict[int, list[Inside]] = {}
    for inside in watch.inside:
        wanted.setdefault(inside.node, []).append(inside)

    def note(name: str, value: Array) -> None:
        if not formats.is_float(value):
            return
        if name not in watch.masked:
            trace.peaks[name] = formats.peak(value)
        elif max(value.max(), -value.min()) >= SMALLEST_MASK:
            trace.masking.add(name)
        if name in watch.denominators:
            trace.floors[name] = formats.floor(value)

    for name, value in feed.items():
        note(name, value)
    for step in metered(interpreter.run(feed), watch.budget):
        index = step.node.index
        if not step.results:
            trace.missed.add(index)
            trace.failure = trace.failure or (index, step.failure)
            continue
        for tensor, value in zip(step.node.outputs, step.results, strict=True):
            note(tensor.name, value)
        for inside in wanted.get(index, ()):
            trace.inside[inside] = measure_inside(step, inside.measure, inside.limit)
    return trace
