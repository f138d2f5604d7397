"""Each fault on a small graph, beside a near miss that TIDL gets right."""

import math
from typing import get_args

import pytest

from onnxlint.targets.target import load_target
from onnxlint.vendors.tidl.facts import FaultName, TidlFacts
from onnxlint.vendors.tidl.layers import SCALE_TYPE
from onnxlint.vendors.tidl.memory import WIDE_FEATURES
from tests.vendors.tidl.models import MEASURED, place

WEIGHTS = {
    "w1": (4, 4, 1, 1), "w2": (4, 4, 2, 2), "w3": (4, 4, 3, 3), "w4": (4, 4, 4, 4),
    "d1": (4, 1, 1, 1), "d3": (4, 1, 3, 3), "channel": (4, 1, 1), "row": (8,),
    "matrix": (8, 8), "bias": (4,),
    "cell": (1, 1), "wide": (2, 256), "tall": (256, 2), "columns_each": (4, 8, 1),
}  # fmt: skip
NUMBERS = {"zero": 0, "one": 1, "two": 2, "six": 6, "half": 0.5, "root": 1.4142135, "minus": -1}
LISTS = {
    "four": [4, 4, 4, 8],
    "i0": [0], "i1": [1], "i2": [2], "i3": [3], "i4": [4], "rows": [1, 4, 8, 1],
    "whole": [1, 4, 8, 8], "around": [0, 0, 1, 1, 0, 0, 1, 1], "after": [0, 0, 0, 0, 0, 0, 1, 1],
    "columns": [0, 0, 0, 2, 0, 0, 0, 2], "both": [0, 0, 1, 2, 0, 0, 1, 2],
    "column": [256, 1], "flat": [1, 256], "list": [256], "batches": [4, 1, 8, 8], "uneven": [1, 3],
}  # fmt: skip
MAP = "float[1,4,8,8]"
TABLE = "float[1,8,4]"
SAME = "<pads = [1,1,1,1]>"
HALVE = "<strides = [2,2]>"
POOL = "<kernel_shape = [3,3], strides = [2,2]>"
AFTER_CONV = "c = Conv(x, w1)  t = {}  y = Concat <axis = 3> (t, t)"
SILU = "s = Sigmoid(x)  m = Mul(x, s)"


def text(nodes, given=MAP, result="float"):
    """Make a graph of these nodes, with those of the constants above that they read."""
    constants = []
    for name, shape in WEIGHTS.items():
        constants.append((name, f"float{list(shape)}", [2] * math.prod(shape)))
    constants += [(name, "float", [value]) for name, value in NUMBERS.items()]
    constants += [(name, f"int64[{len(values)}]", values) for name, values in LISTS.items()]
    constants += [(f"by{n}", "float[4]", [1, 1, n, n]) for n in (4, 8)]
    words = nodes.replace("(", " ").replace(")", " ").replace(",", " ").split()
    used = [
        f"{kind} {name} = {{{', '.join(map(str, values))}}}"
        for name, kind, values in constants
        if name in words
    ]
    listed = f"<{', '.join(used)}>" if used else ""
    return f"g ({given} x) => ({result}[] y) {listed} {{ {nodes} }}"


def norm(axis, numerator="d"):
    return (
        f"m = ReduceMean <axes = [{axis}]> (x)  d = Sub(x, m)  p = Pow(d, two)"
        f"  v = ReduceMean <axes = [{axis}]> (p)  a = Add(v, one)  r = Sqrt(a)"
        f"  {'e = Sub(x, m)' if numerator == 'e' else ''}  y = Div({numerator}, r)"
    )


def gelu(scale="Div(x, root)", gate="Add(e, one)", product="Mul(x, a)", halve="Mul(p, half)"):
    return f"s = {scale}  e = Erf(s)  a = {gate}  p = {product}  y = {halve}"


