"""Check a node's constant indices, axes and counts against the tensor that they apply to.

Each check yields what ONNX Runtime's kernel refuses, and raises UnknownError where the graph does
not say.
"""

import math
from collections.abc import Iterator

from onnxlint.model import parameters
from onnxlint.model.graph import Node, Tensor
from onnxlint.model.op_sets import REDUCTIONS
from onnxlint.model.shapes.weight_checks import Check, differ, wrong_count, wrong_shape
from onnxlint.model.weights import Array


def _out_of_range(indices: Array, data: Tensor, axis: int) -> Iterator[str]:
    size = data.dim(axis)
    for index in (int(indices.max(initial=0)), int(indices.min(initial=0))):
        if not -size <= index < size:
            yield f"index {index} is outside axis {axis} of {data.type}"


def _missing_axes(data: Tensor, *axes: int) -> Iterator[str]:
    for axis in axes:
        if not -data.rank <= axis < data.rank:
            yield f"{data.type} has no axis {axis}"


def _not_a_list(node: Node, name: str) -> Iterator[str]:
    tensor = node.operand(name)
    if tensor and tensor.shape is not None and tensor.rank != 1:
        yield f"its {name} is {tensor.type}, and must have one dimension"


def _unknown_word(node: Node, name: str, *known: str) -> Iterator[str]:
    if (word := node.get(name)) not in known:
        yield f"its {name} is {word!r}, which ONNX does not define"


def _axis(node: Node) -> Iterator[str]:
    axis = node.get("axis")
    yield from _missing_axes(node.inputs[0], *(axis if isinstance(axis, tuple) else [axis]))


def _gather(node: Node) -> Iterator[str]:
    data, indices = node.inputs
    yield from _out_of_range(indices.value, data, node.get("axis"))


def _by_element(node: Node) -> Iterator[str]:
    """Check GatherElements or ScatterElements, which take one index for each element."""
    data, indices = node.inputs[:2]
    axis = node.get("axis")
    yield from _axis(node)
    yield from wrong_shape(indices, "index tensor", [None] * data.rank)
    if indices.shape is not None:
        yield from wrong_shape(node.operand("updates"), "update", indices.shape)
    if data.static and indices.static:
        for other, (size, count) in enumerate(zip(data.dims, indices.dims, strict=False)):
            if other != axis % data.rank and count > size:
                yield f"its indices {indices.type} are larger than {data.type} on axis {other}"
    yield from _out_of_range(indices.value, data, axis)


def _by_coordinates(node: Node) -> Iterator[str]:
    """Check GatherND or ScatterND, whose indices hold coordinates along their last axis."""
    data, indices = node.inputs[:2]
    first = node.get("batch_dims", 0)
    depth = indices.dim(-1)
    if first + depth > data.rank:
        yield f"its indices have {depth} coordinates, which is too many for {data.type}"
    if indices.shape and data.shape:
        wanted = (*indices.shape[:-1], *data.shape[depth:])
        yield from wrong_shape(node.operand("updates"), "update", wanted)
    coordinates = indices.value
    for position in range(depth):
        yield from _out_of_range(coordinates[..., position], data, first + position)


def _top_k(node: Node) -> Iterator[str]:
    data, axis = node.inputs[0], node.get("axis")
    yield from wrong_shape(node.operand("K"), "k", [1])
    k = node.attributes["k"] if "k" in node.attributes else int(node.inputs[1].value.flat[0])
    if k < 0 or k > data.dim(axis):
        yield f"k is {k}, and axis {axis} of {data.type} has {data.dim(axis)} values"


def _clip(node: Node) -> Iterator[str]:
    for name in ("min", "max"):
        yield from wrong_count(node.operand(name), name, 1)


def _pad(node: Node) -> Iterator[str]:
    yield from _unknown_word(node, "mode", "constant", "edge", "reflect", "wrap")
    data, pads = node.inputs[0], node.get("pads")
    yield from wrong_count(node.operand("constant_value"), "constant_value", 1)
    axes = node.get("axes") or range(data.rank)
    if not isinstance(pads, tuple) or isinstance(axes, int):
        return
    if len(pads) != 2 * len(axes):
        yield f"it has {len(pads)} pads for {len(axes)} axes"
        return
    for axis, before, after in zip(axes, pads, pads[len(axes) :], strict=False):
        if node.get("mode") == "reflect" and max(before, after) >= data.dim(axis):
            yield f"a reflection of {max(before, after)} is too wide for axis {axis} of {data.type}"
        if before + after < 0 and data.dim(axis) + before + after < 0:
            yield f"its pads cut {-before - after} values from axis {axis} of {data.type}"


def _resize(node: Node) -> Iterator[str]:
    if node.op == "Resize":
        yield from _unknown_word(node, "mode", "nearest", "linear", "cubic")
    data, scales = node.inputs[0], node.get("scales")
    if not scales and (sizes := node.operand("sizes")) and data.size:
        least = int(sizes.value.min(initial=1))
        if least < 1 and node.get("keep_aspect_ratio_policy") != "not_smaller":
            yield f"it has the size {least}, and sizes must be above 0"
    if not scales or not isinstance(scales, tuple):
        return
    if len(scales) != len(node.get("axes") or range(data.rank)):
        yield f"it has {len(scales)} scales for {data.type}"
    if min(scales) <= 0:
        yield f"it has the scale {min(scales):g}, and scales must be above 0"


def _slice(node: Node) -> Iterator[str]:
    for name in ("starts", "ends"):
        yield from _not_a_list(node, name)
    if (steps := node.operand("steps")) and not steps.value.all():
        yield "one of its steps is 0"


