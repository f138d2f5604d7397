"""Terminals, pipes, signals, crashes and full disks."""

import contextlib
import json
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.cli.project import COMMAND, Project

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs fork, a pty and /proc")

# The real command, but reading a model with one of these names goes wrong in that way.
_FAULTY = """
import os, signal, sys, time
os.environ["OPENBLAS_NUM_THREADS"] = "1"
import onnxlint.cli, onnxlint.cli.batch as batch, onnxlint.model.model as module
real = module.read_model
def read_model(path, *more):
    if path == "crash":
        os.kill(os.getpid(), signal.SIGKILL)
    if path == "bug":
        raise KeyError("oops")
    if path == "hang":
        with open("pid.tmp", "w") as file:
            file.write(str(os.getpid()))
        os.rename("pid.tmp", "pid")
        time.sleep(100)
    return real(path, *more)
module.read_model = read_model
# Only the hang has a short limit, since a busy machine may take long over any model.
batch._time_limit = lambda job: 1 if job.path == "hang" and "bug" in sys.argv else 100
sys.exit(onnxlint.cli.main())
"""
FAULTY = [sys.executable, "-c", _FAULTY]


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


def on_terminal(project, *arguments, command=COMMAND, **variables):
    ours, theirs = os.openpty()
    inherited = {name: value for name, value in os.environ.items() if name != "NO_COLOR"}
    process = subprocess.Popen(
        [*command, *arguments, "-t", "npu.toml"],
        cwd=project.folder,
        env=inherited | {"TERM": "xterm", "COLUMNS": "100"} | variables,
        stdout=theirs,
        stderr=theirs,
    )
    os.close(theirs)
    output = b""
    with contextlib.suppress(OSError), os.fdopen(ours, "rb", buffering=0) as terminal:
        while chunk := terminal.read(4096):
            output += chunk
    process.wait()
    return output.decode()


def test_colour_only_on_a_terminal_and_without_no_color(project):
    colour = re.compile(r"\x1b\[[\d;]+m")
    assert colour.search(on_terminal(project, "split.onnx"))
    assert not colour.search(on_terminal(project, "split.onnx", NO_COLOR="1"))
    assert "\x1b" not in project.lint("split.onnx").stdout


def test_a_narrow_window_wraps(project):
    output = on_terminal(project, "split.onnx", "good.onnx", COLUMNS="40", TERM="dumb")
    assert "chain smaller pools" in output
    assert max(map(len, output.splitlines())) <= 40


def test_long_work_shows_progress_on_a_terminal_and_erases_it(project):
    arguments = "hang", "--timeout", "2"
    assert "linting hang...\r\x1b[K" in on_terminal(project, *arguments, command=FAULTY)
    piped = project.lint(*arguments, command=FAULTY).stderr
    assert "took over 2 s" in piped
    assert "linting hang" not in piped


def test_a_crash_a_hang_and_a_bug_each_cost_only_their_file(project):
    models = "crash", "good.onnx", "hang", "bug", "split.onnx"
    done = project.lint(*models, "--format", "json", command=FAULTY)
    report = json.loads(done.stdout)
    assert done.returncode == 2
    assert [result["model"] for result in report["results"]] == ["good.onnx", "split.onnx"]
    crash, hang, bug = (error["message"] for error in report["errors"])
    assert "crashed (SIGKILL)" in crash
    assert "took over 1 s" in hang
    assert "internal error (KeyError" in bug


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_is_quiet_and_leaves_nothing(project, number):
    before = {*project.folder.iterdir(), project.folder / "pid"}
    process = subprocess.Popen(
        [*FAULTY, "hang", "-t", "npu.toml", "-o", "report.json"],
        cwd=project.folder,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    while not (project.folder / "pid").exists() and process.poll() is None:
        time.sleep(0.02)
    process.send_signal(number)
    assert (process.communicate(timeout=30)[0], process.returncode) == (b"", 130)
    assert not Path("/proc", (project.folder / "pid").read_text()).exists()
    assert set(project.folder.iterdir()) == before


def test_a_closed_pipe_is_quiet(project):
    reader, writer = os.pipe()
    os.close(reader)
    done = project.lint("split.onnx", stdout=writer)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, "")


def test_a_full_disk_on_stdout_gets_a_message(project):
    with Path("/dev/full").open("w") as full:
        done = project.lint("split.onnx", stdout=full)
    assert (done.returncode, done.stderr) == (2, "error: cannot write: no space left on device\n")


def test_a_report_that_does_not_fit_leaves_the_old_one(project):
    import resource

    project.write("report.html", "old")
    before = set(project.folder.iterdir())
    done = project.lint(
        "split.onnx",
        "--html",
        "report.html",
        env={"PYTHONDONTWRITEBYTECODE": "1"},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096)),
    )
    assert done.returncode == 2
    assert "cannot write report.html: file too large" in done.stderr
    assert (project.folder / "report.html").read_text() == "old"
    assert set(project.folder.iterdir()) == before


