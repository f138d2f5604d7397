"""Models of one node, and what TIDL makes of a model."""

from typing import NamedTuple

import numpy as np
import onnx

from onnxlint import vendors
from onnxlint.targets.target import load_target
from tests.support import read

MEASURED = "tidl-am69a@11.2.4"


class Variable(NamedTuple):
    shape: tuple[int, ...]
    dtype: str


def v(*shape, dtype="float32"):
    return Variable(shape, dtype)


def w(*shape, dtype="float32"):
    return np.ones(shape, dtype)


def op(kind, *operands, opset=17, outputs=1, name="", **attributes):
    """Operands are variables, constants (arrays, lists or numbers), or None where omitted."""
    names, inputs, constants = [], [], []
    for index, operand in enumerate(operands):
        names.append("" if operand is None else f"x{index}")
        if isinstance(operand, Variable):
            code = onnx.helper.np_dtype_to_tensor_dtype(np.dtype(operand.dtype))
            inputs.append(onnx.helper.make_tensor_value_info(names[-1], code, operand.shape))
        elif operand is not None:
            value = np.asarray(operand)
            value = value.astype("float32") if value.dtype == "float64" else value
            constants.append(onnx.numpy_helper.from_array(value, names[-1]))
    results = [f"y{index}" for index in range(outputs)]
    node = onnx.helper.make_node(kind, names, results, name, **attributes)
    infos = [onnx.ValueInfoProto(name=result) for result in results]
    graph = onnx.helper.make_graph([node], "g", inputs, infos, constants)
    imports = [onnx.helper.make_opsetid("", opset)]
    return onnx.helper.make_model(graph, ir_version=8, opset_imports=imports)


def place(model, target=MEASURED, options=None, **header):
    return vendors.place(read(model, **header), load_target(target, options or {}))


def causes(placement):
    return {reason.cause for _, reason in placement.all_reasons() if reason.certain}


def groups(placement):
    return [" ".join(node.name for node in subgraph) for subgraph in placement.subgraphs]
