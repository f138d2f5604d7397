"""A child process for native code, which can crash, never return or take all memory."""

import contextlib
import math
import multiprocessing
import os
import signal
import sys
from collections.abc import Callable, Iterator
from multiprocessing.connection import wait
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar

from onnxlint import progress

T = TypeVar("T")
_started: list["Worker"] = []


class WorkerError(Exception):
    """The call gave no answer. The message ends the sentence "it ...", as in "it crashed"."""


class Worker:
    """Runs module-level functions, one at a time. It starts on first use, and anew if it dies."""

    def __init__(self) -> None:
        self._process: Any = None
        self.answers: Any = None
        """The pipe to `wait` on between `send` and `receive`."""

    def call(
        self, function: Callable[..., T], *args: object, seconds: float, memory: int | None = None
    ) -> T:
        """Return or raise as `function(*args)` does. Only Linux enforces `memory`, in bytes."""
        self.send(function, *args, seconds=seconds, memory=memory)
        answer: T = self.receive(seconds)
        return answer

    def send(
        self, function: Callable[..., Any], *args: object, seconds: float, memory: int | None = None
    ) -> None:
        if self not in _started or not self._process.is_alive():
            self._start()
        self._seconds = seconds
        with contextlib.suppress(BrokenPipeError):  # `receive` reports the death.
            self._questions.send((function, args, seconds, memory))

    def receive(self, seconds: float) -> Any:
        try:
            if not progress.wait([self.answers], seconds):
                raise WorkerError(f"took over {self._seconds:g} s")
            failed, answer = self.answers.recv()
        except (EOFError, OSError):
            raise WorkerError(self._cause_of_death()) from None
        except BaseException:
            self.close()
            raise
        if failed:
            raise answer
        return answer

    def close(self) -> None:
        if self in _started:
            _started.remove(self)
            self._process.terminate()
            self._process.join(0.5)  # Time to remove its temporary files.
            self._process.kill()
            self._process.join()
            self._questions.close()
            self.answers.close()

    def _start(self) -> None:
        self.close()
        context: Any = multiprocessing.get_context("fork" if _can_fork() else "spawn")
        questions, self._questions = context.Pipe(duplex=False)
        self.answers, answers = context.Pipe(duplex=False)
        self._process = context.Process(target=_serve, args=(questions, answers), daemon=True)
        with questions, answers, _as_plain_parent():
            self._process.start()
        _started.append(self)

    def _cause_of_death(self) -> str:
        self._process.join(1)
        code = self._process.exitcode or 0
        self.close()
        name = signal.Signals(-code).name if code < 0 else f"exit code {code}"
        return f"took over {self._seconds:g} s" if name == "SIGALRM" else f"crashed ({name})"


def _can_fork() -> bool:
    # Forking saves a second import of onnx, but is sound only in a process with one thread.
    return sys.platform == "linux" and len(list(Path("/proc/self/task").iterdir())) == 1


@contextlib.contextmanager
def _as_plain_parent() -> Iterator[None]:
    """Keep multiprocessing from rerunning the caller's script, and from refusing a worker's own."""
    process = multiprocessing.current_process()
    saved = sys.modules["__main__"], process.daemon
    sys.modules["__main__"], process.daemon = ModuleType("__main__"), False
    try:
        yield
    finally:
        sys.modules["__main__"], process.daemon = saved


def _serve(questions: Any, answers: Any) -> None:
    _started.clear()  # A fork inherits the list, but not the children.
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent decides what Ctrl-C ends.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    parent: Any = multiprocessing.parent_process()
    with contextlib.suppress(EOFError, BrokenPipeError), contextlib.ExitStack() as stack:
        stack.callback(close_all)
        while parent.sentinel not in wait([questions, parent.sentinel]):
            function, args, seconds, memory = questions.recv()
            try:
                with _capped(seconds, memory):
                    answer = False, function(*args)
            except MemoryError:
                answer = True, WorkerError("ran out of memory")
            except Exception as error:
                if os.environ.get("ONNXLINT_DEBUG"):
                    sys.excepthook(type(error), error, error.__traceback__)
                answer = True, error
            answers.send(answer)


@contextlib.contextmanager
def _capped(seconds: float, memory: int | None) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        if sys.platform != "win32":
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.alarm(min(math.ceil(seconds) + 1, 2**30))  # Ends it even if the parent is gone.
            stack.callback(signal.alarm, 0)
        if sys.platform == "linux" and memory is not None:
            import resource

            before = resource.getrlimit(resource.RLIMIT_DATA)
            in_use = int(Path("/proc/self/statm").read_text().split()[5]) * resource.getpagesize()
            if in_use + memory < (2**62 if before[0] == resource.RLIM_INFINITY else before[0]):
                resource.setrlimit(resource.RLIMIT_DATA, (in_use + memory, before[1]))
                stack.callback(resource.setrlimit, resource.RLIMIT_DATA, before)
        yield


def close_all() -> None:
    for worker in _started.copy():
        worker.close()
