"""Check in ONNX Runtime that the rewritten model computes what the original does."""

import contextlib
import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from onnxlint.analysis.fp16.budget import SECONDS, NotProbedError
from onnxlint.analysis.fp16.prober import prober_of
from onnxlint.analysis.fp16.probes import STYLES, Feed, make_probe
from onnxlint.errors import OnnxlintError, UnknownError, UsageError
from onnxlint.fixes.compare import SAME, UNLIKE, Difference, difference
from onnxlint.fixes.engine import Stage
from onnxlint.model import dtypes
from onnxlint.model.graph import Graph, Tensor
from onnxlint.model.model import Model
from onnxlint.model.resolve import RANDOM_OPS
from onnxlint.model.runtime import RuntimeFailedError
from onnxlint.model.weights import Array
from onnxlint.progress import progress
from onnxlint.rewrites import region
from onnxlint.rewrites.catalogue import Rewrite
from onnxlint.rewrites.execute import execute
from onnxlint.rewrites.expression import FLOATS
from onnxlint.rewrites.patch import Patch
from onnxlint.rewrites.search import signature
from onnxlint.settings import Settings
from onnxlint.wording import listing, plural

_TOLERANCE = 1e-3
_FLOAT16_TOLERANCE = 2e-2
"""Of an output's largest magnitude. Sums in another order round differently."""
_NOISE = 10
"""A difference within so many times that of rounding alone proves nothing."""
_SLOW = 5
"""Seconds for one probe, beyond which one is enough."""
_DYNAMIC_SIZE = 16


class MismatchError(OnnxlintError):
    def __init__(self, rewrite: Rewrite, what: str) -> None:
        advice = "" if rewrite.changes else f"; `--without {rewrite.name}` leaves it out"
        super().__init__(f"nothing was written: after {rewrite.name}, {what}{advice}")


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
    check = Check()
    with progress("comparing outputs"):
        complete = [_compare_regions(stage, settings, check) for stage in stages]
        try:
            _compare_whole(stages, settings, check)
        except _NotWholeError as error:
            check.doubt = str(error)
            names = (
                stage.rewrite.name for stage, ok in zip(stages, complete, strict=True) if not ok
            )
            check.unchecked = list(dict.fromkeys(names))
    return check


def _compare_whole(stages: list[Stage], settings: Settings, check: Check) -> None:
    original = stages[0].before
    if settings.static:
        raise _NotWholeError("--static forbids running the model")
    if random := next((node for node in original.graph.walk() if node.op in RANDOM_OPS), None):
        raise _NotWholeError(f"the outputs are random by design ({random.op})")
    feeds, expected, check.inputs = _reference(original, settings)

    def compare(model: Model, reference: Any) -> tuple[Difference, Any, str]:
        try:
            outputs = _run(model, feeds, settings)
        except RuntimeFailedError as error:
            return UNLIKE, None, str(error)
        found = difference(reference, outputs)
        return found, outputs, _describe(found, "the outputs")

    check.whole, last, _ = compare(stages[-1].after, expected)
    if check.whole.relative <= (tolerance := _tolerance(original.graph)):
        return
    if last is not None and not any(stage.rewrite.changes for stage in stages):
        # A TopK, a quantiser or a phase may turn a last digit into another answer.
        with contextlib.suppress(RuntimeFailedError):
            nudged = _run(original, [*map(_nudged, feeds)], settings, optimised=True)
            if _NOISE * difference(expected, nudged).relative >= max(
                check.whole.relative, tolerance
            ):
                raise _NotWholeError("rounding alone moves the original's outputs about as far")
    for stage in stages:
        step, expected, what = compare(stage.after, expected)
        if step.relative > (stage.rewrite.tolerance or _tolerance(stage.before.graph)):
            raise MismatchError(stage.rewrite, what)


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
        prober = prober_of(model, settings)
    except NotProbedError as error:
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
    random = np.random.default_rng(0)
    unread = {t.name: _noise(t, random, 0) for t in model.graph.inputs if not t.consumers}

    def typed(feed: Feed) -> Feed:
        return unread | {name: value.astype(tensors[name].dtype) for name, value in feed.items()}

    for inputs in [doubled] * (doubled != prober.inputs) + [prober.inputs]:
        probes = [make_probe(inputs, style, settings.probe_seed) for style in STYLES]
        yield [*map(typed, samples)], [*map(typed, probes)]


def _compare_regions(stage: Stage, settings: Settings, check: Check) -> bool:
    """Whether all could be compared. Of those that differ only in their weights, one is run."""
    if stage.rewrite.changes:
        return False
    alike = defaultdict(list)
    for patch in stage.patches:
        alike[tuple(map(signature, patch.old))].append(patch)
    complete = True
    for patch, *others in alike.values():
        if found := _compare_region(stage, patch, SECONDS * settings.probe_budget):
            check.regions += 1 + len(others)
            check.in_regions = max(check.in_regions, found)
        complete &= found is not None
    return complete


def _compare_region(stage: Stage, patch: Patch, seconds: float) -> Difference | None:
    """None if even the old nodes do not run."""
    graph, where = stage.before.graph, patch.old[-1].name
    old, new = region.before(graph, patch), region.after(stage.after.graph, patch)
    leaves = [t for t in (*patch.old_leaves, *patch.leaves) if not t.stored and t.known is None]
    for kind in range(3):
        random = np.random.default_rng(0)
        try:
            feed = {tensor.name: _noise(tensor, random, kind) for tensor in leaves}
            expected = execute(old, graph.folder, [feed], seconds=seconds)
        except (RuntimeFailedError, UnknownError):
            continue
        try:
            found = difference(expected, execute(new, graph.folder, [feed], seconds=seconds))
        except RuntimeFailedError as error:
            raise MismatchError(stage.rewrite, f"{where!r} fails: {error}") from None
        if found.relative > _tolerance(graph):
            raise MismatchError(stage.rewrite, _describe(found, f"the outputs of {where!r}"))
        return found
    return None


def _noise(tensor: Tensor, random: np.random.Generator, kind: int) -> Array:
    """Kinds 1 and 2 are all ones and all zeros, for operands that are sizes or indices."""
    if tensor.dtype not in dtypes.BITS or tensor.kind != "tensor":
        raise UnknownError(f"no value can be made for {tensor.name!r}")
    sizes = tensor.shape if tensor.shape is not None else ()
    shape = [size if isinstance(size, int) else _DYNAMIC_SIZE for size in sizes]
    if kind:
        return np.full(shape, 2 - kind, tensor.dtype)
    values = random.normal(size=shape) if tensor.dtype in FLOATS else random.integers(2, size=shape)
    return np.asarray(values).astype(tensor.dtype)


def _nudged(feed: Feed) -> Feed:
    return {
        name: np.asarray(np.nextafter(value, np.inf)) if value.dtype.kind == "f" else value
        for name, value in feed.items()
    }


def _tolerance(graph: Graph) -> float:
    is_half = any(tensor.dtype == "float16" for tensor in graph.tensors.values())
    return _FLOAT16_TOLERANCE if is_half else _TOLERANCE


def _describe(found: Difference, what: str) -> str:
    if found == UNLIKE:
        return f"{what} differ in shape, in whole numbers or in what is finite"
    return f"{what} differ by {found.absolute:.2g}, or {found.relative:.2g} of their peak"
