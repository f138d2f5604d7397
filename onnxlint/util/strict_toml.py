"""TOML into typed structs, with errors that name the key. Profiles and configuration share it."""

from pathlib import Path
from types import UnionType
from typing import Any, Literal, TypeVar, Union, get_args, get_origin

import msgspec
import tomli

from onnxlint.errors import UsageError, unknown_name

T = TypeVar("T")
MAX_BYTES = 4 * 2**20


def read(path: Path) -> dict[str, Any]:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise UsageError(f"{path}: larger than the limit of {MAX_BYTES >> 20} MiB")
        table: dict[str, Any] = tomli.loads(path.read_text(encoding="utf-8-sig"))
        return table
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise UsageError(f"{path}: TOML must be saved as UTF-8") from None
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path}: not valid TOML: {error}") from None


def convert(data: object, kind: type[T], where: object) -> T:
    try:
        return msgspec.convert(data, kind)
    except msgspec.ValidationError as error:
        check(data, kind, where, partial=False)
        raise UsageError(f"{where}: {error}") from None


def check(data: object, kind: Any, where: object, *, partial: bool, at: str = "") -> None:
    """Raise for the first bad key or value; msgspec's own message leaves out tables' names.

    `partial` lets required keys be missing, as they are in a delta.
    """
    prefix = f"{where}: {at[1:]}: " if at else f"{where}: "
    alternatives = get_args(kind) if get_origin(kind) in (Union, UnionType) else [kind]
    for choice in alternatives:
        if isinstance(data, dict) and hasattr(choice, "__struct_fields__"):
            fields = {field.encode_name: field.type for field in msgspec.structs.fields(choice)}
            if unknown := [key for key in data if key not in fields]:
                raise UsageError(f"{prefix}{unknown_name('key', unknown[0], fields)}")
            children = [(f".{key}", value, fields[key]) for key, value in data.items()]
        elif isinstance(data, dict) and get_origin(choice) is dict:
            children = [(f".{key}", value, get_args(choice)[1]) for key, value in data.items()]
        elif isinstance(data, list) and get_origin(choice) in (list, tuple):
            children = [(f"[{i}]", item, get_args(choice)[0]) for i, item in enumerate(data)]
        else:
            continue
        for step, value, value_kind in children:
            check(value, value_kind, where, partial=partial, at=at + step)
        if partial:
            return
    try:
        msgspec.convert(data, kind)
    except msgspec.ValidationError as error:
        choices = (choice for choice in (kind, *get_args(kind)) if get_origin(choice) is Literal)
        if (literal := next(choices, None)) and isinstance(data, str):
            raise UsageError(f"{prefix}{unknown_name('value', data, get_args(literal))}") from None
        raise UsageError(f"{prefix}{error}") from None
