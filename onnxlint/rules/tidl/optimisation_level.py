"""ONNX Runtime's other optimisation level gives TIDL another graph, and so another table.

## Why it matters
TI's scripts disable optimisation, and a plain InferenceSession leaves it on, so two people can see
different tables for one file. Neither level is always better: optimisation folds shape arithmetic,
but can also move a Transpose into a form that TIDL refuses.

## What to do
Lint at the level that you use, with `-O graph_optimization=disabled` or `basic`. Compile and run at
the same level: a mismatch is reported to crash at inference.
"""

from collections.abc import Iterator

from onnxlint import vendors
from onnxlint.results import Finding, Table
from onnxlint.rules.context import Context, finding
from onnxlint.wording import plural

_MAX_NODES = 5000  # The optimiser's time grows faster than the graph.


def check(context: Context) -> Iterator[Finding]:
    model, target, placement = context.model, context.target, context.placement
    here = placement.table
    whole = here.offloaded == here.total and here.subgraphs == 1
    if whole or placement.runs is not True or model.dynamic_inputs or model.missing_data:
        return
    if len(model.graph.nodes) > _MAX_NODES:
        return
    level = "basic" if target.options["graph_optimization"] == "disabled" else "disabled"
    other = vendors.place(model, target.varied(graph_optimization=level))
    if other.runs and _counts(other.table) != _counts(here):
        yield finding(
            "optimisation-level",
            "note",
            f"with graph_optimization={level}, TIDL's table is {_counts(other.table)}, "
            f"not {_counts(here)}",
            help="TI's scripts disable optimisation and a plain InferenceSession does not; "
            "compile and run at the same level",
            source=target.source("docs"),
        )


def _counts(table: Table) -> str:
    on_cpu = table.total - table.offloaded
    return (
        f"{table.offloaded:,} C7x and {on_cpu:,} CPU nodes in {plural(table.subgraphs, 'subgraph')}"
    )