def faults(model, target=MEASURED, options=None, **header):
    reasons = (reason for _, reason in place(model, target, options, **header).all_reasons())
    return {reason.cause: reason for reason in reasons if reason.after_partition}


def concat_of(count):
    return f"t = Tanh(x)  y = Concat <axis = 1> ({', '.join(['t'] * count)})"


ROWS = {
    "constant-node": ("c = Tanh(row)  y = Add(x, c)", "y = Add(x, row)"),
    "constant-move": ("c = Unsqueeze(row, i0)  y = Add(x, c)", "c = Transpose(row)  y = Add(x, c)"),
    "constant-arithmetic": ("c = Add(row, one)  y = Mul(x, c)", "c = Add(x, one)  y = Mul(x, c)"),
    "constant-operands": (
        "c = Concat <axis = 0> (channel, channel)  t = Tanh(x)  y = Concat <axis = 1> (t, t)",
        "c = Concat <axis = 0> (i1, i2)  t = Tanh(x)  y = Concat <axis = 1> (t, t)",
    ),
    "layernorm-no-bias": (
        "y = LayerNormalization <axis = -1> (x, row)",
        "y = LayerNormalization <axis = -1> (x, row, row)",
    ),
    "too-many-operands": (concat_of(25), concat_of(24)),
    "shared-sigmoid": (f"{SILU}  y = Add(m, s)", f"{SILU}  y = Add(m, x)"),
    "shared-mean": (norm(-1, "e"), norm(-1)),
    "shared-slice": (
        "a = Slice(x, i0, i4, i2)  b = Slice(a, i0, i1, i3)  y = Add(a, b)",
        "a = Slice(x, i0, i2, i1)  b = Slice(a, i0, i1, i3)  y = Add(a, b)",
    ),
    "pad-columns": ("p = Pad(x, columns)  y = Conv(p, w1)", "p = Pad(x, both)  y = Conv(p, w1)"),
    "reduce-pair": (
        "a = ReduceMean <axes = [3]> (x)  y = ReduceMean <axes = [2]> (a)",
        "a = ReduceMean <axes = [3]> (x)  b = Reshape(a, rows)  y = ReduceMean <axes = [2]> (b)",
    ),
    "reduce-then-channels": (
        "a = ReduceMean <axes = [1]> (x)  y = Mul(a, two)",
        "a = ReduceMean <axes = [2]> (x)  y = Mul(a, two)",
    ),
    "prefold-grouped": (
        "a = Mul(x, channel)  y = Conv <group = 4> (a, d3)",
        "c = Conv(x, w1)  a = Mul(c, channel)  y = Conv <group = 4> (a, d3)",
    ),
    "prefold-grouped-scalar": (
        "a = Mul(x, two)  y = Conv <group = 4> (a, d3)",
        "a = Mul(x, two)  r = Relu(a)  y = Conv <group = 4> (r, d3)",
    ),
    "prefold-padded": (
        f"a = Add(x, two)  y = Conv {SAME} (a, w3)",
        f"a = Mul(x, two)  y = Conv {SAME} (a, w3)",
    ),
    "div-constant-first": ("y = Div(two, x)", "y = Div(x, two)"),
    "sub-constant-first": ("y = Sub(row, x)", "y = Sub(channel, x)"),
    "conv-begin-pad": (
        "y = Conv <pads = [1,1,0,0]> (x, w3)",
        "y = Conv <pads = [1,1,0,0], strides = [2,2]> (x, w3)",
    ),
    "conv-end-pad": ("y = Conv <pads = [0,0,2,1]> (x, w3)", "y = Conv <pads = [0,0,1,1]> (x, w3)"),
    "channel-scale-padded": (
        "y = Conv <pads = [1,1,1,1], group = 4> (x, d1)",
        f"y = Conv {SAME} (x, w1)",
    ),
    "pad-then-global-pool": (
        "p = Pad(x, around)  y = GlobalAveragePool(p)",
        "p = Pad(x, around)  t = Tanh(p)  y = GlobalAveragePool(t)",
    ),
    "conv-stride-shift": (
        "y = Conv <pads = [0,1,2,1], strides = [2,2]> (x, w3)",
        "y = Conv <pads = [0,0,1,1], strides = [2,2]> (x, w3)",
    ),
    "column-as-row": (
        "c = Reshape(x, column)  y = ReduceMean <axes = [0]> (c)",
        "c = Reshape(x, flat)  y = ReduceMean <axes = [1]> (c)",
    ),
    "softmax-after-average": (
        "p = GlobalAveragePool(x)  c = Conv(p, w1)  s = Softmax(c)  y = Mul(x, s)",
        "p = GlobalAveragePool(x)  s = Softmax(p)  y = Mul(x, s)",
    ),
    "softmax-as-row": (
        "c = Reshape(x, column)  t = Tanh(c)  y = Softmax <axis = 0> (t)",
        "c = Reshape(x, flat)  t = Tanh(c)  y = Softmax <axis = 1> (t)",
    ),
    "vector-operand": (
        "v = Reshape(x, list)  y = MatMul(wide, v)",
        "v = Reshape(x, list)  y = MatMul(v, tall)",
    ),
    "single-value-as-column": ("y = Max(x, cell)", "y = Max(x, channel)"),
    "split-outer-axis": (
        "b = Reshape(x, batches)  y, z = Split <axis = 0> (b, uneven)",
        "b = Reshape(x, batches)  y, z = Split <axis = 0> (b)",
    ),
    "clip-uneven": ("y = Clip(x, minus, two)", "y = Clip(x, minus, one)"),
    "deconv-output-padding": (
        "y = ConvTranspose <strides = [2,2], output_padding = [1,1]> (x, w2)",
        f"y = ConvTranspose {HALVE} (x, w2)",
    ),
    "batch-of-vectors": ("y = MatMul(x, columns_each)", "y = MatMul(x, matrix)"),
    "scatter-before-reshape": (
        "i = Cast <to = 7> (x)  s = ScatterElements <axis = 2> (x, i, x)  y = Reshape(s, flat)",
        "i = Cast <to = 7> (x)  s = ScatterElements <axis = 3> (x, i, x)  y = Reshape(s, flat)",
    ),
    "reduce-then-norm": (
        "m = ReduceMean <axes = [3], keepdims = 0> (x)  "
        "y = BatchNormalization(m, bias, bias, bias, bias)",
        "m = ReduceMean <axes = [3]> (x)  y = BatchNormalization(m, bias, bias, bias, bias)",
    ),
    "flatten-after-reshape": (
        "r = Reshape(x, batches)  f = Flatten(r)  y = Tanh(f)",
        "r = Reshape(x, batches)  t = Tanh(r)  y = Flatten(t)",
    ),
    "pool-shift": (
        "y = MaxPool <kernel_shape = [3,3], strides = [2,2], pads = [0,0,0,1]> (x)",
        "y = MaxPool <kernel_shape = [3,3], strides = [2,2], pads = [0,0,1,1]> (x)",
    ),
    "pool-extra-window": (
        "y = MaxPool <kernel_shape = [2,2], strides = [2,2], pads = [0,0,1,1], ceil_mode = 1> (x)",
        "y = MaxPool <kernel_shape = [3,3], strides = [2,2], pads = [0,0,1,1], ceil_mode = 1> (x)",
    ),
    "pad-overwrites-pads": (
        f"p = Pad(x, around)  y = Conv {SAME} (p, w3)",
        "p = Pad(x, around)  y = Conv(p, w3)",
    ),
    "pad-then-conv": (
        f"p = Pad(x, after)  y = Conv {HALVE} (p, w3)",
        f"p = Pad(x, around)  y = Conv {HALVE} (p, w3)",
    ),
    "conv-2x2-padded": (f"y = Conv {SAME} (x, w2)", "y = Conv <pads = [0,0,1,1]> (x, w2)"),
    "patch-conv-activation": (
        "c = Conv <strides = [4,4]> (x, w4, bias)  y = Relu(c)",
        "c = Conv <strides = [4,4]> (x, w4, bias)  y = Tanh(c)",
    ),
    "patch-conv-no-bias": (
        "y = Conv <strides = [4,4]> (x, w4)",
        "c = Conv <strides = [4,4]> (x, w4)  y = Add(c, channel)",
    ),
    "average-pool-border": (
        "y = AveragePool <kernel_shape = [3,3], strides = [2,2], pads = [1,1,1,1]> (x)",
        "y = AveragePool <kernel_shape = [3,3], strides = [2,2], pads = [1,1,1,1],"
        " count_include_pad = 1> (x)",
    ),
    "pad-then-max-pool": (
        f"p = Pad(x, around)  y = MaxPool {POOL} (p)",
        f"r = Relu(x)  p = Pad(r, around)  y = MaxPool {POOL} (p)",
    ),
    "pad-shifts-max-pool": (
        f"r = Relu(x)  p = Pad(r, after)  y = MaxPool {POOL} (p)",
        "y = MaxPool <kernel_shape = [3,3], strides = [2,2], pads = [0,0,1,1]> (x)",
    ),
    "split-glu": (
        "a, b = Split <axis = 1> (x)  s = Sigmoid(b)  y = Mul(a, s)",
        "a, b = Split <axis = 1> (x)  s = Sigmoid(b)  m = Mul(b, s)  y = Mul(a, m)",
    ),
    "relu-replaces-layer": (f"{SILU}  y = Relu(m)", f"{SILU}  y = Clip(m, zero, six)"),
    "no-op-drops-activation": (
        "t = Tanh(x)  a = Mul(t, one)  y = Relu(a)",
        "t = Conv(x, w1)  a = Mul(t, one)  y = Relu(a)",
    ),
    "layernorm-other-axis": (norm(1), norm(3)),
    "layernorm-look-alike": (norm(3).replace("Pow(d, two)", "Pow(d, six)"), norm(3)),
    "gelu-look-alike": (gelu(scale="Div(x, two)"), gelu()),
    "shared-member": (
        gelu().replace("y =", "g =") + "  y = Add(g, p)",
        gelu().replace("y =", "g =") + "  y = Add(g, x)",
    ),
    "norm-margin": (
        norm(3).replace("y =", "n =") + f"  y = Conv {SAME} (n, w3)",
        norm(3).replace("y =", "n =") + "  y = Conv(n, w3)",
    ),
    "pow-operand": ("y = Pow(two, x)", "y = Pow(x, two)"),
    "pooled-conv-shape": (
        "p = GlobalAveragePool(x)  y = Conv(p, w1)",
        "p = GlobalAveragePool(x)  c = Conv(p, w1)  y = Flatten(c)",
    ),
    "resize-in-steps": (
        'y = Resize <mode = "linear"> (x, , by8)',
        'y = Resize <mode = "linear"> (x, , by4)',
    ),
    "resize-align-corners": (
        'y = Resize <mode = "linear", coordinate_transformation_mode = "align_corners"> (x, , by4)',
        'y = Resize <mode = "linear"> (x, , by4)',
    ),
    "norm-after-unsigned": (
        "r = Relu(x)  y = LayerNormalization <axis = -1> (r, row, row)",
        "r = Relu(x)  a = Add(r, x)  y = LayerNormalization <axis = -1> (a, row, row)",
    ),
    "unsigned-matmul": (
        "m = MatMul(x, matrix)  y = Clip(m, zero, six)",
        "r = Relu(x)  m = MatMul(r, matrix)  y = Clip(m, zero, six)",
    ),
    "clip-open": ("y = Clip(x, zero)", "y = Clip(x, zero, six)"),
}
MODELS = {name: tuple(map(text, pair)) for name, pair in ROWS.items()} | {
    "integer-data": [
        text("y = Slice(x, i0, i2, i3)", f"{t}[1,4,8,8]", t) for t in ("int32", "float")
    ],
    "integer-sum": [text("y = Add(x, x)", f"{t}[1,4,8,8]", t) for t in ("int32", "float")],
    "boundary-type": [
        text(f"t = Tanh(x)  y = Cast <to = {code}> (t)", result=name)
        for code, name in ((9, "bool"), (1, "float"))
    ],
    "shared-flatten": [
        text("t = Tanh(x)  f = Flatten(t)  y = Add(f, t)", f"float[{rows},8]") for rows in (1, 2)
    ],
    "slice-outer-axis": [
        text("t = Tanh(x)  y = Slice(t, i2, i3, i1)", f"float[{first},3,2,4,5]") for first in (2, 1)
    ],
    "concat-outer-axes": [text(concat_of(2), f"float[{batch},4,8,8]") for batch in (2, 1)],
    "block-as-batch": [
        text("c = Conv(x, w1)  y = DepthToSpace <blocksize = 2> (c)", f"float[{batch},4,8,8]")
        for batch in (2, 3)
    ],
    "softmax-pair": [
        text("s = Softmax <axis = -1> (x)  y = Softmax <axis = -1> (s)", f"float[{rows},8]")
        for rows in (2, 1)
    ],
    "large-batch": [text("y = Conv(x, w1)", f"float[{batch},4,2,2]") for batch in (128, 127)],
    "topk-indices-leave": [
        text("v, y = TopK(x, i2)", result="int64"), text("y, i = TopK(x, i2)")
    ],
    "topk-arithmetic": [
        text(f"r = ReduceMax <axes = [2], keepdims = 0> (x)  v, i = TopK(r, i2)  {use}", TABLE)
        for use in ("j = Add(i, i1)  y = Gather <axis = 1> (x, j)", "y = Gather <axis = 1> (x, i)")
    ],
}  # fmt: skip
TESTED_APART = {
    "gelu-old-firmware", "softmax-old-axis", "layernorm-opset18", "qdq-split", "unsigned-gemm",
}  # fmt: skip
GEMM_RELU = "f = Flatten(t)  g = Gemm(f, tall)  y = Relu(g)"
POOLED_RELU = "p = GlobalAveragePool(x)  c = Conv(p, w1)  r = Relu(c)"
WIDE = {"tensor_bits": 16}


