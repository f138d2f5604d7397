"""Small valid models to put to the plugin: one op on a chosen tensor, or a random graph."""

import math
import random
from dataclasses import dataclass, field

import numpy as np
import onnx
from onnx import helper, numpy_helper

OPSET = 21


class UnsuitableError(Exception):
    """ONNX does not allow this op on this tensor."""


@dataclass(frozen=True)
class Value:
    name: str
    dtype: str
    shape: tuple

    @property
    def rank(self):
        return len(self.shape)

    @property
    def size(self):
        return math.prod(self.shape)


def declared(value):
    element = helper.np_dtype_to_tensor_dtype(np.dtype(value.dtype))
    return helper.make_tensor_value_info(value.name, element, value.shape)


@dataclass
class Builder:
    """Grows a graph, and lets ONNX's strict inference say what each new node gives."""

    rng: random.Random
    nodes: list = field(default_factory=list)
    inputs: list = field(default_factory=list)
    constants: list = field(default_factory=list)

    def input(self, dtype, shape):
        self.inputs.append(Value(f"in{len(self.inputs)}", dtype, tuple(shape)))
        return self.inputs[-1]

    def constant(self, values, dtype="int64"):
        array = np.array(values, dtype)
        self.constants.append(numpy_helper.from_array(array, f"c{len(self.constants)}"))
        return Value(self.constants[-1].name, dtype, array.shape)

    def weight(self, dtype, shape):
        return self.constant(np.arange(math.prod(shape)).reshape(shape) % 3 + 2, dtype)

    def operand(self, dtype, shape):
        return self.rng.choice([self.input, self.weight])(dtype, shape)

    def axis(self, x):
        if not x.rank:
            raise UnsuitableError
        return self.rng.randrange(x.rank)

    def add(self, op, *operands, outputs=1, **attributes):
        names = [f"t{len(self.nodes)}_{i}" for i in range(outputs)]
        operand_names = [operand.name if operand else "" for operand in operands]
        node = helper.make_node(op, operand_names, names, f"{op}{len(self.nodes)}", **attributes)
        try:
            inferred = onnx.shape_inference.infer_node_outputs(
                onnx.defs.get_schema(op, OPSET),
                node,
                {operand.name: declared(operand).type for operand in operands if operand},
                {constant.name: constant for constant in self.constants},
            )[names[0]].tensor_type
        except (onnx.shape_inference.InferenceError, onnx.checker.ValidationError) as error:
            raise UnsuitableError from error
        self.nodes.append(node)
        shape = [d.dim_value if d.HasField("dim_value") else None for d in inferred.shape.dim]
        dtype = helper.tensor_dtype_to_np_dtype(inferred.elem_type).name
        return Value(names[0], dtype, tuple(shape))

    def model(self, output, dynamic_axis=None):
        inputs = [declared(value) for value in self.inputs]
        result = declared(output)
        if dynamic_axis is not None:
            inputs[0].type.tensor_type.shape.dim[dynamic_axis].dim_param = "n"
            for dim in result.type.tensor_type.shape.dim:
                dim.Clear()
        graph = helper.make_graph(self.nodes, "graph", inputs, [result], self.constants)
        opsets = [helper.make_opsetid("", OPSET)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=10)


def require(condition):
    if not condition:
        raise UnsuitableError


def replaced(shape, axis, size):
    return (*shape[:axis], size, *shape[axis + 1 :])


def unary(op, **attributes):
    return lambda b, x: b.add(op, x, **attributes)


def along_axis(op):
    return lambda b, x: b.add(op, x, axis=b.axis(x))


def binary(op, **attributes):
    def step(b, x):
        shape = b.rng.choice([x.shape, x.shape, x.shape[-1:], ()])
        return b.add(op, x, b.operand(x.dtype, shape), **attributes)

    return step


def reduction(op):
    return lambda b, x: b.add(op, x, b.constant([b.axis(x)]), keepdims=b.rng.randrange(2))


def pool(op):
    def step(b, x):
        require(x.rank > 2)
        spatial = x.rank - 2
        kernel = [b.rng.choice([1, 2, 2, 3]) for _ in range(spatial)]
        return b.add(
            op,
            x,
            kernel_shape=kernel,
            strides=[b.rng.choice([1, 2])] * spatial,
            dilations=[b.rng.choice([1, 1, 1, 2])] * spatial,
            pads=[b.rng.randrange(k) for k in kernel] * 2,
            ceil_mode=b.rng.randrange(2),
        )

    return step


