"""Random models for the rewrites of padding, picking, guards and operands, as in `forms`."""

import numpy as np


def drop_idle_taps(d):
    plane, kernel = d.ints(2, 2, 6), [d.pick(3, 3, 5), d.pick(1, 3, 4)]
    dilation, group = d.int(6, 9), d.int(1, 2)
    pads = [size // 2 * dilation + d.pick(0, 0, 1) for size in kernel * 2]
    d.node(
        "Conv", d.input([1, 2 * group, *plane]), d.values([2 * group, 2, *kernel]),
        d.values([2 * group]), group=group, pads=pads, dilations=[dilation] * 2,
        strides=[d.pick(1, 1, 2)] * 2,
    )  # fmt: skip


def pad_before_conv(d):
    dilation, group = d.int(1, 9), d.pick(1, 4)
    d.node(
        "Conv", d.input([1, 4, *d.ints(2, 3, 8)]), d.values([4, 4 // group, 3, 3]), d.values([4]),
        group=group, pads=[dilation] * 4, dilations=[dilation] * 2,
    )  # fmt: skip


def max_of_shifts(d):
    kernel = d.pick([2, 2], [2, 2], [1, 2], [3, 1], [3, 2])
    pads = {"pads": [d.int(0, size - 1) for size in kernel * 2]}
    padding = d.pick(pads, pads, {"auto_pad": "SAME_UPPER"}, {"auto_pad": "SAME_LOWER"})
    padding = d.pick(padding, padding, {"dilations": [1, 2]})
    d.node("MaxPool", d.input([1, 3, *d.ints(2, 3, 8)]), kernel_shape=kernel, **padding)


def crop_as_slice(d):
    dims = d.ints(d.int(1, 4), 5, 7)
    pads = d.ints(2 * len(dims), -2, d.pick(0, 2))
    pads[d.axis(pads)] = -1
    d.node("Pad", d.input(dims), pads=pads)


def topk_other_axis(d):
    dims = d.ints(d.int(1, 4), 3, 6)
    k = [d.int(1, 3)]
    best = d.node("TopK", d.input(dims), k, axis=d.axis(dims), largest=d.pick(1, 1, 0), outputs=2)
    d.node("Add", best, d.node("Gather", d.input([6]), best.replace("_0", "_1")))


def gather_rows(d):
    rows, width, count = d.int(4, 9), d.int(2, 20), d.int(2, 4)
    x = d.input([1, rows, width])
    listed = d.input([1, count, 1], "int64", value=d.random.integers(rows, size=(1, count, 1)))
    if d.pick(True, False):
        listed = d.node("Expand", listed, [1, 1, 1])
    kind, shape = d.pick(("Tile", [1, 1, width]), ("Expand", [1, count, width]))
    d.node("GatherElements", x, d.node(kind, listed, shape), axis=d.pick(1, -2))


def tile_as_gather(d):
    dims = d.dims()
    repeats = [d.pick(1, 1, 2) for _ in dims]
    repeats[d.axis(dims)] = d.int(2, 20)
    d.node("Tile", d.input(dims), repeats)


def expand_as_concat(d):
    dims = d.ints(d.int(2, 5), 2, 4)
    narrow = [d.pick(1, size, size) for size in dims]
    narrow[d.axis(dims)] = 1
    d.node("Expand", d.input(narrow[d.pick(0, 0, 1) :]), dims)


def plain_gather(d):
    dims = d.ints(d.int(2, 3), 3, 5)
    indices = np.asarray(d.random.integers(3, size=d.pick((), (2, 2), (2, 3))))
    given = d.pick(indices, indices, None)
    x = d.input(dims)
    if given is None:
        x = d.pick(x, d.values(dims))
        given = d.input(list(indices.shape), "int64", value=indices)
    d.node("Gather", x, given, axis=d.axis(dims))


def reverse_as_gather(d):
    dims = d.ints(d.int(1, 4), 3, 6)
    start, end = d.pick(-1, 2, 99), d.pick(0, -99)
    d.node("Slice", d.input(dims), [start], [end], [d.axis(dims)], [d.int(-2, -1)])


def guarded_softmax(d, mask):
    scores = d.node("MatMul", d.input([1, 2, 4, 3]), d.input([1, 2, 3, 4]))
    weights = d.node("Softmax", scores if mask is None else d.node("Add", scores, mask), axis=-1)
    guarded = d.node("Where", d.node("IsNaN", weights), 0.0, weights)
    if d.pick(True, False):
        d.node("MatMul", guarded, d.input([1, 2, 4, 3]))


def drop_idle_nan_guard(d):
    causal = np.triu(np.full((4, 4), -np.inf), 1)
    match d.int(0, 2):
        case 0:
            guarded_softmax(d, None)
        case 1:
            guarded_softmax(d, causal)
        case 2:
            lowest = float(np.finfo(np.float32).min)
            guarded_softmax(d, d.node("Where", d.input([4, 1], "bool"), 0.0, lowest))


def drop_nan_guard(d):
    is_open = d.input([4, 4], "bool", value=np.tri(4))
    guarded_softmax(d, d.node("Where", is_open, 0.0, -np.inf))


def sub_as_add(d):
    dims = d.dims()
    d.node("Sub", d.input(dims), d.input([d.pick(1, size, size) for size in dims]))


def write_defaults(d):
    d.opset = d.pick(17, 18, 21)
    if d.pick(True, False):
        grid = d.input([1, 3, 3, 2], value=d.random.uniform(-1, 1, (1, 3, 3, 2)))
        d.node("GridSample", d.input([1, 2, 4, 4]), grid)
    else:
        d.node("LayerNormalization", d.input([1, 3, 8]), d.values([8]), d.values([8]))


def scalar_as_vector(d):
    constant = np.full(d.pick((), (1, 1)), 2.0)
    d.node(d.pick("Add", "Mul", "Max", "Pow"), d.input(d.dims(2)), constant)


def vector_as_matrix(d):
    vector, dims = d.pick(d.values([4]), None), [*d.dims(0, 2), 4, 4]
    operands = [d.input(dims), d.input([4]) if vector is None else vector]
    d.node("MatMul", *d.pick(operands, operands[::-1]))


def separate_bias(d):
    kernel = [2] * d.int(1, 2)
    x = d.input([1, 2, *(4 for _ in kernel)])
    d.node("ConvTranspose", x, d.values([2, 3, *kernel]), d.input([3]), strides=kernel)


def norm_last_axis(d):
    d.opset, dims = d.pick(17, 18, 21), d.ints(d.int(3, 4), 2, 5)
    axis = d.int(1, len(dims) - 2)
    scale, bias = d.values(dims[axis:]), d.values(dims[axis:])
    d.node("LayerNormalization", d.input(dims), scale, bias, axis=axis)


def concat_constants_apart(d):
    parts = [d.input([1, 2, 4]), d.input([1, 1, 4]), d.values([1, 1, 4]), d.values([1, 3, 4])]
    d.node("Concat", *(parts[index] for index in d.random.permutation(4)), axis=1)


def drop_neutral_operand(d):
    dims, dtype = d.dims(), d.pick("float32", "int64")
    kind, neutral = d.pick(("Add", 0), ("Sub", 0), ("Mul", 1), ("Div", 1))
    constant = np.full(dims if dtype == "int64" else [], neutral, dtype)
    d.node("Abs", d.node(kind, d.input(dims, dtype), constant))


def sigmoid_of_log(d):
    dims = [1, d.int(2, 9), 4]
    box = d.node("Clip", d.input(dims), 0.0, 1.0)
    above, below = d.node("Clip", box, 1e-5), d.node("Clip", d.node("Sub", 1.0, box), 1e-5)
    operands = [d.input(dims), d.node("Log", d.node("Div", above, below))]
    d.node("Sigmoid", d.node("Add", *d.pick(operands, operands[::-1])))


def drop_batch_axis(d):
    points = d.node("Reshape", d.input([3, 24]), [1, 3, 2, 3, 2, 2])
    boxes = d.node("Unsqueeze", d.input([1, 3, 4]), axes=[2, 3, 4])
    centres = d.node("Slice", boxes, [0], [2], [d.pick(5, -1)])
    scale = d.values(d.pick([], [2], [1, 1, 2, 1, 1, 2]))
    grid = d.node("Add", centres, d.node("Mul", points, scale))
    first = d.node("Gather", grid, d.int(-3, 2), axis=d.pick(3, -3))
    if d.pick(True, False):
        d.node("Add", first, d.node("Gather", grid, 1, axis=3))
    else:
        d.node("Reshape", grid, [6, 12])


def variable_table(d):
    rows = d.int(5, 30)
    best = d.node("TopK", d.input([1, rows]), [3], outputs=2)
    indices = d.node("Reshape", best.replace("_0", "_1"), [3])
    d.node("Gather", d.values([1, rows, 4]), indices, axis=1)
