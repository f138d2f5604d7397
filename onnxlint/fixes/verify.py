"""Check in ONNX Runtime that the rewritten model computes what the original does."""

import contextlib
import time
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from onnxlint.analysis.fp16.budget import SECONDS, NotProbedError
from onnxlint.analysis.fp16.prober import prober_of
from onnxlint.analysis.fp16.probes import STYLES, Feed, make_probe
from onnxlint.errors import UnknownError, UsageError
from onnxlint.fixes.compare import (
    SAME,
    UNLIKE,
    Difference,
    MismatchError,
    describe,
    difference,
    tolerance_for,
)
from onnxlint.fixes.engine import Stage
from onnxlint.fixes.regions import compare_regions, noise_for
from onnxlint.model.graph import Node
from onnxlint.model.model import Model
from onnxlint.model.resolve import RANDOM_OPS
from onnxlint.model.runtime import RuntimeFailedError
from onnxlint.progress import progress
from onnxlint.rewrites.execute import execute
from onnxlint.settings import Settings
from onnxlint.wording import listing, plural

_NOISE = 10
"""A difference within so many times that of rounding alone proves nothing."""
_SLOW = 5
"""Seconds for one probe, beyond which one is enough."""


class _NotWholeError(Exception):
    """Says why the model cannot be compared as a whole."""


@dataclass
class Check:
    whole: Difference | None = None
    inputs: str = ""
    """What the whole model ran on, as `4 probes and 1 sample`."""
    doubt: str = ""
    """Why the whole model was not compared, or why that comparison settles nothing."""
    regions: int = 0
    in_regions: Difference = SAME
    unchecked: list[str] = field(default_factory=list)
    """Where there is doubt: the rewrites whose regions could not be run either."""


def verify(stages: list[Stage], settings: Settings) -> Check:
    """Raises MismatchError. Regions are always compared: probes may not reach or stir them."""
    check, incomplete = Check(), {}
    with progress("comparing outputs"):
        for stage in stages:
            for found in compare_regions(stage, settings):
                if found is None:
                    incomplete[stage.rewrite.name] = True
                else:
                    check.regions += 1
                    check.in_regions = max(check.in_regions, found)
        try:
            _compare_whole(stages, settings, check)
        except _NotWholeError as error:
            check.doubt, check.unchecked = str(error), list(incomplete)
    return check


def _compare_whole(stages: list[Stage], settings: Settings, check: Check) -> None:
    original = stages[0].before
    if settings.static:
        raise _NotWholeError("--static forbids running the model")
    if random := next(filter(_is_random, original.graph.walk()), None):
        raise _NotWholeError(f"the outputs are random by design ({random.op})")
    feeds, expected, check.inputs = _reference(original, settings)

    def compare(model: Model, reference: Any) -> tuple[Difference, Any, str]:
        try:
            outputs = _run(model, feeds, settings)
        except RuntimeFailedError as error:
            return UNLIKE, None, str(error)
        found = difference(reference, outputs)
        return found, outputs, describe(found, "the outputs")

    check.whole, last, _ = compare(stages[-1].after, expected)
    if check.whole.relative <= tolerance_for(original.graph):
        return
    if last is not None and not any(stage.rewrite.changes for stage in stages):
        # A TopK, a quantiser or a phase may turn a last digit into another answer.
        with contextlib.suppress(RuntimeFailedError):
            nudged = _run(original, [*map(_nudged, feeds)], settings, optimised=True)
            if _NOISE * difference(expected, nudged).relative >= check.whole.relative:
                raise _NotWholeError("rounding alone moves the original's outputs about as far")
    for stage in stages:
        step, expected, what = compare(stage.after, expected)
        if step.relative > (stage.rewrite.tolerance or tolerance_for(stage.before.graph)):
            raise MismatchError(stage.rewrite, what)


def _is_random(node: Node) -> bool:
    with contextlib.suppress(UnknownError):
        return node.op in RANDOM_OPS or (node.op == "Dropout" and bool(node.get("training_mode")))
    return False


def _reference(model: Model, settings: Settings) -> tuple[list[Feed], list[Any], str]:
    """Inputs on which the original runs, its outputs, and those inputs in words."""
    for samples, (first, *others) in _feeds(model, settings):
        try:
            outputs = _run(model, samples, settings) if samples else []
            start = time.monotonic()
            outputs += _run(model, [first], settings)
            others = others if time.monotonic() - start < _SLOW * settings.probe_budget else []
            outputs += _run(model, others, settings) if others else []
        except RuntimeFailedError as error:
            failure = f"the original does not run: {error}"
        else:
            words = [
                plural(1 + len(others), "probe"),
                *[plural(len(samples), "sample")] * bool(samples),
            ]
            return [*samples, first, *others], outputs, listing(words)
    raise _NotWholeError(failure)


def _run(model: Model, feeds: list[Feed], settings: Settings, optimised: bool = False) -> list[Any]:
    graph, seconds = model.graph, SECONDS * settings.probe_budget * len(feeds)
    return execute(graph.model, graph.folder, feeds, seconds=seconds, optimised=optimised)


def _feeds(model: Model, settings: Settings) -> Iterator[tuple[list[Feed], list[Feed]]]:
    """Samples and probes: first with a dynamic batch of 2, since a size of 1 hides mistakes."""
    try:
        prober, random = prober_of(model, settings), np.random.default_rng(0)
        unread = {t.name: noise_for(t, random, 0) for t in model.graph.inputs if not t.consumers}
    except (NotProbedError, UnknownError) as error:
        raise _NotWholeError(str(error)) from None
    if prober.unused_samples:
        raise UsageError(f"{prober.unused_samples[0]}: it has no array for any input of the model")
    tensors = model.graph.tensors
    samples = [stimulus.feed() for stimulus in prober.stimuli if stimulus.kind == "sample"]
    doubled = [
        replace(spec, shape=(2, *spec.shape[1:]))
        if spec.shape[:1] == (1,) and (tensors[spec.name].shape or (1,))[0] != 1
        else spec
        for spec in prober.inputs
    ]

    def typed(feed: Feed) -> Feed:
        return unread | {name: value.astype(tensors[name].dtype) for name, value in feed.items()}

    for inputs in [doubled] * (doubled != prober.inputs) + [prober.inputs]:
        probes = [make_probe(inputs, style, settings.probe_seed) for style in STYLES]
        yield [*map(typed, samples)], [*map(typed, probes)]


def _nudged(feed: Feed) -> Feed:
    return {
        name: np.asarray(np.nextafter(value, np.inf)) if value.dtype.kind == "f" else value
        for name, value in feed.items()
    }