def _split(node: Node) -> Iterator[str]:
    yield from _not_a_list(node, "split")
    data, sizes, axis = node.inputs[0], node.get("split"), node.get("axis")
    if isinstance(sizes, tuple) and sizes and (min(sizes) < 0 or sum(sizes) != data.dim(axis)):
        yield f"axis {axis} of {data.type} cannot be split into {list(sizes)[:12]}"
    if (count := node.attributes.get("num_outputs", 0)) > 0:
        part = math.ceil(data.dim(axis) / count)
        if part * (count - 1) > data.dim(axis):
            yield f"axis {axis} of {data.type} is too short for {count - 1} parts of {part}"


def _unsqueeze(node: Node) -> Iterator[str]:
    if (axes := node.operand("axes")) and axes.rank > 1:
        yield f"its axes are {axes.type}, and must have at most one dimension"


def _global_pool(node: Node) -> Iterator[str]:
    if node.inputs[0].rank < 3:
        yield f"{node.inputs[0].type} has no axis to pool after the batch and the channels"


def _range(node: Node) -> Iterator[str]:
    if not node.inputs[2].value.all():
        yield "its delta is 0"


def _blocks(node: Node) -> Iterator[str]:
    data, block = node.inputs[0], node.get("blocksize")
    if block < 1:
        return
    if node.op == "DepthToSpace":
        remainder = data.dim(1) % block**2
    else:
        remainder = data.dim(2) % block or data.dim(3) % block
    if remainder:
        yield f"{data.type} cannot be divided into blocks of {block}"


def _grid_sample(node: Node) -> Iterator[str]:
    data, grid = node.inputs
    if data.shape and data.rank > 2:
        axes = data.rank - 2
        yield from wrong_shape(grid, "grid", [data.shape[0], *[None] * axes, axes])


def _integer_division(node: Node) -> Iterator[str]:
    divisor = node.inputs[1]
    if "int" in (divisor.dtype or "") and not divisor.value.all():
        yield "it divides integers by 0"


def _matmul(node: Node) -> Iterator[str]:
    left, right = node.inputs
    if not left.shape or not right.shape:
        return
    right_depth = right.shape[-2] if right.rank > 1 else right.shape[0]
    if differ(left.shape[-1], right_depth):
        yield f"{left.type} cannot be multiplied by {right.type}"


def _reduction(node: Node) -> Iterator[str]:
    yield from _not_a_list(node, "axes")
    if node.inputs[0].rank:
        yield from _missing_axes(node.inputs[0], *parameters.given_axes(node))


def _transpose(node: Node) -> Iterator[str]:
    data, perm = node.inputs[0], node.get("perm")
    if perm and len(perm) != data.rank:
        yield f"its perm has {len(perm)} axes, and {data.type} has {data.rank}"


def _modulo(node: Node) -> Iterator[str]:
    if "float" in (node.inputs[0].dtype or "") and node.opset < 28 and not node.get("fmod"):
        yield "it takes floats only with fmod=1"
    yield from _integer_division(node)


def _roi_align(node: Node) -> Iterator[str]:
    data, regions, images = node.inputs
    yield from wrong_shape(regions, "list of regions", [None, 4])
    for index in (int(images.value.min()), int(images.value.max())):
        if not 0 <= index < data.dim(0):
            yield f"batch index {index} is outside {data.type}"


def _suppression(node: Node) -> Iterator[str]:
    boxes, scores = node.inputs[:2]
    yield from wrong_shape(boxes, "list of boxes", [None, None, 4])
    if boxes.shape and boxes.rank == 3:
        yield from wrong_shape(scores, "list of scores", [boxes.shape[0], None, boxes.shape[1]])


def _affine_grid(node: Node) -> Iterator[str]:
    axes = node.inputs[1].dim(0) - 2
    yield from wrong_shape(node.inputs[0], "theta", [None, axes, axes + 1])


def _reverse_sequence(node: Node) -> Iterator[str]:
    data, lengths = node.inputs
    yield from wrong_shape(lengths, "sequence_lens", [data.dim(node.get("batch_axis"))])


INDEX_CHECKS: dict[str, Check] = {
    **dict.fromkeys(("CumSum", "Hardmax", "LogSoftmax", "LpNormalization", "Softmax"), _axis),
    **dict.fromkeys(("GatherElements", "Scatter", "ScatterElements"), _by_element),
    **dict.fromkeys(("GatherND", "ScatterND"), _by_coordinates),
    **dict.fromkeys(("DepthToSpace", "SpaceToDepth"), _blocks),
    **dict.fromkeys(("GlobalAveragePool", "GlobalLpPool", "GlobalMaxPool"), _global_pool),
    **dict.fromkeys(("Resize", "Upsample"), _resize),
    **dict.fromkeys(REDUCTIONS, _reduction),
    "AffineGrid": _affine_grid,
    "Clip": _clip,
    "Div": _integer_division,
    "Gather": _gather,
    "Gelu": lambda node: _unknown_word(node, "approximate", "none", "tanh"),
    "GridSample": _grid_sample,
    "MatMul": _matmul,
    "Mod": _modulo,
    "NonMaxSuppression": _suppression,
    "Pad": _pad,
    "Range": _range,
    "Reshape": lambda node: _not_a_list(node, "shape"),
    "ReverseSequence": _reverse_sequence,
    "RoiAlign": _roi_align,
    "Slice": _slice,
    "Split": _split,
    "Squeeze": lambda node: _not_a_list(node, "axes"),
    "TopK": _top_k,
    "Transpose": _transpose,
    "Unsqueeze": _unsqueeze,
}
