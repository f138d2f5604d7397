"""Every n-th element of an axis, without a Slice that steps."""

import math
from collections.abc import Sequence

from onnxlint.rewrites.expression import Value, join, narrow, reshape


def every(x: Value, dims: Sequence[int], axis: int, taken: range) -> Value:
    """`x[taken]` along `axis`, for a positive step. `dims` are those of x."""
    step, count, size = taken.step, len(taken), dims[axis]
    before, after = math.prod(dims[:axis]), math.prod(dims[axis + 1 :])
    # Whole rows of `step` elements, so that the wanted ones are a column.
    begin = min(taken.start, size - count * step)
    if begin < 0:  # The last row is cut short.
        rest = [every(x, dims, axis, taken[:-1])] if count > 1 else []
        return join([*rest, narrow(x, axis, taken[-1], taken[-1] + 1)], axis)
    rows = x if count * step == size else narrow(x, axis, begin, begin + count * step)
    column = taken.start - begin
    picked = narrow(reshape(rows, [before, count, step, after]), 2, column, column + 1)
    return reshape(picked, [*dims[:axis], count, *dims[axis + 1 :]])
