"""Less of the model reaches the accelerator than `--min-offload` asks, or none of it does.

## Why it matters
Toolchains fall back to the CPU without an error, so a model can pass every test and run at a tenth
of its speed. The share is of the compute, or of the nodes where compute is unknown. For Apple it
is the share that is eligible for the Neural Engine.

## What to do
Start with the first finding: they are ordered by what they cost.
"""

from collections.abc import Iterator

from onnxlint.analysis import compute
from onnxlint.results import Finding
from onnxlint.rules.context import Context, finding
from onnxlint.wording import percent


def check(context: Context) -> Iterator[Finding]:
    placement, wanted = context.placement, context.settings.min_offload
    if wanted is None:
        return
    share, of = compute.share(placement.macs, placement.on_device), "the compute"
    if share is None:
        share, of = len(placement.on_device) / len(placement.graph.nodes), "the nodes"
    if share < wanted:
        where = "is on" if placement.eligibility is None else "is eligible for"
        device = context.target.profile.device
        message = f"{percent(share)} of {of} {where} the {device}; the minimum is {percent(wanted)}"
        yield finding("low-offload", "error", message, cause="minimum")
