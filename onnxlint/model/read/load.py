"""Load a file as a protobuf model whose weights stay on disk, or say what else the file is."""

import re
from pathlib import Path
from typing import BinaryIO

import onnx
from google.protobuf.message import DecodeError
from msgspec import Struct

from onnxlint.errors import ModelError
from onnxlint.model import data_files, weights, wire
from onnxlint.model.limits import MAX_TEXT_BYTES

_TRUNCATED = "the file is truncated, as after an incomplete download or copy"
_EXPORT = "export the model to ONNX first"
_SIGNATURES = (
    (rb"\Z", "the file is empty"),
    (
        rb"version https://git-lfs",
        "this is a Git LFS pointer, not the model; run `git lfs pull` to fetch the real file",
    ),
    (rb"/annex/objects/", "this is a git-annex pointer, not the model; run `git annex get`"),
    (
        rb"(?i)(\xef\xbb\xbf)?\s*<(!doctype html|html|head|\!--)",
        "this is an HTML web page, not a model; download the raw file instead of the page about it",
    ),
    (
        rb"(\xef\xbb\xbf)?\s*<(\?xml|net )",
        "this is XML (an OpenVINO IR or a server's error message), not an ONNX model",
    ),
    (rb".{4}TFL3", f"this is a TFLite (LiteRT) model; {_EXPORT}"),
    (rb".{4}ORTM", "this is a model in ORT format; lint the .onnx file that it was made from"),
    (rb".{4}ET\d\d", f"this is an ExecuTorch program; {_EXPORT}"),
    (
        rb"PK\x03\x04",
        f"this is a zip archive, such as a PyTorch checkpoint; unpack it, or {_EXPORT}",
    ),
    (rb"\x80[\x02-\x05]", f"this is a Python pickle, such as a PyTorch checkpoint; {_EXPORT}"),
    (rb"\x1f\x8b|BZh|\xfd7zXZ|\x28\xb5\x2f\xfd|.{257}ustar", "this is an archive; unpack it first"),
    (rb"\x89HDF", f"this is an HDF5 file, such as a Keras model; {_EXPORT}"),
    (rb"GGUF", f"this is a GGUF model; {_EXPORT}"),
    (rb".{4}\0{4}\{\"", f"this is a safetensors file, which holds weights only; {_EXPORT}"),
    (rb"\x93NUMPY", "this is a NumPy array, not a model"),
    (rb"\x89PNG|\xff\xd8\xff", "this is an image, not a model"),
    (rb"\0{64}", "the file holds only zeros where a model begins; the download is incomplete"),
    (rb"\s*ir_version\s*:", "this is ONNX as protobuf text; rename it to .textproto"),
    (rb"\s*<\s*ir_version\s*:", "this is ONNX in its text syntax; rename it to .onnxtxt"),
    (rb'\s*\{\s*"ir_?[vV]ersion"', "this is ONNX as JSON; rename it to .onnxjson"),
    (rb"\x0a.{1,2}\x0a.{1,200}\x12\x0bPlaceholder", f"this is a TensorFlow graph; {_EXPORT}"),
    (rb"[\t\r\n -~]+\Z", "this is a text file, not an ONNX model"),
)


class ModelFile(Struct):
    proto: onnx.ModelProto
    """Large tensors are external data, some of it inside the model's own file. Never save it."""
    storage: weights.Storage


def load(path: Path) -> ModelFile:
    """Load a model in any of ONNX's formats. Raises ModelError, which names the cause."""
    try:
        if path.exists() and not path.is_file():
            raise ModelError("not a regular file")
        syntax = onnx.serialization.registry.get_format_from_file_extension(path.suffix.lower())
        with path.open("rb") as stream:
            stamp = data_files.stamp_of_open(stream)
            try:
                is_binary = syntax in (None, "protobuf")
                proto = _read_binary(stream) if is_binary else _read_text(path, syntax)
                return ModelFile(proto, weights.link_data(proto, path, stamp))
            finally:  # A file that is being written is not a damaged one.
                data_files.check_stamps({path: stamp})
    except OSError as error:
        raise ModelError(str(error.strerror or error).lower()) from None


def _read_binary(stream: BinaryIO) -> onnx.ModelProto:
    head = stream.read(512)
    # Writers emit fields in order, so a model begins with field 1, a small IR version.
    begins_well = head[:1] == b"\x08" and head[1:2] < b"\x40"
    try:
        proto = wire.read_without_weights(stream)
        if proto.HasField("graph") and (proto.opset_import or 0 < proto.ir_version < 3):
            return proto
        cut_between_fields = "the model has no graph or no opset; the file may be truncated"
        problem = cut_between_fields if begins_well else None
    except wire.TruncatedError:
        problem = _TRUNCATED if begins_well else None
    except (ValueError, DecodeError):
        problem = "the file begins like an ONNX model, but is damaged" if begins_well else None
    raise ModelError(problem or identify(head) or "this is not an ONNX model")


def _read_text(path: Path, syntax: str | None) -> onnx.ModelProto:
    if path.stat().st_size > MAX_TEXT_BYTES:
        raise ModelError(
            f"a model as text is limited to {MAX_TEXT_BYTES >> 20} MiB; save it as .onnx"
        )
    try:
        text = path.read_text(encoding="utf-8-sig")
        if syntax == "onnxtxt":  # The general loader warns that this syntax is experimental.
            proto = onnx.parser.parse_model(text)
        else:
            proto = onnx.load_model_from_string(text, syntax or "")
    except OSError:
        raise
    except UnicodeDecodeError:
        raise ModelError(f"a {path.suffix} file must be UTF-8 text, and this is not") from None
    except Exception as error:  # Each of the three parsers has errors of its own.
        detail = " ".join(str(error).split())[:200]
        raise ModelError(f"not an ONNX model in {syntax} form: {detail}") from None
    if not proto.HasField("graph"):
        raise ModelError("the model is empty: it has no graph")
    return proto


def identify(head: bytes) -> str | None:
    """Say what a file is, if its first bytes show it."""
    return next((what for mark, what in _SIGNATURES if re.match(mark, head, re.DOTALL)), None)