@pytest.mark.parametrize("name", MODELS)
def test_a_fault_and_its_near_miss(name):
    faulty, fine = MODELS[name]
    assert list(faults(faulty)) == [name]
    assert not faults(fine)


def test_every_fault_has_words_and_a_test():
    worded = TidlFacts.of(load_target(MEASURED)).faults.value
    assert set(get_args(FaultName)) == worded.keys() == MODELS.keys() | TESTED_APART


@pytest.mark.parametrize(
    ("nodes", "options", "fails"),
    [
        (f"t = Tanh(x)  {GEMM_RELU}", WIDE, True),
        (f"t = Tanh(x)  {GEMM_RELU}", {}, False),
        (f"t = Tanh(x)  {GEMM_RELU}", {WIDE_FEATURES: "y"}, True),
        (f"t = Tanh(x)  {GEMM_RELU}", {WIDE_FEATURES: "f"}, True),
        (f"t = Relu(x)  {GEMM_RELU}", WIDE, False),
        (f"t = Abs(x)  {GEMM_RELU}", WIDE, True),
        (f"t = Abs(x)  {GEMM_RELU}", WIDE | {SCALE_TYPE: 4}, False),
        (f"{POOLED_RELU}  y = Flatten(r)", WIDE, True),
        (f"{POOLED_RELU}  y = Mul(x, r)", WIDE, False),
    ],
)
def test_a_gemm_of_signed_data_with_a_relu_fails_at_16_bits(nodes, options, fails):
    assert list(faults(text(nodes), options=options)) == (["unsigned-gemm"] if fails else [])


