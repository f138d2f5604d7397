"""What a model keeps through graphsurgeon and the writer, and what is never overwritten."""

import os

import numpy as np
import onnx
import pytest

from onnxlint.errors import ModelError, UsageError
from onnxlint.fixes import apply, write
from onnxlint.model.model import read_model
from tests.fixes.support import POOL, applied, fixed
from tests.support import parse

HEAVY = POOL.replace("1,4,16,16", "1,64,16,16").replace("4,4,1,1", "64,64,1,1")


def weights(path):
    model = onnx.load(path)
    return {tensor.name: tensor.raw_data for tensor in model.graph.initializer}


def save_apart(folder, text=HEAVY, data="weights.bin"):
    path = folder / "model.onnx"
    onnx.save(parse(text), path, save_as_external_data=True, location=data, size_threshold=0)
    return path


def test_names_and_metadata_are_kept(tmp_path):
    model = parse(POOL)
    model.producer_name, model.model_version, model.doc_string = "maker", 7, "about"
    for holder in (model, model.graph, model.graph.input[0], *model.graph.node):
        holder.metadata_props.add(key="k", value="v")
        holder.doc_string = "about"
    assert applied(fixed(tmp_path, model))
    new = onnx.load(tmp_path / "fixed.onnx")
    onnx.checker.check_model(new, full_check=True)
    assert [node.name for node in new.graph.node] == ["first", "pool/MaxPool", "pool", "last"]
    assert new.graph.node[2].metadata_props == model.graph.node[1].metadata_props
    for one in (model, new):
        del one.graph.node[1:-1], one.graph.value_info[:]
    assert new == model


def test_a_sparse_initializer_stays_as_it_is(tmp_path):
    model = parse(POOL.replace("[last] y = Conv (b, w)", "y = Add (b, s)"))
    values = onnx.numpy_helper.from_array(np.float32([3, 5]), "s")
    indices = onnx.numpy_helper.from_array(np.array([1, 9]))
    model.graph.sparse_initializer.append(onnx.helper.make_sparse_tensor(values, indices, [16]))
    assert applied(fixed(tmp_path, model)) == ["max-pool-steps"]
    kept = onnx.load(tmp_path / "fixed.onnx").graph.sparse_initializer
    assert kept == model.graph.sparse_initializer


def test_what_only_a_body_reads_is_kept(tmp_path):
    branch = """c = Constant <value = bool {1}> ()
        k = Relu (b)
        y = Loop (n, c, b) <body = l (int64 i, bool go, v) => (bool on, u) {
            on = Identity (go)
            u = Add (v, k)
        }>"""
    text = POOL.replace("[last] y = Conv (b, w)", branch).replace(" x)", " x, int64 n)", 1)
    assert fixed(tmp_path, text).check.whole.relative == 0
    onnx.checker.check_model(tmp_path / "fixed.onnx", full_check=True)


def test_local_functions_are_written_expanded(tmp_path):
    text = """g (float[1,4,8,8] x) => (float[1,4,8,8] y) { y = local.Soft (x) }
        <domain: "local", opset_import: ["" : 17]>
        Soft (a) => (b) { b = Softmax <axis = 1> (a) }"""
    assert applied(fixed(tmp_path, text, domains=["local"])) == ["softmax-last-axis"]
    onnx.checker.check_model(tmp_path / "fixed.onnx", full_check=True)


def test_one_file_stays_one_file(tmp_path):
    outcome = fixed(tmp_path, HEAVY)
    assert outcome.files == [tmp_path / "fixed.onnx"]
    assert weights(outcome.files[0]) == weights(tmp_path / "model.onnx")


def test_external_data_stays_external_and_needs_no_file_of_the_input(tmp_path):
    source = save_apart(tmp_path)
    expected = weights(source)
    model, data = fixed(tmp_path, source).files
    (tmp_path / "weights.bin").unlink()
    assert (data.name, data.stat().st_size) == ("fixed.onnx.data", 64 * 64 * 4)
    assert weights(model) == expected


def test_a_model_past_protobuf_s_limit_gets_a_data_file(tmp_path, monkeypatch):
    monkeypatch.setattr(write, "_LARGEST_FILE", 10_000)
    assert len(fixed(tmp_path, HEAVY).files) == 2
    assert weights(tmp_path / "fixed.onnx") == weights(tmp_path / "model.onnx")


def test_new_weights_that_pass_through_the_scratch_file(tmp_path, monkeypatch):
    monkeypatch.setattr(apply, "_IN_MEMORY", 0)
    text = HEAVY.replace("[last] y = Conv (b, w)", "v = Neg (w)\n y = Conv (b, v)")
    outcome = fixed(tmp_path, text)
    assert applied(outcome) == ["fold-constants", "max-pool-steps"]
    stored = {name: np.frombuffer(raw, "f") for name, raw in weights(outcome.files[0]).items()}
    assert np.array_equal(stored["v"], -stored["w"])


@pytest.mark.parametrize("data", ["fixed.onnx", "fixed.onnx.data"])
def test_a_data_file_of_the_input_is_never_overwritten(tmp_path, data):
    source = save_apart(tmp_path, data=data)
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    with pytest.raises(UsageError, match="it is an input"):
        fixed(tmp_path, source)
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before


def test_nor_is_the_input_under_another_name(tmp_path):
    os.link(source := save_apart(tmp_path), tmp_path / "fixed.onnx")
    with pytest.raises(UsageError, match="it is an input"):
        fixed(tmp_path, source)


def test_a_write_that_fails_leaves_the_earlier_output(tmp_path):
    model = read_model(str(save_apart(tmp_path)))
    (output := tmp_path / "out.onnx").write_bytes(b"earlier")
    (tmp_path / "weights.bin").write_bytes(b"cut")
    with pytest.raises(ModelError, match="missing or cut short"):
        write.write_model(model.graph.model, model.graph.folder, output, model.files, apart=True)
    assert sorted(file.name for file in tmp_path.iterdir()) == [
        "model.onnx",
        "out.onnx",
        "weights.bin",
    ]
    assert output.read_bytes() == b"earlier"
