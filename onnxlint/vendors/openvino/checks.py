"""Check the limits that need arithmetic, under the names that the Intel profiles use."""

import math
from pathlib import Path

from onnxlint.errors import UnknownError
from onnxlint.model import dtypes, parameters, weights
from onnxlint.model.constancy import possible_bodies
from onnxlint.model.graph import Node, Tensor
from onnxlint.model.op_sets import COPIES
from onnxlint.targets.judge import Check
from onnxlint.targets.measures import Measure
from onnxlint.targets.schema import Limit
from onnxlint.targets.target import Target
from onnxlint.vendors.openvino import factors, frontend, kernels, mixed_types, patterns, ranks
from onnxlint.vendors.openvino.facts import OpenVinoFacts

WIDE_INTEGERS = ("int64", "uint64", "uint32")
_KEEPS_RANGE = (COPIES - {"Cast", "CastLike"}) | {"Gather", "Slice", "Split", "Trilu"}
"""These give no value outside the range of their first input, apart from 0."""
_INT64_INFINITY = 2**63 - 2
"""Exporters write a constant this far from 0, or further, to mean "no bound"."""
_GIVES_POSITIONS = frozenset({"ArgMax", "ArgMin", "NonZero", "Shape"})


def _windows(node: Node) -> list[parameters.Window]:
    """List the windows to check. There are none if `auto_pad` makes them all fit."""
    return [] if parameters.pads_to_same_size(node) else parameters.windows(node)


def _window_fits(node: Node, *_: object) -> str | None:
    shape = node.inputs[0].shape
    if shape is None:
        raise UnknownError(f"the shape of {node.inputs[0].name!r} is unknown")
    for window in _windows(node):
        length = shape[window.axis] if window.axis < len(shape) else None
        if isinstance(length, int) and not window.fits(length):
            return (
                f"window spans {window.span} elements on axis {window.axis}, "
                f"and the padded input has only {window.padded(length)}"
            )
    return None


def _window_leaves_padding(node: Node, *_: object) -> str | None:
    for window in _windows(node):
        pad = max(window.pad_before, window.pad_after)
        if pad >= window.span:
            return (
                f"pads axis {window.axis} by {pad}, "
                f"so a window of {window.span} lies wholly in the padding"
            )
    return None


def _element_counts(node: Node, *_: object) -> str | None:
    """Report a Reshape whose constant target shape cannot hold its input's elements."""
    data, operand = node.inputs[0], node.operand("shape")
    if data.shape is None or not operand or not operand.fixed:
        return None
    wanted = node.get("shape")
    if not isinstance(wanted, tuple) or 0 in data.shape or (node.get("allowzero") and 0 in wanted):
        return None
    counts = parameters.element_counts(data.shape, wanted, allow_zero=False)
    if counts.can_match:
        return None
    have, want = f"{counts.have:,}", f"{counts.want:,}"
    if counts.has_dynamic_axis:
        problem = f"no multiple of {have} elements is {want}, so the first inference fails"
    elif counts.has_free_axis:
        problem = f"{have} elements cannot become a multiple of {want}"
    else:
        problem = f"{have} elements cannot become {want}"
    return f"of {data.type} to {list(wanted)}: {problem}"


def _equal_parts(node: Node, *_: object) -> str | None:
    if "split" in node.attributes or node.operand("split") or not node.inputs[0].static:
        return None
    size, parts = node.inputs[0].dim(node.get("axis")), len(node.results)
    return f"cannot cut {size} into {parts} equal parts" if size % parts else None


def _fits_int32(node: Node, limit: Limit, target: Target) -> str | None:
    """Report an integer constant that changes when the plugin narrows it to int32."""
    wide = [tensor for tensor in node.inputs if tensor.dtype in WIDE_INTEGERS and tensor.fixed]
    if not wide or node.op in OpenVinoFacts.of(target).int64_bound_ops.value:
        return None
    for tensor in wide:
        for value in _extremes(tensor):
            if not dtypes.fits_int32(value) and abs(value) < _INT64_INFINITY:
                device = target.profile.device
                return f"has the constant {value:,}; the {device} computes {tensor.dtype} as int32"
    return None


def _extremes(tensor: Tensor) -> tuple[int, ...]:
    """Return values that bound a constant, even one that is too large to have been folded."""
    while tensor.known is None and (source := tensor.producer) and not tensor.constant:
        if source.op in _GIVES_POSITIONS:
            return ()
        if source.op == "Range":
            return int(source.get("start")), int(source.get("limit"))
        if source.op == "ConstantOfShape":
            return (int(weights.read(source.get("value"), Path()).item()),)
        if source.op not in _KEEPS_RANGE:
            break
        tensor = source.inputs[0]
    values = tensor.value
    return int(values.max(initial=0)), int(values.min(initial=0))


