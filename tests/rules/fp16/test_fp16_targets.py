"""The FP16 rules that each built-in profile has of its own."""

import pytest

from tests.rules.fp16.test_fp16_overflow import l2_norm
from tests.support import findings, lint

SUM_OF_TWO = {
    "MatMul": "g (float[1,2] x) => (float[1,1] y) <float[2,1] w = {1, 1}> { y = MatMul(x, w) }",
    "Conv": """g (float[1,2,1,1] x) => (float[1,1,1,1] y) <float[1,2,1,1] w = {1, 1}> {
        y = Conv(x, w)
    }""",
}
SOFTPLUS = "g (float[1,8] x) => (float[1,8] y) { y = Softplus(x) }"


def alarms(model, target, high, low=0, rule="fp16-overflow", **settings):
    result = lint(model, target, input_ranges={"x": (low, high)}, **settings)
    return [found.nodes[0] for found in findings(result, rule) if found.severity != "note"]


def between_matmuls(body, constants=""):
    return f"""g (float[1,2] x) => (float[1,2] y) <float[2,2] w = {{1, 0, 0, 1}}{constants}> {{
        a = MatMul(x, w)
        {body}
        y = MatMul(z, w)
    }}"""


@pytest.mark.parametrize("op", SUM_OF_TWO)
def test_the_neural_engine_sums_only_to_32752(op):
    assert alarms(SUM_OF_TWO[op], "apple-ane", 16376) == []
    assert alarms(SUM_OF_TWO[op], "apple-ane", 16384) == ["y"]
    assert alarms(SUM_OF_TWO[op], "generic-fp16", 16384) == []


def test_a_convolution_with_one_tap_keeps_the_full_range():
    model = "g (float[1,1,1,1] x) => (float[1,1,1,1] y) <float[1,1,1,1] w = {2}> { y = Conv(x, w) }"
    assert alarms(model, "apple-ane", 20000) == []


@pytest.mark.parametrize(
    ("target", "axis", "start", "high", "expected"),
    [
        ("apple-ane-m1", 1, 1, 4094, []),
        ("apple-ane-m1", 1, 1, 4100, ["y"]),
        ("apple-ane-m1", 1, 0, 4100, []),
        ("apple-ane-m1", 0, 1, 4100, []),
        ("apple-ane-m5", 1, 1, 4100, []),
    ],
)
def test_the_neural_engine_slice(target, axis, start, high, expected):
    model = f"""g (float[4,4] x) => (float[?,?] y)
        <int64[1] start = {{{start}}}, int64[1] end = {{3}}, int64[1] axis = {{{axis}}}> {{
        y = Slice(x, start, end, axis)
    }}"""
    assert alarms(model, target, high) == expected


def test_the_neural_engine_softplus():
    options = {"route": "onnx2coreml"}
    assert alarms(SOFTPLUS, "apple-ane", 10.3, -100, options=options) == []
    assert alarms(SOFTPLUS, "apple-ane", 10.5, options=options) == ["y"]


@pytest.mark.parametrize(
    ("release", "high", "expected"),
    [
        ("2026.5", 100, []),
        ("2025.4", 87, []),
        ("2025.4", 89, ["y"]),
        ("2024.6", 11, []),
        ("2024.6", 12, ["y"]),
    ],
)
def test_openvino_softplus(release, high, expected):
    assert alarms(SOFTPLUS, f"intel-igpu@{release}", high) == expected


@pytest.mark.parametrize(
    ("target", "options"),
    [
        ("tidl-am69a", {}),
        ("intel-igpu", {"precision": "f32"}),
        ("apple-ane", {"ModelFormat": "MLProgram"}),
    ],
)
def test_no_rules_where_nothing_computes_in_fp16(target, options):
    result = lint(l2_norm(1000), target, options=options)
    assert result.fp16 is None
    assert findings(result, "fp16-overflow") == []


