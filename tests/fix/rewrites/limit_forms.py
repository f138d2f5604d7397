"""Random models for the rewrites that do what the help of a limit says, as in `forms`."""

import numpy as np

from tests.fix.rewrites.forms import padding


def write_zero_point(d):
    d.opset, x = 21, d.input([2, 4])
    d.pick(
        lambda: d.node("QuantizeLinear", x, 0.1),
        lambda: d.node("QuantizeLinear", x, [0.1, 0.2], axis=0, output_dtype=d.pick(None, 3)),
        lambda: d.node("QuantizeLinear", x, abs(d.values([2, 2])), axis=1, block_size=2),
    )()


def drop_idle_attributes(d):
    d.opset, dims = 19, d.ints(4, 2, 4)
    divisor = d.random.integers(1, 9, dims).astype("uint8")
    symmetric = {"mode": "linear", "coordinate_transformation_mode": "half_pixel_symmetric"}
    d.pick(
        lambda: d.node("Cast", d.input(dims), to=d.pick(6, 10), saturate=1),
        lambda: d.node("Mod", d.input(dims, "uint8"), divisor, fmod=1),
        lambda: d.node(
            "Resize", d.input(dims), scales=[1, 1, 2, d.pick(3.0, 3.0, 1.5)], **symmetric
        ),
    )()


def drop_unread_outputs(d):
    d.opset, x = 17, d.input([1, 2, 6, 4])
    y = d.pick(
        lambda: d.node("MaxPool", x, kernel_shape=[2, 2], strides=[2, 2], outputs=2),
        lambda: d.node("LayerNormalization", x, d.values([4]), d.values([4]), axis=-1, outputs=3),
    )()
    d.node("Tanh", y)


def long_pool_steps(d):
    kernel = d.pick([d.int(14, 40), d.int(1, 20)], [d.int(1, 3), d.int(14, 40)], [d.int(14, 40)])
    x = d.input([1, 2, *(size + d.int(0, 9) for size in kernel)])
    strides = [d.int(1, min(size, 3)) for size in kernel]
    d.node("MaxPool", x, kernel_shape=kernel, strides=strides, **padding(d, kernel))


def separate_scale(d):
    x = d.input([d.int(1, 2), 3, *d.ints(d.int(1, 2), 2, 5)])
    d.node("InstanceNormalization", x, d.input([3]), d.pick(d.input, d.values)([3]))


def merge_batch_axes(d):
    batch, (rows, inner, columns) = d.ints(d.int(3, 5), 1, 3), d.ints(3, 1, 4)
    left = [*batch, rows, inner]
    right = [*d.pick(batch, batch, [], [1], batch[1:]), inner, columns]
    if d.int(0, 2):
        d.node("MatMul", d.input(left), d.pick(d.input, d.values)(right))
        return
    zero_points = [np.uint8(value) for value in d.ints(3, 0, 9)]
    d.node(
        "QLinearMatMul", d.input(left, "uint8"), 0.5, zero_points[0], d.input(right, "uint8"),
        0.25, zero_points[1], 64.0, zero_points[2],
    )  # fmt: skip


def crop_picked_data(d):
    dims = d.ints(d.int(2, 4), 2, 5)
    axis = d.axis(dims)
    picked = [d.int(1, size - 1) for size in dims]
    indices = d.random.integers(-dims[axis], dims[axis], picked)
    d.node("GatherElements", d.input(dims), d.input(picked, "int64", value=indices), axis=axis)


def scatter(d, leading, reduction):
    d.opset, dims = 18, d.ints(d.int(1, 4), 4, 5)
    depth, count = d.int(1, len(dims)), int(np.prod(leading))
    # Without a reduction, no element may be written twice.
    places = d.random.choice(np.prod(dims[:depth]), count, replace=reduction != "none")
    indices = np.stack(np.unravel_index(places, dims[:depth]), axis=-1)
    indices -= d.random.integers(2, size=indices.shape) * dims[:depth]
    indices = indices.reshape([*leading, depth])
    given = d.pick(indices, d.input(indices.shape, "int64", value=indices))
    d.node("ScatterND", d.input(dims), given, d.input(leading + dims[depth:]), reduction=reduction)


def flat_scatter(d):
    scatter(d, [2, *[1] * d.int(0, 2), d.int(1, 2)], d.pick("none", "add"))


def scatter_rows(d):
    scatter(d, d.dims(1, 2), d.pick("add", "mul", "max", "min"))


def whole_patches(d):
    size = d.pick(4, 4, 8, 5)
    x = d.input([1, 3, *(size * d.int(1, 3) + d.int(1, size - 1) for _ in range(2))])
    d.node(
        "Conv", x, d.values([4, 3, size, size]), d.pick(None, d.values([4])),
        strides=[size] * 2, pads=d.pick([0] * 4, [1] * 4, d.ints(4, 0, 2)),
    )  # fmt: skip


def crop_after_deconv(d):
    count = d.int(1, 2)
    x, strides = d.input([1, 2, *d.ints(count, 6, 8)]), d.ints(count, 1, 3)
    d.node(
        "ConvTranspose", x, d.values([2, 3, *d.ints(count, 2, 4)]), strides=strides,
        pads=[*d.ints(2 * count - 1, 0, 2), 3], output_padding=[d.int(0, s - 1) for s in strides],
    )  # fmt: skip


def reshape_as_squeeze(d):
    d.node("Reshape", d.input([1] * d.int(1, 3)), np.zeros(0, np.int64))


def higher_rank(d):
    dims = d.ints(3, 2, 4)
    slope = d.values(d.pick([1], dims[-1:], [dims[0], 1, 1]))
    d.pick(
        lambda: d.node("PRelu", d.input(dims), slope),
        lambda: d.node("LeakyRelu", d.input(d.dims(1, 3))),
        lambda: d.node(d.pick("GlobalMaxPool", "GlobalAveragePool"), d.input(dims)),
        lambda: d.node("MatMul", d.values([5, dims[1]]), d.input(dims[d.int(0, 1) :])),
        lambda: d.node("MatMul", d.input(dims[1:]), d.values([dims[0], dims[2], 5])),
    )()


def repeat_channel(d):
    x, constant = d.input([1, 1, *d.ints(2, 2, 6)]), d.values([d.pick(3, 8, 20), 1, 1])
    d.node(d.pick("Add", "Sub", "Mul", "Div", "Min", "Max"), x, constant)
