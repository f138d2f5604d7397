"""One line on a terminal that says what is taking long.

There is no timer thread, because a process with threads cannot fork its workers. The line is drawn
when its text changes, and while the process waits for a worker.
"""

import contextlib
import multiprocessing.connection
import os
import shutil
import sys
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any

from msgspec import Struct

MOMENT = 0.6
"""Seconds that work may take in silence."""
SILENCE = "ONNXLINT_NO_PROGRESS"
"""An environment variable, so that workers inherit it."""
_TICK = 0.1
_ERASE = "\r\x1b[K"


class _Task(Struct):
    text: str
    due: float
    drawn: str = ""


_tasks: list[_Task] = []
if sys.platform != "win32":
    os.register_at_fork(after_in_child=_tasks.clear)


def understands_escapes(stream: Any) -> bool:
    if stream is None or not stream.isatty() or os.environ.get("TERM") == "dumb":
        return False
    # Windows' old console prints escapes as they are; its successors set one of these.
    return sys.platform != "win32" or bool({"WT_SESSION", "TERM", "TERM_PROGRAM"} & {*os.environ})


@contextlib.contextmanager
def progress(text: str) -> Iterator[Callable[[str], None]]:
    """Show `text` if the block takes more than a moment. Yields a function that changes it."""
    if not _is_main_thread() or os.environ.get(SILENCE) or not understands_escapes(sys.stderr):
        yield lambda _: None
        return
    task = _Task(text, time.monotonic() + MOMENT)

    def update(text: str) -> None:
        task.text = text
        _draw()

    _tasks.append(task)
    try:
        yield update
    finally:
        _tasks.pop()
        if task.drawn:
            _write(_ERASE)
            for outer in _tasks:
                outer.drawn = ""


def wait(connections: list[Any], seconds: float) -> list[Any]:
    """Wait as `multiprocessing.connection.wait` does, and keep the line up to date."""
    end = time.monotonic() + seconds
    while True:
        left = max(end - time.monotonic(), 0)
        ready = multiprocessing.connection.wait(connections, min(left, _TICK) if _tasks else left)
        if ready or not left:
            return ready
        _draw()


def _is_main_thread() -> bool:
    """There is one line, so only one thread may draw it."""
    return threading.current_thread() is threading.main_thread()


def _draw() -> None:
    if not _is_main_thread():
        return
    task = next((task for task in reversed(_tasks) if time.monotonic() >= task.due), None)
    if task and task.drawn != task.text:
        task.drawn = task.text
        line = "".join(filter(str.isprintable, f"{task.text}..."))
        _write(_ERASE + line[: shutil.get_terminal_size().columns - 1])


def _write(text: str) -> None:
    print(text, end="", file=sys.stderr, flush=True)
