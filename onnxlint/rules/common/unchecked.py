"""A check could not be made, so there is no verdict.

## Why it matters
An unchecked node is not counted as offloaded. Where the check could have shown that the model does
not run, `runs` is null.

## What to do
The message says what was missing: usually a shape after a custom op, or an operand that exists
only at run time. Store shapes in the model, or make the operand a constant.
"""

from collections.abc import Iterator

from onnxlint.results import Finding
from onnxlint.rules.context import Context, finding


def check(context: Context) -> Iterator[Finding]:
    placement = context.placement
    if context.model.dynamic_inputs or context.model.graph.resolved.conflicts:
        return  # Those findings say why.
    if nodes := [node for node in placement.graph.nodes if placement.macs[node.index] is None]:
        message = f"compute was not counted: how much {nodes[0].op} does is known only as it runs"
        yield finding("unchecked", "note", message, nodes, cause="compute")
    if why := context.plan.unknown:
        yield finding("unchecked", "note", f"memory was not counted: {why}", cause="memory")
