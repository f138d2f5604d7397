"""Norms, written out or fused, and how each reads an input that is scaled."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from onnxlint.analysis.fp16.flow import RESHAPES, made_by, scalar, squared
from onnxlint.analysis.fp16.survey import Survey
from onnxlint.model.graph import Node, Tensor
from onnxlint.rewrites.expression import FLOATS, Op, Value, like, op

AIM = 4096
"""For the largest rescaled value. It leaves a headroom of 16 for inputs louder than the probes."""
_FUSED = (
    "LayerNormalization", "RMSNormalization", "InstanceNormalization", "GroupNormalization",
    "LpNormalization",
)  # fmt: skip
_LINEAR = RESHAPES | {"ReduceMean", "ReduceSum"}
_GUARDS = ("Add", "Max", "Clip")


@dataclass
class Norm:
    x: Tensor
    degrees: dict[Node, float]
    """Its nodes in order, each with the power of the input's scale that its output carries."""

    @property
    def output(self) -> Tensor:
        return next(reversed(self.degrees)).outputs[0]

    def reading(self, scaled: Value, scale: float) -> Value:
        """The same output, from `scaled`, which is `x * scale`."""
        y, previous = scaled, self.x
        for node, degree in self.degrees.items():
            if node.op in _FUSED:
                epsilon = node.get("epsilon")
                y = like(node, y, epsilon=epsilon and epsilon * scale**2)
            else:
                operands: list[Any] = [
                    y if t is previous else scaled if t and _is_copy(t, self.x) else t
                    for t in node.operands
                ]
                y = like(node, *operands)
            if node.op in _GUARDS:
                y = _guard(node, y, scale**degree)
            previous = node.outputs[0]
        return op("Mul", y, scale**-degree) if degree else y


def overflowing(found: Survey) -> set[Tensor]:
    """Without those that only feed a function which is flat by then, as GELU's cube does."""
    readings = found.overflow.readings if found.overflow else []
    return {reading.site.tensor for reading in readings if not _saturates(reading.site.tensor, 4)}


def _saturates(tensor: Tensor, steps: int) -> bool:
    return not tensor.is_output and all(
        node.op in ("Tanh", "Sigmoid", "Erf")
        or (steps and node.op in ("Mul", "Add") and _saturates(node.outputs[0], steps - 1))
        for node in tensor.consumers
    )


def norm_at(first: Node) -> Norm | None:
    """The norm that begins at this node: a square, a ReduceL2 or a fused one."""
    if first.kind in _FUSED:
        return Norm(first.inputs[0], {first: 0}) if len(first.outputs) == 1 else None
    x = first.inputs[0] if first.kind == "ReduceL2" else squared(first)
    if x is None or x.dtype not in FLOATS:
        return None
    node, degree = first, 1.0 if first.op == "ReduceL2" else 2.0
    degrees = {first: degree}
    while degree and (reader := (y := node.outputs[0]).sole_consumer):
        node = reader
        if node.outputs[0].dtype != x.dtype or (after := _degree(node, y, degree, x)) is None:
            break
        degrees[node] = degree = after
    is_summed = any(node.op.startswith("Reduce") for node in degrees)
    return Norm(x, degrees) if is_summed and abs(degree) <= 1 else None


def _degree(node: Node, y: Tensor, degree: float, x: Tensor) -> float | None:
    others = [tensor for tensor in node.inputs if tensor is not y]
    is_first, numbers = node.inputs[0] is y, [scalar(tensor) for tensor in others]
    match node.kind:
        case kind if kind in _LINEAR and is_first:
            return degree
        case "Add" | "Max" | "Clip" if None not in numbers and (is_first or node.op != "Clip"):
            return degree
        case "Sqrt":
            return degree / 2
        case "Pow" if is_first and numbers in ([0.5], [-0.5], [-1]):
            return degree * (numbers[0] or 0)
        case "Reciprocal":
            return -degree
        case "Mul" | "Div" if others:
            own = -degree if node.op == "Div" and not is_first else degree
            if _is_copy(others[0], x):
                return 0 if own == -1 and not (node.op == "Div" and is_first) else None
            return None if None in numbers else own
    return None


def _is_copy(tensor: Tensor, x: Tensor) -> bool:
    return original(tensor) is original(x)


def original(tensor: Tensor) -> Tensor:
    """Before any Cast to the same type, which exporters leave around norms."""
    while (cast := made_by(tensor, "Cast", "Identity")) and cast.inputs[0].dtype == tensor.dtype:
        tensor = cast.inputs[0]
    return tensor


def _guard(node: Node, y: Op, factor: float) -> Op:
    """With its epsilon scaled like the value that it guards."""
    y.operands = tuple(
        np.asarray(t.value * factor) if t in node.inputs and t.fixed else t for t in y.operands
    )
    y.parameters = {name: bound * factor for name, bound in y.parameters.items()}
    return y
