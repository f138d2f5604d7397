"""Work out the types after ONNX Runtime's own ops, which ONNX's inference does not know.

Most have a stand-in: a standard op whose first output has the same type. ONNX infers that in
their place, both for a whole model and for one node. The others each have a rule here. Rules
serve only the resolved graph, since they need the true shapes of the inputs.
"""

from collections.abc import Callable
from itertools import zip_longest

import onnx
from msgspec import Struct

from onnxlint.errors import UnknownError
from onnxlint.model.build import type_facts
from onnxlint.model.graph import Dim, Node, Shape, Tensor
from onnxlint.model.schemas import schema_of
from onnxlint.model.shapes.segments import ONNX_ERRORS, infer_shapes
from onnxlint.model.walk import all_nodes, copied

Type = tuple[str | None, Shape | None]
"""An element type and a shape, either of which may be unknown."""
_UNKNOWN: Type = None, None
_MICROSOFT = "com.microsoft"
_EXPERIMENTAL_OPS_END = 10
"""The opset from which ONNX Runtime no longer has the experimental ops of early ONNX."""


class _StandIn(Struct, frozen=True):
    op: str
    inputs: tuple[int, ...] = (0,)
    """The positions of the real node's inputs that the stand-in takes."""
    attributes: tuple[str, ...] = ()
    opset: int = 19
    """The opset at which it is inferred alone. At 19, AveragePool has `dilations`."""

    def in_place_of(self, node: onnx.NodeProto) -> onnx.NodeProto:
        return onnx.NodeProto(
            name=node.name,
            op_type=self.op,
            input=[node.input[index] for index in self.inputs],
            output=node.output[:1],
            attribute=[item for item in node.attribute if item.name in self.attributes],
        )


class _CropStandIn(_StandIn, frozen=True):
    """Stands in for the experimental Crop, as a Slice whose bounds are attributes."""

    def in_place_of(self, node: onnx.NodeProto) -> onnx.NodeProto:
        given = {item.name: list(item.ints) for item in node.attribute}
        border, size = given.get("border", []), given.get("scale", [])
        proto = super().in_place_of(node)
        if len(border) != 4 or min(border + size) < 0 or max(border + size) > _TO_THE_END:
            return proto  # Without bounds, nothing is inferred.
        left, top, right, bottom = border
        if len(size) == 2:
            ends = [top + size[0], left + size[1]]
        else:
            ends = [-margin if margin else _TO_THE_END for margin in (bottom, right)]
        bounds = {"axes": [2, 3], "starts": [top, left], "ends": ends}
        proto.attribute.extend(onnx.helper.make_attribute(*item) for item in bounds.items())
        return proto


_TO_THE_END = 2**31 - 1
_IDENTITY = _StandIn("Identity")
_WINDOW = ("auto_pad", "dilations", "group", "kernel_shape", "pads", "strides")
_SKIP_NORMS = ("SkipLayerNormalization", "SkipSimplifiedLayerNormalization")
_LIKE_INPUT = (
    "BiasAdd", "BiasDropout", "BiasGelu", "BiasSoftmax", "FastGelu", "Gelu", "GroupNorm", "Inverse",
    "QLinearLeakyRelu", "QLinearSigmoid", "QLinearSoftmax", "QuickGelu", "RotaryEmbedding",
    "SkipGroupNorm", "Trilu", *_SKIP_NORMS,
)  # fmt: skip
_EXPERIMENTAL_LIKE_INPUT = (
    "Affine", "ImageScaler", "MeanVarianceNormalization", "ParametricSoftplus", "Scale",
    "ScaledTanh", "ThresholdedRelu",
)  # fmt: skip
_STAND_INS = {
    **{("", op): _IDENTITY for op in _EXPERIMENTAL_LIKE_INPUT},
    ("", "Crop"): _CropStandIn("Slice", opset=_EXPERIMENTAL_OPS_END - 1),
    **{(_MICROSOFT, op): _IDENTITY for op in _LIKE_INPUT},
    (_MICROSOFT, "FusedConv"): _StandIn("Conv", (0, 1), _WINDOW),
    (_MICROSOFT, "FusedGemm"): _StandIn("Gemm", (0, 1), ("transA", "transB")),
    (_MICROSOFT, "QLinearAdd"): _StandIn("Add", (0, 3)),
    (_MICROSOFT, "QLinearMul"): _StandIn("Mul", (0, 3)),
    (_MICROSOFT, "QLinearWhere"): _StandIn("Where", (0, 1, 4)),
    (_MICROSOFT, "QLinearGlobalAveragePool"): _StandIn("GlobalAveragePool"),
    (_MICROSOFT, "QLinearAveragePool"): _StandIn("AveragePool", (0,), (*_WINDOW, "ceil_mode")),
    ("", "SimplifiedLayerNormalization"): _IDENTITY,
    ("", "LayerNormalization"): _IDENTITY,  # ONNX Runtime has it before opset 17.
    ("", "GroupNormalization"): _IDENTITY,  # onnx infers that of opset 21 only from 1.24 on.
}
OPS_WITH_STAND_INS = {op for _, op in _STAND_INS}


