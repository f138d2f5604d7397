"""Compare the nodes that a patch replaces with its own, on random values."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from onnxlint.analysis.fp16.budget import SECONDS
from onnxlint.errors import UnknownError
from onnxlint.fixes.compare import Difference, MismatchError, describe, difference, tolerance_for
from onnxlint.fixes.engine import Stage
from onnxlint.model import dtypes
from onnxlint.model.graph import Tensor
from onnxlint.model.runtime import RuntimeFailedError
from onnxlint.model.weights import Array
from onnxlint.rewrites import region
from onnxlint.rewrites.execute import execute
from onnxlint.rewrites.expression import FLOATS
from onnxlint.rewrites.patch import Patch
from onnxlint.rewrites.search import signature
from onnxlint.settings import Settings

_DYNAMIC_SIZE = 16


def compare_regions(stage: Stage, settings: Settings) -> Iterator[Difference | None]:
    """One for each patch, or None if it cannot run. Patches of one form share a run."""
    if stage.rewrite.changes:
        yield None
        return
    alike = defaultdict(list)
    for patch in stage.patches:
        alike[tuple(map(signature, patch.old))].append(patch)
    for patches in alike.values():
        yield from [_compare_region(stage, patches[0], SECONDS * settings.probe_budget)] * len(
            patches
        )


def _compare_region(stage: Stage, patch: Patch, seconds: float) -> Difference | None:
    """None if even the old nodes do not run."""
    graph, where = stage.before.graph, patch.old[-1].name
    old, new = region.before(graph, patch), region.after(stage.after.graph, patch)
    leaves = [t for t in (*patch.old_leaves, *patch.leaves) if not t.stored and t.known is None]
    for kind in range(3):
        random = np.random.default_rng(0)
        try:
            feed = {tensor.name: noise_for(tensor, random, kind) for tensor in leaves}
            expected = execute(old, graph.folder, [feed], seconds=seconds)
        except (RuntimeFailedError, UnknownError):
            continue
        try:
            found = difference(expected, execute(new, graph.folder, [feed], seconds=seconds))
        except RuntimeFailedError as error:
            raise MismatchError(stage.rewrite, f"{where!r} fails: {error}") from None
        if found.relative > tolerance_for(graph):
            raise MismatchError(stage.rewrite, describe(found, f"the outputs of {where!r}"))
        return found
    return None


def noise_for(tensor: Tensor, random: np.random.Generator, kind: int) -> Array:
    """Kinds 1 and 2 are all ones and all zeros, for operands that are sizes or indices."""
    if tensor.dtype not in dtypes.BITS or tensor.kind != "tensor":
        raise UnknownError(f"no value can be made for {tensor.name!r}")
    sizes = tensor.shape if tensor.shape is not None else ()
    shape = [size if isinstance(size, int) else _DYNAMIC_SIZE for size in sizes]
    if kind:
        return np.full(shape, 2 - kind, tensor.dtype)
    values = random.normal(size=shape) if tensor.dtype in FLOATS else random.integers(2, size=shape)
    return np.asarray(values).astype(tensor.dtype)
