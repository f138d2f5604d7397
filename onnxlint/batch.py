"""Lint many models in worker processes, so that a crash or a hang costs only its own file."""

import contextlib
import gc
import os
import time
import traceback
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from onnxlint import progress
from onnxlint.config.job import Job
from onnxlint.errors import OnnxlintError
from onnxlint.results import Failure, Result
from onnxlint.worker import Worker, WorkerError, close_all

SECONDS_PER_TARGET = 300
"""Times the probe budget, where that is above 1."""


@dataclass
class Outcome:
    results: list[Result] = field(default_factory=list)
    errors: list[Failure] = field(default_factory=list)
    read: bool = False
    input_names: frozenset[str] = frozenset()
    dim_names: frozenset[str] = frozenset()
    files: frozenset[Path] = frozenset()


def run_jobs(
    jobs: Sequence[Job], *, workers: int | None = None, seconds: float | None = None
) -> list[Outcome]:
    """One outcome for each job, in order. `seconds` is the limit for each."""
    idle = [Worker() for _ in range(min(len(jobs), workers or _cores()))]
    if len(idle) > 1:
        import onnxlint.pipeline  # noqa: F401  Forked workers then share one import of onnx.
    waiting = deque(enumerate(jobs))
    busy: dict[Worker, tuple[int, float]] = {}
    outcomes: dict[int, Outcome] = {}
    with progress.progress("linting") as update, contextlib.ExitStack() as stack:
        stack.callback(close_all)
        while waiting or busy:
            while waiting and idle:
                (index, job), worker = waiting.popleft(), idle.pop()
                limit = seconds or _time_limit(job)
                worker.send(lint_job, job, len(jobs) > 1, seconds=limit)
                busy[worker] = index, time.monotonic() + limit
            oldest = jobs[min(index for index, _ in busy.values())]
            count = f"[{len(outcomes)}/{len(jobs)}] " if len(jobs) > 1 else ""
            update(f"{count}linting {oldest.path}")
            left = min(deadline for _, deadline in busy.values()) - time.monotonic()
            ready = progress.wait([worker.answers for worker in busy], left)
            for worker, (index, deadline) in list(busy.items()):
                if worker.answers in ready or time.monotonic() >= deadline:
                    outcomes[index] = _receive(worker, jobs[index])
                    del busy[worker]
                    idle.append(worker)
    return [outcomes[index] for index in range(len(jobs))]


def lint_job(job: Job, quiet: bool) -> Outcome:
    """In a worker: the model is read once for all of its targets."""
    if quiet:
        os.environ[progress.SILENCE] = "1"
    if gc.get_freeze_count():
        gc.collect(0)  # With the collector off, all that the last model left is in this generation.
    else:
        gc.freeze()  # Nothing is garbage yet, and a collection would copy the pages of a fork.
    gc.disable()
    from onnxlint.model.model import read_model
    from onnxlint.pipeline import lint_model

    outcome, name = Outcome(), printable_path(job.path)
    with _recorded(outcome, name):
        model = read_model(job.path, *job.settings.sizes)
        model.name = name
        outcome.read, outcome.files = True, model.files
        outcome.input_names, outcome.dim_names = model.input_names, model.dim_names
        for target in job.targets:
            with _recorded(outcome, name, f"{target.name}: "):
                outcome.results.append(lint_model(model, target, job.settings))
    return outcome


def printable_path(path: str) -> str:
    """A file name need not be Unicode, and JSON must be."""
    return path.encode(errors="backslashreplace").decode()


def internal_error(error: Exception) -> str:
    """For a bug of onnxlint's own, while it is being handled."""
    if os.environ.get("ONNXLINT_DEBUG"):
        traceback.print_exception(error)
    return (
        f"internal error ({type(error).__name__}: {str(error)[:200]}); this is a bug in onnxlint, "
        "and ONNXLINT_DEBUG=1 shows where"
    )


@contextlib.contextmanager
def _recorded(outcome: Outcome, name: str, prefix: str = "") -> Iterator[None]:
    try:
        yield
    except OnnxlintError as error:
        outcome.errors.append(Failure(name, f"{prefix}{error}"))
    except MemoryError:
        raise
    except Exception as error:
        outcome.errors.append(Failure(name, prefix + internal_error(error)))


def _receive(worker: Worker, job: Job) -> Outcome:
    try:
        outcome: Outcome = worker.receive(0)
    except WorkerError as error:
        hint = "; --timeout sets that limit" if str(error).startswith("took") else ""
        return Outcome(errors=[Failure(printable_path(job.path), f"linting it {error}{hint}")])
    return outcome


def _time_limit(job: Job) -> float:
    return SECONDS_PER_TARGET * len(job.specs) * max(job.settings.probe_budget, 1)


def _cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return min(os.cpu_count() or 1, 60)  # Windows waits on at most 63 handles.
