"""Find the nodes for which ONNX Runtime has no CPU kernel.

ONNX Runtime is slow to start, so it is asked only about unusual nodes. It gets each as a model of
its own, for which it creates a session and runs nothing.
"""

from collections.abc import Iterable, Sequence

import onnx

from onnxlint.model import dtypes
from onnxlint.model.graph import Node
from onnxlint.model.model import Model
from onnxlint.model.ort import installed, session

SECONDS = 20

_USUAL_FLOATS = frozenset({"float32", "float16"})
"""ONNX Runtime casts float16 to float32 where it has no kernel for it."""
INTEGER_OPS = frozenset({
    "Add", "Cast", "Concat", "ConstantOfShape", "Div", "Equal", "Expand", "Flatten", "Gather",
    "Identity", "Mul", "Range", "Reshape", "Shape", "Size", "Slice", "Split", "Squeeze", "Sub",
    "Tile", "Transpose", "Unsqueeze", "Where",
})  # fmt: skip
"""Shape arithmetic, which has a kernel for int64 from opset 11."""
FLOAT_OPS = (INTEGER_OPS - {"Equal"}) | {
    "Abs", "ArgMax", "AveragePool", "BatchNormalization", "Clip", "Conv", "ConvTranspose", "Cos",
    "DepthToSpace", "Erf", "Exp", "Floor", "Gemm", "GlobalAveragePool", "HardSigmoid", "HardSwish",
    "InstanceNormalization", "LayerNormalization", "LeakyRelu", "Log", "MatMul", "Max", "MaxPool",
    "Min", "Neg", "PRelu", "Pad", "Pow", "ReduceMax", "ReduceMean", "ReduceSum", "Relu", "Resize",
    "Sigmoid", "Sin", "Softmax", "Softplus", "Sqrt", "Tanh", "TopK",
}  # fmt: skip
"""Common ops that have a kernel for float32 at every opset."""
POSITION_OPS = frozenset(
    {"Abs", "Greater", "GreaterOrEqual", "Less", "LessOrEqual", "Max", "Min", "Neg"}
)
"""What transformers do with positions. These have a kernel for int64 from opset 12."""
BOOL_OPS = frozenset({
    "And", "Cast", "Concat", "Expand", "Flatten", "Gather", "Identity", "Not", "Or", "Reshape",
    "Shape", "Slice", "Squeeze", "Transpose", "Unsqueeze",
})  # fmt: skip
"""What transformers do with masks. These have a kernel for bool from opset 12."""
_USUAL_FROM_OPSET = (
    ("int64", INTEGER_OPS, 11),
    ("int64", POSITION_OPS, 12),
    ("bool", BOOL_OPS, 12),
)
_KNOWN_OPS = FLOAT_OPS | INTEGER_OPS | POSITION_OPS | BOOL_OPS
_USUAL_WORDS = {
    "auto_pad": {"NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID"},
    "coordinate_transformation_mode": {
        "align_corners", "asymmetric", "half_pixel", "pytorch_half_pixel",
    },
    "mode": {"CRD", "DCR", "constant", "edge", "linear", "nearest", "reflect"},
    "nearest_mode": {"ceil", "floor", "round_prefer_ceil", "round_prefer_floor"},
}  # fmt: skip


def missing_kernels(model: Model, nodes: Iterable[Node]) -> list[tuple[list[Node], str]]:
    """Group the nodes that the CPU cannot take, each group with why. Raises RuntimeFailedError."""
    groups: dict[tuple[object, ...], list[Node]] = {}
    for node in nodes:
        if _can_be_asked_about(node) and not is_usual(node):
            types = (t.dtype if t else None for t in (*node.operands, *node.results))
            attributes = (item.SerializeToString() for item in node.proto.attribute)
            groups.setdefault((node.kind, *types, *attributes), []).append(node)
    if not groups:
        return []
    models = [alone(group[0], model) for group in groups.values()]
    answers = session.ask(_create_sessions, models, seconds=SECONDS)
    return [(group, why) for group, why in zip(groups.values(), answers, strict=True) if why]


def is_usual(node: Node) -> bool:
    """Tell whether a node is sure to have a CPU kernel, so that ONNX Runtime need not be asked."""
    if node.opset < session.OLDEST_OPSET or node.kind not in _KNOWN_OPS:
        return False
    if not node.inputs:
        return False
    for name, value in node.attributes.items():
        if isinstance(value, str) and value not in _USUAL_WORDS.get(name, ()):
            return False
    pads, kernel = node.attributes.get("pads"), node.attributes.get("kernel_shape")
    if "Pool" in node.op and pads and kernel and max(pads) >= min(kernel):
        return False
    data = node.inputs[-1] if node.op == "Where" else node.inputs[0]
    types = {tensor.dtype for tensor in (*node.inputs, *node.outputs)}
    if not types.issubset({*_USUAL_FLOATS, "int64", "bool", None}):
        return False
    if data.dtype in _USUAL_FLOATS:
        return node.op in FLOAT_OPS
    return any(
        data.dtype == dtype and node.op in ops and node.opset >= oldest
        for dtype, ops, oldest in _USUAL_FROM_OPSET
    )


def _can_be_asked_about(node: Node) -> bool:
    is_defined = node.schema.since is not None or node.domain == "com.microsoft"
    is_typed = all(tensor.dtype and tensor.container == "tensor" for tensor in node.inputs)
    return is_defined and is_typed and not node.bodies


def alone(node: Node, model: Model, constants: Sequence[onnx.TensorProto] = ()) -> bytes:
    """Build a model of this one node. Its operands are inputs, unless they are in `constants`."""
    helper = onnx.helper
    stored = {constant.name for constant in constants}
    inputs = [
        helper.make_tensor_value_info(tensor.name, dtypes.CODES[tensor.dtype or ""], tensor.shape)
        for tensor in dict.fromkeys(node.inputs)
        if tensor.name not in stored
    ]
    outputs = [onnx.ValueInfoProto(name=tensor.name) for tensor in node.outputs]
    opsets = {"": model.opsets.get("", session.OLDEST_OPSET), node.domain: node.opset}
    proto = helper.make_model(
        helper.make_graph([node.proto], "node", inputs, outputs, constants),
        opset_imports=[helper.make_opsetid(*entry) for entry in opsets.items()],
        ir_version=session.IR_VERSION,
    )
    return proto.SerializeToString()


def _create_sessions(models: list[bytes]) -> list[str]:
    return [_kernel_error(model) for model in models]


def _kernel_error(model: bytes) -> str:
    """Say why no kernel can be created for a model of one node. The text is empty if one can."""
    ort = session.onnxruntime()
    native = ort.capi.onnxruntime_pybind11_state
    options = ort.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    try:
        installed.at_known_versions(
            lambda data: ort.InferenceSession(
                data, options, ["CPUExecutionProvider"], enable_fallback=False
            ),
            model,
        )
    except native.NotImplemented:
        return "it has no CPU kernel for these types at this opset"
    except (native.Fail, native.RuntimeException, native.InvalidArgument, native.InvalidGraph) as e:
        # Any other error is the loader's, which is asked about the whole graph.
        if "Exception during initialization" in str(e):
            return f"its CPU kernel refuses the attributes: {session.explain(e)}"
    return ""
