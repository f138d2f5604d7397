"""What an emulation on samples finds, and how it overrules the static hazards."""

import numpy as np
import pytest

from onnxlint.errors import UsageError
from onnxlint.int8.rounding import Constant, Grid
from onnxlint.int8.scoring import _sums
from tests.int8.graphs import (
    DENY,
    SCALE_TYPE,
    TIDL,
    causes,
    detector,
    loud_channel,
    masked,
    network,
    reported,
    sample,
    weights,
)
from tests.support import findings, lint, profile


def test_a_part_is_lost_although_the_whole_output_looks_sound(tmp_path):
    result = lint(detector(640), TIDL, samples=sample(tmp_path))
    signals = {one.part: one.signal_db for one in result.int8.outputs}
    assert signals[""] > 15
    assert signals["boxes"] > 15
    assert signals["scores"] == result.int8.signal_db < 1
    (found,) = findings(result, "int8-accuracy")
    assert (found.severity, found.cause, found.nodes) == ("error", "join", ["y"])
    assert result.int8.lost_at == "y"
    assert all(layer.signal_db > 15 for layer in result.layers)


def test_parts_are_followed_through_moves_and_further_joins(tmp_path):
    tail = """j = Concat <axis = 1> (boxes, scores) t = Transpose <perm = [0, 1, 3, 2]> (j)
        y = Concat <axis = 2> (t, t)"""
    result = lint(detector(640, tail), TIDL, samples=sample(tmp_path), options={DENY: "j,t"})
    assert {one.part for one in result.int8.outputs if one.signal_db < 1} == {"scores"}


def test_a_column_in_another_unit_is_judged_apart(tmp_path):
    units = weights(8, 2) * [1000, 1]
    model = network("y = MatMul (f, units)", units=units)
    (found,) = reported(model, samples=sample(tmp_path))
    assert found.message.startswith("column 1 of output 'y' is lost")
    assert found.nodes[-1] == "y"


@pytest.mark.parametrize("model", [detector(640), masked(1e4), loud_channel(1000.0)])
def test_the_cure_that_was_tried_works(tmp_path, model):
    (found,) = reported(model, samples=sample(tmp_path))
    assert "dB in the emulation" in found.help
    assert "by estimate" in found.help
    assert "tensor_bits" not in found.options
    assert lint(model, TIDL, samples=sample(tmp_path), options=found.options).int8.signal_db >= 11


def test_one_value_a_frame_is_clipped_to_its_mean_below_level_2(tmp_path):
    model = network("flat = Flatten (f) y = Gemm (flat, w1)", w1=weights(512, 1))
    samples = sample(tmp_path, frames=16)
    (found,) = reported(model, samples=samples)
    assert found.options["accuracy_level"] == 2
    assert causes(model, samples=samples, options={"accuracy_level": 2}) == []


def test_the_emulation_overrules_a_static_hazard(tmp_path):
    kernel = weights(8, 8, 1, 1)
    kernel[0] *= 200  # The loud channel is itself the output's signal.
    model = network("y = Conv (f, w1)", w1=kernel)
    options = {SCALE_TYPE: 4}
    assert causes(model, options=options) == ["loud-channel"]
    assert causes(model, options=options, samples=sample(tmp_path)) == []
    assert causes(model, options=options, samples=sample(tmp_path), static=True) == ["loud-channel"]


@pytest.mark.parametrize(("scale", "why"), [(0, "constant"), (1e-4, "under 1%")])
def test_a_constant_or_faint_sample_overrules_nothing(tmp_path, scale, why):
    result = lint(detector(640), TIDL, samples=sample(tmp_path, scale=scale))
    assert [found.cause for found in findings(result, "int8-accuracy")] == ["join", "not-measured"]
    assert result.int8.checked == "graph"
    assert why in result.int8.summary


def test_a_sample_without_any_detection_leaves_the_join_standing(tmp_path):
    result = lint(detector(640, shift=-14.0), TIDL, samples=sample(tmp_path))
    assert [one.part for one in result.int8.outputs if one.signal_db is None] == ["scores"]
    (found,) = findings(result, "int8-accuracy")
    assert "do not bring this into play" in found.help


def test_a_sample_without_padding_leaves_the_mask_standing(tmp_path):
    body = "mask = Mul (padding, big) sum = Add (f, mask) y = Softmax (sum)"
    model = network(body, inputs=", float[1,8,8,8] padding", big=-1e4)
    samples = sample(tmp_path, padding=np.zeros((4, 1, 8, 8, 8)))
    assert causes(model, samples=samples) == ["mask"]


