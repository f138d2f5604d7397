"""For each rewrite of a node, a function that draws a random model which it may match."""

import math

import numpy as np
import onnx

from onnxlint.model import dtypes


class Draw:
    """Builds one model. An operand is a name, or an array that becomes an initializer."""

    def __init__(self, seed):
        self.random = np.random.default_rng(seed)
        self.graph = onnx.GraphProto(name="g")
        self.feed = {}
        self.opset = self.pick(13, 17, 18, 21)

    def pick(self, *choices):
        return choices[self.random.integers(len(choices))]

    def int(self, low, high):
        return int(self.random.integers(low, high + 1))

    def ints(self, count, low, high):
        return [self.int(low, high) for _ in range(count)]

    def dims(self, least=1, most=4):
        return self.ints(self.int(least, most), 1, 4)

    def axis(self, dims):
        return self.int(-len(dims), len(dims) - 1)

    def axes(self, dims):
        chosen = self.random.permutation(len(dims))[: self.int(1, len(dims))]
        return [int(axis) - self.pick(0, len(dims)) for axis in chosen]

    def values(self, dims, dtype="float32"):
        if np.dtype(dtype).kind == "f":
            return np.asarray(self.random.normal(0, 3, dims), dtype)
        return np.asarray(
            self.random.integers(-9, 9, dims) * (self.random.random(dims) < 0.6)
        ).astype(dtype)

    def input(self, dims, dtype="float32", dynamic=(), value=None):
        name = f"x{len(self.feed)}"
        self.feed[name] = self.values(dims, dtype) if value is None else value.astype(dtype)
        shape = [f"n{axis}" if axis in dynamic else size for axis, size in enumerate(dims)]
        self.graph.input.append(
            onnx.helper.make_tensor_value_info(name, dtypes.CODES[dtype], shape)
        )
        return name

    def node(self, op, *operands, outputs=1, **parameters):
        """A parameter is an attribute or an input, as the opset has it."""
        formal = [one.name for one in onnx.defs.get_schema(op, self.opset).inputs]
        inputs = dict(enumerate(operands))
        for name in parameters.keys() & formal:
            inputs[formal.index(name)] = parameters.pop(name)
        count = max(index for index, operand in inputs.items() if operand is not None) + 1
        names = [self.name_of(inputs.get(index)) for index in range(count)]
        results = [f"y{len(self.graph.node)}_{index}" for index in range(outputs)]
        self.graph.node.append(onnx.helper.make_node(op, names, results, **parameters))
        return results[0]

    def name_of(self, operand):
        if operand is None or isinstance(operand, str):
            return operand or ""
        name = f"c{len(self.graph.initializer)}"
        array = np.asarray(operand)
        array = array.astype(np.float32) if array.dtype == float else array
        self.graph.initializer.append(onnx.numpy_helper.from_array(array, name))
        return name

    def model(self, ir_version=10):
        if not self.graph.output:
            self.graph.output.extend(
                onnx.ValueInfoProto(name=y) for y in self.graph.node[-1].output
            )
        opsets = [onnx.helper.make_opsetid("", self.opset)]
        return onnx.helper.make_model(self.graph, ir_version=ir_version, opset_imports=opsets)


def padding(d, kernel):
    pads = [d.int(0, size - 1) for size in kernel * 2]
    return d.pick(
        {},
        {"pads": pads},
        {"pads": pads},
        {"auto_pad": d.pick("VALID", "SAME_UPPER", "SAME_LOWER")},
    )


def conv(d, kernel, strides=None, op="Conv", dilated=True, **more):
    group, inputs, outputs = d.ints(3, 1, 2)
    x = d.input([d.int(1, 2), group * inputs, *(2 * size + d.int(0, 5) for size in kernel)])
    channels = [group * outputs, inputs] if op == "Conv" else [group * inputs, outputs]
    strides = strides or d.ints(len(kernel), 1, 3)
    dilations = d.pick(None, d.ints(len(kernel), 1, 2)) if dilated else None
    bias = d.pick(None, d.values([group * outputs]))
    weights = d.values([*channels, *kernel])
    d.node(
        op,
        x,
        weights,
        bias,
        group=group,
        strides=strides,
        dilations=dilations,
        **padding(d, kernel),
        **more,
    )


