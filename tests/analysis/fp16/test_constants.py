import numpy as np
import onnx
import pytest

from onnxlint.analysis.fp16 import constants
from onnxlint.analysis.fp16.anatomy import anatomy_of
from onnxlint.model.model import read_model
from tests.support import parse, save


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_a_table_on_disk_is_measured_across_its_blocks(tmp_path, monkeypatch, dtype):
    monkeypatch.setattr(constants, "_BLOCK_ELEMENTS", 1000)
    table = np.random.default_rng(0).normal(size=(301, 32)).astype(dtype)
    table[100, 3], table[-1, -1] = -np.inf, 900
    model = parse("g (int64[4] ids) => (y) <float[1] table = {0}> { y = Gather(table, ids) }")
    model.graph.initializer[0].CopyFrom(onnx.numpy_helper.from_array(table, "table"))
    found = anatomy_of(read_model(save(tmp_path / "m.onnx", model))).constants
    assert list(found.extents.values()) == [(-np.inf, 900, 900)]
    np.testing.assert_array_equal(*found.row_peaks.values(), np.abs(table).max(axis=1))
