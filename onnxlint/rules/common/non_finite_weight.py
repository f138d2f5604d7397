"""A weight holds an infinity or a NaN.

## Why it matters
Whatever is computed from it is infinite or NaN too, on every device, and quantisation finds no
range for it. Training that diverged leaves such weights, and so does converting a value over 65504
to float16.

Masks, bounds and fills are not weights. So nothing is reported for minus infinity that is added
before a Softmax, for a fill of Where or Pad, for a bound of Clip, Min, Max or a comparison, or for
a constant that no output needs.

## What to do
Export again from a checkpoint whose weights are finite. If a conversion to float16 made the value,
keep that layer in float32, or move part of its scale into a neighbouring layer.
"""

import math
from collections.abc import Iterator

from onnxlint.analysis.non_finite import non_finite_weights
from onnxlint.results import Finding
from onnxlint.rules.context import Context, finding
from onnxlint.rules.selection import is_selected
from onnxlint.util.format import plural


def check(context: Context) -> Iterator[Finding]:
    if not is_selected("non-finite-weight", context.settings):
        return
    model = context.model
    shares_scan = bool(context.fp16 or context.target.profile.int8)
    found = model.once(
        "non-finite weights",
        lambda: non_finite_weights(model.graph.resolved, shares_scan=shares_scan),
    )
    if not found:
        return
    first = found[0]
    user = f" of {first.node.op}" if first.node else ""
    value = "a NaN" if math.isnan(first.value) else "an infinity"
    message = f"weight {first.constant.name!r}{user} holds {value}"
    if len(found) > 1:
        message += f"; {plural(len(found), 'weight')} in all are not finite"
    yield finding(
        "non-finite-weight",
        "error",
        message,
        [weight.node for weight in found if weight.node],
        help="export again from finite weights; if float16 overflowed, keep that layer in float32",
    )
