"""Find and read tensors that are stored outside the graph.

Each such tensor carries the stamp of its file as its external-data checksum, so that any process
which reads it later can tell whether the file is still the one that the graph came from. Only
a worker process may map a file, since one that is then cut short kills the process.
"""

import contextlib
import math
import os
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path, PureWindowsPath
from typing import Any, BinaryIO, NamedTuple

import numpy as np
import onnx
from msgspec import Struct
from numpy.typing import NDArray

from onnxlint.errors import ModelError, UnknownError
from onnxlint.model import data_files, dtypes
from onnxlint.model.data_files import is_lfs_pointer
from onnxlint.model.limits import MAX_DENSE_BYTES, SMALL_BYTES
from onnxlint.model.walk import all_tensors
from onnxlint.model.wire import THIS_FILE, field_header

Array = NDArray[Any]
_VALUE_FIELD = onnx.StringStringEntryProto.VALUE_FIELD_NUMBER
_MOST_SHARED_BYTES = 64
_PAGE_BYTES = 4096


class Extent(NamedTuple):
    """The place where the data of an external tensor lies."""

    location: str
    offset: int
    length: int


class Storage(Struct, frozen=True):
    """The files that hold a model and its weights."""

    folder: Path
    """The folder that external locations are relative to."""
    files: frozenset[Path]
    """The model's own file, and those of its external data."""
    missing: list[str]
    """Data files that are absent or too short."""
    external: frozenset[str]
    """The tensors that the file keeps as external data."""
    stamps: dict[Path, str]
    """The stamp of each file when it was first opened."""


def link_data(model: onnx.ModelProto, path: Path, stamp: str) -> Storage:
    """Make every location a real file below one folder, and bring small tensors into memory.

    `stamp` is that of the file which `model` was read from.
    """
    external = _external_tensors(model)
    files = {name: _locate(name, path) for name in {where.location for _, where in external}}
    stamps = {file: data_files.stamp_of(file) for file in files.values()}
    stamps |= {path.absolute(): stamp, path.resolve(): stamp}
    sizes = {
        name: file.stat().st_size
        for name, file in files.items()
        if file.is_file() and not is_lfs_pointer(file)
    }
    parents = [file.parent for file in files.values()] or [path.resolve().parent]
    folder = Path(os.path.commonpath(parents))
    locations = {name: file.relative_to(folder).as_posix() for name, file in files.items()}
    missing: dict[str, None] = {}
    for tensor, (name, offset, length) in external:
        _set_entry(tensor, "location", locations[name])
        _set_entry(tensor, "length", str(length))
        _set_entry(tensor, "checksum", stamps[files[name]])
        if name not in sizes or offset + length > sizes[name]:
            missing[name] = None
        elif length <= SMALL_BYTES:
            tensor.raw_data = read_bytes(tensor, folder)
            tensor.ClearField("external_data")
            tensor.ClearField("data_location")
    for name, file in files.items():
        if name not in missing:
            data_files.let_clock_pass(file)
    return Storage(
        folder=folder,
        files=frozenset({path.resolve(), *files.values()}),
        missing=list(missing),
        external=frozenset(t.name for t, where in external if where.location != THIS_FILE),
        stamps=stamps,
    )


def _external_tensors(model: onnx.ModelProto) -> list[tuple[onnx.TensorProto, Extent]]:
    """List the tensors whose data is on disk, and refuse any tensor that has too little data."""
    external = []
    for tensor in all_tensors(model):
        if tensor.data_location == tensor.EXTERNAL:
            where = extent(tensor)
            external.append((tensor, where))
            length = where.length
        else:
            length = len(tensor.raw_data)
        if 0 < length < _expected_bytes(tensor):
            raise ModelError(f"invalid model: {tensor.name!r} has too little data for its shape")
    return external


