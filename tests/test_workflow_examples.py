"""The files in examples/ that users copy."""

import shlex
import shutil
import sys
from pathlib import Path

import pytest

import onnxlint
from tests.cli.project import Project

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


def test_the_pytest_example(project):
    done = project.run(str(EXAMPLES / "test_models.py"), command=[sys.executable, "-m", "pytest"])
    assert "3 passed" in done.stdout


def test_the_export_script(project):
    pytest.importorskip("torch")
    pytest.importorskip("onnxscript")
    assert project.run(str(EXAMPLES / "export_and_lint.py"), command=[sys.executable]).stdout
    assert (project.folder / "network.onnx").exists()


def test_the_custom_profile():
    result = onnxlint.lint(EXAMPLES / "classifier.onnx", EXAMPLES / "our-board.toml")
    assert (result.target, result.release) == ("our-board", "11.0")
    assert result.options["memory:scratch"] == 32 * 2**20


def test_the_workflows_command_writes_what_its_later_steps_read(project):
    yaml = pytest.importorskip("yaml")
    steps = yaml.safe_load((EXAMPLES / "github-workflow.yml").read_text())["jobs"]["lint"]["steps"]
    (command,) = (step["run"] for step in steps if step.get("run", "").startswith("onnxlint"))
    project.write("onnxlint.toml", 'targets = ["npu.toml"]')
    (project.folder / "models").mkdir()
    shutil.copy(project.folder / "split.onnx", project.folder / "models")
    done = project.run(*shlex.split(command.replace("$GITHUB_STEP_SUMMARY", "summary"))[1:])
    assert "::warning file=models/split.onnx," in done.stdout
    for name in ("summary", steps[-2]["with"]["path"], steps[-1]["with"]["sarif_file"]):
        assert "MaxPool kernel" in (project.folder / name).read_text("utf-8")
