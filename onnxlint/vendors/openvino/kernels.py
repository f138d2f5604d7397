"""Find faults of single kernels, which show only if fusion leaves that kernel in place."""

from onnxlint.model.graph import Node, Tensor
from onnxlint.targets.judge import Check
from onnxlint.targets.measures import Measure
from onnxlint.targets.schema import Limit
from onnxlint.targets.target import Target
from onnxlint.vendors.openvino import patterns
from onnxlint.vendors.openvino.facts import OpenVinoFacts

# ActivationKernelOpt::Validate, in the plugin's activation_kernel_opt.cpp.
_VECTOR_WIDTH = 4
_HIGHEST_VECTOR_RANK = 5
# The integer ops behind the layers that fuse_activation_f lists, in prepare_primitive_fusing.cpp.
_ABSORBS_ACTIVATION = frozenset({
    "Add", "BitwiseAnd", "BitwiseOr", "BitwiseXor", "Cast", "CastLike", "Concat", "CumSum",
    "DepthToSpace", "Div", "Gather", "GatherElements", "GatherND", "Max", "MaxPool", "Min", "Mod",
    "Mul", "Neg", "ReduceMax", "ReduceMean", "ReduceMin", "ReduceProd", "Resize", "ReverseSequence",
    "ScatterElements", "ScatterND", "Slice", "SpaceToDepth", "Split", "Sub", "Transpose",
})  # fmt: skip
_ELEMENTWISE = frozenset({"Add", "Div", "Max", "Min", "Mod", "Mul", "Neg", "Sub"})
_KEEPS_LAYOUT = patterns.ACTIVATIONS | {"Softmax", "Pad", "Add", "Sub", "Mul", "Div"}


def _gets_vector_kernel(node: Node) -> bool:
    """Tell whether an activation runs by itself, in the kernel that takes four values at a time."""
    data = node.inputs[0]
    if data.rank > _HIGHEST_VECTOR_RANK or not data.static or data.size % _VECTOR_WIDTH:
        return False
    return not _is_absorbed(data)


def _is_absorbed(data: Tensor) -> bool:
    """Tell whether the kernel that writes this tensor also computes the activation after it."""
    for _ in range(patterns.LONGEST_FORMULA):
        source = data.producer
        if source is None or data.sole_consumer is None:
            return False
        if not patterns.is_view(source):
            if source.op in _ABSORBS_ACTIVATION:
                # The plugin puts a reshape of its own after a reduction that drops axes.
                return bool(source.get("keepdims", 1))
            if source.op not in patterns.ACTIVATIONS:
                return False
        data = source.inputs[0]
    return False


def _joins_arithmetic(node: Node) -> bool:
    """Tell whether an activation fuses into the elementwise arithmetic before it."""
    data = node.inputs[0]
    while data.sole_consumer and data.producer and patterns.is_view(data.producer):
        data = data.producer.inputs[0]
    source = data.producer
    if source is None or data.sole_consumer is None or source.kind not in _ELEMENTWISE:
        return False
    # The Sub of two variables was seen to build.
    return source.kind != "Sub" or any(operand.fixed for operand in source.inputs)


def _is_sole_reader_of_input(node: Node) -> bool:
    """Tell whether only this node reads a model input, so that it merges with its conversion."""
    data = node.inputs[0]
    while data.sole_consumer and data.producer and patterns.is_no_op(data.producer):
        data = data.producer.inputs[0]
    return data.is_input and data.sole_consumer is not None


def _stores_result(node: Node) -> bool:
    """Tell whether a Cast to a narrow type keeps a kernel that writes that type.

    A model output is always written. A Cast that is undone at once was seen to keep its kernel
    only where other layers stand both before and after the pair.
    """
    result = node.outputs[0]
    while result.sole_consumer and patterns.is_no_op(result.sole_consumer):
        result = result.sole_consumer.outputs[0]
    if result.is_output:
        return True
    back = result.sole_consumer
    if back is None or back.op != "Cast":
        return False
    return not node.inputs[0].is_input and not back.outputs[0].is_output


def _whole_words(node: Node, limit: Limit, target: Target) -> str | None:
    size, per_word = node.outputs[0].size, OpenVinoFacts.of(target).float4_per_word.value
    if size % per_word == 0:
        return None
    device = target.profile.device
    return f"gives {size} float4 elements; the {device} plugin writes only multiples of {per_word}"


def _no_joined_zero_points(node: Node, *_: object) -> str | None:
    """Find a QLinearConcat whose zero points OpenVINO's low-precision pass moves behind it.

    It does that along the channels, and along any axis if all parts are quantised alike.
    """
    # After the output's scale and zero point, the inputs come in threes.
    parts, scales, zero_points = node.inputs[2::3], node.inputs[3::3], node.inputs[4::3]
    if len(parts) < 2:
        return None
    joins_channels = node.get("axis") in (1, 1 - parts[0].rank)
    if not joins_channels and not (_are_equal(scales) and _are_equal(zero_points)):
        return None
    if all(part.is_input for part in parts):  # Nothing was quantised, so that pass does not run.
        return None
    if not any(zero_point.value.any() for zero_point in zero_points):
        return None
    return "joins parts whose zero points are not 0, which fails to compile in FP16"


def _are_equal(constants: tuple[Tensor, ...]) -> bool:
    return len({constant.value.tobytes() for constant in constants}) == 1


def _follows_resize(tensor: Tensor) -> bool:
    """Tell whether a tensor still has the layout that a Resize gave it."""
    source = tensor.producer
    for _ in range(patterns.LONGEST_FORMULA):
        if not source or source.op not in _KEEPS_LAYOUT:
            break
        if not all(operand.fixed for operand in source.inputs[1:]):
            return False
        source = source.inputs[0].producer
    return source is not None and source.op in ("Resize", "Upsample")


def _not_after_resize(node: Node, *_: object) -> str | None:
    """Find a node that the static path breaks by holding a rank-3 Resize's result at rank 4."""
    data = node.inputs[0]
    if data.rank != 3 or not _follows_resize(data):
        return None
    if "Conv" not in node.op:
        other = node.inputs[-1]
        if other.fixed or _follows_resize(other) or _broadcasts_when_shifted(data, other):
            return None
    return "fails to compile after a Resize at rank 3, in a model whose shapes are all static"


def _broadcasts_when_shifted(resized: Tensor, other: Tensor) -> bool:
    """Tell whether the plugin's misaligned shapes happen to broadcast.

    It lines the batch and the channels of the resized tensor up with the last two axes of the
    other operand, one place too far to the right.
    """
    pairs = zip(reversed(resized.dims[:2]), reversed(other.dims), strict=False)
    return all(first == second or 1 in (first, second) for first, second in pairs)


MEASURES: dict[str, Measure] = {
    "absorbed": lambda node: _is_absorbed(node.inputs[0]),
    "joins-arithmetic": _joins_arithmetic,
    "sole-reader-of-input": _is_sole_reader_of_input,
    "stores-result": _stores_result,
    "vector-kernel": _gets_vector_kernel,
}

CHECKS: dict[str, Check] = {
    "no-joined-zero-points": _no_joined_zero_points,
    "not-after-resize": _not_after_resize,
    "whole-words": _whole_words,
}