def pool(d, op, kernel, strides, **more):
    x = d.input([1, 2, *(size + d.int(0, 9) for size in kernel)])
    d.node(
        op,
        x,
        kernel_shape=kernel,
        strides=strides,
        ceil_mode=d.int(0, 1),
        **padding(d, kernel),
        **more,
    )


def resize(d, dims, target, mode, dynamic=False):
    coordinates = d.pick("asymmetric", "half_pixel", "pytorch_half_pixel", "align_corners")
    rounding = d.pick("floor", "ceil", "round_prefer_floor", "round_prefer_ceil")
    name, given = d.pick(
        ("sizes", np.array(target)), ("scales", np.divide(target, dims, dtype="float32"))
    )
    x = d.input(dims)
    if dynamic:
        given = d.input([len(dims)], given.dtype.name, value=given)
    d.node(
        "Resize",
        x,
        mode=mode,
        coordinate_transformation_mode=coordinates,
        nearest_mode=rounding,
        **{name: given},
    )


def shuffle(d, dims, split, order, result):
    x = d.node("Reshape", d.input(dims), split)
    d.node("Reshape", d.node("Transpose", x, perm=order), result)


def drop_no_op(d):
    dims = d.dims()
    x = d.node("Relu", d.input(dims))
    y = d.pick(
        lambda: d.node(d.pick("Identity", "Dropout"), x),
        lambda: d.node("Cast", x, to=d.pick(1, 1, 6)),
        lambda: d.node("Expand", x, d.pick(dims, [2, *dims])),
        lambda: d.node("Concat", *[x] * d.int(1, 2), axis=0),
        lambda: d.node("ReduceSum", d.input(dims), noop_with_empty_axes=d.pick(1, 1, 0)),
        lambda: d.node("Resize", x, scales=[d.pick(1.0, 1.0, 1.2)] * len(dims)),
    )()
    if d.pick(True, False):
        d.node("Add", y, y)


def explicit_pads(d):
    kernel = d.ints(2, 1, 4)
    if (op := d.pick("Conv", "ConvTranspose", "MaxPool", "AveragePool")).startswith("Conv"):
        conv(d, kernel, op=op)
    else:
        pool(d, op, kernel, d.ints(2, 1, 3))


def clear_ceil_mode(d):
    d.opset = d.pick(d.opset, 22)  # From there on, a window that begins in the padding is ignored.
    op, kernel = d.pick("MaxPool", "AveragePool"), d.ints(2, 2, 4)
    x = d.input([1, 2, *(size + d.int(0, 9) for size in kernel)])
    padded = d.pick({}, {"pads": d.ints(4, 0, 1)}, {"auto_pad": "SAME_UPPER"})
    more = {"count_include_pad": d.int(0, 1)} if op == "AveragePool" else {}
    d.node(op, x, kernel_shape=kernel, strides=d.ints(2, 1, 2), ceil_mode=1, **padded, **more)


def norm_lower_rank(d):
    x = d.input([d.int(1, 2), 4, *d.ints(3, 2, 4)], dynamic=d.pick((), (0, 3)))
    if d.opset == 21:
        d.node("GroupNormalization", x, d.values([4]), d.values([4]), num_groups=2)
    else:
        d.node("InstanceNormalization", x, d.values([4]), d.values([4]))


def full_norm_parameters(d):
    d.opset, dims = d.pick(17, 21), d.ints(3, 2, 4)
    shape = d.pick([1], [1, 1, dims[2]])
    bias = d.pick(None, d.values(shape))
    d.node("LayerNormalization", d.input(dims), d.values(shape), bias, axis=d.pick(-1, 1))