def infer_with_contrib(model: onnx.ModelProto, *, strict: bool) -> onnx.ModelProto:
    """Return a copy of the model with inferred shapes. No values are propagated."""
    if not needs_stand_ins(model):
        return infer_shapes(model, strict=strict)
    disguised, opset = copied(model), _opset_of(model)
    for node in all_nodes(disguised.graph.node):
        if stand_in := _stand_in(node, opset):
            node.CopyFrom(stand_in.in_place_of(node))
    inferred = infer_shapes(disguised, strict=strict)
    for node, real in zip(all_nodes(inferred.graph.node), all_nodes(model.graph.node), strict=True):
        if node.op_type != real.op_type:
            node.CopyFrom(real)
    return inferred


def needs_stand_ins(model: onnx.ModelProto) -> bool:
    """Tell whether a model has an op that onnx infers only through a stand-in."""
    opset = _opset_of(model)
    return opset > 0 and any(_stand_in(node, opset) for node in all_nodes(model.graph.node))


def _opset_of(model: onnx.ModelProto) -> int:
    return next((item.version for item in model.opset_import if not item.domain), 0)


def _stand_in(node: onnx.NodeProto, opset: int) -> _StandIn | None:
    """Return the stand-in that can replace a node in its model, if there is one."""
    if node.op_type not in OPS_WITH_STAND_INS:  # This is the quickest test for most nodes.
        return None
    stand_in = _STAND_INS.get((node.domain, node.op_type))
    if stand_in is None or len(node.input) <= max(stand_in.inputs):
        return None
    if node.op_type == "Crop" and opset >= _EXPERIMENTAL_OPS_END:
        return None
    return None if _is_inferred_by_onnx(node, opset) or _is_channels_last_pool(node) else stand_in


def _is_inferred_by_onnx(node: onnx.NodeProto, opset: int) -> bool:
    native = schema_of(node.domain, node.op_type, opset).native
    if native is None:
        return False
    if (node.op_type, native.since_version) == ("GroupNormalization", 21):
        return native.has_type_and_shape_inference_function
    return True


def _is_channels_last_pool(node: onnx.NodeProto) -> bool:
    return "Pool" in node.op_type and any(
        item.name == "channels_last" and item.i for item in node.attribute
    )


def contrib_types(node: Node) -> list[Type]:
    """List the types of a node's results by position, as far as they can be told."""
    try:
        if stand_in := _STAND_INS.get((node.domain, node.op)):
            first = _infer_stand_in(node, stand_in)
            # The fourth result of a skip norm is the sum that it normalises.
            return [first, _UNKNOWN, _UNKNOWN, first] if node.op in _SKIP_NORMS else [first]
        if node.domain in ("", _MICROSOFT) and node.op in _RULES:
            return _RULES[node.op](node)
    except UnknownError:
        return []
    return []


