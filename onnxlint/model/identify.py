"""Say what a file is when it is no ONNX model."""

import re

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


def identify(head: bytes) -> str | None:
    """What the first bytes of a file show it to be."""
    return next((what for mark, what in _SIGNATURES if re.match(mark, head, re.DOTALL)), None)