def test_with_zero_points_only_a_matmul_of_two_variables_is_refused_for_its_clip():
    for operand, expected in (("x", ["unsigned-matmul"]), ("matrix", [])):
        model = text(f"m = MatMul(x, {operand})  y = Clip(m, zero, six)")
        assert list(faults(model, options={SCALE_TYPE: 4})) == expected


def test_softmax_covers_more_axes_before_opset_13():
    model = text("y = Softmax <axis = 2> (x)")
    assert list(faults(model, opset=11)) == ["softmax-old-axis"]
    assert not faults(model, opset=13)


@pytest.mark.parametrize(("channels", "expected"), [(1, []), (4, ["softmax-as-row"])])
def test_a_moved_batch_is_not_the_long_axis_of_a_softmax(channels, expected):
    nodes = "p = MaxPool <kernel_shape = [2,2], strides = [2,2]> (x)  y = Softmax <axis = 2> (p)"
    assert list(faults(text(nodes, f"float[2,{channels},2,2]"))) == expected


def test_a_classifiers_softmax_over_the_channels_is_no_fault_where_it_is_taken():
    model = text("p = GlobalAveragePool(x)  y = Softmax <axis = 1> (p)")
    assert not faults(model, target="tidl-am69a@11.2.17")


def test_a_dot_product_passes_the_allow_list_and_is_computed_wrongly():
    model = text("v = Reshape(x, list)  d = MatMul(v, v)  y = Mul(x, d)")
    assert "vector-operand" in faults(model)


