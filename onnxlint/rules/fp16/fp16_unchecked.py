"""The FP16 range of a model, or of a part of it, was not checked.

## Why it matters
Computed values are checked by running the model on the host. That is left out for a model past the
budget or with missing weights, for nodes that ONNX Runtime cannot run and those after them, and for
the inside of If, Loop and Scan. An overflow there goes unreported.

## What to do
The message names the reason. `--probe-budget 4` allows four times the compute, memory and time.
Where a model rejects made-up inputs, give it its true sizes with `--shape`, or real inputs with
`--sample`.
"""

from collections.abc import Iterator

from onnxlint.results import Finding
from onnxlint.rules.context import Context, finding
from onnxlint.rules.fp16._phrases import chosen_shapes
from onnxlint.rules.fp16._survey import survey_of
from onnxlint.wording import listing, plural

RULE = "fp16-unchecked"


def check(context: Context) -> Iterator[Finding]:
    if not (found := survey_of(context)):
        return
    if stop := found.stopped_by:
        extent = "fully checked" if found.traces else "checked"
        yield finding(RULE, "note", f"FP16 range not {extent}: {stop}", help=stop.help, cause="run")
    missed = found.missed
    for stimulus, trace in found.traces.items():
        lost = [node for node in found.numerics.nodes if node.index in trace.missed]
        if trace.failure and lost and (missed or stimulus.kind == "sample"):
            node, why = found.anatomy.graph.nodes[trace.failure[0]], trace.failure[1]
            yield finding(
                RULE,
                "note",
                f"FP16 range not checked for {plural(len(lost), 'node')}: "
                f"ONNX Runtime cannot run {node.kind} on {stimulus.name}"
                f"{chosen_shapes(found, stimulus)}: {why}",
                [node],
                help="if the inputs are at fault, pass --shape, --input-range or --sample",
                cause="node",
            )
            break
    if holders := [node for node in found.numerics.nodes if node.bodies]:
        ops = listing(dict.fromkeys(node.op for node in holders))
        yield finding(
            RULE,
            "note",
            f"FP16 range not checked for {plural(found.in_control_flow, 'node')} inside {ops}",
            holders,
            help="export the model without control flow to have them checked",
            cause="control flow",
        )
    if found.prober and (unused := found.prober.unused_samples):
        names = listing(spec.name for spec in found.prober.inputs)
        yield finding(
            RULE,
            "warning",
            f"{listing(unused, most=3)} not used: no array is named after an input of this model",
            help=f"name the arrays {names}",
            cause="sample",
        )
