"""Small models written as ONNX text, and shortcuts for linting them."""

import re

import numpy as np
import onnx

import onnxlint
from onnxlint.model.model import as_file, read_model

_WEIGHTS = re.compile(r"(float|float16)\[([\d, ]*)\] (\w+) = \{\.\.\.\}")


def parse(text, *, opset=17, ir_version=8, domains=()):
    """A model from the text of its graph, in ONNX's syntax.

    An initializer written `float[8,3,3,3] w = {...}` gets seeded random values.
    """
    imports = ", ".join([f'"" : {opset}', *(f'"{domain}" : 1' for domain in domains)])
    header = f"<ir_version: {ir_version}, opset_import: [{imports}]>"
    model = onnx.parser.parse_model(header + _WEIGHTS.sub(r"\1[\2] \3 = {}", text))
    random = np.random.default_rng(0)
    filled = {match[3] for match in _WEIGHTS.finditer(text)}
    for tensor in model.graph.initializer:
        if tensor.name in filled:
            dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.data_type)
            values = random.normal(0, 0.1, tensor.dims).astype(dtype)
            tensor.CopyFrom(onnx.numpy_helper.from_array(values, tensor.name))
    return model


def as_proto(model, **header):
    return parse(model, **header) if isinstance(model, str) else model


def save(path, model, **header):
    onnx.save(as_proto(model, **header), path)
    return str(path)


def read(model, shapes={}, dims={}, **header):  # noqa: B006
    """The Model. Only its small tensors can be read afterwards; `save` one to read large ones."""
    with as_file(as_proto(model, **header)) as path:
        return read_model(path, shapes, dims)


def lint(model, target, *, opset=17, ir_version=8, domains=(), **settings):
    """The Result for ONNX text or a ModelProto; `settings` are those of `onnxlint.lint`."""
    with as_file(as_proto(model, opset=opset, ir_version=ir_version, domains=domains)) as path:
        return onnxlint.lint(path, target, **settings)


def findings(result, rule):
    return [finding for finding in result.findings if finding.rule == rule]


def messages(result, rule):
    return [finding.message for finding in findings(result, rule)]


def profile(folder, text, name="npu"):
    """The path of a profile for an invented device that takes whatever `text` does not limit."""
    path = folder / f"{name}.toml"
    path.write_text(_DEVICE + text + _SOURCE)
    return str(path)


_DEVICE = """
title = "Example"
vendor = "generic"
toolchain = "SDK"
device = "NPU"
source = "guide"
unlisted = "accepted"
"""
_SOURCE = """
[sources.guide]
title = "Guide"
url = "https://example.com/guide"
evidence = "vendor-doc"
confidence = "high"
"""
