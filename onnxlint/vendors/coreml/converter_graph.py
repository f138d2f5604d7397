"""Work out which nodes onnx2coreml lowers to Core ML's ops, and the types that they then read."""

import contextlib
from collections.abc import Iterator

import numpy as np
from msgspec.structs import replace

from onnxlint.analysis.reach import needed_nodes
from onnxlint.errors import UnknownError
from onnxlint.model.constancy import constant_nodes
from onnxlint.model.graph import Graph, Node, Tensor

_NARROWED = {"int64": "int32", "uint64": "int32", "uint32": "int32", "float64": "float32"}


def nodes_to_convert(graph: Graph) -> list[Node]:
    """List the nodes left once the converter has dropped dead ones and folded constants.

    It does not fold a Shape, even of a static tensor.
    """
    folded = set(constant_nodes(graph, may_fold=lambda node: not node.bodies))
    return [node for node in needed_nodes(graph) if node not in folded and not _is_dropped(node)]


def _is_dropped(node: Node) -> bool:
    """Tell whether the converter removes an Identity or a Dropout before it lowers anything."""
    if node.kind not in ("Identity", "Dropout"):
        return False
    if any(mask.consumers or mask.is_output for mask in node.outputs[1:]):
        return False
    result = node.outputs[0]
    while (reader := result.sole_consumer) and reader.kind == "Identity" and node.op == "Dropout":
        result = reader.outputs[0]  # Identities go first, and leave their names to the Dropout.
    if not result.is_output:
        return True
    # To keep the output's name, it renames the source, which nothing else may need.
    source = node.inputs[0]
    while source.producer and source.producer.kind in ("Identity", "Dropout"):
        if source.sole_consumer is None:
            return False
        source = source.producer.inputs[0]
    return source.producer is not None and source.sole_consumer is not None


def with_lowered_types(nodes: list[Node]) -> dict[Node, Node]:
    """Map each node to a copy whose inputs have the types that Core ML's ops will get."""
    types: dict[Tensor, str | None] = {}
    copies = {}
    for node in nodes:
        operands = tuple(
            replace(tensor, dtype=_lowered_type(tensor, types)) if tensor else None
            for tensor in node.operands
        )
        copy = copies[node] = replace(node, operands=operands, inputs=tuple(filter(None, operands)))
        types[node.outputs[0]] = _result_type(node, copy)
    return copies


def _lowered_type(tensor: Tensor, types: dict[Tensor, str | None]) -> str | None:
    while tensor not in types and tensor.producer and tensor.producer.kind == "Identity":
        tensor = tensor.producer.inputs[0]
    return types[tensor] if tensor in types else _narrowed(tensor.dtype)


def _narrowed(dtype: str | None) -> str | None:
    return _NARROWED.get(dtype or "", dtype)


def _result_type(node: Node, lowered: Node) -> str | None:
    """Return the type that the first result of a node has in the ML program."""
    declared = node.outputs[0].dtype
    if node.op == "Cast" and "int" in (declared or ""):
        return "int32"
    position = 1 if node.op == "Where" else 0
    data, lowered_data = node.operand(position), lowered.operand(position)
    if data and lowered_data and data.dtype == declared:
        return lowered_data.dtype
    return _narrowed(declared)


def symbolic_readers(nodes: list[Node]) -> Iterator[Node]:
    """Yield the nodes that need a size as a number, where a NonZero has made it a symbol."""
    symbolic: set[Tensor] = set()
    for node in nodes:
        if node.inputs and node.inputs[0] in symbolic and _reads_sizes(node):
            yield node
        if node.op == "NonZero" or not symbolic.isdisjoint(node.inputs):
            symbolic.update(tensor for tensor in node.outputs if not tensor.static)


def _reads_sizes(node: Node) -> bool:
    data = node.inputs[0]
    with contextlib.suppress(UnknownError):
        if node.op == "Transpose":
            return "perm" not in node.attributes
        if node.op == "Reshape":
            return not node.get("allowzero") and 0 in np.ravel(node.get("shape", ()))
        if node.op == "Slice":
            axes = np.ravel(node.get("axes", range(np.size(node.get("starts")))))
            sizes = dict(enumerate(data.shape or ()))
            return any(not isinstance(sizes.get(axis % max(data.rank, 1)), int) for axis in axes)
    return node.op in ("Expand", "Flatten", "Shape")
