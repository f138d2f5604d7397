"""A node that would bring booleans into a subgraph gets them as numbers, between Casts."""

from onnxlint.analysis.reach import entering
from onnxlint.results import Finding
from onnxlint.rewrites.catalogue import REWRITES
from onnxlint.rewrites.nodes import widen_data
from onnxlint.rewrites.patch import Edit, patch_for
from onnxlint.rules.context import Context


def cures(context: Context, finding: Finding) -> bool:
    found = edit(context) if finding.cause == "input-type" else None
    return found is not None and {p.old[0].name for p in found.patches} >= set(finding.nodes)


def edit(context: Context) -> Edit | None:
    if "input-types" not in context.target.profile.facts:
        return None
    names = {
        name
        for nodes in context.placement.subgraphs
        for tensor, reader in entering(nodes).items()
        # TIDL takes a Cast of a model's input, which would then read the booleans in turn.
        if tensor.dtype not in context.target.fact("input-types") and not tensor.is_input
        for name in reader.names
    }
    ops = REWRITES["widen-data"].ops.split()
    nodes = (n for n in context.model.graph.resolved.nodes if n.name in names and n.kind in ops)
    found = (patch_for(node, form) for node in nodes for form in [*widen_data.rewrite(node)][-1:])
    return Edit(patches) if (patches := list(filter(None, found))) else None