def test_a_layer_norm_with_its_axes_as_inputs():
    nodes = norm(3).replace("<axes = [3]> (x)", "(x, i3)").replace("<axes = [3]> (p)", "(p, i3)")
    assert list(faults(text(nodes), opset=18)) == ["layernorm-opset18"]
    assert not faults(text(nodes), "tidl-am69a", opset=18)


@pytest.mark.parametrize(("first", "expected"), [("Softsign", ["qdq-split"]), ("Tanh", [])])
def test_a_quantised_weight_apart_from_its_reader(first, expected):
    model = f"""g (float[1,1,4,4] x) => (float[] y)
        <int8[1,1,1,1] q = {{3}}, float s = {{0.5}}, int8 z = {{0}}> {{
        w = DequantizeLinear(q, s, z)  t = {first}(x)
        a = QuantizeLinear(t, s, z)  b = DequantizeLinear(a, s, z)  y = Conv(b, w) }}"""
    assert list(faults(model, options={"advanced_options:prequantized_model": 1})) == expected


@pytest.mark.parametrize(
    ("name", "option", "value"),
    [
        ("prefold-grouped", "advanced_options:pre_batchnorm_fold", 0),
        ("prefold-padded", "advanced_options:quantization_scale_type", 4),
        ("norm-after-unsigned", "advanced_options:quantization_scale_type", 4),
        ("split-glu", "advanced_options:c7x_firmware_version", "10_01_04_00"),
        ("block-as-batch", "advanced_options:enable_shape_folding", 1),
        ("topk-indices-leave", "deny_list:layer_type", "TopK"),
        ("div-constant-first", "deny_list:layer_type", "Div"),
    ],
)
def test_an_option_that_cures(name, option, value):
    assert not faults(MODELS[name][0], options={option: value})


