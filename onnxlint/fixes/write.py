"""Write a model whose weights are still on disk: whole or not at all, and never over its source."""

from collections.abc import Collection
from contextlib import ExitStack
from pathlib import Path
from typing import BinaryIO

import onnx

from onnxlint.errors import ModelError
from onnxlint.files import writing
from onnxlint.model import weights
from onnxlint.model.bounds import SMALL_BYTES
from onnxlint.model.walk import all_tensors, copied

_LARGEST_FILE = 2**31 - 2**20
"""Protobuf's limit, less room for the framing."""
_PAGE = 4096
"""ONNX asks for offsets at multiples of this, so that runtimes can map the data."""


def write_model(
    proto: onnx.ModelProto, folder: Path, output: Path, sources: Collection[Path], *, apart: bool
) -> list[Path]:
    """Returns the files written. With `apart`, or over 2 GB, weights go to `OUTPUT.data`."""
    model = copied(proto)
    on_disk = [tensor for tensor in all_tensors(model) if _is_on_disk(tensor)]
    size = model.ByteSize() + sum(weights.extent(tensor)[2] for tensor in on_disk)
    files = [output]
    with ExitStack() as stack:  # The data lands first, so that the model never lacks it.
        stream = stack.enter_context(writing(output, sources))
        if (apart or size > _LARGEST_FILE) and any(map(_is_large, all_tensors(model))):
            files.append(data := output.with_name(f"{output.name}.data"))
            gather_weights(model, folder, stack.enter_context(writing(data, sources)), data.name)
        else:
            for tensor in on_disk:
                tensor.raw_data = _read(tensor, folder)
                tensor.ClearField("external_data")
                tensor.ClearField("data_location")
        onnx.save_model(model, stream, _syntax_of(output))
        stream.flush()
    return files


def _syntax_of(output: Path) -> str:
    registry = onnx.serialization.registry
    return registry.get_format_from_file_extension(output.suffix.lower()) or "protobuf"


def gather_weights(
    model: onnx.ModelProto, folder: Path, stream: BinaryIO, name: str, *, is_there: bool = False
) -> None:
    """Append large tensors to the file `name`, one at a time. `is_there` spares those on disk."""
    for tensor in all_tensors(model):
        if is_there and _is_on_disk(tensor):
            continue
        if _is_large(tensor):
            data = _read(tensor, folder) if _is_on_disk(tensor) else tensor.raw_data
            stream.write(bytes(-stream.tell() % _PAGE))
            tensor.raw_data = b""  # `set_external_data` wants the field to be present.
            onnx.external_data_helper.set_external_data(tensor, name, stream.tell(), len(data))
            tensor.ClearField("raw_data")
            stream.write(data)


def _is_on_disk(tensor: onnx.TensorProto) -> bool:
    return tensor.data_location == tensor.EXTERNAL


def _is_large(tensor: onnx.TensorProto) -> bool:
    return _is_on_disk(tensor) or len(tensor.raw_data) > SMALL_BYTES


def _read(tensor: onnx.TensorProto, folder: Path) -> bytes:
    name, _, length = weights.extent(tensor)
    data = weights.read_bytes(tensor, folder) if (folder / name).is_file() else b""
    if len(data) != length:
        raise ModelError(f"the data of {tensor.name!r}, in {name}, is missing or cut short")
    return data
