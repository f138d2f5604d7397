"""The faults of nodes that TIDL fuses into a layer norm or a GELU, going by their outline alone."""

from collections.abc import Sequence

import numpy as np

from onnxlint.model.graph import Node
from onnxlint.model.parameters import axes_from_end
from onnxlint.model.weights import Array
from onnxlint.vendors.tidl.faults.subgraph import Condition, Hit, Subgraph
from onnxlint.vendors.tidl.layer import layer_for, scale_and_offset
from onnxlint.vendors.tidl.layers import has_firmware
from onnxlint.vendors.tidl.operands import weights
from onnxlint.vendors.tidl.outlines import gelu_product
from onnxlint.vendors.tidl.patterns import same_data

_FIRMWARE_WITH_WHOLE_GELU = "10_01_04_00"
_TOLERANCE = 0.004
"""A constant that is off by less than one step of 8 bits counts as right, as 1.41 for sqrt(2)."""


def _fused_norm(mean: Node, subgraph: Subgraph) -> Hit | None:
    layer = subgraph.layer_of(mean)
    members = layer.outline
    if layer.main is not mean or not members:
        return None
    _, centre, _, variance, *_ = members
    if len(mean.consumers) == 2 and all(node.op == "Sub" for node in mean.consumers):
        return Hit("shared-mean", [mean, *mean.consumers])
    if _has_shared_member(members):
        return Hit("shared-member", members)
    if axes_from_end(mean) != (-1,) or axes_from_end(variance) != (-1,):
        return Hit("layernorm-other-axis", members)
    is_centred = same_data(centre.inputs[0], mean.inputs[0])
    return None if is_centred and _normalises(members) else Hit("layernorm-look-alike", members)


def _normalises(members: Sequence[Node]) -> bool:
    """Tell whether an outline divides its centred data by the root of its variance and a number."""
    _, centre, square, _, add, _, divide = members
    if divide.inputs[0] is not centre.outputs[0] or square.inputs[0] is not centre.outputs[0]:
        return False
    scale, epsilon = scale_and_offset([add])
    is_square = all(_is_close(exponent.value, 2) for exponent in weights(square))
    return is_square and _is_close(scale, 1) and _is_close(epsilon, epsilon[0])


def _fused_gelu(erf: Node, subgraph: Subgraph) -> Hit | None:
    members = subgraph.layer_of(erf).outline
    if not members:
        return None
    if _has_shared_member(members):
        return Hit("shared-member", members)
    if not has_firmware(subgraph.target, _FIRMWARE_WITH_WHOLE_GELU):
        return Hit("gelu-old-firmware", members)
    return None if _is_gelu(members) else Hit("gelu-look-alike", members)


def _is_gelu(members: Sequence[Node]) -> bool:
    """Tell whether an outline computes a GELU, however its steps share out the factor of a half."""
    first, product = members[0], gelu_product(members)
    if product.op != "Mul" or layer_for(first).data not in product.inputs:
        return False
    position = members.index(product)
    inner_scale, inner_offset = scale_and_offset([first])
    gate_scale, gate_offset = scale_and_offset(list(members[2:position]))
    outer_scale, outer_offset = scale_and_offset(list(members[position + 1 :]))
    return (
        not (inner_offset.any() or outer_offset.any())
        and _is_close(inner_scale, 0.5**0.5)
        and _is_close(gate_scale * outer_scale, 0.5)
        and _is_close(gate_offset * outer_scale, 0.5)
    )


def _is_close(values: Array, wanted: float) -> bool:
    return bool(np.allclose(values, wanted, rtol=_TOLERANCE, atol=0))


def _has_shared_member(members: Sequence[Node]) -> bool:
    """Tell whether another node reads one of the results that the fusion deletes."""
    return any(reader not in members for node in members[:-1] for reader in node.consumers)


CONDITIONS: dict[Condition, tuple[str, ...]] = {
    _fused_norm: ("ReduceMean",),
    _fused_gelu: ("Erf",),
}
