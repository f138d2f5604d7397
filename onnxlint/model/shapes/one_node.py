"""Ask ONNX for the types of one node's outputs.

Layers repeat, and so do whole graphs: a model is resolved again once it is optimised, pinned or
rewritten. The question therefore has no names in it, and its answer is kept for every graph.
"""

from functools import lru_cache

import numpy as np
import onnx

from onnxlint.errors import UnknownError
from onnxlint.model import dtypes
from onnxlint.model.build import TypeFacts, type_facts
from onnxlint.model.graph import Node, Shape, Tensor
from onnxlint.model.limits import MAX_RANK, SMALL_BYTES
from onnxlint.model.op_sets import SIZE_OPERANDS
from onnxlint.model.schemas import schema_of
from onnxlint.model.shapes.infer import EXACT_INFERENCE, explain

Answer = tuple[TypeFacts, ...] | str
"""The types of a node's outputs, or what is wrong with its inputs, or empty for neither."""
_Operand = tuple[str, Shape | None, bytes | None]
"""An element type, a shape, and the value if inference may need it."""


def infer_node(node: Node) -> Answer:
    """Infer the outputs of a node whose op ONNX defines."""
    operands: list[_Operand | None] = []
    # Of the common ops, few need values. Any other may be newer than the table of those.
    reads_values = node.op in SIZE_OPERANDS or node.op not in EXACT_INFERENCE
    for tensor in node.operands:
        if tensor is None:
            operands.append(None)
        elif tensor.dtype and tensor.container == "tensor":
            value = _parameter_value(tensor) if reads_values else None
            operands.append((tensor.dtype, tensor.shape, value))
        else:
            return ()
    attributes = tuple(map(onnx.AttributeProto.SerializeToString, node.proto.attribute[:]))
    # The attributes of an op such as TreeEnsemble are its weights, which must not be kept.
    ask = _ask_onnx if sum(map(len, attributes)) <= SMALL_BYTES else _ask_onnx.__wrapped__
    has_results = tuple(map(bool, node.results))
    return ask(node.domain, node.op, node.opset, attributes, tuple(operands), has_results)


def _parameter_value(tensor: Tensor) -> bytes | None:
    """Return a tensor's value if it is known, and could be a shape, a count or a scale."""
    if not (tensor.fixed and tensor.static) or tensor.dtype == "string":
        return None
    if tensor.rank > 1 or tensor.size > 2 * MAX_RANK:
        return None
    try:
        return tensor.value.tobytes()
    except UnknownError:
        return None


@lru_cache(maxsize=2**12)
def _ask_onnx(
    domain: str,
    op: str,
    opset: int,
    attributes: tuple[bytes, ...],
    operands: tuple[_Operand | None, ...],
    has_results: tuple[bool, ...],
) -> Answer:
    schema = schema_of(domain, op, opset).native
    assert schema is not None
    node = onnx.NodeProto(
        op_type=op,
        domain=domain,
        input=[f"input {index}" if operand else "" for index, operand in enumerate(operands)],
        output=[f"output {index}" if given else "" for index, given in enumerate(has_results)],
        attribute=map(onnx.AttributeProto.FromString, attributes),
    )
    given = {name: operand for name, operand in zip(node.input, operands, strict=True) if operand}
    types = {name: _type_proto(dtype, shape) for name, (dtype, shape, _) in given.items()}
    data = {
        name: _tensor_proto(dtype, shape, value)
        for name, (dtype, shape, value) in given.items()
        if value is not None
    }
    try:
        found = onnx.shape_inference.infer_node_outputs(schema, node, types, data)
    except onnx.shape_inference.InferenceError as error:
        # With a shape missing, or an operand on disk, the fault may be inference's own.
        has_shapes = all(shape is not None for _, shape, _ in given.values())
        is_certain = op in EXACT_INFERENCE and has_shapes and "external" not in str(error)
        return explain(error) if is_certain else ()
    except (onnx.checker.ValidationError, RuntimeError, ValueError, IndexError):
        return ()
    return tuple(type_facts(found.get(name, onnx.TypeProto())) for name in node.output if name)


@lru_cache(maxsize=2**10)
def _type_proto(dtype: str, shape: Shape | None) -> onnx.TypeProto:
    return onnx.helper.make_tensor_type_proto(dtypes.CODES[dtype], shape)


def _tensor_proto(dtype: str, shape: Shape | None, value: bytes) -> onnx.TensorProto:
    """Build a scalar or a list from the bytes of its NumPy array."""
    values = np.frombuffer(value, onnx.helper.tensor_dtype_to_np_dtype(dtypes.CODES[dtype]))
    return onnx.numpy_helper.from_array(values if shape else values.reshape(()))