def drop_blank_names(d):
    if d.int(0, 1):
        d.node("Gemm", d.input([2, 3]), d.values([3, 4]))
        d.graph.node[-1].input.append("")
    else:
        y = d.node("MaxPool", d.input([1, 2, 4, 4]), kernel_shape=d.ints(2, 1, 3))
        d.graph.node[-1].output.append("")
        d.graph.output.add(name=y)


def drop_noop_flag(d):
    d.opset, dims = d.pick(18, 21), d.dims()
    op = d.pick("ReduceSum", "ReduceMean")
    d.node(op, d.input(dims), axes=d.axes(dims), keepdims=d.int(0, 1), noop_with_empty_axes=1)


def max_pool_steps(d):
    pool(d, "MaxPool", [d.int(4, 13)] * 2, [d.pick(1, 1, 2, 2, 3, 4, 8)] * 2)


def global_pool_steps(d):
    op = d.pick("GlobalAveragePool", "GlobalMaxPool", "AveragePool", "MaxPool")
    dims = d.dims(3, 5)
    d.node(op, d.input(dims), kernel_shape=None if op.startswith("Global") else dims[2:])


def reduce_steps(d):
    op, dims = d.pick("ReduceMean", "ReduceSum", "ReduceMax", "ReduceMin"), d.dims()
    axes = d.pick(None, d.axes(dims), [2, 3] if len(dims) == 4 else d.axes(dims))
    d.node(op, d.input(dims), axes=axes, keepdims=d.pick(None, 0, 1))


def slice_steps(d):
    dims = d.ints(d.int(1, 4), 4, 9)
    axes = d.axes(dims)
    starts, ends = (
        [d.pick(0, 1, 2, -3, -99) for _ in axes],
        [d.pick(3, -1, 99, 2**62) for _ in axes],
    )
    steps = d.pick(None, d.ints(len(axes), 1, 4))
    d.node(
        "Slice", d.input(dims), starts=starts, ends=ends, axes=d.pick(axes, axes, None), steps=steps
    )


def softmax_last_axis(d):
    d.opset, dims = d.pick(11, 13), d.dims(2, 5)
    d.node(
        d.pick("Softmax", "LogSoftmax"),
        d.input(dims),
        axis=d.pick(None, d.axis(dims), d.axis(dims)),
    )


def plain_gemm(d):
    (m, k, n), (left, right) = d.ints(3, 1, 4), d.ints(2, 0, 1)
    b = d.pick(d.values, d.input)([n, k] if right else [k, n])
    c = d.pick(lambda _: None, d.values, d.input)(d.pick([n], [1, n], [m, 1], [m, n], []))
    factors = {"alpha": d.pick(1.0, 0.3), "beta": d.pick(1.0, 0.0, -2.0)}
    d.node("Gemm", d.input([k, m] if left else [m, k]), b, c, transA=left, transB=right, **factors)


def flat_matmul(d):
    dims = d.dims()
    d.node("MatMul", d.input(dims), d.values([dims[-1], *d.dims(0, 1)]))


def gather_as_slices(d):
    dims = d.dims()
    axis = d.axis(dims)
    indices = d.random.integers(-dims[axis], dims[axis], d.dims(0, 2))
    d.node("Gather", d.input(dims), indices, axis=axis)


def split_as_slices(d):
    dims, parts = d.dims(), d.dims()
    dims[axis := d.axis(dims)] = sum(parts)
    d.node("Split", d.input(dims), split=parts, axis=axis, outputs=len(parts))


def concat_on_channels(d):
    dims, parts = d.dims(1, 5), []
    axis = d.axis(dims)
    for make in (d.input, d.pick(d.input, d.values), d.input):
        dims[axis] = d.int(1, 3)
        parts.append(make(dims))
    d.node("Concat", *parts, axis=axis)


