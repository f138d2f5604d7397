"""The hook, as the real pre-commit installs it from a repository and runs it on a commit."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.cli.project import BROKEN, LFS_POINTER, Project

pytest.importorskip("pre_commit")
pytestmark = pytest.mark.skipif(not shutil.which("git"), reason="needs git")
ROOT = Path(__file__).parents[2]
_GIT = [
    "git",
    "-c",
    "user.name=test",
    "-c",
    "user.email=test@example.com",
    "-c",
    "commit.gpgsign=0",
]
_ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}


def git(folder, *arguments, check=True, **variables):
    return subprocess.run(
        [*_GIT, *arguments],
        cwd=folder,
        env=_ENVIRONMENT | variables,
        check=check,
        text=True,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    )


@pytest.fixture(scope="module")
def hook(tmp_path_factory):
    """A repository of the working tree, and pre-commit's cache for the environment it builds."""
    folder = tmp_path_factory.mktemp("hook")
    for name in ("onnxlint", "profiles"):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE", ".pre-commit-hooks.yaml"):
        shutil.copy(ROOT / name, folder)
    for command in (["init"], ["add", "."], ["commit", "-m", "hook"], ["tag", "v0"]):
        git(folder, *command)
    return folder, str(tmp_path_factory.mktemp("cache"))


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


@pytest.fixture
def commit(hook, project):
    repository, cache = hook
    example = (ROOT / "examples/pre-commit-config.yaml").read_text()
    config = example.replace("URL-OF-ONNXLINT", repository.as_posix()).replace(": main", ": v0")
    git(project.folder, "init")
    install = [sys.executable, "-m", "pre_commit", "install"]
    variables = _ENVIRONMENT | {"PRE_COMMIT_HOME": cache}
    subprocess.run(install, cwd=project.folder, env=variables, check=True, capture_output=True)

    def run(*files, args=True):
        text = config if args else config.replace("  args:", "  # args:")
        project.write(".pre-commit-config.yaml", text + "        verbose: true\n")
        git(project.folder, "add", ".pre-commit-config.yaml", *files)
        return git(project.folder, "commit", "-m", "models", check=False, PRE_COMMIT_HOME=cache)

    return run


def test_targets_come_from_args_and_fp16_is_probed(project, commit):
    overflow = """
    g (float[1,4,8,8] x) => (float[1,4,8,8] y) <float[4,4,1,1] w = {...}, float k = {60000}> {
        a = Conv(x, w)
        b = Mul(a, k)
        y = Mul(b, k)
    }"""
    project.model("overflow.onnx", overflow)
    done = commit("overflow.onnx")
    assert "on tidl-am69a" in done.stdout and "on apple-ane" in done.stdout
    assert "[fp16-overflow]" in done.stdout


def test_good_models_pass_in_one_process(project, commit):
    project.write("onnxlint.toml", 'targets = ["npu.toml"]')
    names = [f"m{index}.onnx" for index in range(11)] + ["UPPER.ONNX"]
    for name in names:
        project.model(name)
    done = commit("onnxlint.toml", "npu.toml", *names, args=False)
    assert done.returncode == 0, done.stdout
    assert done.stdout.count("Runs, in 1 subgraph") == 12
    assert done.stdout.count("No findings.") == 1


def test_a_bad_model_is_stopped(project, commit):
    project.write("onnxlint.toml", 'targets = ["npu.toml"]')
    project.model("bad.Onnx", BROKEN)
    done = commit("onnxlint.toml", "npu.toml", "bad.Onnx", args=False)
    assert done.returncode == 1
    assert "Does not run" in done.stdout


def test_an_lfs_pointer_gets_advice(project, commit):
    project.write("pointer.onnx", LFS_POINTER)
    done = commit("pointer.onnx")
    assert done.returncode == 1
    assert "git lfs pull" in done.stdout
