"""The conditions under which TIDL computes something else for a node, other than a window's."""

import math
from collections.abc import Callable
from itertools import dropwhile

import numpy as np

from onnxlint.model.graph import Node, Tensor
from onnxlint.model.parameters import axis_from_end, resize_scales
from onnxlint.model.weights import Array
from onnxlint.vendors.tidl.faults.failures import sliced_axes
from onnxlint.vendors.tidl.faults.signs import clip_bounds, is_unsigned
from onnxlint.vendors.tidl.faults.subgraph import Condition, Hit, Subgraph
from onnxlint.vendors.tidl.layer import CHANNEL_AXIS, layer_for
from onnxlint.vendors.tidl.layers import PREQUANTISED, is_asymmetric
from onnxlint.vendors.tidl.operands import stored

_LARGEST_SINGLE_RESIZE = 4
_OPSET_OF_ONE_AXIS_SOFTMAX = 13
_ROUNDINGS: dict[str, Callable[[Array], Array]] = {
    "floor": np.floor,
    "ceil": np.ceil,
    "round_prefer_floor": lambda position: np.ceil(position - 0.5),
    "round_prefer_ceil": lambda position: np.floor(position + 0.5),
}


def _constant_first(node: Node, subgraph: Subgraph) -> Hit | None:
    """TIDL keeps the order of the operands only for a Sub that it makes an affine step."""
    if not stored(node.inputs[0]) or stored(node.inputs[1]):
        return None
    if node.op == "Div":
        return Hit("div-constant-first", [node])
    return None if layer_for(node).role == "affine" else Hit("sub-constant-first", [node])


def _gate_of_other_part(sigmoid: Node, subgraph: Subgraph) -> Hit | None:
    """Find `a * sigmoid(b)` that TIDL takes for a SiLU, because one node makes `a` and `b`."""
    source = sigmoid.inputs[0].producer
    if source is None or len(source.outputs) == 1:
        return None
    layer = subgraph.layer_of(sigmoid)
    if "Silu" not in layer.activations:
        return None
    product = next(node for node in layer.nodes if node.op == "Mul")
    return None if sigmoid.inputs[0] in product.inputs else Hit("split-glu", [sigmoid, product])


def _lost_activation(node: Node, subgraph: Subgraph) -> Hit | None:
    """Find a Relu that overwrites another activation, or one that goes with a dropped step."""
    layer = subgraph.layer_of(node)
    if layer.role == "copy" and layer.steps:
        return Hit("no-op-drops-activation", layer.nodes)
    # A Relu that a Clip follows has become a Clip, which TIDL leaves alone.
    if layer.activations[:1] in (["Gelu"], ["Silu"]) and "Clip" not in layer.activations:
        return Hit("relu-replaces-layer", [node])
    return None


def _norm_after_unsigned(node: Node, subgraph: Subgraph) -> Hit | None:
    """A norm's result takes the type of its input, and so loses its negative half."""
    if not subgraph.is_fixed_point or is_asymmetric(subgraph.target):
        return None
    layer = subgraph.layer_of(node)
    if layer.role == "norm" and layer.main is node and is_unsigned(node.inputs[0], subgraph):
        return Hit("norm-after-unsigned", [node])
    return None


def _open_clip(clip: Node, subgraph: Subgraph) -> Hit | None:
    """TIDL takes a Clip's bounds for the tensor's range. Those of a fused run are combined."""
    if not subgraph.is_fixed_point or subgraph.target.options[PREQUANTISED]:
        return None
    if all(map(math.isfinite, clip_bounds(clip))):
        return None
    layer = subgraph.layer_of(clip)
    bounds = [clip_bounds(node) for node in layer.nodes if node.op == "Clip"]
    has_floor = "Relu" in layer.activations or any(math.isfinite(low) for low, _ in bounds)
    has_ceiling = any(math.isfinite(high) for _, high in bounds)
    return None if has_floor and has_ceiling else Hit("clip-open", [clip])


def _uneven_clip(clip: Node, subgraph: Subgraph) -> Hit | None:
    """Find bounds that no integer range has: it starts at zero, or lies evenly around it."""
    if not subgraph.is_fixed_point or subgraph.target.options[PREQUANTISED]:
        return None
    layer = subgraph.layer_of(clip)
    bounds = [clip_bounds(node) for node in layer.nodes if node.op == "Clip"]
    low, high = max(low for low, _ in bounds), min(high for _, high in bounds)
    if "Relu" in layer.activations or not math.isfinite(high - low) or low in (0, -high):
        return None
    return Hit("clip-uneven", [clip])


def _pow_operand(power: Node, subgraph: Subgraph) -> Hit | None:
    """The parser reads the bytes of whichever operand is constant as a float exponent."""
    base, exponent = power.inputs
    if stored(base):
        return None if stored(exponent) else Hit("pow-operand", [power])
    if not stored(exponent) or exponent.dtype == "float32":
        return None
    # A fused layer norm always squares.
    return None if subgraph.layer_of(power).role == "norm" else Hit("pow-operand", [power])