@pytest.mark.parametrize(
    ("target", "runs"),
    [
        ("tidl-am69a@11.2.4", False),
        ("tidl-am69a@11.2.17", False),
        ("tidl-am69a@11.0", None),
        ("tidl-am68pa@11.2.4", True),
    ],
)
def test_a_failure_decides_runs_and_leaves_the_counts(target, runs):
    placement = place(MODELS["pad-columns"][0], target)
    assert (placement.runs, placement.table.offloaded) == (runs, 2)


def test_severity_follows_the_evidence():
    model = MODELS["div-constant-first"][0]
    (measured,), (unknown,) = (faults(model, t).values() for t in (MEASURED, "tidl-am69a@11.0"))
    assert (measured.severity, measured.source.confidence) == ("error", "medium")
    assert unknown.severity == "warning"
    assert "seen on TIDL 11.2.4" in unknown.message
    assert not faults(model, "tidl-am69a@11.2.17")
    assert faults(MODELS["prefold-padded"][0])["prefold-padded"].severity == "warning"


def test_a_shared_sigmoid_fails_only_if_the_importer_meets_the_product_first():
    assert not faults(text(f"{SILU}  t = Tanh(s)  y = Add(m, t)"))
    model = text(f"{SILU}  u = Tanh(m)  t = Tanh(s)  y = Add(u, t)")
    assert list(faults(model)) == ["shared-sigmoid"]