def convolution(op):
    def step(b, x):
        require(x.rank > 2)
        channels, spatial, kernel = x.shape[1], x.rank - 2, b.rng.choice([1, 3])
        group = b.rng.choice([1, channels])
        weight = b.weight(x.dtype, (channels, channels // group, *[kernel] * spatial))
        return b.add(op, x, weight, group=group, pads=[kernel // 2] * 2 * spatial)

    return step


def resize(mode):
    def step(b, x):
        require(x.rank)
        scaled = b.rng.choice([range(x.rank)[2:][-3:] or [0], [b.axis(x)]])
        scales = [2 if axis in scaled else 1 for axis in range(x.rank)]
        return b.add("Resize", x, None, b.constant(scales, "float32"), mode=mode)

    return step


def reshape(b, x):
    shape, left = [], x.size
    for _ in range(b.rng.choice([0, 1, 2, 3, 3, 4, 4, 5, 5, 6, 7])):
        shape.append(b.rng.choice([d for d in (2, 3, 4) if left % d == 0] or [1]))
        left //= shape[-1]
    return b.add("Reshape", x, b.constant([*shape, -1]))


def squeeze(b, x):
    require(1 in x.shape)
    axes = [b.constant([x.shape.index(1)])] if b.rng.randrange(2) else []
    return b.add("Squeeze", x, *axes)


def transpose(b, x):
    require(x.rank > 1)
    return b.add("Transpose", x, perm=b.rng.sample(range(x.rank), x.rank))


def matmul(b, x):
    require(x.rank)
    batch = b.rng.choice([(), x.shape[:-2]])
    return b.add("MatMul", x, b.operand(x.dtype, (*batch, x.shape[-1], 4)))


def gemm(b, x):
    require(x.rank == 2)
    return b.add("Gemm", x, b.operand(x.dtype, (4, x.shape[1])), b.weight(x.dtype, (4,)), transB=1)


def split(b, x):
    axis = b.axis(x)
    require(x.shape[axis] > 1)
    return b.add("Split", x, b.constant([1, x.shape[axis] - 1]), axis=axis, outputs=2)


def slice_(b, x):
    bounds = [0], [b.rng.choice([1, 2, 2**63 - 1])], [b.axis(x)], [b.rng.choice([1, 1, 2])]
    return b.add("Slice", x, *map(b.constant, bounds))


def pad(b, x):
    axis, mode = b.axis(x), b.rng.choice(["constant", "constant", "edge", "reflect", "wrap"])
    require(mode != "reflect" or x.shape[axis] > 1)
    return b.add("Pad", x, b.constant(replaced([0] * 2 * x.rank, axis, 1)), mode=mode)


def gather(b, x):
    indices = b.constant(np.zeros(b.rng.choice([(), (2,), (2, 2)])))
    return b.add("Gather", x, indices, axis=b.axis(x))


def scatter_elements(b, x):
    indices, updates = b.input("int64", x.shape), b.input(x.dtype, x.shape)
    mode = b.rng.choice(["none", "none", "add", "max"])
    return b.add("ScatterElements", x, indices, updates, axis=b.axis(x), reduction=mode)


def scatter_nd(b, x):
    require(x.rank)
    indices, updates = b.input("int64", (1, 1)), b.input(x.dtype, (1, *x.shape[1:]))
    return b.add("ScatterND", x, indices, updates, reduction=b.rng.choice(["none"] * 3 + ["add"]))


def channel_norm(op, parameters):
    def step(b, x):
        require(x.rank > 2)
        return b.add(op, x, *[b.weight(x.dtype, x.shape[1:2]) for _ in range(parameters)])

    return step


def layer_norm(b, x):
    require(x.rank)
    return b.add("LayerNormalization", x, b.weight(x.dtype, x.shape[-1:]))


def global_pool(op):
    def step(b, x):
        require(x.rank > 2)
        return b.add(op, x)

    return step


def depth_to_space(b, x):
    require(x.rank == 4 and x.shape[1] % 4 == 0)
    return b.add("DepthToSpace", x, blocksize=2, mode=b.rng.choice(["DCR", "CRD"]))


def quantized(b, x):
    scale, zero = b.constant(0.5, x.dtype), b.constant(0, b.rng.choice(["int8", "uint8"]))
    return b.add("DequantizeLinear", b.add("QuantizeLinear", x, scale, zero), scale, zero)


def cast(b, x):
    to = np.dtype(b.rng.choice(DTYPES))
    return b.add("Cast", x, to=helper.np_dtype_to_tensor_dtype(to))


UNARY = """Abs Neg Sign Relu LeakyRelu Elu Selu Sigmoid HardSigmoid HardSwish Tanh Gelu Mish Erf Exp
    Log Sqrt Reciprocal Floor Ceil Round Sin Softplus Softsign Not BitwiseNot IsNaN IsInf Identity
    NonZero"""
BINARY = "Add Sub Mul Div Pow Max Min Mod PRelu Equal Less GreaterOrEqual And Xor BitwiseAnd"
REDUCTIONS = "Sum Mean Max Min Prod L1 L2 LogSumExp SumSquare"
ALONG_AXIS = "Softmax LogSoftmax Hardmax ArgMax ArgMin Flatten LpNormalization"
DTYPES = ["float32", "float16", "float64", "int64", "int32", "int16", "int8", "uint8", "bool"]

STEPS = {
    **{op: unary(op) for op in UNARY.split()},
    **{op: binary(op) for op in BINARY.split()},
    **{op: along_axis(op) for op in ALONG_AXIS.split()},
    **{f"Reduce{name}": reduction(f"Reduce{name}") for name in REDUCTIONS.split()},
    **{f"Resize-{mode}": resize(mode) for mode in ("nearest", "linear", "cubic")},
    **{op: pool(op) for op in ("MaxPool", "AveragePool", "LpPool")},
    **{op: global_pool(op) for op in ("GlobalAveragePool", "GlobalMaxPool")},
    **{op: convolution(op) for op in ("Conv", "ConvTranspose")},
    "BatchNormalization": channel_norm("BatchNormalization", 4),
    "BitShift": binary("BitShift", direction="LEFT"),
    "Cast": cast,
    "Clip": lambda b, x: b.add("Clip", x, b.constant(0, x.dtype), b.constant(6, x.dtype)),
    "Concat": lambda b, x: b.add("Concat", x, b.operand(x.dtype, x.shape), axis=b.axis(x)),
    "CumSum": lambda b, x: b.add("CumSum", x, b.constant(b.axis(x))),
    "DepthToSpace": depth_to_space,
    "Expand": lambda b, x: b.add("Expand", x, b.constant([2, *x.shape])),
    "Gather": gather,
    "GatherElements": lambda b, x: b.add(
        "GatherElements", x, b.input("int64", x.shape), axis=b.axis(x)
    ),
    "GatherND": lambda b, x: b.add("GatherND", x, b.input("int64", (2, 1))),
    "Gemm": gemm,
    "InstanceNormalization": channel_norm("InstanceNormalization", 2),
    "LayerNormalization": layer_norm,
    "MatMul": matmul,
    "Mod-fmod": binary("Mod", fmod=1),
    "OneHot": lambda b, x: b.add("OneHot", x, b.constant(3), b.constant([0, 1], "float32")),
    "Pad": pad,
    "QuantizeLinear": quantized,
    "Reshape": reshape,
    "ScatterElements": scatter_elements,
    "ScatterND": scatter_nd,
    "Slice": slice_,
    "Split": split,
    "Squeeze": squeeze,
    "Tile": lambda b, x: b.add("Tile", x, b.constant(replaced([1] * x.rank, b.axis(x), 2))),
    "TopK": lambda b, x: b.add("TopK", x, b.constant([1]), axis=b.axis(x), outputs=2),
    "Transpose": transpose,
    "Trilu": lambda b, x: require(x.rank > 1) or b.add("Trilu", x),
    "Unsqueeze": lambda b, x: b.add("Unsqueeze", x, b.constant([b.rng.randint(0, x.rank)])),
    "Where": lambda b, x: b.add("Where", b.input("bool", x.shape), x, b.operand(x.dtype, x.shape)),
}


def single_op(step, dtype, rank, seed=0):
    """One step on an input of this type and rank. Raises UnsuitableError if ONNX forbids it."""
    builder = Builder(random.Random(seed))
    x = builder.input(dtype, (2, 4, 3, 4, 2, 3, 2, 2, 2)[:rank])
    return builder.model(STEPS[step](builder, x))


def random_graph(seed):
    """Two to six random steps, with skip connections; one graph in five has a dynamic axis.

    Returns the model, and the size at which that axis is valid, or None.
    """
    rng = random.Random(seed)
    builder = Builder(rng)
    rank = rng.choice([1, 2, 2, 3, 3, 3, 4, 4, 4, 4, 4, 5, 5, 6, 7])
    dtype = rng.choice(["float32"] * 12 + DTYPES)
    sizes = [1, 2, 3, 4, 4, 8, 16] if rank < 5 else [1, 2, 3, 4]
    values = [builder.input(dtype, [rng.choice(sizes) for _ in range(rank)])]
    length = rng.randint(2, 6)
    while len(values) <= length and None not in values[-1].shape:
        lists = builder.nodes, builder.inputs, builder.constants
        before = [len(items) for items in lists]
        try:
            result = STEPS[rng.choice(list(STEPS))](builder, values[-1])
            require(all(size is None or size > 0 for size in result.shape))
            alike = [v for v in values if (v.dtype, v.shape) == (result.dtype, result.shape)]
            if alike and rng.random() < 0.2:
                result = builder.add("Add", result, rng.choice(alike))
            values.append(result)
        except UnsuitableError:
            for items, count in zip(lists, before, strict=True):
                del items[count:]
    if rng.random() < 0.8:
        return builder.model(values[-1]), None
    axis = rng.randrange(rank)
    return builder.model(values[-1], axis), values[0].shape[axis]
