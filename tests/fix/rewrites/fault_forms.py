"""Random models for the rewrites that cure a toolchain's faults. See `forms` for `d`."""

import numpy as np


def image(d, channels=4):
    return d.input([d.pick(1, 1, 2), channels, d.int(8, 12), d.int(8, 12)])


def equal_pads(d):
    side, stride = d.pick(1, 3, 3, 5), d.pick(1, 2)
    pads = [d.int(0, side), d.int(1, side), d.int(0, side), 0]
    d.node("Conv", image(d), d.values([3, 4, side, side]), pads=pads, strides=[stride] * 2)


def repeat_edges(d):
    side = d.pick(2, 3)
    pads = [1, d.int(0, 1), 0, d.int(0, 1)]
    d.node(
        "MaxPool", image(d),
        kernel_shape=[side] * 2, strides=[2, 2], pads=pads, ceil_mode=d.pick(None, 1),
    )  # fmt: skip


def column_from_row(d):
    length = d.int(2, 9)
    if d.pick(True, False):
        column = d.node("Reshape", d.node("Tanh", d.input([1, length])), [length, 1])
        d.node("MatMul", d.values([3, length]), column)
    else:
        kind = d.pick("ReduceMean", "ReduceSum")
        d.node(kind, d.input([1, length, 1]), axes=[d.pick(1, 2)], keepdims=d.int(0, 1))