def test_a_cured_fold_still_shifts_the_padding():
    model = text("a = Add(x, two)  y = Conv <group = 4, pads = [1,1,1,1]> (a, d3)")
    assert list(faults(model, "tidl-am69a@11.2.17")) == ["prefold-padded"]


@pytest.mark.parametrize(
    ("nodes", "is_wrong"),
    [
        (gelu(scale="Add(x, two)"), True),
        (gelu(gate="Add(e, two)"), True),
        (gelu(product="Max(x, a)"), True),
        (gelu(halve="Mul(p, channel)"), True),
        (gelu(halve="Div(p, two)"), False),
        (gelu(halve="Mul(p, row)"), False),
        (gelu(halve="Tanh(p)"), False),
        ("u, w = Split <axis = 1> (x)  " + gelu("Div(w, root)", product="Mul(u, a)"), True),
        ("u, w = Split <axis = 1> (x)  " + gelu("Div(w, two)", product="Mul(w, a)"), False),
    ],
)
def test_a_gelu_is_fused_by_its_outline(nodes, is_wrong):
    assert list(faults(text(nodes))) == (["gelu-look-alike"] if is_wrong else [])


@pytest.mark.parametrize(
    ("firmware", "expected"), [("10_00_08_00", ["gelu-old-firmware"]), ("10_01_04_00", [])]
)
def test_a_gelu_is_halved_twice_for_old_firmware(firmware, expected):
    options = {"advanced_options:c7x_firmware_version": firmware}
    assert list(faults(text(gelu()), options=options)) == expected


def test_only_the_newest_release_fuses_a_gelu_that_is_halved_first():
    nodes = "s = Div(x, root)  e = Erf(s)  a = Add(e, one)  h = Mul(a, {})  y = Mul(x, h)"
    assert list(faults(text(nodes.format("two")), "tidl-am69a@11.2.17")) == ["gelu-look-alike"]
    assert not faults(text(nodes.format("half")), "tidl-am69a@11.2.17")
    assert not faults(text(nodes.format("two")))


@pytest.mark.parametrize(
    ("right", "other"),
    [
        ("Sub(x, m)", "Sub(m, x)"),
        ("Add(v, one)", "Mul(v, two)"),
        ("Div(d, r)", "Div(r, d)"),
        ("Div(d, r)", "Div(x, r)"),
    ],
)
def test_a_layer_norm_is_fused_by_its_outline(right, other):
    assert list(faults(text(norm(3).replace(right, other)))) == ["layernorm-look-alike"]


def test_an_outline_whose_inner_result_leaves_is_not_fused():
    assert not faults(text(gelu("Div(x, two)").replace("y =", "g =") + "  y = Softsign(e)"))


