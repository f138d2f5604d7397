"""Describe one layer of TIDL's optimised network, and the nodes that it was made from."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from onnxlint.analysis.layers import FusedLayer, kind_of
from onnxlint.model import affine
from onnxlint.model.graph import Node, Tensor
from onnxlint.model.op_sets import RESHAPES
from onnxlint.model.weights import Array
from onnxlint.vendors.tidl.operands import stored, variables, weights

Role = Literal[
    "conv", "deconv", "gemm", "matmul", "affine", "activation", "eltwise", "norm", "pool", "pad",
    "slice", "concat", "reduce", "reshape", "copy", "other",
]  # fmt: skip
"""What the optimiser takes a layer for. TIDL runs `affine` and `activation` as BatchNorm layers."""

ARITHMETIC = ("Add", "Sub", "Mul", "Div")
QUANTISERS = ("QuantizeLinear", "DequantizeLinear")
CHANNEL_AXIS = -3
"""TIDL counts axes from the end, so this is the channel axis at every rank."""

_ROLES: dict[str, Role] = {
    "Conv": "conv",
    "ConvTranspose": "deconv",
    "Gemm": "gemm",
    "MatMul": "matmul",
    "BatchNormalization": "affine",
    "Pad": "pad",
    "Concat": "concat",
    **dict.fromkeys((*ARITHMETIC, "Sum", "Max", "Min"), "eltwise"),
    **dict.fromkeys(("LayerNormalization", "InstanceNormalization"), "norm"),
    **dict.fromkeys(("MaxPool", "AveragePool", "GlobalAveragePool"), "pool"),
    **dict.fromkeys(("Slice", "Split"), "slice"),
    **dict.fromkeys(("ReduceMean", "ReduceSum"), "reduce"),
    **dict.fromkeys(RESHAPES, "reshape"),
    **dict.fromkeys(("Identity", "Dropout", "Cast", *QUANTISERS), "copy"),
}


@dataclass(eq=False, repr=False)
class TidlLayer(FusedLayer):
    """A layer of TIDL. Its `count` leaves out the layers that only hold its constants."""

    role: Role = "other"
    activations: list[str] = field(default_factory=list)
    """The functions that were fused to its end, in order: op names, `Gelu` or `Silu`."""
    steps: list[Node] = field(default_factory=list)
    """The affine steps that it consists of, or that were folded into its weights from behind."""
    prefolded: list[Node] = field(default_factory=list)
    """The affine steps before a Conv that were folded into its weights."""
    outline: list[Node] = field(default_factory=list)
    """The plain ops that TIDL took for this layer norm or GELU."""
    pad: Node | None = None
    """The Pad before a Conv or a pool that became its own padding."""
    constant_layers: list[int] = field(default_factory=list)
    """The number of elements of each constant that TIDL keeps in a layer of its own."""

    def is_constant(self, tensor: Tensor) -> bool:
        return stored(tensor) is not None

    @property
    def data(self) -> Tensor:
        """The first variable input of its first node, or else that node's first input."""
        first = self.nodes[0]
        return (variables(first) or first.inputs)[0]

    @property
    def changes_nothing(self) -> bool:
        """Whether it only repeats its input, so that TIDL drops it in a late pass."""
        return self.role in ("reshape", "copy") and self.data.shape == self.output.shape


def layer_for(node: Node) -> TidlLayer:
    """Make the layer that the importer starts with for one node."""
    kind = kind_of(node)
    role = _ROLES.get(node.op, "activation" if kind == "elementwise" else "other")
    if node.op in ARITHMETIC and _has_channel_constant(node):
        role = "affine"
    layer = TidlLayer(kind, node, [node], role=role)
    if role == "affine":
        layer.steps.append(node)
    elif role == "activation":
        layer.activations.append(node.op)
    return layer


def _has_channel_constant(node: Node) -> bool:
    """Tell whether one operand is a constant with one value, or with one for each channel."""
    constants, data = weights(node), variables(node)
    if len(constants) != 1 or len(data) != 1 or not constants[0].static:
        return False
    constant, shape = constants[0], data[0].shape or ()
    if constant.size == 1:
        return True
    if constant.rank < -CHANNEL_AXIS or len(shape) < -CHANNEL_AXIS:
        return False
    return constant.size == constant.dim(CHANNEL_AXIS) == shape[CHANNEL_AXIS]


def scale_and_offset(steps: list[Node]) -> tuple[Array, Array]:
    """Combine affine steps into `x * scale + offset`, with one value or one for each channel.

    As in TIDL, a Div scales by the inverse of its constant, on whichever side that is.
    It raises UnknownError if a constant cannot be read.
    """
    scale, offset = np.ones(1), np.zeros(1)
    with np.errstate(all="ignore"):
        for step in steps:
            factor, shift = _one_step(step)
            scale, offset = scale * factor, offset * factor + shift
    return scale, offset


def _one_step(step: Node) -> tuple[Array | float, Array | float]:
    values = [tensor.value.astype(np.float64).ravel() for tensor in weights(step)]
    if step.op == "BatchNormalization":
        return affine.of_batch_norm(step, values)
    if step.op == "Conv":  # A depthwise 1x1, whose bias is optional.
        return values[0], values[1] if len(values) > 1 else 0.0
    (constant,) = values
    return affine.of_arithmetic(step.op, constant, constant_first=bool(stored(step.inputs[0])))
