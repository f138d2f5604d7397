"""Rewrites that write out, or leave out, what is optional in a node."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import onnx

from onnxlint.errors import UnknownError
from onnxlint.fix.expression import Value, Weights, like, stored
from onnxlint.fix.patch import Edit, Patch, patch_of
from onnxlint.model import dtypes
from onnxlint.model.graph import Node
from onnxlint.model.parameters import resize_request
from onnxlint.results import Finding
from onnxlint.rules.context import Context

_DEFAULTS = {
    "GridSample": ("mode", "padding_mode"),
    "LayerNormalization": ("axis",),
}
_CONTRIB = "com.microsoft"
_ONE_QUANTISED_INPUT = (
    "QLinearAveragePool",
    "QLinearLeakyRelu",
    "QLinearReduceMean",
    "QLinearSigmoid",
)
_CONTRIB_CAUSES = (
    *(f"com.microsoft::{name}.zero-point" for name in _ONE_QUANTISED_INPUT),
    "com.microsoft::Attention.bias",
    "com.microsoft::QLinearLeakyRelu.alpha",
    "com.microsoft::RotaryEmbedding.interleaved",
)
_CONTRIB_DEFAULTS: dict[str, dict[str, Any]] = {
    "QLinearLeakyRelu": {"alpha": 0.01},
    "RotaryEmbedding": {"interleaved": 0},
}
_ZERO_POINTS = (2, 4)
"""Their positions among the inputs of those ops: the input's and the output's."""


def write_defaults(node: Node) -> Iterator[Value]:
    """A GridSample or a LayerNormalization gets its default attributes written out."""
    omitted = {name: node.get(name) for name in _DEFAULTS[node.op] if name not in node.attributes}
    if omitted:
        yield like(node, **omitted)


def write_zero_point(node: Node) -> Iterator[Value]:
    """A QuantizeLinear without a zero point gets one of zeros."""
    x, scale = node.inputs[:2]
    if node.operand(2) is None:
        yield like(node, x, scale, _zeros(scale.dims, node.outputs[0].dtype))


def complete_contrib_ops(context: Context) -> Edit | None:
    """ONNX Runtime's own ops get their optional inputs and attributes written out.

    They are the bias of Attention, `interleaved` of RotaryEmbedding, `alpha` of QLinearLeakyRelu,
    and the zero points of the QLinear ops that have one input.
    """
    if not any(why.cause in _CONTRIB_CAUSES for _, why in context.placement.all_reasons()):
        return None
    patches = []
    for node in context.model.graph.resolved.walk():
        if node.domain == _CONTRIB and (patch := _completed(node)):
            patches.append(patch)
    return Edit(patches) if patches else None


def complete_contrib_ops_cures(context: Context, finding: Finding) -> bool:
    return finding.cause in _CONTRIB_CAUSES and complete_contrib_ops(context) is not None


def _completed(node: Node) -> Patch | None:
    """Return the patch that writes out what a contrib op omits, or None if it omits nothing."""
    defaults = _CONTRIB_DEFAULTS.get(node.op, {})
    attributes = {name: value for name, value in defaults.items() if name not in node.attributes}
    try:
        zeros = {at: value for at, value in _zero_inputs(node).items() if not node.operand(at)}
    except UnknownError:
        return None
    if not attributes and not zeros:
        return None
    operands = [zeros.get(at) or node.operand(at) for at in range(max(zeros, default=0) + 1)]
    patch = patch_of([node], {node.outputs[0]: like(node, *operands, **attributes)})
    # An Attention may also return its keys and values.
    patch.nodes[-1].output[:] = node.proto.output
    patch.outputs = list(node.outputs)
    return patch


def _zero_inputs(node: Node) -> dict[int, Weights]:
    """Return the optional inputs of a contrib op that are zeros by default, by their position."""
    if node.op == "Attention" and (weights := node.operand(1)):
        return {2: _zeros([weights.dim(1)], weights.dtype)}
    if node.op in _ONE_QUANTISED_INPUT:
        return dict.fromkeys(_ZERO_POINTS, _zeros([], node.inputs[0].dtype))
    return {}


def _zeros(dims: Sequence[int], dtype: str | None) -> Weights:
    if dtype is None:
        raise UnknownError("the element type is unknown")
    return stored(np.zeros(dims, onnx.helper.tensor_dtype_to_np_dtype(dtypes.CODES[dtype])))


def drop_idle_attributes(node: Node) -> Iterator[Value]:
    """A node loses the attributes that change nothing for its types and sizes.

    They are a Cast's `saturate` and `round_mode` unless it makes 8-bit floats, `fmod` on unsigned
    integers, and `half_pixel_symmetric` where a Resize's scales give whole sizes.
    """
    idle = [name for name in _idle_attributes(node) if name in node.attributes]
    if idle:
        yield like(node, **dict.fromkeys(idle))


def _idle_attributes(node: Node) -> list[str]:
    x, y = node.inputs[0], node.outputs[0]
    match node.op:
        case "Cast" if y.dtype in ("bool", *dtypes.INTEGERS, *dtypes.FLOATS):
            return ["saturate", "round_mode"]
        case "Mod" if str(x.dtype).startswith("uint"):
            return ["fmod"]
        case "Resize" if node.get("coordinate_transformation_mode") == "half_pixel_symmetric":
            scales = resize_request(node, "scales")
            if scales and all(x.dim(axis) * by == y.dim(axis) for axis, by in scales.items()):
                return ["coordinate_transformation_mode"]
    return []


def drop_unread_outputs(node: Node) -> Iterator[Patch]:
    """A MaxPool or a LayerNormalization loses its further outputs, if nothing reads them."""
    y, *others = node.outputs
    if others and not any(other.consumers or other.is_output for other in others):
        yield patch_of([node], {y: like(node)})