def _set_entry(tensor: onnx.TensorProto, key: str, value: str) -> None:
    entries = [entry for entry in tensor.external_data if entry.key == key]
    for entry in entries or [tensor.external_data.add(key=key)]:
        # A file name need not be UTF-8. Protobuf then takes it only as part of a message.
        data = value.encode(errors="surrogateescape")
        entry.MergeFromString(field_header(_VALUE_FIELD, len(data)) + data)


def read(tensor: onnx.TensorProto, folder: Path) -> Array:
    """Return the value of a tensor of a model that went through `link_data`."""
    try:
        if tensor.data_location != tensor.EXTERNAL:
            return _read_inline(tensor)
        if dtypes.BITS.get(dtypes.NAMES[tensor.data_type], 0) >= 8:
            (whole,) = blocks(tensor, folder, math.prod(tensor.dims))
            return whole.reshape(tuple(tensor.dims))
        data = read_bytes(tensor, folder)
        inline = onnx.TensorProto(dims=tensor.dims, data_type=tensor.data_type, raw_data=data)
        return onnx.numpy_helper.to_array(inline)
    except (OSError, ValueError, TypeError, KeyError, OverflowError):
        raise _unreadable(tensor) from None


def _read_inline(tensor: onnx.TensorProto) -> Array:
    if 0 < len(data := tensor.raw_data) <= _MOST_SHARED_BYTES:
        return _shared_array(tensor.data_type, tuple(tensor.dims[:]), data)
    return onnx.numpy_helper.to_array(tensor)


@lru_cache(maxsize=2**10)
def _shared_array(data_type: int, dims: tuple[int, ...], data: bytes) -> Array:
    """Decode a few bytes once. An export repeats the same axes and sizes in every layer."""
    tensor = onnx.TensorProto(dims=dims, data_type=data_type, raw_data=data)
    array = onnx.numpy_helper.to_array(tensor)
    array.flags.writeable = False
    return array


def mapped(tensor: onnx.TensorProto, folder: Path) -> Array:
    """Return what `read` does, but as a map, so that only the pages in use take memory."""
    is_whole_bytes = dtypes.BITS.get(dtypes.NAMES.get(tensor.data_type, ""), 0) >= 8
    if tensor.data_location != tensor.EXTERNAL or not is_whole_bytes:
        return read(tensor, folder)
    dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.data_type)
    try:
        with _opened_at(tensor, folder) as stream:
            return np.asarray(np.memmap(stream, dtype, "r", stream.tell(), tuple(tensor.dims)))
    except (OSError, ValueError, OverflowError):
        raise _unreadable(tensor) from None


def read_sparse(sparse: onnx.SparseTensorProto, folder: Path) -> Array:
    """Return a sparse tensor with its zeros filled in, unless that would be huge."""
    values, indices = read(sparse.values, folder), read(sparse.indices, folder)
    dims = tuple(sparse.dims)
    if math.prod(dims) * values.itemsize > MAX_DENSE_BYTES:
        raise UnknownError(f"the sparse tensor {sparse.values.name!r} is too large to expand")
    try:
        dense = np.zeros(dims, values.dtype)
        # An index is either one position in the flat tensor, or a row of coordinates.
        positions = np.ravel_multi_index(tuple(indices.T), dims) if indices.ndim == 2 else indices
        dense.reshape(-1)[positions] = values
    except (ValueError, TypeError, IndexError):
        raise _unreadable(sparse.values) from None
    return dense


def blocks(tensor: onnx.TensorProto, folder: Path, length: int) -> Iterator[Array]:
    """Yield the values of a tensor on disk, `length` at a time. Each block overwrites the last.

    One small buffer stays in the processor's cache, which makes a scan over twice as fast.
    """
    left = math.prod(tensor.dims)
    dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.data_type)
    try:
        with _opened_at(tensor, folder) as stream:
            if stream.tell() + left * dtype.itemsize > os.fstat(stream.fileno()).st_size:
                raise EOFError
            buffer = _page_aligned(min(length, left), dtype)
            while count := min(length, left):
                block = buffer[:count]
                if stream.readinto(block.view(np.uint8).data) < block.nbytes:  # type: ignore[attr-defined]
                    raise EOFError
                yield block
                left -= count
    except (OSError, EOFError):
        raise _unreadable(tensor) from None


