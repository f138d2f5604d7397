"""The model needs more memory than the target has.

## Why it matters
Allocation fails when the model is compiled or loaded. Figures that are estimates say so, and give a
warning where an exact figure gives an error.

## What to do
Use a smaller input or fewer bits, or cut the tensors that are live at the peak. If your board has
other heaps than the vendor's defaults, set them, as in `-O memory:NAME=512MiB`;
`onnxlint targets NAME` lists them.
"""

from collections.abc import Iterator

from onnxlint.results import Finding
from onnxlint.rules.context import Context, finding
from onnxlint.wording import listing, size


def check(context: Context) -> Iterator[Finding]:
    plan = context.plan
    for pool in plan.memory.pools:
        if pool.bytes is None or pool.budget is None or pool.bytes <= pool.budget:
            continue
        budget = context.target.profile.memory.get(pool.name)
        title = budget.title if budget else pool.name
        live = listing(plan.memory.peak_tensors, most=3)
        if not pool.estimate:
            context.fails()
        yield finding(
            "memory-budget",
            "warning" if pool.estimate else "error",
            f"{title}: the model needs {'an estimated ' * pool.estimate}{size(pool.bytes)}, "
            f"and the budget is {size(pool.budget)}",
            help="use a smaller input or a smaller model"
            + f"; live at the peak: {live}" * bool(live),
            source=context.target.source(budget.source) if budget else None,
            cause=pool.name,
        )