def _infer_stand_in(node: Node, stand_in: _StandIn) -> Type:
    """Have ONNX infer the first result of one node from its stand-in."""
    operands = [_operand(node, index) for index in stand_in.inputs]
    data = operands[1] if stand_in.op == "Where" else operands[0]
    if stand_in is _IDENTITY:
        return data.dtype, data.shape
    is_channels_last = _is_channels_last_pool(node.proto)
    types = {}
    for tensor in operands:
        shape = tensor.shape
        if is_channels_last:
            batch, *plane, channels = _shape(tensor, least_rank=3)
            shape = batch, channels, *plane
        # Standard pools refuse 8-bit types, so ONNX is asked about floats, and only for the shape.
        code = onnx.TensorProto.BOOL if tensor.dtype == "bool" else onnx.TensorProto.FLOAT
        types[tensor.name] = onnx.helper.make_tensor_type_proto(code, shape)
    schema = onnx.defs.get_schema(stand_in.op, stand_in.opset)
    proto = stand_in.in_place_of(node.proto)
    try:
        found = onnx.shape_inference.infer_node_outputs(schema, proto, types)
    except ONNX_ERRORS:
        return data.dtype, None
    shape = type_facts(found.get(proto.output[0], onnx.TypeProto())).shape
    if is_channels_last and shape:
        batch, channels, *plane = shape
        shape = batch, *plane, channels
    return data.dtype, shape


# Nothing has checked these nodes against a schema, so the rules read them through these three.
def _operand(node: Node, index: int) -> Tensor:
    if (tensor := node.operand(index)) is None:
        raise UnknownError(f"{node.name!r} lacks input {index}")
    return tensor


def _shape(tensor: Tensor | None, least_rank: int = 1) -> Shape:
    if tensor is None or tensor.shape is None or tensor.rank < least_rank:
        raise UnknownError("an operand has no usable shape")
    return tensor.shape


def _integer(node: Node, name: str, least: int = 1) -> int:
    value = node.attributes.get(name)
    if not isinstance(value, int) or value < least:
        raise UnknownError(f"{node.name!r} has no valid {name}")
    return value


def _quantize(node: Node) -> list[Type]:
    zero_point = node.operand(2)
    return [(zero_point.dtype if zero_point else "uint8", _operand(node, 0).shape)]


def _dequantize(node: Node) -> list[Type]:
    data, scale = _operand(node, 0), _operand(node, 1)
    return [(scale.dtype, data.shape)]


def _quantized_mean(node: Node) -> list[Type]:
    data, axes = _operand(node, 0), node.attributes.get("axes", ())
    if data.shape is None or not isinstance(axes, tuple):
        return [(data.dtype, None)]
    if not all(isinstance(axis, int) and -data.rank <= axis < data.rank for axis in axes):
        return [(data.dtype, None)]
    reduced = [axis % data.rank for axis in axes] or range(data.rank)
    if node.get("keepdims", 1):
        shape = [1 if axis in reduced else size for axis, size in enumerate(data.shape)]
    else:
        shape = [size for axis, size in enumerate(data.shape) if axis not in reduced]
    return [(data.dtype, tuple(shape))]


def _fused_matmul(node: Node) -> list[Type]:
    *left_batch, rows, _ = _factor_shape(node, 0, "A")
    *right_batch, _, columns = _factor_shape(node, 1, "B")
    pairs = zip_longest(reversed(left_batch), reversed(right_batch), fillvalue=1)
    batch = [_broadcast(left, right) for left, right in pairs]
    return [(_operand(node, 0).dtype, (*reversed(batch), rows, columns))]


def _factor_shape(node: Node, index: int, letter: str) -> list[Dim]:
    """Return the shape of one factor of a FusedMatMul, after the transposes that it asks for."""
    dims = list(_shape(_operand(node, index), least_rank=2))
    if node.get(f"transBatch{letter}"):
        dims.insert(-1, dims.pop(0))
    if node.get(f"trans{letter}"):
        dims[-2], dims[-1] = dims[-1], dims[-2]
    return dims


