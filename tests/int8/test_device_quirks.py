"""What TIDL does besides plain rounding. Each harm here was also seen in TI's reference."""

import numpy as np
import pytest

from tests.int8.graphs import SCALE_TYPE, TIDL, WIDE, causes, network, reported, sample, weights
from tests.support import lint, profile

ASYMMETRIC = {SCALE_TYPE: 4}
WHOLE_SOFTMAX = {"advanced_options:softmax16BitScaleUpdate": 1}


def signal(model, folder, options=None, target=TIDL):
    return lint(model, target, samples=sample(folder), options=options or {}).int8.signal_db


def shifted(shift):
    """Values of up to about 0.8, and a shift that no Conv takes into its bias."""
    body = "c = Conv (f, w1) r = Relu (c) y = Add (r, shift)"
    return network(body, w1=weights(8, 8, 1, 1), shift=shift)


def classifier(width):
    body = "c = Conv (f, w1) flat = Reshape (c, shape) y = Softmax (flat)"
    return network(body, w1=weights(32, 8, 1, 1) * 20, shape=np.array([1, -1, width]))


@pytest.mark.parametrize("options", [{}, ASYMMETRIC])
@pytest.mark.parametrize("shape", [(), (1, 8, 1, 1)])
def test_a_lone_shift_saturates_near_the_peak_of_its_input(tmp_path, options, shape):
    assert signal(shifted(np.full(shape, 0.5)), tmp_path, options) > 15
    assert signal(shifted(np.full(shape, 3.0)), tmp_path, options) < 0


def test_a_lone_shift_fits_in_16_bits_and_on_a_device_without_that_limit(tmp_path):
    assert signal(shifted(3.0), tmp_path, {WIDE: "y"}) > 15
    npu = profile(tmp_path, '[int8]\nsource = "guide"\n')
    assert signal(shifted(3.0), tmp_path, target=npu) > 15


@pytest.mark.parametrize(("largest", "is_sound"), [(2.0, True), (1000.0, False)])
def test_the_gains_of_a_lone_layer_share_one_step(tmp_path, largest, is_sound):
    """The first channel is dead, so its gain sets no step but that of the gains."""
    kernel = weights(8, 8, 1, 1)
    kernel[0] = 0
    model = network(
        "c = Conv (f, w1) r = Relu (c) y = BatchNormalization (r, gain, zero, zero, one)",
        w1=kernel,
        gain=[largest, *[1.0] * 7],
        zero=np.zeros(8),
        one=np.ones(8),
    )
    assert (signal(model, tmp_path, {"accuracy_level": 2}) > 15) == is_sound


@pytest.mark.parametrize(("lowest", "is_sound"), [(-1.0, True), (-30.0, False)])
def test_the_biases_of_a_conv_share_one_step_below_scale_type_4(tmp_path, lowest, is_sound):
    bias = np.array([lowest, *np.linspace(0.05, 0.35, 7)])
    model = network("c = Conv (f, w1, b) y = Relu (c)", w1=weights(8, 8, 1, 1), b=bias)
    assert (signal(model, tmp_path) > 15) == is_sound
    assert signal(model, tmp_path, ASYMMETRIC) > 15


def test_a_lone_gain_has_no_zero_point_so_a_one_sided_tensor_loses_a_bit(tmp_path):
    def product(tail):
        body = f"c = Conv (f, w1) s = Mul (c, c) {tail}"
        return network(body, w1=weights(8, 8, 1, 1), half=0.5)

    options = ASYMMETRIC | {"accuracy_level": 2}
    direct = signal(product("y = Identity (s)"), tmp_path, options)
    assert signal(product("y = Mul (s, half)"), tmp_path, options) < direct - 3


@pytest.mark.parametrize("gate", ["g = HardSigmoid (c)", "m = Mul (c, one) g = Sigmoid (m)"])
def test_a_gate_narrows_its_input_for_every_reader(tmp_path, gate):
    model = network(f"c = Conv (f, w1) {gate} y = Mul (c, g)", w1=weights(8, 8, 1, 1) * 50, one=1.0)
    assert signal(model, tmp_path, ASYMMETRIC) < 7
    assert signal(model, tmp_path) > 15


def test_a_fused_silu_narrows_nothing(tmp_path):
    model = network("c = Conv (f, w1) g = Sigmoid (c) y = Mul (c, g)", w1=weights(8, 8, 1, 1) * 50)
    assert signal(model, tmp_path, ASYMMETRIC) > 15


@pytest.mark.parametrize(("gain", "is_sound"), [(1.0, True), (3000.0, False)])
def test_a_clip_opens_where_the_sums_are_coarser_than_its_step(tmp_path, gain, is_sound):
    kernel = weights(8, 8, 1, 1) * 8
    kernel[0] *= gain
    model = network("c = Conv (f, w1) y = Clip (c, low, high)", w1=kernel, low=0.0, high=6.0)
    assert (signal(model, tmp_path, {WIDE: "y", "accuracy_level": 2}) > 15) == is_sound


def test_a_clipped_constant_is_stretched_to_its_former_range(tmp_path):
    """The loud value is sliced away, so that only the harm to the others counts."""
    constant = weights(1, 8, 8, 8)
    constant[0, 0, 0, 0] = 20
    model = network(
        "a = Add (f, constant) y = Slice (a, first, last, channels)",
        constant=constant,
        first=[1],
        last=[8],
        channels=[1],
    )
    assert signal(model, tmp_path, {WIDE: "a"}) < 0
    assert signal(model, tmp_path, {WIDE: "a", "accuracy_level": 2}) > 15


def test_a_wide_softmax_in_an_output_is_capped_at_16_bits(tmp_path):
    options = {"tensor_bits": 16}
    assert causes(classifier(512), options=options) == []
    assert causes(classifier(1024)) == []
    (found,) = reported(classifier(1024), options=options)
    assert found.cause == "capped-softmax"
    assert signal(classifier(1024), tmp_path, options) < 11
    for cure in (found.options, WHOLE_SOFTMAX):
        assert causes(classifier(1024), options=options | cure) == []
        assert signal(classifier(1024), tmp_path, options | cure) > 15
