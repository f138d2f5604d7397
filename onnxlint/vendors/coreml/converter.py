"""The route through onnx2coreml, which converts a model whole or not at all."""

import math
from collections.abc import Iterator

from msgspec.structs import replace

from onnxlint.model.graph import Graph, Node
from onnxlint.model.model import Model
from onnxlint.model.read.form import NEWEST_IR_VERSION, header_complaint
from onnxlint.targets.judge import judge_of
from onnxlint.targets.reason import Reason
from onnxlint.targets.target import Target
from onnxlint.vendors.coreml import neural_engine
from onnxlint.vendors.coreml.checks import CHECKS
from onnxlint.vendors.coreml.converter_checks import CONVERTER_CHECKS
from onnxlint.vendors.coreml.converter_graph import (
    nodes_to_convert,
    symbolic_readers,
    with_lowered_types,
)
from onnxlint.vendors.coreml.converter_ranks import with_lowered_ranks
from onnxlint.vendors.coreml.facts import CoreMlFacts
from onnxlint.vendors.coreml.measures import MEASURES
from onnxlint.vendors.placement import Placement, Reasons, one_subgraph


def place(model: Model, target: Target) -> Placement:
    graph = model.graph.resolved
    nodes = nodes_to_convert(graph)
    reasons = _judge(nodes, model, target)
    remarks = [
        *_unusable_inputs(graph, target),
        *_unusable_file(model, target),
        *_unusable_header(model, target),
    ]
    converts = not remarks and not any(why.blocks for own in reasons.values() for why in own)
    running = [node for node in nodes if not node.outputs[0].folds] if converts else []
    precision = target.options["compute_precision"]
    return Placement(
        graph,
        reasons,
        (lambda _: []) if remarks else one_subgraph(graph),
        precision.upper(),
        remarks,
        _eligibility(running, target),
        in_fp16=precision == "fp16",
        toolchain=CoreMlFacts.of(target).converter.value,
    )


def _judge(nodes: list[Node], model: Model, target: Target) -> Reasons:
    """Give the reasons against each node, judged on the types that it gets in the ML program."""
    judge = judge_of(target, "onnx2coreml", MEASURES, CHECKS | CONVERTER_CHECKS)
    reasons = {}
    symbolic = set(symbolic_readers(nodes))
    for node, lowered in with_lowered_types(nodes).items():
        own = judge(lowered)
        if any(tensor.name in model.form.call_outputs for tensor in node.outputs):
            message = "onnx2coreml does not expand the model's local functions"
            own = [_failure(target, "function", message, "inline them with onnx.inliner"), *own]
        if node in symbolic:
            message = f"{node.op} needs fixed sizes in onnx2coreml, and a NonZero decides them"
            own.append(_failure(target, "symbolic", message, "mask with Where, and keep the shape"))
        if own:
            reasons[node] = own
    return reasons


def _eligibility(nodes: list[Node], target: Target) -> Reasons:
    """Judge the nodes for the Neural Engine, at the ranks that they have in the ML program."""
    lowered = with_lowered_ranks(nodes, _highest_rank(target))
    reasons = neural_engine.eligibility(list(lowered.values()), target)
    return {node: reasons[copy] for node, copy in lowered.items() if copy in reasons}


def _highest_rank(target: Target) -> float:
    limit = target.profile.gates["onnx2coreml"].every_op["rank"]
    return math.inf if limit.off or limit.max is None else float(limit.max)


def _failure(target: Target, cause: str, message: str, help: str) -> Reason:
    source = CoreMlFacts.of(target).converter.source
    return Reason("op-limit", cause, message, "fails", help, source)


def _unusable_inputs(graph: Graph, target: Target) -> Iterator[Reason]:
    """Yield a reason for each of the model's inputs whose shape or type is refused."""
    facts = CoreMlFacts.of(target)
    for tensor in graph.inputs:
        subject = f"input {tensor.name} is {tensor.type}"
        if not tensor.static:
            message = "onnx2coreml converts only static shapes"
            source = facts.converter.source
            yield Reason("dynamic-shape", "inputs", message, "fails", source=source)
        elif tensor.rank == 0:
            message = f"{subject}, and onnx2coreml takes no scalar inputs"
            yield _failure(target, "scalar-input", message, "give it the shape [1]")
        elif not tensor.consumers and tensor.rank > _highest_rank(target):
            message = f"{subject}, a rank that Core ML does not take even for an unused input"
            yield _failure(target, "input-rank", message, "remove it")
        elif tensor.size == 0:
            message = f"{subject}, and onnx2coreml takes no empty inputs"
            yield _failure(target, "empty-input", message, "remove it, or make it a constant")
        if tensor.dtype not in facts.converter_input_types.value:
            message = f"{subject}, a type that onnx2coreml does not take"
            yield _failure(target, "input-type", message, "feed it as float32")


def _unusable_file(model: Model, target: Target) -> Iterator[Reason]:
    """Yield what the converter refuses in how a file is written, though runtimes load it."""
    form = model.form
    checker = "ONNX's checker, which onnx2coreml runs first, refuses that"
    if not form.is_sorted:
        message = f"the nodes are not in running order; {checker}"
        yield _failure(target, "unsorted", message, "sort the nodes topologically")
    if form.unimported_domains:
        message = f"the model does not import {form.unimported_domains[0] or 'ai.onnx'}; {checker}"
        yield _failure(target, "import", message, "add the domain to opset_import")
    if form.outputs_without_rank:
        message = f"output {form.outputs_without_rank[0]} is declared without a shape; {checker}"
        yield _failure(target, "output-rank", message, "run shape inference, and save the model")
    if form.outputs_without_type:
        message = f"output {form.outputs_without_type[0]} is declared without a type; {checker}"
        yield _failure(target, "output-type", message, "run shape inference, and save the model")
    sparse = (item.values.name for item in model.graph.model.graph.sparse_initializer)
    if used := [name for name in sparse if model.graph.tensors[name].consumers]:
        message = f"{used[0]} is a sparse initializer, which onnx2coreml does not read"
        yield _failure(target, "sparse", message, "store it as a dense tensor")


def _unusable_header(model: Model, target: Target) -> Iterator[Reason]:
    """Yield what ONNX's checker has against the versions, names and inputs of the model."""
    checker = "ONNX's checker, which onnx2coreml runs first,"
    if model.ir_version > NEWEST_IR_VERSION:
        message = (
            f"{checker} may not know IR version {model.ir_version}; "
            f"the installed one stops at {NEWEST_IR_VERSION}"
        )
        reason = _failure(target, "ir-version", message, "export at a lower IR version")
        yield replace(reason, certain=False)
    if any(tensor.shape is None for tensor in model.graph.inputs):
        return  # That is reported as a dynamic shape.
    if complaint := header_complaint(model.source):
        message = f"{checker} refuses the file: {complaint}"
        yield _failure(target, "header", message, "correct that, and run onnx.checker.check_model")