@pytest.mark.parametrize(("step", "expected"), [(1 / 64, []), (4.0, ["join"])])
def test_a_quantised_model_is_judged_by_its_stored_steps(tmp_path, step, expected):
    body = """g = Mul (f, gain) scores = Sigmoid (g) j = Concat <axis = 1> (f, scores)
        q = QuantizeLinear (j, step, zero) y = DequantizeLinear (q, step, zero)"""
    model = network(body, gain=8.0, step=step, zero=np.int8(0))
    options = {"advanced_options:prequantized_model": 1}
    assert causes(model, options=options) == expected
    measured = reported(model, options=options, samples=sample(tmp_path))
    assert [found.cause for found in measured] == expected
    assert not any(found.options for found in measured)


def test_a_profile_of_ones_own_gets_the_check(tmp_path):
    npu = profile(tmp_path, '[int8]\nsource = "guide"\nzero-points = true\n')
    assert causes(detector(640), npu) == ["join"]
    assert causes(detector(640), npu, samples=sample(tmp_path)) == ["join"]
    assert lint(detector(1), npu, samples=sample(tmp_path)).int8.signal_db > 25
    assert lint(detector(640), profile(tmp_path, "", "plain")).int8 is None


def test_a_profile_cannot_name_an_option_that_it_lacks(tmp_path):
    npu = profile(tmp_path, '[int8]\nsource = "guide"\ndeny-option = "skip"\n')
    with pytest.raises(UsageError, match=r"int8\.deny-option"):
        lint(detector(1), npu)


def test_a_grid_rounds_and_saturates():
    values = np.array([0.2, 0.3, 9, -np.inf, np.nan], np.float32)
    assert Grid(0.5, -1, 1).round(values).tolist() == [0, 0.5, 1, -1, -1]


def test_only_scales_by_channel_keep_a_quiet_channel():
    kernel = np.array([[100], [0.1]], np.float32)
    assert Constant(8, False, None).round(kernel)[1] == 0
    by_channel = Constant(8, False, None, is_per_channel=True)
    assert by_channel.round(kernel)[1] == pytest.approx(0.1, rel=0.01)


def test_a_shifted_result_has_no_signal_but_is_still_alike():
    exact = np.array([-1.0, 1, -1, 1])
    assert _sums(exact, exact + 1).signal_db == pytest.approx(0)
    assert _sums(exact, exact + 1).likeness == pytest.approx(1)
    assert _sums(exact, exact * 0).likeness == 0
    assert _sums(exact, exact * 1.1).signal_db == pytest.approx(20)


@pytest.mark.parametrize(("width", "is_sound"), [(256, True), (4096, False)])
def test_a_wide_softmax_at_16_bits_cannot_hold_a_large_share(tmp_path, width, is_sound):
    body = "g = Mul (f, gain) flat = Reshape (g, shape) y = Softmax (flat)"
    model = network(body, side=32, gain=60.0, shape=np.array([1, -1, width]))
    result = lint(model, TIDL, samples=sample(tmp_path, side=32), options={"tensor_bits": 16})
    assert (result.int8.signal_db >= 15) == is_sound


@pytest.mark.parametrize(("loudest", "is_narrow"), [(1.5, False), (2.0, True)])
def test_a_narrow_pass_is_calibrated_again_on_rounded_values(tmp_path, loudest, is_narrow):
    body = """a = Relu (f) b = Conv (a, w1) c = Relu (b) d = Conv (c, w1) e = Relu (d)
        g = Conv (e, w1) h = Relu (g) y = Conv (h, w1)"""
    model = network(body, w1=weights(8, 8, 1, 1))
    frames = np.random.default_rng(2).normal(0, 1, (4, 1, 3, 8, 8))
    frames[-1] *= loudest
    np.savez(tmp_path / "uneven.npz", x=frames)

    def signal(rounds):
        table = f'[int8]\nsource = "guide"\nranges = "mean"\nrecalibrations = {rounds}\n'
        npu = profile(tmp_path, table + "zero-points = true\n", f"rounds{rounds}")
        return lint(model, npu, samples=[tmp_path / "uneven.npz"]).int8.signal_db

    assert (11 <= signal(0) < 18) == is_narrow
    assert (signal(2) < signal(0)) == is_narrow
