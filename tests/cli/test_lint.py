import json
import os
import sys

import onnx
import pytest

from onnxlint import __version__
from tests.cli.project import DYNAMIC, LFS_POINTER, SPLIT, Project
from tests.support import parse


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        ("split.onnx", 0),
        ("split.onnx --fail-on warning", 1),
        ("broken.onnx", 1),
        ("broken.onnx --fail-on never", 0),
        ("split.onnx --max-subgraphs 2 --min-offload 100%", 0),
        ("split.onnx --max-subgraphs 1 --select empty-tensor", 1),
        ("broken.onnx missing.onnx", 2),
    ],
)
def test_exit_codes(project, arguments, code):
    assert project.lint(*arguments.split()).returncode == code


def test_json_has_the_documented_fields(project):
    report = project.json("split.onnx")
    (result,) = report["results"]
    assert (report["schema"], report["errors"]) == (1, [])
    assert (result["model"], result["target"], result["runs"]) == ("split.onnx", "npu", True)
    assert result["nodes"] == {"total": 3, "offloaded": 2, "unchecked": 0}
    assert [subgraph["nodes"] for subgraph in result["subgraphs"]] == [["first"], ["last"]]
    assert [(found["rule"], found["nodes"]) for found in result["findings"]] == [
        ("op-limit", ["pool"])
    ]
    assert [layer["place"] for layer in result["layers"]] == ["accelerator", "cpu", "accelerator"]


def test_a_bad_file_costs_only_itself_and_results_keep_their_order(project):
    project.write("pointer.onnx", LFS_POINTER)
    models = ["split.onnx", "pointer.onnx", "good.onnx"]
    done = project.lint(*models, "-t", "generic-fp16", "--static", "--format", "json")
    report = json.loads(done.stdout)
    assert [(result["model"], result["target"]) for result in report["results"]] == [
        (model, target) for model in models[::2] for target in ("generic-fp16", "npu")
    ]
    assert [error["model"] for error in report["errors"]] == ["pointer.onnx"]
    assert done.returncode == 2
    assert done.stderr.startswith("error: pointer.onnx: ") and "LFS" in done.stderr


def test_a_folder_gives_its_models_in_any_letter_case(project):
    for name in ("b.onnx", "sub/A.ONNX", ".venv/c.onnx", "env/site-packages/d.onnx", "._b.onnx"):
        project.model(f"models/{name}")
    results = project.json("models", os.path.normpath("models/b.onnx"))["results"]
    assert [result["model"] for result in results] == [
        os.path.normpath(name) for name in ("models/b.onnx", "models/sub/A.ONNX")
    ]


def test_a_pattern_that_the_shell_left_is_expanded(project):
    assert len(project.json("*.onnx")["results"]) == 3


def test_a_name_needs_only_one_model_that_has_it(project):
    project.model("dynamic.onnx", DYNAMIC)
    report = project.json("good.onnx", "dynamic.onnx", "--dim", "batch=2")
    assert report["errors"] == []
    assert report["results"][1]["layers"][0]["outputs"] == ["float32[2,4]"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("good.onnx --shape image=1x4x8x8", "unknown input 'image'; did you mean 'images'?"),
        ("good.onnx --input-range imgs=0:1", "did you mean 'images'?"),
        ("good.onnx --dim batch=1", "no input has a named one"),
        ("good.onnx --shape 1x4x8x8", "give a name and a value"),
        ("good.onnx -O bitz=8", "unknown option 'bitz'; did you mean 'bits'?"),
        ("good.onnx --ignore op-limits", "did you mean 'op-limit'?"),
        ("good.onnx --taget x", "unknown flag '--taget'; did you mean '--target'?"),
        ("good.onnx -t tidl-am69", "did you mean 'tidl-am69a'?"),
        ("good.onnx --min-offload 95", "a share such as 0.95 or 95%"),
        ("good.onnx --sample none.npz", "no such file"),
        ("good.onnx --timeout nan", "--timeout must be above 0"),
        ("good.onnx --html nowhere/report.html", "there is no folder nowhere"),
        ("good.onnx --html a.html -o a.html", "one file"),
        ("empty", "there is no .onnx file in this folder"),
    ],
)
def test_mistakes_get_a_message(project, arguments, message):
    (project.folder / "empty").mkdir()
    done = project.lint(*arguments.split())
    assert done.returncode == 2
    assert message in done.stderr


