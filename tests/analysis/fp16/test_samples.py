import numpy as np
import pytest

from onnxlint.analysis.fp16.samples import read_sample
from onnxlint.errors import UsageError
from tests.support import lint, messages, read

ONE = "g (float[1,4] x) => (float[1,4] y) { y = Relu(x) }"
TWO = "g (float[1,4] x, int64[1,4] n) => (y, z) { y = Relu(x)  z = Neg(n) }"


def load(path, model=ONE):
    return read_sample(str(path), read(model).graph.inputs)


@pytest.mark.parametrize(("shape", "count"), [((1, 4), 1), ((4,), 1), ((3, 1, 4), 3), ((3, 4), 3)])
def test_arrays_as_people_save_them(tmp_path, shape, count):
    np.savez(tmp_path / "named.npz", x=np.ones(shape))
    np.savez(tmp_path / "unnamed.npz", np.ones(shape))
    np.save(tmp_path / "plain.npy", np.ones(shape))
    for path in tmp_path.iterdir():
        assert [(f["x"].shape, f["x"].dtype) for f in load(path)] == [((1, 4), "float32")] * count


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"x": np.ones((1, 4))}, "no array for input 'n'"),
        ({"x": np.ones((1, 5)), "n": np.ones((1, 4))}, r"has shape \[1, 5\]"),
        ({"x": np.ones((2, 4)), "n": np.ones((1, 4))}, "different numbers of samples"),
        ({"x": np.ones((1, 4)), "n": np.full((1, 4), 0.5)}, "not int64"),
        ({"x": np.array(["a"]), "n": np.ones((1, 4))}, "does not hold numbers"),
        ({"x": np.full((1, 4), np.nan), "n": np.ones((1, 4))}, "holds NaN"),
        ({"x": np.array([{}]), "n": np.ones((1, 4))}, "not plain arrays"),
    ],
)
def test_unusable_arrays(tmp_path, arrays, message):
    np.savez(tmp_path / "s.npz", **arrays)
    with pytest.raises(UsageError, match=message):
        load(tmp_path / "s.npz", TWO)


@pytest.mark.parametrize("content", [b"", b"PK\x03\x04 cut short", b"\x89PNG\r\n"])
def test_other_files(tmp_path, content):
    (tmp_path / "s.npz").write_bytes(content)
    with pytest.raises(UsageError, match="not plain arrays"):
        load(tmp_path / "s.npz")


def test_a_sample_that_names_no_input_is_not_dropped_in_silence(tmp_path):
    np.savez(tmp_path / "s.npz", image=np.ones((1, 4)))
    result = lint(ONE, "generic-fp16", samples=[tmp_path / "s.npz"])
    assert "s.npz not used" in messages(result, "fp16-unchecked")[0]


def test_samples_give_probes_their_size_and_range(tmp_path):
    np.savez(tmp_path / "s.npz", x=np.arange(5.0))
    model = "g (float[N] x) => (float[N] y) { y = Relu(x) }"
    summary = lint(model, "generic-fp16", samples=[tmp_path / "s.npz"]).fp16.summary
    assert summary.endswith("4 probes and 1 sample with x=5 in 0..4 (from the samples)")
