import re
import signal
import subprocess
from pathlib import Path

import pytest

from onnxlint.cli import run
from tests.fix.support import POOL, TIDL
from tests.support import save


@pytest.fixture
def fix(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    save("model.onnx", POOL)

    def call(arguments):
        code = run(["fix", *arguments.split()])
        captured = capsys.readouterr()
        return code, re.sub(" +", " ", captured.out + captured.err)

    return call


def test_it_prints_the_rewrites_both_tables_and_the_difference(fix):
    code, text = fix(f"model.onnx -t {TIDL} --output fixed.onnx")
    assert code == 0
    for line in ("max-pool-steps 1 A large MaxPool", "Nodes 2/3 4/4", "Subgraphs 2 1"):
        assert line in text
    assert "on 4 probes: the largest difference is 0." in text
    assert "Wrote fixed.onnx.\n" in text


def test_what_remains_decides_the_exit_code(fix):
    call = f"model.onnx -t {TIDL} -o fixed.onnx --without max-pool-steps"
    assert fix(call)[0] == 0
    code, text = fix(f"{call} --fail-on warning")
    assert code == 1
    assert "What remains:\n warning[pooling-kernel-risk]" in text


def test_a_model_that_still_does_not_run_is_written_with_exit_code_1(fix):
    save("new.onnx", POOL, ir_version=10)
    assert fix(f"new.onnx -t {TIDL} -o fixed.onnx --without lower-ir-version")[0] == 1
    assert Path("fixed.onnx").exists()


def test_a_rewrite_that_is_always_on_may_be_named(fix):
    assert fix(f"model.onnx -t {TIDL} -o fixed.onnx --with refresh-shapes")[0] == 0


def test_it_names_a_rewrite_that_needs_a_request(fix):
    text = fix("model.onnx -t apple-ane -O ModelFormat=MLProgram -o fixed.onnx")[1]
    assert "`--with float16` does more, but every value is rounded to float16." in text


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("model.onnx -o model.onnx", "it is an input"),
        ("model.onnx -o nowhere/fixed.onnx", "there is no folder nowhere"),
        ("model.onnx", "required: -o/--output"),
        ("absent.onnx -o fixed.onnx", "absent.onnx: no such file"),
        ("model.onnx -o fixed.onnx --with flaot16", "did you mean 'float16'?"),
        ("model.onnx -o fixed.onnx --without pin-shapes", "cannot be left out"),
        ("model.onnx -o fixed.onnx -t apple-ane", "one target at a time"),
        ("model.onnx -o fixed.onnx --shape z=1x4", "'z'"),
        ("model.onnx other.onnx -o fixed.onnx", "one model at a time"),
        ("model.onnx other.onnx --changed -o fixed.onnx", "one model at a time"),
        ("model.onnx -o fixed.onnx --jobs 0", "--jobs must be 1 or more"),
        ("model.onnx -o fixed.onnx --timeout 0", "--timeout must be above 0"),
        ("model.onnx -o fixed.onnx --write-options o.json --timeout 0.001", "took over 0.001 s"),
    ],
)
def test_errors(fix, arguments, message):
    code, text = fix(f"{arguments} -t {TIDL}")
    assert (code, message in text) == (2, True), text
    assert [file.name for file in Path().iterdir()] == ["model.onnx"]


def test_a_time_limit_that_is_met_leaves_no_timer_behind(fix):
    assert fix(f"model.onnx -t {TIDL} -o fixed.onnx --timeout 600 --jobs 4")[0] == 0
    assert Path("fixed.onnx").exists()
    if hasattr(signal, "getitimer"):
        assert signal.getitimer(signal.ITIMER_REAL) == (0, 0)


def test_without_a_timer_a_late_draft_is_not_written(fix, monkeypatch):
    monkeypatch.setattr(signal, "setitimer", lambda *_: None, raising=False)
    assert fix(f"model.onnx -t {TIDL} -o fixed.onnx --timeout 0.001")[0] == 2
    assert [file.name for file in Path().iterdir()] == ["model.onnx"]


@pytest.mark.parametrize(
    ("changed", "is_fixed"),
    [
        ("notes.txt", False),
        ("fixed.onnx", False),
        ("model.onnx fixed.onnx notes.txt", True),
        ("onnxlint.toml", True),
    ],
)
def test_changed_files_lead_to_the_model_that_they_affect(fix, changed, is_fixed):
    Path("onnxlint.toml").write_text(f'targets = ["{TIDL}"]')
    Path("notes.txt").touch()
    Path("fixed.onnx").touch()
    subprocess.run(["git", "init", "--quiet"], check=True)
    subprocess.run(["git", "add", "."], check=True)
    assert fix(f"--changed {changed} -o fixed.onnx")[0] == 0
    assert bool(Path("fixed.onnx").read_bytes()) == is_fixed
