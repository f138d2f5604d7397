import gc
from pathlib import Path

import numpy as np
import pytest

import onnxlint
from tests.cli.project import DEVICE, DYNAMIC, SPLIT, Project
from tests.support import parse, profile


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


def test_a_path_and_a_proto_give_the_same_typed_result(project):
    proto = parse(SPLIT)
    before = proto.SerializeToString()
    from_file = onnxlint.lint(project.folder / "split.onnx", Path(project.target))
    from_memory = onnxlint.lint(proto, project.target)
    assert isinstance(from_file, onnxlint.Result)
    assert [found.nodes for found in from_file.failing("warning")] == [["pool"]]
    assert (from_memory.findings, from_memory.table) == (from_file.findings, from_file.table)
    assert (from_memory.model, proto.SerializeToString()) == ("g", before)
    assert gc.isenabled()


def test_keywords_are_the_flags(project):
    result = onnxlint.lint(
        parse(SPLIT), project.target, options={"bits": 16}, max_subgraphs=1, ignore=["op-limit"]
    )
    assert [found.rule for found in result.findings] == ["too-many-subgraphs"]
    assert (result.hidden, result.options["bits"]) == (1, 16)


@pytest.mark.parametrize("shape", [(2, 4), "2x4", np.array([2, 4]), [np.int64(2), 4]])
def test_shapes_as_callers_have_them(project, shape):
    result = onnxlint.lint(parse(DYNAMIC), project.target, shapes={"images": shape})
    assert result.layers[0].outputs == ["float32[2,4]"]


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"dims": {"bach": 1}}, "did you mean 'batch'"),
        ({"options": {"bitz": 1}}, "did you mean 'bits'"),
        ({"ignore": "op-limit"}, "ignore: Expected `array`"),
        ({"input_ranges": {"images": onnxlint.InputRange(1, 0)}}, "from 1 down to 0"),
    ],
)
def test_bad_arguments(project, keywords, message):
    with pytest.raises(onnxlint.UsageError, match=message):
        onnxlint.lint(parse(DYNAMIC), project.target, **keywords)


def test_bad_models(project):
    with pytest.raises(onnxlint.ModelError, match="no such file"):
        onnxlint.lint(project.folder / "missing.onnx", project.target)
    with pytest.raises(onnxlint.UsageError, match="a path or an onnx"):
        onnxlint.lint(b"bytes", project.target)


def test_a_configuration_is_read_only_when_named(project):
    project.write("onnxlint.toml", "max-subgraphs = 1")
    model, config = project.folder / "split.onnx", project.folder / "onnxlint.toml"
    assert not onnxlint.lint(model, project.target).failing()
    assert onnxlint.lint(model, project.target, config=config).failing()


def test_an_edited_profile_is_read_again(project):
    assert onnxlint.lint(parse(SPLIT), project.target).findings
    profile(project.folder, DEVICE.replace("max = 3", "max = 5"))
    assert not onnxlint.lint(parse(SPLIT), project.target).findings


def test_render(project):
    result = onnxlint.lint(parse(SPLIT), project.target)
    assert "warning[op-limit]" in onnxlint.render(result)
    assert onnxlint.render(result, format="html").startswith("<!DOCTYPE html>")
