"""What must hold for any bytes given to each reader, and inputs to start from.

Coverage-guided, with `pip install atheris`:  python -m tests.fuzz.readers wire -max_total_time=60
"""

import contextlib
import io
import math
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx
from google.protobuf.message import DecodeError, Message

from onnxlint.config import values
from onnxlint.errors import UsageError
from onnxlint.model import wire
from onnxlint.vendors.tidl import detection
from tests.support import lint, parse, profile

_FIELDS = {onnx.TensorProto.FLOAT: "float_data", onnx.TensorProto.DOUBLE: "double_data"}


def wire_agrees_with_onnx(data):
    try:
        expected = onnx.load_model_from_string(data)
    except DecodeError:
        expected = None
    try:
        actual = wire.read_without_weights(io.BytesIO(data))
    except (ValueError, DecodeError):
        actual = None
    assert (actual is None) == (expected is None)
    if actual is not None:
        for skipped, whole in zip(_tensors(actual), _tensors(expected), strict=True):
            if skipped.external_data[:1] and skipped.external_data[0].value == wire.THIS_FILE:
                _, offset, length = (entry.value for entry in skipped.external_data)
                assert data[int(offset) :][: int(length)] == _take_payload(whole)
                whole.ClearField("data_location")
                skipped.ClearField("data_location")
                skipped.ClearField("external_data")
        assert actual.SerializeToString() == expected.SerializeToString()


def _tensors(message):
    if isinstance(message, onnx.TensorProto):
        return [message]
    found = []
    for field, value in message.ListFields():
        if field.message_type:
            for child in [value] if isinstance(value, Message) else value:
                found += _tensors(child)
    return found


def _take_payload(tensor):
    field = "raw_data" if tensor.HasField("raw_data") else _FIELDS[tensor.data_type]
    alone = onnx.TensorProto()
    alone.CopyFrom(tensor)
    for other, _ in alone.ListFields():
        if other.name != field:
            alone.ClearField(other.name)
    alone.DiscardUnknownFields()
    tensor.ClearField(field)
    encoded = alone.SerializeToString()  # Not through floats, which would change a NaN's bits.
    return encoded[next(i for i in range(1, 11) if encoded[i] < 0x80) + 1 :]


def _wire_seeds():
    weights = onnx.numpy_helper.from_array(np.arange(1030, dtype=np.float32), "w")
    packed = onnx.helper.make_tensor("w", onnx.TensorProto.FLOAT, [1030], range(1030))
    for tensor in (weights, packed):
        model = parse("g (float[1030] x) => (float[1030] y) { y = Add (x, w) }")
        model.graph.initializer.append(tensor)
        yield model.SerializeToString()
        del model.graph.initializer[:]
        model.graph.node.insert(0, onnx.helper.make_node("Constant", [], ["w"], value=tensor))
        yield model.SerializeToString()


def profile_is_used_or_refused(data):
    text = """g (float[1,1,8,8] x) => (float[] y) {
        p = MaxPool <kernel_shape = [5, 5]> (x)
        y = Softmax (p)
    }"""
    with tempfile.TemporaryDirectory() as folder, contextlib.suppress(UsageError):
        Path(folder, "npu.toml").write_bytes(data)
        assert lint(text, f"{folder}/npu.toml", static=True).nodes.total == 2


def _profile_seeds():
    text = """
        options.bits = { type = "int", default = 8, one-of = [8, 16], help = "Width" }
        memory.scratch = { title = "Scratch", size = "1 MiB", source = "guide" }
        ops.MaxPool.limits.k = { on = "kernel", max = 3, where = { "X.rank" = { min = 4 } } }
        ops.a = { names = ["Softmax"], limits.x = { on = "axis", one-of = [1], effect = "risk" } }
        when."bits=16".ops.MaxPool.limits.k.max = 2
        releases."2" = { based-on = "1", every-op.r = { on = "inputs.rank", max = 4 } }
        releases."1" = {}
    """
    with tempfile.TemporaryDirectory() as folder:
        yield Path(profile(Path(folder), text)).read_bytes()


def prototxt_is_used_or_refused(data):
    text = "g (float[1,1,8,8] x) => (float[] y) { head = Relu (x)  y = Softsign (head) }"
    with tempfile.TemporaryDirectory() as folder, contextlib.suppress(UsageError):
        Path(folder, "heads.prototxt").write_bytes(data)
        options = {detection.FILE: f"{folder}/heads.prototxt", detection.TYPE: 6}
        result = lint(text, "tidl-am69a", options=options)
        assert result.runs is False or result.nodes.offloaded == 2


def sizes_are_used_or_refused(data):
    text = data.decode(errors="surrogateescape")  # As Python reads a command line.
    with contextlib.suppress(UsageError):
        shape = values.parse_shape("x", text)
        assert values.parse_shape("x", "x".join(map(str, shape))) == shape
        assert all(0 <= size < 2**63 for size in shape)
    with contextlib.suppress(UsageError):
        span = values.parse_range("x", text)
        assert -math.inf < span.low <= span.high < math.inf


READERS = {
    "prototxt": (
        prototxt_is_used_or_refused,
        lambda: [b'name: "a" # b\ntidl_yolo { yolo_param { input: "head" } output: "y" }'],
    ),
    "shape": (sizes_are_used_or_refused, lambda: [b"1x3x224x224", b"[1, 64]", b"-2.12:2.64"]),
    "wire": (wire_agrees_with_onnx, _wire_seeds),
    "profile": (profile_is_used_or_refused, _profile_seeds),
}

if __name__ == "__main__":
    import atheris

    holds, seeds = READERS[sys.argv[1]]
    for name, module in list(sys.modules.items()):
        if name.startswith("onnxlint."):
            for item in vars(module).values():
                for function in vars(item).values() if isinstance(item, type) else [item]:
                    if getattr(function, "__module__", "") == name and hasattr(
                        function, "__code__"
                    ):
                        atheris.instrument_func(function)
    with tempfile.TemporaryDirectory() as corpus:
        for index, seed in enumerate(seeds()):
            Path(corpus, str(index)).write_bytes(seed)
        atheris.Setup([sys.argv[0], corpus, "-max_len=10000", *sys.argv[2:]], holds)
        atheris.Fuzz()
