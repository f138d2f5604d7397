"""Hold `fix` to its `--timeout`. It works in the main process, so a timer interrupts it."""

import signal
import sys
import time

from onnxlint.errors import OnnxlintError

_RETRY_SECONDS = 0.05


class _Expired(BaseException):
    """Unwinds the work as Ctrl-C does, past any handler of ordinary errors."""


class TimeLimit:
    """Ends a block with an OnnxlintError after `seconds`, unless `finish` was called in time.

    Windows has no such timer, so there the block goes on until it calls `finish`.
    """

    def __init__(self, seconds: float | None) -> None:
        self._seconds = seconds
        self._start = time.monotonic()

    def __enter__(self) -> "TimeLimit":
        if self._seconds is not None and sys.platform != "win32":
            self._earlier_handler = signal.signal(signal.SIGALRM, _interrupt)
            signal.setitimer(signal.ITIMER_REAL, self._seconds)
        return self

    def finish(self) -> None:
        """End the block if the time has run out, and otherwise lift the limit."""
        if self._seconds is None:
            return
        if sys.platform != "win32":
            signal.setitimer(signal.ITIMER_REAL, 0)
        if time.monotonic() - self._start > self._seconds:
            raise _Expired

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        if self._seconds is not None and sys.platform != "win32":
            signal.setitimer(signal.ITIMER_REAL, 0)
            signal.signal(signal.SIGALRM, self._earlier_handler)
        if isinstance(error, _Expired):
            raise OnnxlintError(
                f"nothing was written: it took over {self._seconds:g} s; --timeout sets that limit"
            ) from None


def _interrupt(*_: object) -> None:
    """Raise `_Expired`, or try again shortly where `interrupts_held` has put Ctrl-C off."""
    if sys.platform != "win32" and signal.SIGINT in signal.pthread_sigmask(signal.SIG_BLOCK, ()):
        signal.setitimer(signal.ITIMER_REAL, _RETRY_SECONDS)
    else:
        raise _Expired
