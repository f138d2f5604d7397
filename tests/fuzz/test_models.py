from pathlib import Path

import onnx
import pytest

from tests.fuzz.models import SETUPS, faults, write_mutants

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.mark.parametrize("setup", SETUPS)
def test_a_seeded_sample_of_mutants(tmp_path, setup):
    write_mutants(tmp_path, [onnx.load(path) for path in sorted(EXAMPLES.glob("*.onnx"))], 120)
    assert faults(tmp_path, setup) == []