def _float_power(node: Node, limit: Limit, target: Target) -> str | None:
    """Report a Pow that the plugin would have to compute in integers."""
    base, exponent = node.inputs[:2]
    if _is_integer(base) and (_is_integer(exponent) or exponent.fixed):
        device = target.profile.device
        return f"has a base of type {base.dtype}, for which the {device} plugin has no kernel"
    return None


def _is_integer(tensor: Tensor) -> bool:
    if tensor.dtype is None:
        raise UnknownError(f"the type of {tensor.name!r} is unknown")
    return "int" in tensor.dtype


def _slope_covers_channels(node: Node, *_: object) -> str | None:
    data, slope = node.inputs[:2]
    channels = data.shape[1] if data.shape and data.rank > 2 else None
    if isinstance(channels, int) and slope.fixed and 1 < slope.size < channels:
        return f"has {slope.size} slopes for {channels} channels, and needs one or one for each"
    return None


def _vector_slope(node: Node, *_: object) -> str | None:
    data, slope = node.inputs[:2]
    if data.static and data.rank == 1 and not (slope.fixed and slope.size == 1):
        return "on a tensor of rank 1 takes only one constant slope"
    return None


def _one_used_output(node: Node, limit: Limit, target: Target) -> str | None:
    used = len(patterns.used_outputs(node))
    if used < 2 or len(possible_bodies(node)) == 1:
        return None
    device = target.profile.device
    return (
        f"has {used} outputs; in a model with only static shapes the {device} plugin finds just one"
    )


def _pooled_values_are_used(node: Node, limit: Limit, target: Target) -> str | None:
    if patterns.used_outputs(node) == [node.results[1]]:
        return f"is used only for its indices, which crashes the {target.profile.device} plugin"
    return None


def _no_empty_operand(node: Node, *_: object) -> str | None:
    if None in node.operands:
        return "has an input with an empty name, which OpenVINO cannot convert"
    return None


def _no_scalar(node: Node, *_: object) -> str | None:
    if any(t.shape == () and not t.constant for t in (*node.inputs, *node.outputs)):
        return "reads or gives a scalar, which the provider leaves to the CPU"
    return None


def _static_inputs(node: Node, limit: Limit, target: Target) -> str | None:
    if any(tensor.is_input and not tensor.static for tensor in node.inputs):
        device = target.profile.device
        return f"reads a dynamic input; on the {device}, {target.toolchain} needs static shapes"
    return None


def _unmerged_rank(node: Node) -> int | None:
    """Measure a MatMul's rank without the Reshapes around it, if OpenVINO removes them."""
    data = patterns.unmerged_product(node)
    return data.rank if data else None


def _reduced_count(node: Node) -> int:
    """Count the elements that a reduction turns into one. A dynamic axis counts as 1."""
    shape = node.inputs[0].shape or ()
    sizes = [shape[axis] for axis in parameters.axes_from_end(node)]
    return math.prod(size for size in sizes if isinstance(size, int))


MEASURES: dict[str, Measure] = {
    **frontend.MEASURES,
    **kernels.MEASURES,
    **mixed_types.MEASURES,
    "gives-model-output": lambda node: node.outputs[0].is_output,
    "matrix-count": lambda node: math.prod(node.inputs[1].dims[:-2]),
    "operand-count": lambda node: len(node.operands),
    # No built-in limit uses this one, but profiles of format 1 may.
    "stands-alone": lambda node: not node.producers and not node.consumers,
    "unmerged-rank": _unmerged_rank,
    "reduced-count": _reduced_count,
}

CHECKS: dict[str, Check] = {
    **factors.CHECKS,
    **frontend.CHECKS,
    **kernels.CHECKS,
    **ranks.CHECKS,
    "element-counts": _element_counts,
    "equal-parts": _equal_parts,
    "fits-int32": _fits_int32,
    "float-power": _float_power,
    "no-empty-operand": _no_empty_operand,
    "no-scalar": _no_scalar,
    "one-used-output": _one_used_output,
    "pooled-values-are-used": _pooled_values_are_used,
    "slope-covers-channels": _slope_covers_channels,
    "static-inputs": _static_inputs,
    "vector-slope": _vector_slope,
    "window-fits": _window_fits,
    "window-leaves-padding": _window_leaves_padding,
}