def test_a_missing_target_is_reported_once_and_in_json_too(project):
    done = project.run("good.onnx", "split.onnx", "--format", "json")
    assert done.stderr.count("no target") == 1
    assert "no target" in json.loads(done.stdout)["errors"][0]["message"]


def test_one_run_writes_several_reports(project):
    extras = ["--html", "r.html", "--sarif", "r.sarif", "--markdown", "summary"]
    assert project.lint("split.onnx", "-o", "r.json", *extras).stdout == ""
    texts = [(project.folder / name).read_text("utf-8") for name in ("r.json", *extras[1::2])]
    for text, start in zip(texts, ['{"schema"', "<!DOCTYPE", '{\n  "$schema"', "## "], strict=True):
        assert text.startswith(start)


@pytest.mark.parametrize("output", ["big.onnx", "weights.bin", "good.onnx", "npu.toml"])
def test_a_report_never_replaces_an_input(project, output):
    where = {"location": "weights.bin", "size_threshold": 0}
    onnx.save(parse(SPLIT), project.folder / "big.onnx", save_as_external_data=True, **where)
    before = (project.folder / output).read_bytes()
    assert project.lint("big.onnx", "--output", output).returncode == 2
    assert (project.folder / output).read_bytes() == before


@pytest.mark.skipif(sys.platform != "linux", reason="other systems require Unicode names")
def test_a_file_name_need_not_be_unicode(project):
    name = os.fsdecode(b"mod\xe8le.onnx")
    (project.folder / "good.onnx").rename(project.folder / name)
    assert project.json(name, "--html", "r.html")["results"][0]["runs"]


def test_the_configuration_is_used_and_flags_win(project):
    project.write("onnxlint.toml", 'targets = ["npu.toml"]\nfail-on = "warning"')
    assert project.run("split.onnx").returncode == 1
    assert project.run("split.onnx", "--fail-on", "error").returncode == 0
    assert "no target" in project.run("split.onnx", "--isolated").stderr


def test_excluded_models_are_left_out_even_when_named(project):
    project.write("onnxlint.toml", 'exclude = ["broken.onnx"]')
    done = project.lint("broken.onnx")
    assert (done.returncode, done.stdout) == (0, "")
    assert "excludes" in done.stderr


def test_a_configured_name_is_flagged_only_where_it_looks_misspelt(project):
    project.write("onnxlint.toml", "input-ranges = { imagess = [0, 1], tokens = [0, 9] }")
    done = project.lint("good.onnx")
    assert done.returncode == 0
    assert "'imagess' is not used" in done.stderr and "tokens" not in done.stderr


def test_version_and_help(project):
    assert project.run("--version").stdout == f"onnxlint {__version__}\n"
    assert "examples:" in project.run("--help").stdout


@pytest.mark.parametrize(
    "arguments", ["--help", "targets", "targets tidl-am69a", "explain", "good.onnx -t npu.toml"]
)
def test_the_parent_process_imports_nothing_heavy(project, arguments):
    script = (
        "import sys; from onnxlint.cli import main; code = main();"
        "heavy = {'onnx', 'numpy', 'jinja2', 'networkx', 'rich'} & set(sys.modules);"
        "sys.exit(code or ' '.join(heavy) or 0)"
    )
    done = project.run(*arguments.split(), command=[sys.executable, "-c", script])
    assert (done.returncode, done.stderr) == (0, "")
