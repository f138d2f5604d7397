"""Lint many models in worker processes, so that a crash or a hang costs only its own file."""

import contextlib
import gc
import os
import time
import traceback
from collections import deque
from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec import Struct, field
from msgspec.structs import replace

from onnxlint.config.job import Job, Task
from onnxlint.errors import OnnxlintError
from onnxlint.results import Failure, Result
from onnxlint.util import progress
from onnxlint.util.format import listing
from onnxlint.util.worker import Worker, WorkerError, WorkerTimeoutError, cores, interrupts_held

SECONDS_PER_TARGET = 300
"""Times the probe budget, where that is above 1."""


class Outcome(Struct):
    """What came of a job, or of one of its tasks."""

    results: list[Result] = field(default_factory=list)
    errors: list[Failure] = field(default_factory=list)
    tasks: list[Task] = field(default_factory=list)
    """The task of each result."""
    read: bool = False
    input_names: frozenset[str] = frozenset()
    dim_names: frozenset[str] = frozenset()
    sample_names: frozenset[str] = frozenset()
    files: frozenset[Path] = frozenset()

    @property
    def fails(self) -> bool:
        """Whether a result has a finding at the level that fails its task."""
        return any(map(Task.fails, self.tasks, self.results))

    def add(self, other: "Outcome") -> None:
        self.results += other.results
        self.errors += [error for error in other.errors if error not in self.errors]
        self.tasks += other.tasks
        self.read |= other.read
        self.input_names |= other.input_names
        self.dim_names |= other.dim_names
        self.sample_names |= other.sample_names
        self.files |= other.files


class _Running(Struct):
    """A job that a worker has."""

    job: Job
    outcome: Outcome
    seconds: float
    deadline: float
    quiet: bool
    answered: int = 0
    is_first_try: bool = True

    def start(self, worker: Worker) -> None:
        """Send the tasks that have no outcome yet."""
        job = replace(self.job, tasks=self.job.tasks[self.answered :])
        worker.send(lint_job, job, self.quiet, self.is_first_try, seconds=self.seconds)

    def receive(self, worker: Worker) -> None:
        """Take the outcome of the next task. A timeout or a second crash ends the others."""
        try:
            self.outcome.add(worker.receive(0))
            self.answered += 1
        except WorkerError as error:
            if self.is_first_try and time.monotonic() < self.deadline:
                # ONNX Runtime may be the cause. In a child of its own, it costs only its answer.
                self.is_first_try = False
                worker.close()
                self.start(worker)
                return
            message = f"linting it {error}"
            if isinstance(error, WorkerTimeoutError):
                message += "; --timeout sets that limit"
            if self.answered:
                left = listing(target.name for target in self.job.targets[self.answered :])
                message = f"{left}: {message}"
            self.outcome.errors.append(failure(self.job.path, message))
            self.answered = len(self.job.tasks)


def run_jobs(
    jobs: Sequence[Job], *, workers: int | None = None, seconds: float | None = None
) -> list[Outcome]:
    """Lint the jobs, and return their outcomes in order. `seconds` is the limit for each."""
    idle = [Worker() for _ in range(min(len(jobs), workers or cores()))]
    if len(idle) > 1:
        with interrupts_held():
            import onnxlint.pipeline  # noqa: F401  Forked workers then share one import of onnx.
    outcomes = [Outcome() for _ in jobs]
    waiting = deque(zip(jobs, outcomes, strict=True))
    busy: dict[Worker, _Running] = {}
    with progress.progress("linting") as update, contextlib.ExitStack() as stack:
        for worker in idle:
            stack.callback(worker.close)
        while waiting or busy:
            while waiting and idle:
                (job, outcome), worker = waiting.popleft(), idle.pop()
                limit = seconds or _time_limit(job)
                deadline = time.monotonic() + limit
                busy[worker] = _Running(job, outcome, limit, deadline, quiet=len(jobs) > 1)
                busy[worker].start(worker)
            done = len(jobs) - len(waiting) - len(busy)
            count = f"[{done}/{len(jobs)}] " if len(jobs) > 1 else ""
            oldest = next(iter(busy.values()))
            update(f"{count}linting {oldest.job.path}")
            left = min(running.deadline for running in busy.values()) - time.monotonic()
            ready = progress.wait([worker.answers for worker in busy], left)
            for worker, running in list(busy.items()):
                if worker.answers in ready or time.monotonic() >= running.deadline:
                    running.receive(worker)
                if running.answered == len(running.job.tasks):
                    del busy[worker]
                    idle.append(worker)
    return outcomes


def lint_job(job: Job, quiet: bool, is_first_try: bool) -> Iterator[Outcome]:
    """Yield the outcome of each task, in a worker. Tasks with the same sizes share one reading."""
    if quiet:
        os.environ[progress.SILENCE] = "1"
    if gc.get_freeze_count():
        gc.collect(0)  # With the collector off, all that the last model left is in this generation.
    else:
        gc.freeze()  # Nothing is garbage yet, and a collection would copy the pages of a fork.
    gc.disable()
    with interrupts_held():
        from onnxlint.model.model import read_model
        from onnxlint.model.ort import session
        from onnxlint.pipeline import lint_model

    sizes = None
    for task in job.tasks:
        outcome = Outcome()
        if task.settings.sizes != sizes:
            model, sizes = None, task.settings.sizes
            with _recorded(outcome, job.path):
                model = read_model(job.path, *sizes)
                model.name = printable_path(job.path)
        if model is not None:
            outcome.read, outcome.files = True, model.files
            outcome.input_names, outcome.dim_names = model.input_names, model.dim_names
            outcome.sample_names = model.sample_names
            with _recorded(outcome, job.path, f"{task.target.name}: "):
                with session.expendable(is_first_try):
                    result = lint_model(model, task.target, task.settings)
                escape_paths(result)
                outcome.results, outcome.tasks = [result], [task]
        yield outcome


def printable_path(path: str) -> str:
    """Escape what is not Unicode in a file name, or in a text that holds one: JSON must be."""
    return path.encode(errors="backslashreplace").decode()


def escape_paths(result: Result) -> None:
    """Make printable each text that may name a profile, a sample or an option's file."""
    result.target = printable_path(result.target)
    for name, value in result.options.items():
        if isinstance(value, str):
            result.options[name] = printable_path(value)
    for found in result.findings:
        found.message, found.help = printable_path(found.message), printable_path(found.help)
    if result.fp16:
        result.fp16.summary = printable_path(result.fp16.summary)
    if result.int8:
        result.int8.summary = printable_path(result.int8.summary)


def failure(model: str, message: object) -> Failure:
    return Failure(printable_path(model), printable_path(str(message)))


def internal_error(error: Exception) -> str:
    """Word a bug of onnxlint's own, while it is being handled."""
    if os.environ.get("ONNXLINT_DEBUG"):
        traceback.print_exception(error)
    return (
        f"internal error ({type(error).__name__}: {str(error)[:200]}); this is a bug in onnxlint, "
        "and ONNXLINT_DEBUG=1 shows where"
    )


@contextlib.contextmanager
def _recorded(outcome: Outcome, path: str, prefix: str = "") -> Iterator[None]:
    try:
        yield
    except OnnxlintError as error:
        outcome.errors.append(failure(path, f"{prefix}{error}"))
    except MemoryError:
        raise
    except Exception as error:
        outcome.errors.append(failure(path, prefix + internal_error(error)))


def _time_limit(job: Job) -> float:
    return sum(SECONDS_PER_TARGET * max(task.settings.probe_budget, 1) for task in job.tasks)
