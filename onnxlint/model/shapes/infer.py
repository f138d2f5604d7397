"""Run ONNX's plain shape inference, which gives the shapes that vendors' importers see."""

import re
from contextlib import suppress
from functools import partial

import onnx
from msgspec import Struct, field

from onnxlint.errors import ModelError
from onnxlint.model.build import TypeFacts, type_facts
from onnxlint.model.graph import Shape
from onnxlint.model.shapes.contrib import OPS_WITH_STAND_INS, infer_with_contrib, needs_stand_ins
from onnxlint.model.shapes.pin import forget_shapes
from onnxlint.model.shapes.segments import ONNX_ERRORS
from onnxlint.model.shapes.sparse import infer_as_dense
from onnxlint.model.walk import HOLDERS, bodies, copied, declarations

EXACT_INFERENCE = frozenset({
    "Add", "And", "AveragePool", "Concat", "Conv", "DepthToSpace", "Div", "Equal", "Expand",
    "Flatten", "Gather", "Gemm", "Greater", "Less", "MatMul", "Max", "MaxPool", "Min", "Mul", "Or",
    "Pow", "Reshape", "Softmax", "Split", "Squeeze", "Sub", "Sum", "Transpose", "Unsqueeze",
    "Where",
})  # fmt: skip
"""If inference fails on one of these, no runtime can run it. On STFT, say, onnx is too strict."""
_SPECIAL_OPS = HOLDERS | OPS_WITH_STAND_INS


class StaleShape(Struct, frozen=True):
    """A shape that the file stores, and that its inputs and nodes contradict."""

    tensor: str
    stored: Shape
    actual: Shape
    is_traced: bool = False
    """Whether it fits one size of inputs that are dynamic in the file."""


class Inference(Struct):
    proto: onnx.ModelProto
    """The model with inferred shapes."""
    source: onnx.ModelProto
    """What it was inferred from: the model, without its stored shapes if those are wrong."""
    stale: list[StaleShape] = field(default_factory=list)
    mistyped: list[tuple[str, str, str]] = field(default_factory=list)
    """Tensors whose stored element type is wrong, with that type and the right one."""
    stale_source: onnx.ModelProto | None = None
    """The model with its stored shapes, if `stale` has some that `source` therefore lacks."""
    faultless: onnx.ModelProto | None = None
    """It is `source`, if `strict_error` is known to find nothing in that."""


_infer_strictly = partial(onnx.shape_inference.infer_shapes, check_type=True, strict_mode=True)


def infer(model: onnx.ModelProto) -> Inference:
    """Infer shapes on a copy. Stored ones fill the gaps, unless they contradict inference."""
    if _is_plain(model):
        with suppress(*ONNX_ERRORS):
            return Inference(_infer_strictly(model), model, faultless=model)
    try:
        return Inference(_run(model, strict=True), model)
    except ONNX_ERRORS as error:
        complaint = str(error)
    try:
        return _infer_despite(complaint, model)
    except ONNX_ERRORS as error:
        raise ModelError(f"invalid model: {explain(error)}") from None


def _is_plain(model: onnx.ModelProto) -> bool:
    """Tell whether onnx can take a model as it is, without anything that `_run` does for it."""
    if model.ir_version < 4 or model.graph.sparse_initializer:
        return False
    if not any(node.domain or node.op_type in _SPECIAL_OPS for node in model.graph.node):
        return True  # This one pass settles it for most models.
    return not any(map(bodies, model.graph.node)) and not needs_stand_ins(model)


def _infer_despite(complaint: str, model: onnx.ModelProto) -> Inference:
    """Infer without the stored shapes, to see whether they made the strict inference fail."""
    bare = copied(model)
    forget_shapes(bare)
    if "elem type differs" in complaint:
        _forget_types(bare.graph)
    found = Inference(_run(bare, strict=False), bare)
    stored = _facts(model)
    for (index, name), new in _facts(found.proto).items():
        old = stored.get((index, name), TypeFacts())
        if new.shape is not None and old.shape is not None and contradict(old.shape, new.shape):
            found.stale.append(StaleShape(name, old.shape, new.shape))
        if new.dtype and old.dtype and new.dtype != old.dtype:
            found.mistyped.append((name, old.dtype, new.dtype))
    if found.stale:
        found.stale_source = model
    if found.stale or found.mistyped:
        return found
    failing_op = re.search(r"op_type:(\w+)", complaint)
    if failing_op and failing_op[1] not in EXACT_INFERENCE:
        return Inference(_run(model, strict=False), model)  # The stored shapes were not at fault.
    return found


def _run(model: onnx.ModelProto, *, strict: bool) -> onnx.ModelProto:
    if model.ir_version >= 4:
        return infer_as_dense(model, partial(infer_with_contrib, strict=strict))
    # Below IR 4, onnx ignores an initializer that is not also an input. Runtimes do not.
    newer = copied(model)
    newer.ir_version = 4
    inferred = _run(newer, strict=strict)
    inferred.ir_version = model.ir_version
    return inferred


def _forget_types(graph: onnx.GraphProto) -> None:
    inferable = {name for node in graph.node if not node.domain for name in node.output}
    for info in (*graph.value_info, *graph.output):
        if info.name in inferable:
            info.ClearField("type")


def strict_error(model: onnx.ModelProto) -> str | None:
    """Return the first complaint of ONNX's strictest inference, if it has one."""
    try:
        infer_as_dense(model, _infer_strictly)
    except ONNX_ERRORS as error:
        return explain(error)
    return None


def explain(error: Exception) -> str:
    """Return the first of onnx's messages, without its tags."""
    text = re.sub(r"\[\w+Error\] ?|Inference error\(s\): ", "", str(error).strip())
    return text.partition("\n")[0][:300].rstrip(". ")


def _facts(model: onnx.ModelProto) -> dict[tuple[int, str], TypeFacts]:
    return {(index, info.name): type_facts(info.type) for index, info in declarations(model)}


def contradict(first: Shape, second: Shape) -> bool:
    """Tell whether two shapes cannot both be right. A dynamic size agrees with any other."""
    if len(first) != len(second):
        return True
    pairs = zip(first, second, strict=True)
    return any(isinstance(a, int) and isinstance(b, int) and a != b for a, b in pairs)
