"""The command line. Each command is a module with `main(argv) -> int`, imported only when used."""

import atexit
import contextlib
import gc
import importlib
import io
import os
import signal
import sys
from typing import NoReturn

from onnxlint.errors import OnnxlintError

_COMMANDS = ("targets", "explain", "fix", "extract", "diff")
_INTERRUPTED, _BROKEN_PIPE = 130, 141  # As a shell reports death by SIGINT and SIGPIPE.


def run_and_exit() -> NoReturn:
    """Run `main` as a process of its own, and end without freeing Python's objects one by one."""
    code = main()
    atexit._run_exitfuncs()
    for stream in filter(None, (sys.stdout, sys.stderr)):
        with contextlib.suppress(OSError):  # `run` has reported what could not be written.
            stream.flush()
    os._exit(code)


def main() -> int:
    # OpenBLAS starts a thread per core as numpy loads, which takes time and rules out forking.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    gc.disable()  # It would take half the time on a large graph; workers collect between models.
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # A cancelled CI job cleans up too.
    if sys.stdout is None:
        complain("cannot write: stdout is closed")
        return 2
    _prepare_stdout()
    try:
        return run(sys.argv[1:])
    except KeyboardInterrupt:
        return _INTERRUPTED
    finally:
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, signal.SIG_IGN)  # All that is left is to end the workers.


def _prepare_stdout() -> None:
    if not isinstance(sys.stdout, io.TextIOWrapper):
        return
    # Under PYTHONUNBUFFERED, Python drops what a full disk or a closed pipe did not take.
    if isinstance(sys.stdout.buffer, io.FileIO):
        stream = os.fdopen(sys.stdout.fileno(), "wb", closefd=False)
        sys.stdout = io.TextIOWrapper(stream, sys.stdout.encoding)
    sys.stdout.reconfigure(errors="backslashreplace")


def run(argv: list[str]) -> int:
    command, rest = (argv[0], argv[1:]) if argv and argv[0] in _COMMANDS else ("lint", argv)
    try:
        try:
            code: int = importlib.import_module(f"{__name__}.{command}").main(rest)
        except SystemExit as stop:  # After --help or --version.
            code = int(stop.code or 0)
        sys.stdout.flush()
        return code
    except OnnxlintError as error:
        complain(str(error))
    except OSError as error:
        _settle_stdout()
        if isinstance(error, BrokenPipeError):
            return _BROKEN_PIPE
        complain(f"{error.filename or 'cannot write'}: {str(error.strerror or error).lower()}")
    except Exception as error:
        from onnxlint.cli.batch import internal_error

        complain(internal_error(error))
    return 2


def _settle_stdout() -> None:
    try:
        sys.stdout.flush()
    except OSError:  # Python would try the same bytes again as it exits, and print the failure.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def complain(message: str, level: str = "error") -> None:
    from onnxlint.report.terminal import Terminal

    if sys.stderr is None:
        return
    lines = Terminal.of(sys.stderr).wrap(message, f"{level}: ", label_style=level, hang=2)
    with contextlib.suppress(OSError):  # The reports and the exit code still tell.
        print(*lines, sep="\n", file=sys.stderr)
