"""A child process for native code, which can crash, never return or take all memory."""

import atexit
import contextlib
import math
import multiprocessing
import multiprocessing.connection
import os
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from types import GeneratorType
from typing import Any, TypeVar

from onnxlint.util import progress

T = TypeVar("T")
_started: set["Worker"] = set()
_INTERRUPTS = {signal.SIGINT, signal.SIGTERM}
_SPAWNED_MAIN = (
    "import sys; sys.path[:] = sys.argv[3:]; from onnxlint.util.worker import serve_handles; "
    "serve_handles(int(sys.argv[1]), int(sys.argv[2]))"
)


class WorkerError(Exception):
    """The call gave no answer. The message ends the sentence "it ...", as in "it crashed"."""


class WorkerTimeoutError(WorkerError):
    """The call ran past its time limit."""


class Worker:
    """Runs module-level functions, one at a time and for one thread at a time.

    It starts on first use, and anew if it dies or if this process is a fork of its owner.
    """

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
        """Begin a call. A generator answers once for each item; receive them all, or `close`."""
        self._seconds = seconds
        with self._closed_on_error():
            if self not in _started or self._process.poll() is not None:
                self._start()
            with contextlib.suppress(BrokenPipeError):  # `receive` reports the death.
                self._questions.send((function, args, seconds, memory))

    def receive(self, seconds: float) -> Any:
        """Wait for the next answer, and return or raise it."""
        with self._closed_on_error():
            try:
                if not progress.wait([self.answers], seconds):
                    raise self._timeout()
                failed, answer = self.answers.recv()
            except (EOFError, OSError):
                raise self._cause_of_death() from None
        if failed:
            raise answer
        return answer

    def close(self) -> None:
        if self not in _started:
            return
        with interrupts_held():
            self._forget()
            self._process.terminate()
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._process.wait(0.5)  # Time to remove its temporary files.
            self._process.kill()
            self._process.wait()

    @contextlib.contextmanager
    def _closed_on_error(self) -> Iterator[None]:
        """Half a message, or a late answer, must not reach the next call."""
        try:
            yield
        except BaseException:
            self.close()
            raise

    def _forget(self) -> None:
        _started.discard(self)
        self._questions.close()
        self.answers.close()

    def _start(self) -> None:
        self.close()
        # The child inherits the hold, and lifts it once it has handlers of its own.
        with interrupts_held():
            questions, self._questions = multiprocessing.Pipe(duplex=False)
            self.answers, answers = multiprocessing.Pipe(duplex=False)
            with questions, answers:
                if _can_fork():
                    self._process = _Fork(self._serve_as_fork, questions, answers)
                else:
                    self._process = _spawn(questions.fileno(), answers.fileno())
            _started.add(self)
            del questions, answers  # Their finalisers would swallow a Ctrl-C after the hold.

    def _serve_as_fork(self, questions: Any, answers: Any) -> None:
        self._forget()  # With the parent's ends open here too, its death would go unnoticed.
        _serve(questions, answers)

    def _timeout(self) -> WorkerTimeoutError:
        return WorkerTimeoutError(f"took over {self._seconds:g} s")

    def _cause_of_death(self) -> WorkerError:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(1)
        code = self._process.poll() or 0
        name = signal.Signals(-code).name if code < 0 else f"exit code {code}"
        return self._timeout() if name == "SIGALRM" else WorkerError(f"crashed ({name})")


def close_all() -> None:
    for worker in _started.copy():
        worker.close()