def conv_2d(d):
    if d.pick(True, True, False):
        conv(d, [d.int(1, 6)])
    else:
        pool(d, "MaxPool", [d.int(2, 3)], [d.int(1, 2)])


def conv_square_kernel(d):
    conv(d, d.ints(2, 1, 6))


def conv_then_subsample(d):
    conv(d, d.ints(2, 1, 7), d.ints(2, 1, 4))


def conv_tiles(d):
    conv(d, [d.pick(1, 4, 9, 11), d.int(4, 13)], dilated=False)


def sub_pixel_conv(d):
    stride = d.int(1, 4)
    extra = d.pick(None, d.ints(2, 0, stride - 1))
    conv(d, d.ints(2, 1, 6), [stride] * 2, "ConvTranspose", dilated=False, output_padding=extra)


def resize_higher_rank(d):
    dims, dynamic = d.ints(3, 2, 6), d.pick(False, False, True)
    channels = dims[1] if dynamic else d.pick(dims[1], 7)
    resize(d, dims, [dims[0], channels, d.int(1, 20)], d.pick("linear", "nearest"), dynamic)


def resize_nearest(d):
    dims, factors = d.ints(4, 1, 7), d.pick([d.int(2, 4)] * 2, d.ints(2, 1, 5))
    resize(d, dims, [*dims[:2], dims[2] * factors[0], dims[3] * factors[1]], "nearest")


def resize_as_matmul(d):
    dims = d.ints(4, 1, 8)
    mode = d.pick("linear", "linear", "nearest")
    # ONNX Runtime resizes the channels only in the mode nearest.
    channels = dims[1] * d.int(1, 2) if mode == "nearest" else dims[1]
    resize(d, dims, [dims[0], channels, *d.ints(2, 1, 16)], mode)


def pad_as_concat(d):
    d.opset, dims = 19, d.ints(d.int(1, 4), 4, 6)
    axes = d.pick(None, d.axes(dims))
    pads = d.ints(2 * len(axes or dims), 0, 3)
    mode, value = d.pick("reflect", "edge", "wrap", "constant"), d.pick(None, 1.5)
    d.node("Pad", d.input(dims), pads=pads, axes=axes, mode=mode, constant_value=value)


def explicit_pad_value(d):
    d.opset, dims = 18, d.dims()
    axes = d.pick(None, d.axes(dims))
    pads = d.ints(2 * len(axes or dims), 0, 2)
    d.node("Pad", d.input(dims), pads=pads, axes=axes, constant_value=d.pick(None, 1.5))


def as_reshape(d):
    dims = [*d.dims(), 1]
    x = d.input(dims, dynamic=d.pick((), (0,)))
    d.pick(
        lambda: d.node("Flatten", x, axis=d.axis(dims)),
        lambda: d.node("Squeeze", x, axes=d.pick(None, [-1])),
        lambda: d.node("Unsqueeze", x, axes=[d.axis(dims)]),
    )()


def squeeze_axes(d):
    d.node("Squeeze", d.input([*d.dims(), 1], dynamic=d.pick((), (), (0,))))


def squeeze_static_axes(d):
    d.node("Squeeze", d.input([d.int(2, 4), *d.dims(), 1], dynamic=(0,)))


def depth_to_space(d):
    (n, c, h, w), r = d.ints(4, 1, 3), d.int(2, 3)
    deep, wide = [n, c * r * r, h, w], [n, c, h * r, w * r]
    shuffle(d, *d.pick(
        (deep, [n, c, r, r, h, w], [0, 1, 4, 2, 5, 3], wide),
        (deep, [n, r, r, c, h, w], [0, 3, 4, 1, 5, 2], wide),
        (wide, [n, c, h, r, w, r], [0, 3, 5, 1, 2, 4], deep),
        (deep, [n, r, c, r, h, w], [0, 1, 4, 2, 5, 3], wide),  # No shuffle of pixels.
    ))  # fmt: skip