def whole_strides(d):
    side = d.pick(3, 3, 5)
    weights, extra = d.values([4, 2, side, side]), d.pick(None, [0, 0], [0, 1])
    d.node(
        "ConvTranspose", image(d), weights,
        strides=[2, 2], pads=[side // 2] * 4, output_padding=extra,
    )  # fmt: skip


def merge_affine(d):
    x = d.node("Tanh", image(d))
    for _ in range(d.int(1, 3)):
        constant = abs(d.values(d.pick([], [1], [4, 1, 1], [1, 4, 1, 1]))) + 0.5
        op = d.pick("Add", "Sub", "Mul", "Div", "BatchNormalization")
        if op == "BatchNormalization":
            x = d.node(op, x, *(abs(d.values([4])) for _ in range(4)))
        elif op == "Div":
            x = d.node(op, x, constant)
        else:
            x = d.node(op, *d.pick((x, constant), (constant, x)))
    group, bias = d.pick(1, 2, 4), d.pick(None, d.values([4]))
    weights = d.values([4, 4 // group, 3, 3])
    d.node("Conv", x, weights, bias, group=group, pads=[d.int(0, 1)] * 4)


def merge_pad(d):
    top, left, bottom, right = d.pick([0, 0, 1, 1], [0, 1, 0, 1], [1] * 4, d.ints(4, 0, 2))
    x = d.node("Relu", image(d))
    x = d.node("Pad", x, [0, 0, top, left, 0, 0, bottom, right])
    side, strides = d.pick(1, 3, 3, 5), [d.int(1, 2)] * 2
    if d.pick(True, True, False):
        d.node("Conv", x, d.values([3, 4, side, side]), strides=strides, pads=[d.pick(0, 0, 1)] * 4)
    else:
        d.node("MaxPool", x, kernel_shape=[3, 3], strides=strides)


def own_copy(d):
    x = d.node("Tanh", image(d))
    if d.pick(True, False):
        gate = d.node("Sigmoid", x)
        parts = d.node("Mul", *d.pick((x, gate), (gate, x))), gate
    else:
        rows = d.node("Slice", x, [1], [6], [2])
        parts = [d.node("Slice", rows, [at], [at + 2], [3]) for at in range(d.int(2, 3))]
    d.node("Concat", *parts, axis=1)


def reshape_after(d):
    x = d.node("Relu", image(d))
    d.pick(
        lambda: d.node("Mul", d.node("ReduceSum", x, axes=[1]), 0.5),
        lambda: d.node("ReduceMean", d.node("ReduceMean", x, axes=[3]), axes=[2]),
        lambda: d.node("Conv", d.node("GlobalAveragePool", x), d.values([3, 4, 1, 1])),
    )()


def reshape_before(d):
    x = d.node("Tanh", d.input([1, 4, 8, 8]))
    weights, bias = d.values([3, 4, 4, 4]), d.values([3])
    d.pick(
        lambda: d.node("Relu", d.node("Mul", x, d.node("Sigmoid", x))),
        lambda: d.node("Relu", d.node("Add", d.node("Add", x, x), 0.0)),
        lambda: d.node("Relu", d.node("Conv", x, weights, bias, strides=[4, 4])),
        lambda: d.node("MaxPool", d.node("Pad", x, [0, 0, 1, 1] * 2), kernel_shape=[3, 3]),
    )()


def cast_in_steps(d):
    if d.pick(True, False):
        d.node("Relu", d.node("Cast", d.input([1, 4, 3, 3], d.pick("int8", "int32")), to=1))
    else:
        d.node("Cast", d.node("Relu", image(d)), to=d.pick(9, 10))


def spelled_norm(d, x, axis):
    centred = d.node("Sub", x, d.node("ReduceMean", x, axes=[axis], keepdims=1))
    variance = d.node("ReduceMean", d.node("Pow", centred, 2.0), axes=[axis], keepdims=1)
    return d.node("Div", centred, d.node("Sqrt", d.node("Add", variance, 1e-3)))


def plain_layer_norm(d):
    spelled_norm(d, d.node("Tanh", image(d)), d.pick(1, -2, 3, -1))


def zero_bias(d):
    d.opset, dims = 17, d.ints(d.int(2, 4), 3, 6)
    if d.pick(True, False):
        d.node("LayerNormalization", d.input(dims), d.values(dims[-1:]), axis=-1)
    else:
        d.node("Conv", d.input([1, 3, 8, 8]), d.values([5, 3, 4, 4]), strides=[4, 4])


def identity_after(d):
    indices = d.input([2, 3], "int64", value=d.random.permutation(4)[:2, None].repeat(3, 1))
    scattered = d.node("ScatterElements", d.input([4, 3]), indices, d.input([2, 3]), axis=0)
    d.node("Reshape", scattered, [12])


def product_as_sum(d):
    sizes = d.ints(3, 2, 5)
    sizes[d.int(0, 2)] = 1
    rows, shared, columns = sizes
    left, right = [3, rows, shared], [3, shared, columns]
    if rows == 1:
        d.node("MatMul", d.values(left), d.input(right))
    else:
        d.node("MatMul", d.input(left), d.values(right))


def negate_norm(d):
    d.opset, x = 17, d.node("Relu", d.input([1, 4, 6, 8]))
    d.pick(
        lambda: d.node("LayerNormalization", x, d.values([8]), d.values([8]), axis=-1),
        lambda: d.node("InstanceNormalization", x, d.values([4]), d.values([4])),
        lambda: spelled_norm(d, x, -1),
    )()


def norm_apart(d):
    d.opset, x = 17, d.node("Tanh", d.input([d.pick(1, 2), 4, 6, 8]))
    beside = d.node("Conv", x, d.values([4, 4, 3, 3]), pads=[1] * 4)
    norm = d.pick(
        lambda: d.node("LayerNormalization", x, d.values([8]), d.values([8]), axis=-1),
        lambda: d.node("InstanceNormalization", x, d.values([4]), d.values([4])),
        lambda: spelled_norm(d, x, -1),
    )()
    d.node("Add", norm, beside)


def concat_at_rank_3(d):
    x = d.input([d.int(2, 3), *d.ints(d.int(3, 4), 2, 4)])
    d.node("Concat", d.node("Tanh", x), d.node("Sigmoid", x), axis=d.int(-3, -1))


def constant_last(d):
    dims = d.dims(2, 4)
    x = d.node("Add", d.node("Sigmoid", d.input(dims)), 0.5)
    constant = d.pick(1.0, abs(d.values(dims[-1:])) + 0.1, abs(d.values(dims[-2:])) + 0.1)
    d.node(d.pick("Sub", "Div", "Pow"), constant, x)


def float_exponent(d):
    d.node("Pow", d.input(d.dims()), np.array(d.int(2, 4), d.pick("int32", "int64")))


def nest_concat(d):
    x = d.input([1, 2, 3, 4])
    parts = [d.node("Mul", x, float(factor)) for factor in range(2, d.int(27, 36))]
    d.node("Concat", *parts, axis=d.int(1, 3))