def test_a_node_left_on_the_cpu_is_not_judged():
    model = """g (float[1,8] x) => (float[1,8] y) {
        a = Relu(x)
        huge = Cosh(a)
        y = Atan(huge)
    }"""
    assert lint(model, "apple-ane", input_ranges={"x": (0, 20)}).fp16.headroom > 1000


def test_openvino_keeps_a_summed_exp_in_fp32():
    summed = between_matmuls("e = Exp(a)  s = ReduceSum(e)  l = Log(s)  z = Sub(a, l)")
    assert alarms(summed, "intel-igpu", 20) == []
    assert alarms(summed, "generic-fp16", 20) == ["e"]
    assert alarms(between_matmuls("z = Exp(a)"), "intel-igpu", 20) == ["z"]


def test_what_leaves_an_fp32_region_must_fit():
    model = between_matmuls("e = Exp(a)  s = ReduceSum(e)  z = Add(a, s)")
    assert alarms(model, "intel-igpu", 20) == ["y"]


@pytest.mark.parametrize(("epsilon", "expected"), [(6e-5, []), (7e-5, ["square"])])
def test_openvino_keeps_a_division_with_a_tiny_epsilon_in_fp32(epsilon, expected):
    assert alarms(l2_norm(1000, epsilon), "intel-igpu", 1) == expected


def test_a_clip_is_no_epsilon_to_openvino():
    model = between_matmuls("n = ReduceL2(a)  c = Clip(n, e)  z = Div(a, c)", ", float e = {1e-12}")
    assert alarms(model, "intel-igpu", 1, rule="fp16-underflow") == ["c"]


@pytest.mark.parametrize("last", ["z = Div(a, r)", "i = Reciprocal(r)  z = Mul(a, i)"])
def test_openvino_fuses_a_written_out_norm(last):
    body = f"q = Pow(a, two)  m = ReduceMean<axes = [-1]>(q)  g = Add(m, e)  r = Sqrt(g)  {last}"
    model = between_matmuls(body, ", float two = {2}, float e = {1e-3}")
    assert alarms(model, "intel-igpu", 1000) == []
    assert alarms(model, "generic-fp16", 1000) == ["q"]


def test_a_partial_sum_overflows_though_later_terms_cancel_it():
    model = """g (float[1,4] x) => (float[1,1] y) <float[4,1] w = {400, 400, -400, -400}> {
        y = MatMul(x, w)
    }"""
    assert alarms(model, "intel-igpu", 80, 79) == []
    assert alarms(model, "intel-igpu", 100, 99) == ["y"]
    assert alarms(model, "generic-fp16", 100, 99) == []


@pytest.mark.parametrize(("length", "expected"), [(65504, []), (65600, ["y"])])
def test_openvino_softmax_sums_in_fp16(length, expected):
    model = f"g (float[1,{length}] x) => (float[1,{length}] y) {{ y = Softmax(x) }}"
    assert alarms(model, "intel-igpu", 1) == expected


def test_openvino_variance_over_a_large_image_before_the_fix():
    model = """g (float[1,1,300,300] x) => (float[1,1,300,300] y) <float[1] one = {1}> {
        y = InstanceNormalization(x, one, one)
    }"""
    assert alarms(model, "intel-igpu@2025.4", 2, -2) == ["y"]
    assert alarms(model, "intel-igpu@2025.4", 0.5, -0.5) == []
    assert alarms(model, "intel-igpu@2026.5", 2, -2) == []


def test_a_profile_of_ones_own(tmp_path):
    profile = tmp_path / "npu.toml"
    profile.write_text(
        'extends = "generic-fp16"\n'
        'fp16.limits.sums = { ops = ["MatMul"], max = 100, source = "binary16" }\n'
    )
    assert alarms(SUM_OF_TWO["MatMul"], profile, 50) == []
    assert alarms(SUM_OF_TWO["MatMul"], profile, 51) == ["y"]
