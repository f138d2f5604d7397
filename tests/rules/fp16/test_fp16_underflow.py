import pytest

from tests.rules.fp16.test_fp16_overflow import l2_norm
from tests.support import findings, lint, messages

RULE = "fp16-underflow"
POSITIVE = {"x": (0.5, 1)}


def log_of_relu(epsilon):
    return f"""g (float[1,8] x) => (float[1,8] y) <float epsilon = {{{epsilon}}}> {{
        a = Relu(x)
        guarded = Add(a, epsilon)
        y = Log(guarded)
    }}"""


def test_a_vanishing_sum_of_squares_is_found_and_its_rescale_cures_it():
    [found] = findings(lint(l2_norm(1e-4, 1e-12), "generic-fp16", input_ranges=POSITIVE), RULE)
    assert (found.severity, found.nodes) == ("warning", ["guarded"])
    assert "epsilon of 1e-12 rounds to 0" in found.message
    assert "input by 2^12" in found.help
    cured = l2_norm(1e-4 * 2**12, 1e-12 * 2**24)
    assert lint(cured, "generic-fp16", input_ranges=POSITIVE).findings == []


@pytest.mark.parametrize("static", [False, True])
def test_a_tiny_epsilon_beside_a_healthy_sum_is_silent(static):
    result = lint(l2_norm(1, 1e-12), "generic-fp16", input_ranges=POSITIVE, static=static)
    assert result.findings == []


@pytest.mark.parametrize("static", [False, True])
@pytest.mark.parametrize(("epsilon", "count"), [(2e-8, 1), (6e-8, 0)])
def test_an_epsilon_that_guards_single_values_must_survive(static, epsilon, count):
    result = lint(log_of_relu(epsilon), "generic-fp16", static=static)
    assert [found.nodes for found in findings(result, RULE)] == [["guarded"]] * count


def test_a_run_clears_an_epsilon_that_is_never_needed():
    assert lint(log_of_relu(1e-10), "generic-fp16", input_ranges=POSITIVE).findings == []


@pytest.mark.parametrize("static", [False, True])
def test_a_factor_that_rounds_to_zero(static):
    model = "g (float[1,8] x) => (float[1,8] y) <float k = {1e-10}> { y = Mul(x, k) }"
    [message] = messages(lint(model, "generic-fp16", static=static), RULE)
    assert "1e-10" in message


def test_a_probability_near_zero_is_no_underflow():
    model = """g (float[1,8] x) => (float[1,8] y) <float k = {-19}> {
        logit = Add(x, k)
        y = Sigmoid(logit)
    }"""
    assert lint(model, "generic-fp16").findings == []