def _broadcast(left: Dim, right: Dim) -> Dim:
    """Return the size that two sizes broadcast to, preferring a number to a name."""
    if left == 1:
        return right
    return right if isinstance(right, int) and right != 1 else left


def _projection(node: Node, width: Dim, dtype: str | None = None) -> Type:
    """Return the type of the first input, with another size on its last axis."""
    return dtype or _operand(node, 0).dtype, (*_shape(_operand(node, 0))[:-1], width)


def _integer_matmul(node: Node) -> list[Type]:
    return [_projection(node, _operand(node, 1).dim(-1), _operand(node, 2).dtype)]


def _attention(node: Node) -> list[Type]:
    sizes = node.get("qkv_hidden_sizes")
    width = sizes[-1] if sizes and isinstance(sizes, tuple) else _operand(node, 1).dim(1) // 3
    return [_projection(node, width), _present(node.operand(4))]


def _multi_head_attention(node: Node) -> list[Type]:
    query, value = _shape(_operand(node, 0)), node.operand(2)
    width = _shape(value)[2] if len(_shape(value)) == 3 else query[-1]
    return [_projection(node, width), _present(node.operand(6)), _present(node.operand(7))]


def _group_query_attention(node: Node) -> list[Type]:
    width, heads = _operand(node, 0).dim(-1), _integer(node, "num_heads")
    if node.operand(1) is None:  # The keys and values are packed after the queries.
        width = width // (heads + 2 * _integer(node, "kv_num_heads")) * heads
    return [_projection(node, width), _present(node.operand(3)), _present(node.operand(4))]


def _present(past: Tensor | None) -> Type:
    """Return the type of a new cache, which is the old one's with another sequence length."""
    if past is None or not past.shape:
        return _UNKNOWN
    return past.dtype, (*past.shape[:-2], None, past.shape[-1])


def _embedding(node: Node) -> list[Type]:
    tokens, table = _shape(_operand(node, 0)), node.operand(2)
    width = _shape(table, least_rank=2)[1]
    embedded = _operand(node, 2).dtype, (*tokens, width)
    return [embedded, ("int32", tokens[:1]), embedded]


def _quantized_concat(node: Node) -> list[Type]:
    parts = node.inputs[2::3]  # Each part is followed by its scale and its zero point.
    shape = list(_shape(_operand(node, 2)))
    axis = _integer(node, "axis", least=-len(shape))
    if not parts or axis >= len(shape):
        return []
    shape[axis] = sum(part.dim(axis) for part in parts) if all(p.static for p in parts) else None
    return [(parts[0].dtype, tuple(shape))]


def _dynamic_slice(node: Node) -> list[Type]:
    data = _operand(node, 0)
    shape = list(_shape(data))
    bounds = [tensor for tensor in node.operands[1:4] if tensor]
    if len(bounds) < 2 or not all(t.fixed and t.dtype in ("int32", "int64") for t in bounds):
        return [(data.dtype, (None,) * len(shape))]
    starts, ends, *rest = (tensor.value.ravel().tolist() for tensor in bounds)
    axes = rest[0] if rest else range(len(starts))
    for axis, start, end in zip(axes, starts, ends, strict=False):
        if not -len(shape) <= axis < len(shape):
            return []
        size = shape[axis]
        shape[axis] = len(range(size)[start:end]) if isinstance(size, int) else None
    return [(data.dtype, tuple(shape))]


_RULES: dict[str, Callable[[Node], list[Type]]] = {
    "Attention": _attention,
    "DequantizeLinear": _dequantize,
    "DynamicQuantizeMatMul": _integer_matmul,
    "DynamicSlice": _dynamic_slice,
    "EmbedLayerNormalization": _embedding,
    "FusedMatMul": _fused_matmul,
    "GroupQueryAttention": _group_query_attention,
    "MatMulIntegerToFloat": _integer_matmul,
    "MatMulNBits": lambda node: [_projection(node, _integer(node, "N"))],
    "MultiHeadAttention": _multi_head_attention,
    "QLinearConcat": _quantized_concat,
    "QLinearReduceMean": _quantized_mean,
    "QuantizeLinear": _quantize,
}
