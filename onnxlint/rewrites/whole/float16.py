"""The model becomes float16, by ONNX Runtime's converter; inputs and outputs keep their types."""

from pathlib import Path

import numpy as np
import onnx

from onnxlint.model import runtime, weights
from onnxlint.model.graph import Graph, Node
from onnxlint.model.walk import all_graphs, all_tensors
from onnxlint.results import Finding
from onnxlint.rewrites.catalogue import REWRITES
from onnxlint.rewrites.patch import Edit, patch_for
from onnxlint.rewrites.search import equivalents
from onnxlint.rules.context import Context

_SECONDS = 600


def cures(context: Context, finding: Finding) -> bool:
    return finding.cause.endswith("float32") and _is_float32(context.model.graph)


def edit(context: Context) -> Edit | None:
    if not _is_float32(context.model.graph):
        return None
    norms = filter(_has_huge_statistics, context.model.graph.resolved.walk())
    spelled = REWRITES["spell-norm"]
    patches = (patch_for(node, form) for node in norms for form in equivalents(spelled, node))
    return Edit(list(filter(None, patches)), _finish)


def _is_float32(graph: Graph) -> bool:
    computing = (node for node in graph.walk() if node.op != "Cast")
    dtypes = {tensor.dtype for node in computing for tensor in node.outputs}
    # The converter leaves some ops in float32, and would wrap them in more Casts each time.
    return "float32" in dtypes and "float16" not in dtypes


def _has_huge_statistics(node: Node) -> bool:
    """The converter would clamp such a variance, though the factor that it stands for fits."""
    operands = node.inputs[1:] if node.kind == "BatchNormalization" else ()
    is_fixed = all(tensor.stored and not tensor.overridable for tensor in operands)
    return is_fixed and any((abs(t.value) > np.finfo(np.float16).max).any() for t in operands)


def _finish(proto: onnx.ModelProto, folder: Path) -> None:
    proto.ParseFromString(
        runtime.run(_convert, proto.SerializeToString(), folder, seconds=_SECONDS)
    )


def _convert(data: bytes, folder: Path) -> bytes:
    runtime.onnxruntime()
    from onnxruntime.transformers.float16 import convert_float_to_float16

    # The converter casts only those tensors whose type is stored.
    model = onnx.shape_inference.infer_shapes(data)
    for graph in all_graphs(model.graph):
        _store_scales(graph)
    for tensor in all_tensors(model):
        if tensor.data_location == tensor.EXTERNAL and tensor.data_type == tensor.FLOAT:
            tensor.CopyFrom(onnx.numpy_helper.from_array(weights.read(tensor, folder), tensor.name))
    converted = convert_float_to_float16(model, keep_io_types=True, disable_shape_infer=True)
    return bytes(converted.SerializeToString())


def _store_scales(graph: onnx.GraphProto) -> None:
    """As initializers, which the converter spares. A rounded scale can give another size."""
    scales = {name for node in graph.node if node.op_type == "Resize" for name in node.input[2:3]}
    for node in [n for n in graph.node if n.op_type == "Constant" and n.output[0] in scales]:
        if node.attribute[0].name == "value":
            graph.initializer.append(node.attribute[0].t)
            graph.initializer[-1].name = node.output[0]
            graph.node.remove(node)
    stored = scales.intersection(tensor.name for tensor in graph.initializer)
    for info in [info for info in graph.value_info if info.name in stored]:
        graph.value_info.remove(info)