def _page_aligned(count: int, dtype: np.dtype[Any]) -> Array:
    """Allocate an array that begins on a page, as external data does in its file.

    An ordinary large one begins 16 bytes later, and AMD's processors copy to it four times slower.
    """
    room = np.empty(count * dtype.itemsize + _PAGE_BYTES, np.uint8)
    start = -room.__array_interface__["data"][0] % _PAGE_BYTES
    return room[start : start + count * dtype.itemsize].view(dtype)


def read_bytes(tensor: onnx.TensorProto, folder: Path) -> bytes:
    with _opened_at(tensor, folder) as stream:
        return stream.read(min(extent(tensor).length, os.fstat(stream.fileno()).st_size))


def stamp_in(tensor: onnx.TensorProto) -> str | None:
    """Return the stamp that `link_data` gave to a tensor. ONNX Runtime's optimiser drops it."""
    return next((entry.value for entry in tensor.external_data if entry.key == "checksum"), None)


@contextlib.contextmanager
def _opened_at(tensor: onnx.TensorProto, folder: Path) -> Iterator[BinaryIO]:
    """Open a tensor's file at its data. Raises ModelError on leaving if the file has changed."""
    name, offset, _ = extent(tensor)
    expected, found = stamp_in(tensor), data_files.ABSENT
    try:
        with data_files.open_regular(folder / name) as stream:
            try:
                stream.seek(offset)
                yield stream
            finally:
                found = data_files.stamp_of_open(stream)
    except (OSError, EOFError, ValueError):
        _check_stamp(expected, found, folder / name)  # A change explains the failure best.
        raise
    _check_stamp(expected, found, folder / name)


def _check_stamp(expected: str | None, found: str, file: Path) -> None:
    if expected is not None and found != expected:
        raise data_files.changed_error(file)


def _unreadable(tensor: onnx.TensorProto) -> UnknownError:
    return UnknownError(f"the data of {tensor.name!r} cannot be read")


def extent(tensor: onnx.TensorProto) -> Extent:
    """Read a tensor's external-data entries. Raises ModelError if they are malformed."""
    entries = {entry.key: entry.value for entry in tensor.external_data}
    offset = entries.get("offset") or "0"
    length = entries.get("length") or "0"
    name = entries.get("location")
    if isinstance(name, bytes):  # As protobuf returns a string that is not UTF-8.
        name = name.decode(errors="surrogateescape")
    if not (isinstance(name, str) and name and _is_count(offset) and _is_count(length)):
        raise ModelError(f"invalid model: the external data entry of {tensor.name!r} is malformed")
    # ONNX Runtime reads a length of 0 as not given.
    return Extent(name, int(offset), int(length) or _expected_bytes(tensor))


def _expected_bytes(tensor: onnx.TensorProto) -> int:
    return dtypes.bytes_for(math.prod(tensor.dims), dtypes.NAMES.get(tensor.data_type, ""))


def _is_count(text: object) -> bool:
    return isinstance(text, str) and text.isdecimal() and len(text) < 19


def _locate(name: str, model: Path) -> Path:
    """Find the file that a location names. Raises ModelError if it is outside the folder."""
    if name == THIS_FILE:
        return model.resolve()
    # A download cache links both the model and its data into one store, so that folder counts too.
    folders = model.parent.resolve(), model.resolve().parent
    if "\0" not in name and not PureWindowsPath(name).anchor:
        try:
            file = (folders[0] / name).resolve()
            file.exists()  # This raises for a name that the system cannot handle.
        except (OSError, RuntimeError):
            raise ModelError(f"external data {name[:200]!r} is not a usable path") from None
        if any(folder in file.parents for folder in folders):
            return file
    raise ModelError(f"external data {name!r} lies outside the model's folder; it was not read")
