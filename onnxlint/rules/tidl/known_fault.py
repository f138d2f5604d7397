"""The model has a feature that is known to crash or hang this release or this SoC.

## Why it matters
TIDL accepts the nodes, so its table looks fine. The fault comes later, in the compiler or on the
board. Each finding rests on few observations, and is a warning for that reason.

## What to do
Try a model that has the feature on the board early, or avoid the feature as the finding says.
"""

from collections.abc import Iterator

from onnxlint.results import Finding
from onnxlint.rules.context import Context, finding


def check(context: Context) -> Iterator[Finding]:
    target, placement = context.target, context.placement
    if means := placement.details.patterns.aborting:
        yield finding(
            "known-fault",
            "warning",
            "a layer norm of plain ops has its axes as inputs, as from opset 18; "
            "that aborted the importer of 11.02.04 on a host",
            means,
            help="use LayerNormalization, or export at opset 17",
            source=target.source("inferred"),
            cause="layer-norm",
        )
    if "hang" in target.profile.facts and placement.subgraphs:
        yield finding(
            "known-fault",
            "warning",
            target.fact("hang"),
            help="try it on the board early",
            source=target.fact_source("hang"),
            cause="hang",
        )
