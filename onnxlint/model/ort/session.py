"""Call ONNX Runtime only in a worker, since it can refuse a model, crash, or never return."""

import contextlib
import os
import re
import sys
import threading
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from pathlib import Path
from queue import LifoQueue
from typing import Any, TypeVar

from onnxlint.model.ort.installed import RuntimeTooOldError, too_old
from onnxlint.util.worker import Worker, WorkerError, capped, cores

T = TypeVar("T")
IR_VERSION = 10
"""The IR version for the models that ONNX Runtime gets. A user's own may be too new for it."""
OLDEST_OPSET = 7
"""The oldest opset that ONNX Runtime runs. Before it, ops did not broadcast."""
_PLAIN_ERRORS = (RuntimeError, RuntimeTooOldError)
_is_expendable = ContextVar("is_expendable", default=False)


class _Pool:
    """A worker for each core, shared by all threads. Each starts only when it is needed."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._held = threading.local()
        # Last in, first out: a lone thread always gets the one worker that is running.
        self._idle: LifoQueue[Worker] = LifoQueue()
        for _ in range(cores()):
            self._idle.put(Worker())

    @contextlib.contextmanager
    def borrowed(self) -> Iterator[Worker]:
        """Yield the worker that this thread holds, or wait for a free one."""
        if worker := getattr(self._held, "worker", None):
            yield worker
            return
        worker = self._held.worker = self._idle.get()
        try:
            yield worker
        finally:
            self._held.worker = None
            self._idle.put(worker)


_pool = _Pool()
if sys.platform != "win32":
    # A fork lacks the threads that would give their workers back.
    os.register_at_fork(after_in_child=_pool.reset)


class RuntimeFailedError(Exception):
    """ONNX Runtime gave no answer. The message is a sentence that tells the user why."""


class UnknownOpsetError(RuntimeFailedError):
    """The installed ONNX Runtime is older than the model, so its refusal says nothing about it."""


def reserved() -> contextlib.AbstractContextManager[object]:
    """Hold a worker for a whole lint, so that no time limit runs while other threads have them."""
    return _pool.borrowed()


def run(function: Callable[..., T], *args: object, seconds: float, memory: int | None = None) -> T:
    """Call a module-level function in the child, which keeps ONNX Runtime imported."""
    try:
        with _pool.borrowed() as worker:
            answer: T = worker.call(_guarded, function, args, seconds=seconds, memory=memory)
    except WorkerError as error:
        raise RuntimeFailedError(f"ONNX Runtime {error}") from None
    return answer


def ask(function: Callable[..., T], *args: object, seconds: float, memory: int | None = None) -> T:
    """Do as `run` does, for a question about a graph that is not expected to reach its limits.

    A process that is expendable answers it itself, which saves starting a child.
    """
    if not _is_expendable.get():
        return run(function, *args, seconds=seconds, memory=memory)
    try:
        with capped(seconds, memory):
            return _guarded(function, args)
    except MemoryError:
        raise RuntimeFailedError("ONNX Runtime ran out of memory") from None


@contextlib.contextmanager
def expendable(is_expendable: bool) -> Iterator[None]:
    """Say whether this process may die in the block, because its parent would repeat the work."""
    # On Windows, no alarm could end a call that hangs.
    token = _is_expendable.set(is_expendable and sys.platform != "win32")
    try:
        yield
    finally:
        _is_expendable.reset(token)


@contextlib.contextmanager
def _stderr_dropped() -> Iterator[None]:
    """Drop what native code prints, since a crash is reported in onnxlint's own words."""
    if os.environ.get("ONNXLINT_DEBUG") or sys.stderr is None:
        yield
        return
    with os.fdopen(os.dup(2), "wb") as stderr, Path(os.devnull).open("wb") as nowhere:
        os.dup2(nowhere.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(stderr.fileno(), 2)


def _guarded(function: Callable[..., T], args: tuple[object, ...]) -> T:
    """Call a function here, and turn ONNX Runtime's errors into RuntimeFailedError."""
    try:
        with _stderr_dropped():
            return function(*args)
    except Exception as error:
        if why := too_old(error):
            raise UnknownOpsetError(why) from None
        if not is_runtime_error(error):
            raise
        raise RuntimeFailedError(f"ONNX Runtime refuses the model: {explain(error)}") from None


def is_runtime_error(error: Exception) -> bool:
    """Tell whether ONNX Runtime raised an error. Its errors share no base class."""
    return type(error).__module__.startswith("onnxruntime") or type(error) in _PLAIN_ERRORS


def explain(error: Exception) -> str:
    """Return ONNX Runtime's message, without its status codes and source locations."""
    if why := too_old(error):
        return why
    detail = " ".join(str(error)[:4000].split()).rpartition("Status Message: ")[2]
    detail = re.sub(r"^\[ONNXRuntimeError\] : \d+ : \w+ : ", "", detail)
    # "In Node, (name, op, ...) : (inputs) -> (outputs) , Error ..."
    detail = re.sub(r"In Node, \((.*?), (.*?),.* , Error ", r"\2 \1: ", detail)
    return re.sub(r"^.*\.(cc|h):\d+ .*?\) (const )?(\[with .*?\] )?", "", detail)[:300]


def onnxruntime() -> Any:
    """Import and return ONNX Runtime, with telemetry off. Call it only in `run` or `ask`."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # It is on by default, and read at import.
    import onnxruntime

    onnxruntime.set_default_logger_severity(4)
    return onnxruntime


def _native_path(folder: Path) -> str | bytes:
    """Return a path as ONNX Runtime takes it. On POSIX that is bytes, which need not be UTF-8."""
    return str(folder) if sys.platform == "win32" else os.fsencode(folder)


def session_options(folder: Path) -> Any:
    """Make options for a model in memory whose weights are below `folder`, with no optimising."""
    ort = onnxruntime()
    options = ort.SessionOptions()
    options.log_severity_level = 4
    options.intra_op_num_threads = 1
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.add_session_config_entry("session.disable_prepacking", "1")
    options.add_session_config_entry(
        "session.model_external_initializers_file_folder_path", _native_path(folder)
    )
    return options
