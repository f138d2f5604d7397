"""Tensors that only norms read, such as a residual stream, are scaled down by a power of two."""

import math
from collections.abc import Sequence

from onnxlint.analysis.fp16.flow import RESHAPES
from onnxlint.analysis.fp16.survey import Survey
from onnxlint.analysis.lifetimes import leaves
from onnxlint.model.graph import Node, Tensor
from onnxlint.results import Finding
from onnxlint.rewrites.expression import FLOATS, Value, derived, like, op
from onnxlint.rewrites.patch import Edit, patch_of
from onnxlint.rewrites.whole._norms import Norm, norm_at
from onnxlint.rules.context import Context
from onnxlint.rules.fp16._survey import survey_of

_AIM = 4096
_SUMS = ("Add", "Sub", "Sum", "Concat")
_UNARY = RESHAPES | {"Relu", "LeakyRelu", "ReduceMean", "MaxPool", "AveragePool", "Slice"}
_UNARY |= {"GlobalAveragePool"}
"""With `_SUMS`, the ops whose output scales as their inputs do."""
_LAYERS = ("MatMul", "Conv", "Gemm")


def cures(context: Context, finding: Finding) -> bool:
    found = survey_of(context)
    if not (found and found.overflow and finding.cause == "activation" and edit(context)):
        return False
    stream, norms = _stream(found)
    in_norms = {node for norm in norms.values() for node in norm.degrees}
    return all(r.site.tensor in stream or r.site.node in in_norms for r in found.overflow.readings)


def edit(context: Context) -> Edit | None:
    if not (found := survey_of(context)):
        return None
    stream, norms = _stream(found)
    if not stream:
        return None
    scale = 2.0 ** math.floor(math.log2(_AIM / max(found.peaks.get(t.name, 0) for t in stream)))
    old, scaled = [], dict[Tensor, Value]()
    outputs: dict[Tensor, Value] = {}

    def scaled_form(tensor: Tensor) -> Value:
        if tensor.constant:
            return derived(tensor, tensor.dims, lambda value: value * scale)
        return scaled.setdefault(tensor, op("Mul", tensor, scale))

    for node in found.anatomy.graph.nodes:
        y = node.outputs[0]
        if y in stream and (positions := _scaled_operands(node)):
            operands = enumerate(node.operands)
            scaled[y] = like(
                node, *(t and (scaled_form(t) if i in positions else t) for i, t in operands)
            )
            old.append(node)
        elif node in norms:
            outputs[norms[node].output] = norms[node].reading(scaled_form(norms[node].x), scale)
            old += norms[node].degrees
    inside = set(old)
    for tensor in scaled:
        if tensor.producer in inside and leaves(tensor, inside):  # Others read it as it was.
            outputs[tensor] = op("Mul", scaled[tensor], 1 / scale)
    loud = {reading.site.tensor for reading in found.overflow.readings} if found.overflow else set()
    is_cured = all(t.producer in inside and t not in outputs for t in loud & stream)
    old.sort(key=lambda node: node.index)
    return Edit([patch_of(old, outputs)]) if is_cured else None


def _stream(found: Survey) -> tuple[set[Tensor], dict[Node, Norm]]:
    """The tensors that must be scaled with those that overflow, and the norms that read them."""
    norms = {node: norm for node in found.anatomy.graph.nodes if (norm := norm_at(node))}
    in_norms = {node for norm in norms.values() for node in norm.degrees}
    loud = [reading.site.tensor for reading in found.overflow.readings] if found.overflow else []
    pending = [tensor for tensor in loud if tensor.producer not in in_norms]
    stream = set(pending)
    while pending:
        tensor = pending.pop()
        for node in (tensor.producer, *tensor.consumers):
            if node and node not in in_norms and tensor in (linked := _linked(node)):
                pending += [other for other in linked if other not in stream and not other.constant]
                stream.update(pending[-len(linked) :])
    return stream, {node: norm for node, norm in norms.items() if norm.x in stream}


def _linked(node: Node) -> list[Tensor]:
    y = node.outputs[0]
    if len(node.outputs) > 1 or y.dtype not in FLOATS or node.inputs[0].dtype != y.dtype:
        return []
    return [y, *node.inputs] if node.kind in _SUMS else [y, node.inputs[0]] * (node.kind in _UNARY)


def _scaled_operands(node: Node) -> Sequence[int]:
    """The operands to scale so that the output is scaled; none if there are no such."""
    if node.kind in _LAYERS:
        return (1, 2) if all(t.stored and not t.overridable for t in node.inputs[1:]) else ()
    if any(tensor.overridable for tensor in node.inputs):
        return ()
    return range(len(_linked(node)) - 1)