def test_spawned_workers_as_on_macos_and_windows(project):
    script = (
        "import sys, onnxlint.cli, onnxlint.util.worker as worker;"
        "worker._can_fork = lambda: False; sys.exit(onnxlint.cli.main())"
    )
    arguments = "good.onnx", "split.onnx"
    spawned = project.lint(*arguments, command=[sys.executable, "-c", script])
    assert (spawned.stdout, spawned.stderr) == (project.lint(*arguments).stdout, "")


@pytest.mark.parametrize("format", ["text", "json"])
def test_output_cut_short_is_an_error_when_unbuffered_too(project, format):
    import resource

    with (project.folder / "log").open("w") as log:
        done = project.lint(
            *("split.onnx", "--format", format),
            stdout=log,
            env={"PYTHONUNBUFFERED": "1", "PYTHONDONTWRITEBYTECODE": "1"},
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100)),
        )
    assert (done.returncode, done.stderr) == (2, "error: cannot write: file too large\n")


@pytest.mark.parametrize("name", ["/dev/stdout", "/dev/fd/1", "/proc/self/fd/{}", "log"])
def test_a_report_to_an_open_log_is_appended(project, name):
    project.write("log", "earlier\n")
    with (project.folder / "log").open("a") as log:
        number = log.fileno()
        project.lint("split.onnx", "--markdown", name.format(number), stdout=log, pass_fds=[number])
    text = (project.folder / "log").read_text()
    assert text.startswith("earlier\nsplit.onnx on npu") and "\n## " in text


def test_a_crash_keeps_the_targets_that_were_finished(project):
    script = """
import os, sys
os.environ["OPENBLAS_NUM_THREADS"] = "1"
import onnxlint.cli, onnxlint.pipeline as module
real = module.lint_model
module.lint_model = lambda *given: os._exit(3) if given[1].name == "npu" else real(*given)
sys.exit(onnxlint.cli.main())
"""
    arguments = "good.onnx", "-t", "tidl-am69a", "--format", "json"
    done = project.lint(*arguments, command=[sys.executable, "-c", script])
    report = json.loads(done.stdout)
    assert [result["target"] for result in report["results"]] == ["tidl-am69a"]
    assert report["errors"][0]["message"] == "npu: linting it crashed (exit code 3)"
    assert done.returncode == 2


@pytest.mark.parametrize("side", ["before", "after_in_parent", "after_in_child"])
def test_ctrl_c_while_a_worker_starts(project, side):
    script = (
        "import os, signal, sys, onnxlint.cli;"
        "signal.signal(signal.SIGINT, signal.default_int_handler);"
        f"os.register_at_fork({side}=lambda: os.killpg(0, signal.SIGINT));"
        "sys.exit(onnxlint.cli.main())"
    )
    # In a session of its own, the signal reaches only this command and its worker.
    done = project.lint("good.onnx", command=[sys.executable, "-c", script], start_new_session=True)
    assert (done.returncode, done.stdout, done.stderr) == (130, "", "")


# The real command, but ONNX Runtime's optimiser goes wrong in the way that FAULT names.
_FAULTY_OPTIMISER = """
import os, sys, time
os.environ["OPENBLAS_NUM_THREADS"] = "1"
import onnxlint.cli, onnxlint.model.ort.optimise as module
def compile(*_):
    with open("calls", "a") as file:
        print(os.getppid(), file=file)
    os.write(2, b"native noise")
    if os.environ["FAULT"] == "hang":
        time.sleep(100)
    if os.environ["FAULT"] == "memory":
        raise MemoryError
    os._exit(3)
module._compile, module.SECONDS = compile, 0.5 if os.environ["FAULT"] == "hang" else 100
sys.exit(onnxlint.cli.main())
"""


@pytest.mark.parametrize(
    ("fault", "words", "calls"),
    [("crash", "crashed", 2), ("hang", "took over", 2), ("memory", "ran out of memory", 1)],
)
def test_a_fault_in_onnx_runtime_costs_only_its_own_answer(
    project, monkeypatch, fault, words, calls
):
    monkeypatch.setenv("FAULT", fault)
    arguments = "good.onnx", "-t", "intel-igpu", "-t", "apple-ane", "--static", "--format", "json"
    done = project.lint(*arguments, command=[sys.executable, "-c", _FAULTY_OPTIMISER])
    report = json.loads(done.stdout)
    assert [result["target"][:3] for result in report["results"]] == ["int", "app", "npu"]
    assert not report["errors"] and not done.stderr
    messages = [found["message"] for found in report["results"][1]["findings"]]
    assert any(f"ONNX Runtime {words}" in message for message in messages)
    # The worker asks first. Only if that kills it is the question put to a child.
    parents = (project.folder / "calls").read_text().split()
    assert len(parents) == len(set(parents)) == calls
