"""Keep a model deployable from a test suite: pytest examples/test_models.py"""

from pathlib import Path

import pytest

import onnxlint

MODEL = Path(__file__).with_name("detector.onnx")


@pytest.mark.parametrize("target", ["tidl-am69a", "apple-ane", "intel-igpu"])
def test_the_detector_suits_the_device(target):
    result = onnxlint.lint(MODEL, target, min_offload=0.95, max_subgraphs=3)
    assert result.runs and not result.failing(), onnxlint.render(result)
