import pytest

from tests.support import lint

PRODUCT = """g (float[1,8] x, int64[1,8] mask) => (float[1,8] y)
    <float one = {{1}}, float value = {{{}}}> {{
    on = Cast<to = 1>(mask)
    off = Sub(one, on)
    bias = Mul(off, value)
    scores = Add(x, bias)
    y = Softmax(scores)
}}"""
SELECTION = """g (float[1,8] x, bool[1,8] mask) => (float[1,8] y) <float value = {{{}}}> {{
    scores = Where(mask, x, value)
    y = Softmax(scores)
}}"""
CAUSAL = """g (float[2,2] x) => (float[2,2] y) <float[2,2] bias = {{0, {}, 0, 0}}> {{
    scores = Add(x, bias)
    y = Softmax(scores)
}}"""


def verdicts(model, target="generic-fp16", **settings):
    found = lint(model, target, **settings).findings
    return [(f.rule, f.severity) for f in found if f.rule.startswith("fp16")]


@pytest.mark.parametrize("static", [False, True])
def test_only_the_product_form_depends_on_the_converter(static):
    assert verdicts(PRODUCT.format(-3.4e38), static=static) == [("fp16-mask", "note")]
    assert verdicts(SELECTION.format(-3.4e38), static=static) == []
    assert verdicts(CAUSAL.format(-1e9), static=static) == []


@pytest.mark.parametrize("value", [-1e4, -65504])
def test_a_mask_within_range_is_silent_and_costs_no_headroom(value):
    result = lint(PRODUCT.format(value), "generic-fp16")
    assert result.findings == []
    assert result.fp16.headroom > 1000


def test_each_target_has_its_own_view():
    assert verdicts(CAUSAL.format(-1e9), "apple-ane") == [("fp16-mask", "warning")]
    assert verdicts(CAUSAL.format(-1e4), "apple-ane") == []
    assert verdicts(PRODUCT.format(-3.4e38), "intel-igpu") == []


@pytest.mark.parametrize("op", ["Mul", "Add"])
def test_a_scale_or_an_offset_before_a_softmax_is_no_mask(op):
    model = f"""g (float[1,8] x) => (float[1,8] y) <float k = {{-1e6}}> {{
        scores = {op}(x, k)
        y = Softmax(scores)
    }}"""
    assert verdicts(model, static=True) == [("fp16-overflow", "error")]


def test_a_selected_value_that_is_computed_with_is_no_mask():
    model = (
        SELECTION.format(-1e9)
        .replace("Softmax", "ReduceSum")
        .replace("(float[1,8] y", "(float[1,1] y")
    )
    assert verdicts(model) == [("fp16-overflow", "error")]


@pytest.mark.parametrize("static", [False, True])
def test_a_value_that_is_never_selected_is_harmless(static):
    model = """g (float[8] x) => (float[8] y) <float largest = {3.4e38}> {
        infinite = IsInf(x)
        finite = Where(infinite, largest, x)
        y = Sin(finite)
    }"""
    assert verdicts(model, static=static) == []