@pytest.mark.parametrize(
    ("nodes", "is_wrong"),
    [
        ("y = Resize(n, , by4)", True),
        (f"y = MaxPool {POOL} (n)", True),
        ("c = Reshape(n, whole)  y = Resize(c, , by4)", True),
        ("c = Mul(n, row)  y = Resize(c, , by4)", False),
        (f"c = Conv {SAME} (x, w3)  y = Add(c, n)", True),
        (f"c = Conv {SAME} (x, w3)  k = Conv {SAME} (n, w3)  y = Add(c, k)", False),
    ],
)
def test_a_norm_needs_one_margin_on_both_sides(nodes, is_wrong):
    model = text(norm(3).replace("y =", "n =") + "  " + nodes)
    assert list(faults(model)) == (["norm-margin"] if is_wrong else [])


@pytest.mark.parametrize(
    ("nodes", "expected"),
    [
        ("t = Tanh(x)  c = Concat <axis = 3> (t, x)  y = Conv(c, w1)", []),
        ("c = Conv(x, w1)  t = Tanh(x)  y = Concat <axis = 3> (t, c)", []),
        ("t = Softsign(x)  c = Conv(x, w1)  y = Concat <axis = 3> (t, t)", ["concat-outer-axes"]),
        ("y = DepthToSpace <blocksize = 2> (x)", []),
        (AFTER_CONV.format("Softmax <axis = -1> (c)"), ["concat-outer-axes"]),
        (AFTER_CONV.format("Softmax <axis = 2> (c)"), []),
        (AFTER_CONV.format("MatMul(c, matrix)"), ["concat-outer-axes"]),
        (AFTER_CONV.format("MatMul(c, c)"), []),
        ("c = Conv(x, w1)  y = SpaceToDepth <blocksize = 4> (c)", ["block-as-batch"]),
        ("c = Conv(x, w1)  y = SpaceToDepth <blocksize = 2> (c)", []),
        (
            "c = Conv(x, w1)  r = Reshape(c, four)  y = SpaceToDepth <blocksize = 2> (r)",
            ["block-as-batch"],
        ),
    ],
)
def test_a_conv_moves_the_batch_of_the_layers_around_it(nodes, expected):
    assert list(faults(text(nodes, "float[2,4,8,8]"))) == expected


def test_an_expand_garbles_integers():
    assert list(faults(text("y = Expand(x, rows)", "int64[1,4,1,1]", "int64"))) == ["integer-sum"]
    assert not faults(text("y = Expand(x, rows)", "float[1,4,1,1]"))


def test_a_profile_inherits_what_its_chip_lacks(tmp_path):
    profile = tmp_path / "board.toml"
    for chip, expected in (("tidl-am68pa", []), ("tidl-am69a", ["pad-columns"])):
        profile.write_text(f'extends = "{chip}"\n')
        assert list(faults(MODELS["pad-columns"][0], str(profile))) == expected


@pytest.mark.parametrize(
    ("nodes", "expected"),
    [
        ("y = Conv <pads = [0,0,2,2], strides = [2,2]> (x, w3)", ["conv-end-pad"]),
        ("y = Conv <pads = [0,0,1,1], strides = [2,2]> (x, w2)", ["conv-end-pad"]),
        ("y = Conv <pads = [1,0,1,1]> (x, w3)", ["conv-end-pad"]),
        ("y = Conv <pads = [1,0,1,1], strides = [2,2]> (x, w1)", ["conv-stride-shift"]),
        ("y = Conv <pads = [1,1,2,2], strides = [2,2]> (x, w1)", []),
        ("p = Pad(x, after)  y = Conv <strides = [2,2]> (p, w2)", []),
        ("y = AveragePool <kernel_shape = [3,3], pads = [0,0,1,1]> (x)", ["average-pool-border"]),
        ("y = AveragePool <kernel_shape = [3,3], pads = [0,0,1,1], count_include_pad = 1> (x)", []),
    ],
)
def test_unequal_pads(nodes, expected):
    assert list(faults(text(nodes))) == expected


def test_a_product_needs_no_flatten_of_a_column():
    assert not faults(text("r = Reshape(x, column)  f = Flatten <axis = 0> (r)  y = Gemm(f, tall)"))
