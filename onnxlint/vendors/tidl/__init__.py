"""Predict what TI's TIDL offloads to the C7x. docs/tidl.md describes each step."""

from collections.abc import Callable

from msgspec.structs import replace

from onnxlint.model.graph import Node
from onnxlint.model.model import Model
from onnxlint.model.ort.session import RuntimeFailedError
from onnxlint.targets.judge import judge_of
from onnxlint.targets.reason import Reason
from onnxlint.targets.target import Target
from onnxlint.util.format import plural
from onnxlint.vendors.contract import Vendor
from onnxlint.vendors.placement import Placement, Reasons, judge_nodes
from onnxlint.vendors.session import load_failures, without_optimiser
from onnxlint.vendors.tidl import detection
from onnxlint.vendors.tidl.checks import CHECKS
from onnxlint.vendors.tidl.details import Details
from onnxlint.vendors.tidl.facts import TidlFacts
from onnxlint.vendors.tidl.faults import find_faults
from onnxlint.vendors.tidl.input_graph import input_graph
from onnxlint.vendors.tidl.layers import layers_of
from onnxlint.vendors.tidl.lists import list_judge
from onnxlint.vendors.tidl.measures import MEASURES
from onnxlint.vendors.tidl.memory import plan_memory
from onnxlint.vendors.tidl.partition import Partitioner
from onnxlint.vendors.tidl.patterns import find_patterns
from onnxlint.vendors.tidl.shapes import ShapeJudge


def place(model: Model, target: Target) -> Placement:
    """Judge each node of the graph that TIDL is handed, and group the accepted ones."""
    graph, remarks = model.graph, list(load_failures(model, target))
    if not remarks:  # A model that does not load is judged as it stands.
        try:
            graph = input_graph(model, target)
        except RuntimeFailedError as error:
            remarks.append(without_optimiser(model, target, error))
    shapes = ShapeJudge(model, graph, target)
    patterns = find_patterns(graph, shapes, model.input_names, target)
    replaced: set[Node] = set()
    if meta := detection.meta_architecture(target):
        remarks += detection.mismatches(graph, meta, target)
        replaced = detection.post_processing(graph, meta)
    details = Details(patterns, replaced)

    reasons = judge_nodes(graph.nodes, _node_judge(details, shapes, target))
    partitioner = Partitioner(graph, patterns.fused, target)
    placement = Placement(
        graph, reasons, partitioner, _setup(target), remarks, details=details, in_onnx_runtime=True
    )
    # These reasons follow from the subgraphs and block no node, so what is cached stays true.
    reasons.update(_explain_left_behind(model, placement, partitioner, target))
    for node, faults in find_faults(placement, target).items():
        reasons[node] = reasons.get(node, []) + faults
    return placement


def _setup(target: Target) -> str:
    width = f"{target.options['tensor_bits']}-bit"
    if target.options["graph_optimization"] == "basic":
        return f"{width}, basic optimisation"
    return width


def _node_judge(
    details: Details, shapes: ShapeJudge, target: Target
) -> Callable[[Node], list[Reason]]:
    """Build the function that gives a node's reasons, from the lists, its shapes and the limits."""
    by_lists, by_limits = list_judge(target), judge_of(target, "", MEASURES, CHECKS)

    def judge(node: Node) -> list[Reason]:
        if node in details.patterns.fused:
            return []
        if node in details.replaced:
            return by_lists(node)
        reasons = by_limits(node)
        if not any(reason.rule == "unsupported-op" for reason in reasons):
            reasons = shapes(node) + reasons
        reasons = by_lists(node) + reasons
        # What may go wrong on the C7x is of no concern for a node that stays on the CPU.
        blocking = [reason for reason in reasons if reason.blocks]
        return blocking or reasons

    return judge


def _explain_left_behind(
    model: Model, placement: Placement, partitioner: Partitioner, target: Target
) -> Reasons:
    """Give a reason to each node that passes every check and still stays on the CPU."""
    explained = placement.refused | placement.offloaded
    left_behind = [node for node in placement.graph.nodes if node not in explained]
    if not left_behind:
        return {}
    pieces, source = partitioner.pieces(placement.refused), target.source("import")
    capped = {node for piece in pieces for node in piece} - placement.offloaded
    over_the_cap = Reason(
        "subgraph-limit",
        "count",
        f"the model falls into {plural(len(pieces), 'subgraph')} and max_num_subgraphs is "
        f"{partitioner.max_subgraphs}, so TIDL leaves {plural(len(capped), 'node')} on the CPU",
        "risk",
        "remove what splits the model",
        source,
    )
    stranded = Reason(
        "stranded-node",
        "",
        "nodes that only reshape, or that give a scalar, stay on the CPU with their neighbours",
        "note",
        source=source,
    )
    if model.dynamic_inputs:  # Both then follow from the inputs, and belong in that one finding.
        over_the_cap = replace(over_the_cap, rule="dynamic-shape")
        stranded = replace(stranded, rule="dynamic-shape")
    return {node: [over_the_cap if node in capped else stranded] for node in left_behind}


VENDOR = Vendor(
    place=place,
    plan_memory=plan_memory,
    facts=TidlFacts,
    budgets=("scratch", "persistent", "shared", "l2", "l3"),
    measures=MEASURES,
    checks=CHECKS,
    layers=layers_of,
)
