"""A node falls back to the CPU, and ONNX Runtime cannot run it there either.

## Why it matters
ONNX allows more types and attributes than ONNX Runtime implements, such as a Conv in float64 or a
Relu in int16. Creating the session then fails. A kernel may also refuse the shapes or constants
that it gets, so unusual nodes of up to a million elements are run alone on made-up data.

The installed ONNX Runtime is asked; an older one on the device may lack further kernels. If the
installed one is older than the target's, which may have gained the kernel, this is only a warning.

## What to do
Cast the operands to float32 around the node, export at opset 7 or later, or correct the operand
that the message names.
"""

from collections.abc import Iterator

from onnxlint import vendors
from onnxlint.analysis.reach import needed_nodes
from onnxlint.model.cpu_kernels import missing_kernels
from onnxlint.model.graph import Node
from onnxlint.model.ort.session import RuntimeFailedError
from onnxlint.model.refusals import load_conflict
from onnxlint.model.trial_runs import refused_operands
from onnxlint.results import Finding
from onnxlint.rules.context import Context, finding
from onnxlint.vendors.session import older_runtime


def check(context: Context) -> Iterator[Finding]:
    placement = context.placement
    if not placement.in_onnx_runtime or placement.runs is False:
        return
    true = placement.graph.resolved.nodes
    on_cpu = [true[n.index] for n in placement.graph.nodes if n not in placement.offloaded]
    # The accelerator may yet take an unchecked node, or one in a body if it is asked to.
    doubtful = {true[node.index] for node in placement.unchecked}
    nested = [inner for node in on_cpu for inner in node.nested]
    if vendors.vendor_of(context.target).offloaded_in_bodies(
        context.model, context.target, placement
    ):
        doubtful.update(nested)
    try:
        groups = missing_kernels(context.model, [*on_cpu, *nested])
        help = "compute it in float32, with attributes that ONNX Runtime implements"
        if not groups:
            groups = _failed_trials(context, on_cpu)
            help = "export again, or correct the operand or attribute that the message names"
    except RuntimeFailedError as error:
        message = f"CPU kernels were not checked: {error}"
        yield finding("unchecked", "warning", message, cause="cpu", may_stop_model=True)
        return
    by_cause: dict[tuple[str, str], list[Node]] = {}
    for nodes, why in groups:
        by_cause.setdefault((nodes[0].kind, why), []).extend(nodes)
    for (kind, why), nodes in by_cause.items():
        certain = not doubtful.issuperset(nodes)
        falls = "falls" if certain else "may fall"
        if older := older_runtime(context.target):
            certain, why = False, f"{why}; but {older}, which may differ"
        yield finding(
            "missing-kernel",
            "error" if certain else "warning",
            f"{kind} {falls} back to ONNX Runtime, and {why}",
            nodes,
            help=help,
            cause=kind,
            stops_model=certain,
            may_stop_model=not certain,
        )


def _failed_trials(context: Context, on_cpu: list[Node]) -> list[tuple[list[Node], str]]:
    """Run the unusual nodes alone, unless `shape-conflict` already reports the model."""
    model = context.model
    if model.graph.resolved.conflicts:
        return []
    needed = set(needed_nodes(context.placement.graph.resolved))
    refused = refused_operands(model, [node for node in on_cpu if node in needed])
    if refused and load_conflict(model):
        return []
    return [([node], f"its CPU kernel refuses the operands: {why}") for node, why in refused]
