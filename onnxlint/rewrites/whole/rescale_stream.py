"""Tensors that only norms read, such as a residual stream, are scaled down by a power of two."""

import math
from collections.abc import Sequence

from onnxlint.analysis.fp16.flow import RESHAPES
from onnxlint.analysis.fp16.survey import Survey
from onnxlint.analysis.reach import leaves
from onnxlint.model.graph import Node, Tensor
from onnxlint.results import Finding
from onnxlint.rewrites.expression import FLOATS, Value, derived, like, op
from onnxlint.rewrites.patch import Edit, patch_of
from onnxlint.rewrites.whole._norms import AIM, Norm, norm_at, overflowing
from onnxlint.rules.context import Context
from onnxlint.rules.fp16._survey import survey_of

_SUMS = ("Add", "Sub", "Sum", "Concat")
_UNARY = RESHAPES | {"Relu", "LeakyRelu", "ReduceMean", "MaxPool", "AveragePool", "Slice"}
_UNARY |= {"GlobalAveragePool"}
"""With `_SUMS`, the ops whose output scales as their inputs do."""
_LAYERS = ("MatMul", "Conv", "Gemm")


def cures(context: Context, finding: Finding) -> bool:
    found = survey_of(context)
    if not (found and finding.cause == "activation" and edit(context)):
        return False
    stream, norms = _stream(found)
    in_norms = {node for norm in norms.values() for node in norm.degrees}
    return all(tensor in stream or tensor.producer in in_norms for tensor in overflowing(found))


def edit(context: Context) -> Edit | None:
    if not (found := survey_of(context)):
        return None
    stream, norms = _stream(found)
    if not stream:
        return None
    scale = 2.0 ** math.floor(math.log2(AIM / max(found.peaks.get(t.name, 0) for t in stream)))
    old: list[Node] = []
    scaled: dict[Tensor, Value] = {}
    outputs: dict[Tensor, Value] = {}

    def scaled_form(tensor: Tensor) -> Value:
        if tensor.stored:
            return derived(tensor, tensor.dims, lambda value: value * scale)
        return scaled.setdefault(tensor, op("Mul", tensor, scale))

    for node in found.anatomy.graph.nodes:
        if node.outputs[0] in stream and (chosen := _scaled_operands(node)):
            operands = [t and (scaled_form(t) if t in chosen else t) for t in node.operands]
            scaled[node.outputs[0]] = like(node, *operands)
            old.append(node)
        elif norm := norms.get(node):
            outputs[norm.output] = norm.reading(scaled_form(norm.x), scale)
            old += norm.degrees
    inside = set(old)
    for tensor in scaled:
        if tensor.producer in inside and leaves(tensor, inside):  # Others read it as it was.
            outputs[tensor] = op("Mul", scaled[tensor], 1 / scale)
    if all(t.producer in inside and t not in outputs for t in stream & overflowing(found)):
        return Edit([patch_of(sorted(old, key=lambda node: node.index), outputs)])
    return None


def _stream(found: Survey) -> tuple[set[Tensor], dict[Node, Norm]]:
    """The tensors that must be scaled with the norms' inputs that overflow, and those norms."""
    norms = {node: norm for node in found.anatomy.graph.nodes if (norm := norm_at(node))}
    stream = overflowing(found) & {norm.x for norm in norms.values()}
    pending = list(stream)
    while pending:
        tensor = pending.pop()
        for node in (tensor.producer, *tensor.consumers):
            if node and tensor in (linked := _linked(node)):
                pending += (new := {one for one in linked if not one.constant} - stream)
                stream |= new
    return stream, {node: norm for node, norm in norms.items() if norm.x in stream}


def _linked(node: Node) -> list[Tensor]:
    y = node.outputs[0]
    if len(node.outputs) > 1 or y.dtype not in FLOATS or node.inputs[0].dtype != y.dtype:
        return []
    return [y, *node.inputs] if node.kind in _SUMS else [y, node.inputs[0]] * (node.kind in _UNARY)


def _scaled_operands(node: Node) -> Sequence[Tensor]:
    """The operands to scale so that the output is scaled; none if there are no such."""
    if any(tensor.overridable for tensor in node.inputs):
        return ()
    if node.kind in _LAYERS:
        return node.inputs[1:] if all(tensor.stored for tensor in node.inputs[1:]) else ()
    return _linked(node)[1:]
