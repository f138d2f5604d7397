"""ONNX's plain shape inference, which gives the shapes that vendors' importers see."""

import re
from dataclasses import dataclass

import onnx

from onnxlint.errors import ModelError
from onnxlint.model.build import type_facts
from onnxlint.model.contrib import infer_with_contrib
from onnxlint.model.graph import Shape
from onnxlint.model.pin import forget_shapes

_ERRORS = (
    onnx.shape_inference.InferenceError,
    onnx.checker.ValidationError,
    RuntimeError,
    ValueError,
)

EXACT_INFERENCE = frozenset({
    "Add", "And", "AveragePool", "Concat", "Conv", "DepthToSpace", "Div", "Equal", "Expand",
    "Flatten", "Gather", "Gemm", "Greater", "Less", "MatMul", "Max", "MaxPool", "Min", "Mul", "Or",
    "Pow", "Reshape", "Softmax", "Split", "Squeeze", "Sub", "Sum", "Transpose", "Unsqueeze",
    "Where",
})  # fmt: skip
"""Ops that no runtime can run when inference fails. For others, such as STFT, onnx is stricter."""


@dataclass(frozen=True)
class StaleShape:
    tensor: str
    stored: Shape
    actual: Shape


@dataclass
class Inference:
    proto: onnx.ModelProto
    source: onnx.ModelProto
    """What it was inferred from: the model, without its stored shapes if those are wrong."""
    stale: list[StaleShape]


def infer(model: onnx.ModelProto) -> Inference:
    """Stored shapes fill in what inference cannot find, unless they contradict it."""
    try:
        return Inference(infer_with_contrib(model, strict=True), model, [])
    except _ERRORS as error:
        failing = set(re.findall(r"op_type:(\w+)", str(error))[:1])
    bare = onnx.ModelProto()
    bare.CopyFrom(model)
    forget_shapes(bare)
    try:
        inferred = infer_with_contrib(bare, strict=False)
        stored = _shapes(model)
        stale = [
            StaleShape(name, stored[name], actual)
            for name, actual in _shapes(inferred).items()
            if name in stored and _contradict(stored[name], actual)
        ]
        if stored and failing and not stale and failing.isdisjoint(EXACT_INFERENCE):
            return Inference(infer_with_contrib(model, strict=False), model, [])
    except _ERRORS as error:
        raise ModelError(f"invalid model: {explain(error)}") from None
    return Inference(inferred, bare, stale)


def strict_error(model: onnx.ModelProto) -> str | None:
    try:
        onnx.shape_inference.infer_shapes(model, check_type=True, strict_mode=True)
    except _ERRORS as error:
        return explain(error)
    return None


def explain(error: Exception) -> str:
    """The first of onnx's messages, without its tags."""
    text = re.sub(r"\[\w+Error\] ?|Inference error\(s\): ", "", str(error).strip())
    return text.partition("\n")[0][:300].rstrip(". ")


def _shapes(model: onnx.ModelProto) -> dict[str, Shape]:
    return {
        info.name: shape
        for info in (*model.graph.value_info, *model.graph.output)
        if (shape := type_facts(info.type)[1]) is not None
    }


def _contradict(first: Shape, second: Shape) -> bool:
    return len(first) != len(second) or any(
        type(a) is type(b) is int and a != b for a, b in zip(first, second, strict=True)
    )
