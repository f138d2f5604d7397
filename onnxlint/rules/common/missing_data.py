"""A file that holds the model's weights is missing or too short.

## Why it matters
The graph is judged without it, but the model will not load until it is there, and checks that need
weights are skipped.

## What to do
Keep the data file beside the model, under the name that the model gives. If it is in Git LFS, run
`git lfs pull`.
"""

from collections.abc import Iterator

from onnxlint.results import Finding
from onnxlint.rules.context import Context, finding
from onnxlint.wording import listing


def check(context: Context) -> Iterator[Finding]:
    if missing := context.model.missing_data:
        yield finding(
            "missing-data",
            "warning",
            f"external data is missing or cut short: {listing(missing, most=3)}",
            help="put it beside the model; the graph was judged without it",
        )