def _slice_of_outer_axis(node: Node, subgraph: Subgraph) -> Hit | None:
    """TIDL merges all axes up to the channels, and then takes one stretch of the merged axis."""
    data = node.inputs[0]
    for axis in sliced_axes(node):
        is_cut = axis < CHANNEL_AXIS and node.outputs[0].dim(axis) != data.dim(axis)
        if is_cut and math.prod(data.dims[:axis]) > 1:
            return Hit("slice-outer-axis", [node])
    return None


def _split_of_outer_axis(split: Node, subgraph: Subgraph) -> Hit | None:
    """Find a Split of an outer axis into unequal parts, whose shapes TIDL reverses."""
    shapes = [part.dims for part in split.outputs]
    if any(axis < CHANNEL_AXIS for axis in sliced_axes(split)) and shapes != shapes[::-1]:
        return Hit("split-outer-axis", [split])
    return None


def _dropped_flatten(flatten: Node, subgraph: Subgraph) -> Hit | None:
    """Find a Flatten that is merged into the Reshape before it, which then keeps its own shape.

    TIDL ends a sum or a mean with a Reshape too.
    """
    data, flat = flatten.inputs[0], flatten.outputs[0]
    source = subgraph.source_of(data)
    if source is None or not data.sole_consumer or _long_part(data) == _long_part(flat):
        return None
    if source.op not in ("Reshape", "ReduceMean", "ReduceSum"):
        return None
    reader = flat.sole_consumer
    feeds_product = reader and reader in subgraph.inside and reader.op in ("Gemm", "MatMul")
    if feeds_product and (source.op != "Reshape" or data.size in data.dims):
        return None  # A product makes a row of a sum, or of a column, by itself.
    return Hit("flatten-after-reshape", [flatten])


def _long_part(tensor: Tensor) -> tuple[int, ...]:
    """Return a shape without its leading 1s, which TIDL does not tell from missing axes."""
    return tuple(dropwhile(lambda size: size == 1, tensor.dims))


def _resize(resize: Node, subgraph: Subgraph) -> Hit | None:
    is_linear = resize.get("mode") != "nearest"
    before, after = resize.inputs[0].dims[-2:], resize.outputs[0].dims[-2:]
    # An axis of one element is copied, in any mode.
    changed = [(old, new) for old, new in zip(before, after, strict=True) if 1 < old != new]
    if not changed:
        return None
    if resize.get("coordinate_transformation_mode") == "align_corners":
        if is_linear or not all(_repeats_evenly(resize, old, new) for old, new in changed):
            return Hit("resize-align-corners", [resize])
        return None
    scales = resize_scales(resize)
    if is_linear and min(scales.get(-2, 1), scales.get(-1, 1)) > _LARGEST_SINGLE_RESIZE:
        return Hit("resize-in-steps", [resize])
    return None


def _repeats_evenly(resize: Node, old: int, new: int) -> bool:
    """Tell whether a nearest Resize with aligned corners picks the cells that TIDL picks."""
    rounding = _ROUNDINGS.get(resize.get("nearest_mode"))
    if rounding is None or new == 1:
        return new == 1
    # The two drift apart most in the first and the last input cell.
    repeats = max(new // old, 1)
    cells = np.array([repeats - 1, repeats, new - repeats - 1, new - repeats]).clip(0, new - 1)
    return bool((rounding(cells * (old - 1) / (new - 1)) == cells * old // new).all())


def _softmax_of_flattened_axes(softmax: Node, subgraph: Subgraph) -> Hit | None:
    """Before opset 13 a Softmax covers every axis from `axis` on. TIDL always takes one."""
    if softmax.opset >= _OPSET_OF_ONE_AXIS_SOFTMAX:
        return None
    dims = softmax.inputs[0].dims
    taken = softmax.attributes.get("axis", -1)
    meant = softmax.attributes.get("axis", 1)
    return None if math.prod(dims[meant:]) == dims[taken] else Hit("softmax-old-axis", [softmax])


def _softmax_pair(second: Node, subgraph: Subgraph) -> Hit | None:
    """Find two Softmaxes of several rows in a run. TIDL builds the second for a wrong shape."""
    data = second.inputs[0]
    first = subgraph.layers.making(subgraph.layers.original_of(data))
    if first is None or first.main.op != "Softmax" or data.size == data.dim(-1):
        return None
    pair = [first.main, second]
    return Hit("softmax-pair", pair) if all(axis_from_end(one) == -1 for one in pair) else None


CONDITIONS: dict[Condition, tuple[str, ...]] = {
    _constant_first: ("Div", "Sub"),
    _gate_of_other_part: ("Sigmoid",),
    _lost_activation: ("Relu", "Clip"),
    _norm_after_unsigned: ("LayerNormalization", "InstanceNormalization", "ReduceMean"),
    _open_clip: ("Clip",),
    _uneven_clip: ("Clip",),
    _pow_operand: ("Pow",),
    _slice_of_outer_axis: ("Slice", "Split"),
    _split_of_outer_axis: ("Split",),
    _dropped_flatten: ("Flatten",),
    _resize: ("Resize", "Upsample"),
    _softmax_of_flattened_axes: ("Softmax",),
    _softmax_pair: ("Softmax",),
}
