"""An output that the samples saturate is judged by its logits."""

import numpy as np
import pytest

from tests.int8.graphs import TIDL, network
from tests.support import findings, lint

LEVEL_2 = {"accuracy_level": 2}


def two_classes(op, loudness, gain=60.0):
    """The logits follow the sign of the input, and a loud channel coarsens their features."""
    features = np.ones((8, 3, 1, 1)) / 3
    features[0] *= loudness
    head = np.zeros((2, 8, 1, 1))
    head[:, 1:] = np.reshape([gain, -gain], (2, 1, 1, 1)) / 7
    body = f"""c = Conv (x, features) m = MaxPool <kernel_shape = [1, 1]> (c) l = Conv (m, head)
        logits = Transpose <perm = [0, 2, 3, 1]> (l) y = {op} (logits)"""
    return network(body, features=features, head=head)


def linted(model, folder, signs=(-1, 1)):
    """Lint with samples that lie between 0.6 and 1 from the border between the classes."""
    random = np.random.default_rng(3)
    values = random.uniform(0.6, 1, (4, 1, 1, 8, 8)) * random.choice(signs, (4, 1, 1, 8, 8))
    np.savez(folder / "sure.npz", x=values.repeat(3, axis=2))
    return lint(model, TIDL, samples=[folder / "sure.npz"], options=LEVEL_2)


@pytest.mark.parametrize("op", ["Softmax", "Sigmoid", "Tanh"])
def test_a_saturated_output_does_not_hide_noisy_logits(tmp_path, op):
    result = linted(two_classes(op, loudness=100), tmp_path)
    (found,) = findings(result, "int8-accuracy")
    assert result.int8.signal_db < 11
    assert found.severity == "warning"
    assert "the samples saturate it" in found.message
    assert "the samples saturate it" in result.int8.summary


@pytest.mark.parametrize("op", ["Softmax", "Sigmoid", "Tanh"])
def test_a_saturated_output_with_sound_logits_passes(tmp_path, op):
    result = linted(two_classes(op, loudness=1), tmp_path)
    assert findings(result, "int8-accuracy") == []
    assert 15 < result.int8.signal_db < 60


def test_an_unsure_output_is_judged_by_itself(tmp_path):
    result = linted(two_classes("Softmax", loudness=100, gain=1.0), tmp_path)
    assert "saturate" not in result.int8.summary


def test_samples_of_one_class_do_not_make_its_steady_column_a_loss(tmp_path):
    result = linted(two_classes("Softmax", loudness=1, gain=5.0), tmp_path, signs=(1,))
    assert findings(result, "int8-accuracy") == []
    assert [one.column for one in result.int8.outputs if one.signal_db is None] == [0, 1]
