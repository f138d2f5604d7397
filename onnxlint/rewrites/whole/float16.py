"""The model becomes float16, by ONNX Runtime's converter; inputs and outputs keep their types."""

from pathlib import Path

import onnx

from onnxlint.model import runtime, weights
from onnxlint.model.walk import all_tensors
from onnxlint.results import Finding
from onnxlint.rewrites.patch import Edit
from onnxlint.rules.context import Context

_SECONDS = 600


def cures(context: Context, finding: Finding) -> bool:
    return finding.cause.endswith("float32") and edit(context) is not None


def edit(context: Context) -> Edit | None:
    computing = (node for node in context.model.graph.walk() if node.op != "Cast")
    dtypes = {tensor.dtype for node in computing for tensor in node.outputs}
    # The converter leaves some ops in float32, and would wrap them in more Casts each time.
    return Edit(finish=_finish) if "float32" in dtypes and "float16" not in dtypes else None


def _finish(proto: onnx.ModelProto, folder: Path) -> None:
    proto.ParseFromString(
        runtime.run(_convert, proto.SerializeToString(), folder, seconds=_SECONDS)
    )


def _convert(data: bytes, folder: Path) -> bytes:
    runtime.onnxruntime()
    from onnxruntime.transformers.float16 import convert_float_to_float16

    model = onnx.load_model_from_string(data)
    for tensor in all_tensors(model):
        if tensor.data_location == tensor.EXTERNAL and tensor.data_type == tensor.FLOAT:
            tensor.CopyFrom(onnx.numpy_helper.from_array(weights.read(tensor, folder), tensor.name))
    converted = convert_float_to_float16(model, keep_io_types=True, disable_shape_infer=True)
    return bytes(converted.SerializeToString())
