"""Find and read tensors that are stored outside the graph."""

import math
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray

from onnxlint.errors import ModelError, UnknownError
from onnxlint.model import dtypes
from onnxlint.model.bounds import SMALL_BYTES
from onnxlint.model.walk import all_tensors
from onnxlint.model.wire import THIS_FILE

Array = NDArray[Any]


@dataclass(frozen=True)
class Storage:
    folder: Path
    """What external locations are relative to."""
    files: frozenset[Path]
    """The model's own, and its external data."""
    missing: list[str]
    """Data files that are absent or too short."""
    external: frozenset[str]
    """The tensors that the file keeps as external data."""


def link_data(model: onnx.ModelProto, path: Path) -> Storage:
    """Make every location a real file below one folder, and bring small tensors into memory."""
    external = []
    for tensor in all_tensors(model):
        if tensor.data_location == tensor.EXTERNAL:
            external.append((tensor, *extent(tensor)))
            length = external[-1][-1]
        else:
            length = len(tensor.raw_data)
        if 0 < length < _expected_bytes(tensor):
            raise ModelError(f"invalid model: {tensor.name!r} has too little data for its shape")
    files = {name: _locate(name, path) for name in {name for _, name, _, _ in external}}
    sizes = {name: file.stat().st_size if file.is_file() else -1 for name, file in files.items()}
    parents = [file.parent for file in files.values()] or [path.resolve().parent]
    folder = Path(os.path.commonpath(parents))
    locations = {name: file.relative_to(folder).as_posix() for name, file in files.items()}
    missing: dict[str, None] = {}
    for tensor, name, offset, length in external:
        for entry in tensor.external_data:
            if entry.key == "location":
                entry.value = locations[name]
        if offset + length > sizes[name]:
            missing[name] = None
        elif length <= SMALL_BYTES:
            tensor.raw_data = read_bytes(tensor, folder)
            tensor.ClearField("external_data")
            tensor.ClearField("data_location")
    apart = frozenset(tensor.name for tensor, name, _, _ in external if name != THIS_FILE)
    return Storage(folder, frozenset({path.resolve(), *files.values()}), list(missing), apart)


def read(tensor: onnx.TensorProto, folder: Path) -> Array:
    """The value of a tensor of a model that went through `link_data`.

    One on disk is mapped: only the pages in use take memory, and it keeps a file open.
    """
    try:
        if tensor.data_location != tensor.EXTERNAL:
            return onnx.numpy_helper.to_array(tensor)
        if dtypes.BITS.get(dtypes.NAMES[tensor.data_type], 0) >= 8:
            name, offset, _ = extent(tensor)
            dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.data_type)
            return np.asarray(
                np.memmap(_file(folder, name), dtype, "r", offset, tuple(tensor.dims))
            )
        data = read_bytes(tensor, folder)
        inline = onnx.TensorProto(dims=tensor.dims, data_type=tensor.data_type, raw_data=data)
        return onnx.numpy_helper.to_array(inline)
    except (OSError, ValueError, TypeError, KeyError, OverflowError):
        raise UnknownError(f"the data of {tensor.name!r} cannot be read") from None


def blocks(tensor: onnx.TensorProto, folder: Path, length: int) -> Iterator[Array]:
    """The values of a tensor on disk, `length` at a time. Each block overwrites the last.

    One small buffer stays in the cache, which makes this over twice as fast as a map.
    """
    name, offset, _ = extent(tensor)
    left = math.prod(tensor.dims)
    buffer = np.empty(min(length, left), onnx.helper.tensor_dtype_to_np_dtype(tensor.data_type))
    try:
        with _file(folder, name).open("rb") as stream:
            stream.seek(offset)
            while block := min(length, left):
                if stream.readinto(buffer[:block].view(np.uint8).data) < block * buffer.itemsize:
                    raise EOFError
                yield buffer[:block]
                left -= block
    except (OSError, EOFError):
        raise UnknownError(f"the data of {tensor.name!r} cannot be read") from None


def read_bytes(tensor: onnx.TensorProto, folder: Path) -> bytes:
    name, offset, length = extent(tensor)
    with _file(folder, name).open("rb") as stream:
        stream.seek(offset)
        return stream.read(min(length, os.fstat(stream.fileno()).st_size))


def _file(folder: Path, name: str) -> Path:
    if not (folder / name).is_file():  # Opening a pipe would never return.
        raise FileNotFoundError(name)
    return folder / name


def extent(tensor: onnx.TensorProto) -> tuple[str, int, int]:
    entries = {entry.key: entry.value for entry in tensor.external_data}
    offset = entries.get("offset") or "0"
    length = entries.get("length") or str(_expected_bytes(tensor))
    name = entries.get("location")
    if not (isinstance(name, str) and name and _is_count(offset) and _is_count(length)):
        raise ModelError(f"invalid model: the external data entry of {tensor.name!r} is malformed")
    return name, int(offset), int(length)


def _expected_bytes(tensor: onnx.TensorProto) -> int:
    bits = dtypes.BITS.get(dtypes.NAMES.get(tensor.data_type, ""), 0)
    return -(-math.prod(tensor.dims) * bits // 8)


def _is_count(text: object) -> bool:
    return isinstance(text, str) and text.isdecimal() and len(text) < 19


def _locate(name: str, model: Path) -> Path:
    if name == THIS_FILE:
        return model.resolve()
    # A download cache links both the model and its data into one store, so that folder counts too.
    folders = model.parent.resolve(), model.resolve().parent
    if "\0" not in name and not PureWindowsPath(name).anchor:
        try:
            file = (folders[0] / name).resolve()
            file.exists()
        except (OSError, RuntimeError):
            raise ModelError(f"external data {name[:200]!r} is not a usable path") from None
        if any(folder in file.parents for folder in folders):
            return file
    raise ModelError(f"external data {name!r} lies outside the model's folder; it was not read")