def low_rank_transpose(d):
    dims = d.dims(5, 7)
    order, size = d.random.permutation(len(dims)).tolist(), math.prod(dims)
    d.pick(
        lambda: shuffle(d, [size], dims, order, [1, size]),
        lambda: d.node("Transpose", d.input(dims), perm=d.pick(order, None)),
        lambda: d.node(
            "DepthToSpace", d.input([2, 8, 2, 3]), blocksize=2, mode=d.pick("DCR", "CRD")
        ),
        lambda: d.node("SpaceToDepth", d.input([2, 2, 6, 3]), blocksize=3),
    )()


def merge_broadcast_axes(d):
    dims = d.ints(d.int(5, 7), 1, 3)

    def some():
        return [d.pick(size, size, 1) for size in dims][d.int(0, 2) :]

    d.pick(
        lambda: d.node("Where", d.input(some(), "bool"), d.input(dims), d.values(some())),
        lambda: d.node(d.pick("Add", "Sub", "Mul"), d.input(some()), d.input(some())),
        lambda: d.node("Expand", d.input(some()), dims),
    )()


def merge_idle_axes(d):
    d.opset, dims = d.pick(14, 18), d.ints(d.int(5, 7), 2, 3)
    x, axis, rank = d.input(dims), d.axis(dims), len(dims)
    d.pick(
        lambda: d.node(d.pick("ArgMax", "ArgMin"), x, axis=axis, keepdims=d.int(0, 1)),
        lambda: d.node("TopK", x, [2], axis=axis, outputs=2),
        lambda: d.node("CumSum", x, axis=axis, reverse=d.int(0, 1)),
        lambda: d.node(d.pick("Softmax", "LogSoftmax"), x, axis=axis),
        lambda: d.node("Slice", x, starts=[1], ends=[9], axes=[axis]),
        lambda: d.node("Split", x, split=[1, dims[axis] - 1], axis=axis, outputs=2),
        lambda: d.node("Gather", x, d.random.integers(2, size=d.dims(0, 2)), axis=axis),
        lambda: d.node("GatherND", x, d.random.integers(2, size=[*d.dims(0, 2), d.int(1, 3)])),
        lambda: d.node(d.pick("Hardmax", "LpNormalization"), x, axis=axis),
        lambda: d.node("OneHot", d.input(dims, "int64"), np.array(4), [0.5, 2], axis=axis),
        lambda: d.node("Trilu", x, upper=d.int(0, 1)),
        lambda: d.node("Pad", x, pads=[d.pick(0, 0, 0, 1) for _ in range(2 * rank)]),
        lambda: d.node("Tile", x, [d.pick(1, 1, 2) for _ in dims]),
    )()


def widen_data(d):
    dtype = d.pick("bool", "int8", "uint8")
    x, indices = d.input([3, 3], dtype), np.array([[2, 0]])
    d.pick(
        lambda: d.node("GatherND", x, indices),
        lambda: d.node("ScatterElements", x, indices, d.input([1, 2], dtype)),
        lambda: d.node("Where", d.input([3], "bool"), d.input([3], "uint8"), d.input([3], "uint8")),
        lambda: d.node(d.pick("Gather", "Expand"), x, [2, 1, 1]),
        lambda: d.node(d.pick("Flatten", "Transpose"), x),
        lambda: d.node("Sign", d.input([9], d.pick("int8", "int32", "int64"))),
        lambda: d.node("Mod", d.input([9], "uint32"), np.uint32(7)),
        lambda: d.node("Abs", d.input([9], d.pick("int8", "int16"))),
        lambda: d.node("Clip", d.input([9], "int8"), d.pick(None, np.int8(-2)), np.int8(3)),
        lambda: d.node(d.pick("ArgMax", "ReduceMax", "ReduceMin"), d.input([3, 4], "uint8")),
        lambda: d.node("MaxPool", d.input([1, 1, 5], "uint8"), kernel_shape=[2], outputs=2),
        lambda: d.node("MaxPool", d.input([1, 1, 5], "uint8"), kernel_shape=[2], dilations=[2]),
    )()