def cores() -> int:
    """Count the workers that can run at once."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return min(os.cpu_count() or 1, 60)  # Windows waits on at most 63 handles.


@contextlib.contextmanager
def interrupts_held() -> Iterator[None]:
    """Put Ctrl-C and SIGTERM off until the block ends.

    An exception in the middle of a fork is lost, and one in a native module's import can abort.
    """
    if sys.platform == "win32":
        yield
        return
    before = signal.pthread_sigmask(signal.SIG_BLOCK, _INTERRUPTS)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _can_fork() -> bool:
    # Forking saves a second import of onnx, but is sound only in a process with one thread.
    return sys.platform == "linux" and len(list(Path("/proc/self/task").iterdir())) == 1


class _Fork:
    """A forked process, with the methods of `subprocess.Popen` that a Worker uses."""

    def __init__(self, function: Callable[..., None], *args: object) -> None:
        context: Any = multiprocessing.get_context("fork")
        self._process = context.Process(target=function, args=args, daemon=True)
        self.terminate, self.kill = self._process.terminate, self._process.kill
        self.wait = self._process.join
        # multiprocessing refuses children to a daemon, lest they be orphaned. Ours end with it.
        parent = multiprocessing.current_process()
        was_daemon, parent.daemon = parent.daemon, False
        try:
            self._process.start()
        finally:
            parent.daemon = was_daemon

    def poll(self) -> int | None:
        code: int | None = self._process.exitcode
        return code


def _spawn(*handles: int) -> subprocess.Popen[bytes]:
    """Start a new interpreter. multiprocessing's own way would run the caller's script again."""
    command = [sys.executable, "-c", _SPAWNED_MAIN, *map(str, handles), *map(str, sys.path)]
    # OpenBLAS would start a thread per core as numpy loads, and each spins for a while.
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    if sys.platform != "win32":
        return subprocess.Popen(
            command, stdin=subprocess.DEVNULL, env=environment, pass_fds=handles
        )
    for handle in handles:
        os.set_handle_inheritable(handle, True)
    return subprocess.Popen(
        command,
        stdin=subprocess.DEVNULL,
        env=environment,
        startupinfo=subprocess.STARTUPINFO(lpAttributeList={"handle_list": list(handles)}),
        creationflags=subprocess.CREATE_NEW_PROCESS_GROUP,  # Ctrl-C does not reach it.
    )


def serve_handles(questions: int, answers: int) -> None:
    """Serve as a spawned worker."""
    if sys.platform == "win32":
        connection = multiprocessing.connection.PipeConnection
    else:
        connection = multiprocessing.connection.Connection
        for handle in (questions, answers):
            os.set_inheritable(handle, False)
    _serve(connection(questions, writable=False), connection(answers, readable=False))


def _serve(questions: Any, answers: Any) -> None:
    """Answer calls until the parent closes its end of the pipe, or dies."""
    signal.set_wakeup_fd(-1)  # The caller's event loop would take our signals for its own.
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent decides what Ctrl-C ends.
    signal.signal(signal.SIGTERM, _stop)
    try:
        if sys.platform != "win32":
            os.register_at_fork(after_in_child=questions.close)
            os.register_at_fork(after_in_child=answers.close)  # Or a crash here would not show.
            signal.pthread_sigmask(signal.SIG_UNBLOCK, _INTERRUPTS)
        with contextlib.suppress(EOFError, OSError):
            while True:
                for answer in _answers_to(*questions.recv()):
                    answers.send(answer)
    finally:
        signal.signal(signal.SIGTERM, _do_nothing)
        close_all()


def _stop(*_: object) -> None:
    """End a worker on SIGTERM by an exception, so that it removes its temporary files."""
    signal.signal(signal.SIGTERM, _do_nothing)
    # If this interrupts a finaliser, Python prints the exception and goes on. The worker then
    # ends at its closed pipe, or is killed.
    sys.unraisablehook = _do_nothing
    sys.exit()


def _do_nothing(*_: object) -> None:
    """Ignore a signal. With SIG_IGN or SIG_DFL, Python prints an error for one that is underway."""


def _answers_to(
    function: Callable[..., Any], args: tuple[object, ...], seconds: float, memory: int | None
) -> Iterator[tuple[bool, object]]:
    """Make a call. Each answer says whether it failed, and holds the value or the exception."""
    try:
        with capped(seconds, memory):
            value = function(*args)
            if isinstance(value, GeneratorType):
                yield from ((False, item) for item in value)
                return
        yield False, value
    except MemoryError:
        yield True, WorkerError("ran out of memory")
    except Exception as error:
        if os.environ.get("ONNXLINT_DEBUG"):
            sys.excepthook(type(error), error, error.__traceback__)
        yield True, error


@contextlib.contextmanager
def capped(seconds: float, memory: int | None) -> Iterator[None]:
    """Limit a block in a worker. The worker dies if the block takes over `seconds`."""
    with contextlib.ExitStack() as stack:
        if sys.platform != "win32":
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            # The alarm ends the worker even if its parent is gone. An outer block's is put back.
            outer = signal.alarm(min(math.ceil(seconds) + 1, 2**30))
            stack.callback(signal.alarm, outer)
        if sys.platform == "linux" and memory is not None:
            import resource

            before = resource.getrlimit(resource.RLIMIT_DATA)
            in_use = int(Path("/proc/self/statm").read_text().split()[5]) * resource.getpagesize()
            if in_use + memory < (2**62 if before[0] == resource.RLIM_INFINITY else before[0]):
                resource.setrlimit(resource.RLIMIT_DATA, (in_use + memory, before[1]))
                stack.callback(resource.setrlimit, resource.RLIMIT_DATA, before)
        yield


def _disown_all() -> None:
    """Let go of the parent's workers after a fork, since its pipes are not ours to use."""
    for worker in _started.copy():
        worker._forget()
        if isinstance(worker._process, subprocess.Popen):
            worker._process.returncode = 0  # Or it would warn of a child that nobody waited for.


atexit.register(close_all)
if sys.platform != "win32":
    os.register_at_fork(after_in_child=_disown_all)
