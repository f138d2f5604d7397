"""The model splits into more subgraphs than `--max-subgraphs` allows.

## Why it matters
Every boundary copies tensors between the CPU and the accelerator, and makes one wait for the other.

## What to do
Start with the finding whose gain removes the most subgraphs.
"""

from collections.abc import Iterator

from onnxlint.results import Finding
from onnxlint.rules.context import Context, finding
from onnxlint.wording import plural


def check(context: Context) -> Iterator[Finding]:
    count, most = len(context.placement.subgraphs), context.settings.max_subgraphs
    if most is not None and count > most:
        message = f"the model runs in {plural(count, 'subgraph')}; the maximum is {most}"
        yield finding("too-many-subgraphs", "error", message)
