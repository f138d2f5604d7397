"""Know which ONNX Runtime is installed, and get answers from one that is older than the model.

Python 3.10 and Intel Macs have no release after 1.23, which stops at opset 23 and IR version 11.
"""

import re
from collections.abc import Callable
from functools import cache
from importlib import metadata
from typing import TypeVar

import onnx

from onnxlint.model.build import domain_of

T = TypeVar("T")
_KNOWN_IR_VERSION = 10
_NEW_IR_VERSION = "Unsupported model IR version"
_NEW_OPSET = re.compile(r"Opset (\d+) is under development.* domain (\S*) is till opset (\d+)")


class RuntimeTooOldError(RuntimeError):
    """The installed ONNX Runtime does not know the model's opset. The model may be sound."""


@cache
def version() -> str:
    """Return the version of the installed ONNX Runtime, without importing it."""
    try:
        return metadata.version("onnxruntime")
    except metadata.PackageNotFoundError:  # A vendor's build has a name of its own.
        return metadata.version(metadata.packages_distributions()["onnxruntime"][0])


def is_older_than(release: str) -> bool:
    """Tell whether the installed ONNX Runtime came before a release such as `1.32`."""
    return _major_and_minor(version()) < _major_and_minor(release)


def _major_and_minor(release: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", release)[:2]]


def too_old(error: Exception) -> str | None:
    """If an error says only that ONNX Runtime does not know an opset, say so in a sentence."""
    if isinstance(error, RuntimeTooOldError):
        return str(error)
    if not (match := _NEW_OPSET.search(str(error))):
        return None
    opset, domain, newest = match.groups()
    what = f"opset {opset} of {domain}" if domain_of(domain) else f"opset {opset}"
    return f"the installed ONNX Runtime {version()} is too old for {what} (it stops at {newest})"


def at_known_versions(ask: Callable[[bytes], T], data: bytes) -> T:
    """Ask ONNX Runtime about a model, relabelled with older versions if it does not know its own.

    Most ops have only gained types since then. Where the model needs more, this raises
    RuntimeTooOldError. Call it only inside `session.run` or `session.ask`.
    """
    why = None
    while True:
        try:
            return ask(data)
        except Exception as error:
            if (older := _relabelled(data, error)) is not None:
                data, why = older, why or too_old(error)
            elif why and not isinstance(error, MemoryError):
                raise RuntimeTooOldError(why) from None
            else:
                raise


def _relabelled(data: bytes, error: Exception) -> bytes | None:
    """Lower the version that an error complains of. Return None if it is about something else."""
    match = _NEW_OPSET.search(str(error))
    if not match and _NEW_IR_VERSION not in str(error):
        return None
    model = onnx.load_model_from_string(data)
    is_lowered = model.ir_version > _KNOWN_IR_VERSION
    model.ir_version = min(model.ir_version, _KNOWN_IR_VERSION)
    if match:
        domain, newest = domain_of(match[2]), int(match[3])
        for entry in model.opset_import:
            if domain_of(entry.domain) == domain and entry.version > newest:
                entry.version, is_lowered = newest, True
    return model.SerializeToString() if is_lowered else None
