"""How far apart two runs' outputs are."""

import math
from typing import Any, NamedTuple

import numpy as np


class Difference(NamedTuple):
    relative: float
    """Over the largest magnitude of that output; infinite where they are not even alike."""
    absolute: float


SAME, UNLIKE = Difference(0, 0), Difference(math.inf, math.inf)


def difference(old: Any, new: Any) -> Difference:
    """The largest, through any nesting of runs, outputs, sequences and maps."""
    if isinstance(old, dict) and isinstance(new, dict):
        return difference([*old.values()], [*new.values()]) if old.keys() == new.keys() else UNLIKE
    if isinstance(old, list) and isinstance(new, list):
        return max(map(difference, old, new), default=SAME) if len(old) == len(new) else UNLIKE
    old, new = np.asarray(old), np.asarray(new)
    if (old.shape, old.dtype) != (new.shape, new.dtype):
        return UNLIKE
    if np.array_equal(old, new):
        return SAME
    if old.dtype.kind != "f":
        return UNLIKE
    finite = np.isfinite(old)
    if not np.array_equal(old[~finite], new[~finite], equal_nan=True):
        return UNLIKE
    old, new = old[finite].astype(float), new[finite].astype(float)
    largest = float(np.abs(new - old).max(initial=0))
    if not math.isfinite(largest):
        return UNLIKE
    return Difference(largest / float(np.abs(old).max(initial=0) or 1), largest)
