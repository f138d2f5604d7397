"""The hazards that are found without a sample, on both sides of each limit."""

import numpy as np
import pytest

import onnxlint
from onnxlint.model.ort import session
from tests.int8.graphs import (
    DENY,
    SCALE_TYPE,
    TIDL,
    WIDE,
    causes,
    detector,
    loud_channel,
    masked,
    network,
    reported,
    weights,
)
from tests.support import lint, save


def wide_softmax(width):
    body = "flat = Reshape (f, shape) p = Softmax (flat) y = MatMul (p, places)"
    shape = np.array([1, -1, width])
    return network(body, side=32, shape=shape, places=weights(width, 2))


def arg_max(count):
    body = "c = Conv (f, w1) y = ArgMax <axis = 1> (c)"
    return network(body, w1=weights(count, 8, 1, 1))


def sine(size):
    return network("s = Sigmoid (f) m = Mul (s, size) y = Sin (m)", size=float(size))


def offset(size):
    return network("t = Tanh (f) y = Add (t, size)", size=float(size))


def large_bias(size):
    return network("y = Conv (f, w1, b)", w1=np.full((2, 8, 1, 1), 0.1), b=[float(size), 0.0])


def logarithm(epsilon):
    return network("s = Sigmoid (f) a = Add (s, eps) y = Log (a)", eps=epsilon)


def sparse(peak):
    return masked(peak, share=0.25)


LIMITS = [
    ("join", detector, 63, 64),
    ("mask", masked, 499, 500),
    ("wide-softmax", wide_softmax, 512, 1024),
    ("index", arg_max, 256, 257),
    ("fraction", sine, 127, 128),
    ("offset", offset, 31, 32),
    ("loud-channel", loud_channel, 63.0, 64.0),
    ("large-bias", large_bias, 400, 420),
    ("clipped-constant", sparse, 15, 16),
    ("steep-function", logarithm, 0.02, 0.001),
]


@pytest.mark.parametrize(("kind", "build", "safe", "harmful"), LIMITS)
def test_each_hazard_starts_at_its_limit(kind, build, safe, harmful):
    assert causes(build(safe)) == []
    assert causes(build(harmful)) == [kind]


@pytest.mark.parametrize(("kind", "build", "safe", "harmful"), LIMITS[:4] + LIMITS[6:9])
def test_the_options_of_a_finding_cure_it(kind, build, safe, harmful):
    (found,) = reported(build(harmful))
    assert found.options
    assert all(f"-O {name}={value}" in found.help for name, value in found.options.items())
    assert causes(build(harmful), options=found.options) == []


def test_an_offset_for_each_value_has_no_narrow_shift_and_starts_later():
    def build(size):
        return network("t = Tanh (f) y = Add (t, size)", size=np.full((1, 8, 8, 8), float(size)))

    assert causes(build(255)) == []
    assert causes(build(256)) == ["offset"]


def test_a_join_is_an_error_only_where_every_score_becomes_zero():
    assert [found.severity for found in reported(detector(255))] == ["warning"]
    assert [found.severity for found in reported(detector(256))] == ["error"]


def test_limits_are_256_times_higher_at_16_bits():
    assert causes(detector(640), options={"tensor_bits": 16}) == []
    assert causes(detector(640), options={WIDE: "y"}) == []
    assert causes(detector(64 * 256), options={"tensor_bits": 16}) == ["join"]


def test_the_16_bit_list_takes_only_the_last_tensor_of_a_layer():
    assert causes(loud_channel(500.0), options={WIDE: "c"}) == ["loud-channel"]
    assert causes(loud_channel(500.0), options={WIDE: "r"}) == []


def test_a_join_on_the_cpu_is_harmful_if_the_device_takes_it_back():
    tail = "j = Concat <axis = 1> (boxes, scores) y = Transpose <perm = [0, 1, 3, 2]> (j)"
    (found,) = reported(detector(640, tail), options={DENY: "j"})
    assert found.options == {DENY: "j,y"}


def test_a_mask_is_harmful_until_both_nodes_are_on_the_cpu():
    assert causes(masked(1e4), options={DENY: "y"}) == ["mask"]
    assert causes(masked(1e4), options={DENY: "sum"}) == ["mask"]
    assert causes(masked(1e4), options={DENY: "sum,y"}) == []


@pytest.mark.parametrize(("last", "expected"), [(True, []), (False, ["mask"])])
def test_a_constant_mask_that_masks_nothing_is_harmless(last, expected):
    body = "mask = Where (keep, zero, lowest) sum = Add (f, mask) y = Softmax (sum)"
    keep = np.array([*[True] * 7, last])
    assert causes(network(body, keep=keep, zero=0.0, lowest=-3e38)) == expected


def test_an_offset_on_an_input_of_unknown_unit_is_no_hazard():
    model = network(
        "centred = Sub (depth, mean) y = Mul (f, centred)",
        inputs=", float[1,8,8,8] depth",
        mean=5000.0,
    )
    assert causes(model) == []


def test_a_cure_never_names_a_scale_type_that_the_chip_lacks():
    assert reported(sparse(40))[0].options == {SCALE_TYPE: 4}
    assert reported(sparse(40), "tidl-am68pa")[0].options == {"accuracy_level": 2}


def test_no_deny_list_is_offered_beside_an_allow_list():
    options = {"allow_list:layer_name": "f,c,y"}
    (found,) = reported(arg_max(300), options=options)
    assert found.options == {}


def test_a_loud_channel_is_found_deep_in_a_weight_on_disk(tmp_path):
    kernel = weights(600, 8, 7, 7)
    kernel[-1] *= 200
    path = save(tmp_path / "m.onnx", network("y = Conv (f, w1)", w1=kernel))
    assert "loud-channel" in [found.cause for found in onnxlint.lint(path, TIDL).findings]


def test_a_plain_lint_runs_nothing_and_says_what_was_not_measured(monkeypatch):
    monkeypatch.setattr(session, "run", lambda *_, **__: pytest.fail("ONNX Runtime started"))
    assert causes(detector(640)) == ["join"]
    summary = lint(detector(1), TIDL).int8
    assert summary.checked == "graph"
    assert summary.summary.endswith("not measured; --sample would measure it")


def test_ignoring_the_rule_skips_the_analysis():
    assert lint(detector(640), TIDL, ignore=["int8-accuracy"]).int8 is None