def integer_arithmetic(d):
    d.opset, dims = 18, d.dims()
    unsigned = d.pick("uint8", "uint32", "uint64")
    amounts = d.random.integers(8, size=d.pick([], dims)).astype(unsigned)
    d.pick(
        lambda: d.node("BitwiseNot", d.input(dims, d.pick("int8", "int32", "int64", unsigned))),
        lambda: d.node(
            "BitShift", d.input(dims, unsigned), amounts, direction=d.pick("LEFT", "RIGHT")
        ),
        lambda: d.node("Pow", d.input(dims, d.pick("int32", "int64")), d.int(2, 8)),
    )()


def hard_swish(d):
    d.opset = d.pick(14, 22)
    d.node("HardSwish", d.input(d.dims()))


def arithmetic(d):
    d.opset, dims = d.pick(10, 13), d.dims()
    x = d.input(dims)
    d.pick(
        lambda: d.node(d.pick("Neg", "Abs", "Reciprocal"), x),
        lambda: d.node("Clip", x, min=d.pick(None, 0.5), max=d.pick(None, 2.0)),
        lambda: d.node(d.pick("Min", "Max", "Sum", "Mean"), x, d.values(dims[-1:]), d.input(dims)),
        lambda: d.node("Expand", x, [2, *(3 if size == 1 else d.pick(1, size) for size in dims)]),
    )()


def spell_activation(d):
    d.opset, x = 24, d.input(d.dims())
    d.pick(
        lambda: d.node("Gelu", x, approximate=d.pick("none", "tanh")),
        lambda: d.node(d.pick("Mish", "Softsign"), x),
        lambda: d.node("PRelu", x, d.values([1])),
        lambda: d.node(d.pick("Swish", "HardSigmoid"), x, alpha=d.pick(None, 0.7)),
    )()


def spell_norm(d):
    d.opset, dims = 23, d.dims(2, 4)
    x, axes = d.input(dims), d.pick(None, d.axes(dims))
    d.pick(
        lambda: d.node(d.pick("ReduceL2", "ReduceSumSquare"), x, axes=axes, keepdims=d.int(0, 1)),
        lambda: d.node("RMSNormalization", x, d.values(dims[-1:]), axis=d.axis(dims), epsilon=0.1),
        lambda: d.node("BatchNormalization", x, *(abs(d.values(dims[1:2])) for _ in range(4))),
    )()


def average_pool_steps(d):
    kernel, strides = d.pick(
        ([4, 4], [4, 4]), [d.ints(2, 1, 3)] * 2, (d.ints(2, 1, 6), d.ints(2, 1, 2))
    )
    if d.int(0, 5):
        pool(d, "AveragePool", kernel, strides, count_include_pad=d.pick(0, 1, 1))
    else:
        d.opset = 19
        d.node("AveragePool", d.input([1, 2, 16, 17]), kernel_shape=kernel, dilations=[2, 3])


def argmax_on_channels(d):
    dims = d.dims(1, 5)
    d.node(d.pick("ArgMax", "ArgMin"), d.input(dims), axis=d.axis(dims), keepdims=d.int(0, 1))


def einsum_as_matmul(d):
    sizes = dict(zip("abcde", d.ints(5, 1, 4), strict=True))
    roles = {axis: d.pick((0, 1), (0, 2), (1, 2), (0, 1, 2)) for axis in sizes}
    terms = ["".join(d.random.permutation([a for a in sizes if i in roles[a]])) for i in range(3)]
    operands = [d.input([sizes[axis] for axis in term]) for term in terms[:2]]
    d.node("Einsum", *operands, equation="{},{} -> {}".format(*terms))


def tile_as_concat(d):
    dims = d.dims()
    d.node("Tile", d.input(dims), d.ints(len(dims), 1, 3))
