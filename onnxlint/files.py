"""Write an output file whole or not at all, and never over an input."""

import contextlib
import os
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

from onnxlint.errors import UsageError

StrPath = str | os.PathLike[str]


def check_output(path: StrPath, inputs: Iterable[StrPath] = ()) -> None:
    """Raise now what writing would raise after all the work."""
    output = Path(path)
    with _worded(path):
        if output.is_dir():
            raise UsageError(f"cannot write {path}: it is a folder")
        if not output.parent.is_dir():
            raise UsageError(f"cannot write {path}: there is no folder {output.parent}")
        if output.exists() and any(Path(i).exists() and output.samefile(i) for i in inputs):
            raise UsageError(f"cannot write {path}: it is an input, which onnxlint never changes")


@contextlib.contextmanager
def writing(path: StrPath, inputs: Iterable[StrPath] = ()) -> Iterator[BinaryIO]:
    """A stream whose bytes replace `path` once the block ends well. Raises UsageError."""
    check_output(path, inputs)
    with _worded(path):
        if Path(path).exists() and not Path(path).is_file():  # A pipe, or /dev/stdout.
            with Path(path).open("wb") as stream:
                yield stream
            return
        output = Path(path).resolve()
        draft = output.with_name(f".onnxlint-{os.urandom(6).hex()}.tmp")
        try:
            with draft.open("xb") as stream:
                yield stream
            if output.exists():
                shutil.copymode(output, draft)
            draft.replace(output)
        finally:
            draft.unlink(missing_ok=True)


@contextlib.contextmanager
def _worded(path: StrPath) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise UsageError(f"cannot write {path}: {str(error.strerror or error).lower()}") from None
