"""Record what reading evens out in a file, for the toolchains that are stricter than runtimes."""

import onnx
from msgspec import Struct

from onnxlint.model.build import domain_of, opsets_of
from onnxlint.model.graph import Node

NEWEST_IR_VERSION: int = onnx.IR_VERSION
"""The installed checker refuses a later one, though the user's may be newer."""


class FileForm(Struct, frozen=True):
    """How the top graph was written, before it was expanded, sorted and inferred."""

    call_outputs: frozenset[str] = frozenset()
    """The tensors that calls of local functions produce."""
    is_sorted: bool = True
    unimported_domains: tuple[str, ...] = ()
    outputs_without_rank: tuple[str, ...] = ()
    """The outputs that are declared as tensors, but with no shape at all."""
    outputs_without_type: tuple[str, ...] = ()
    """The outputs that have only a name, or are tensors with no element type."""


def form_of(model: onnx.ModelProto) -> FileForm:
    functions = {(function.domain, function.name) for function in model.functions}
    call_outputs: set[str] = set()
    read: set[str] = set()
    domains: dict[str, None] = {}
    is_sorted = True
    for node in model.graph.node:
        read.update(filter(None, node.input[:]))
        if not read.isdisjoint(node.output[:]):
            is_sorted = False
        domains[domain_of(node.domain)] = None
        if functions and (node.domain, node.op_type) in functions:
            call_outputs.update(node.output)
    imported = opsets_of(model)
    return FileForm(
        call_outputs=frozenset(call_outputs),
        is_sorted=is_sorted,
        unimported_domains=tuple(domain for domain in domains if domain not in imported),
        outputs_without_rank=tuple(
            info.name
            for info in model.graph.output
            if info.type.HasField("tensor_type") and not info.type.tensor_type.HasField("shape")
        ),
        outputs_without_type=tuple(info.name for info in model.graph.output if _is_untyped(info)),
    )


def _is_untyped(info: onnx.ValueInfoProto) -> bool:
    if info.type.HasField("tensor_type"):
        return not info.type.tensor_type.HasField("elem_type")
    return info.type.WhichOneof("value") is None


def header_complaint(model: onnx.ModelProto) -> str | None:
    """Say what ONNX's checker has against a model apart from its nodes, outputs and weights.

    That leaves its IR version, its metadata, its graph's name, and how its inputs and
    initializers are declared.
    """
    header = onnx.ModelProto(
        ir_version=min(model.ir_version, NEWEST_IR_VERSION),
        opset_import=model.opset_import,
        metadata_props=model.metadata_props,
        graph=onnx.GraphProto(name=model.graph.name, input=model.graph.input),
    )
    for tensor in model.graph.initializer:
        header.graph.initializer.add(name=tensor.name, data_type=onnx.TensorProto.FLOAT, dims=[0])
    try:
        onnx.checker.check_model(header)
    except (onnx.checker.ValidationError, UnicodeDecodeError) as error:
        return _first_line(error)
    return None


def checker_complaint(node: Node) -> str | None:
    """Say what ONNX's checker has against one node of a standard op, such as a deprecated one."""
    proto = node.proto
    is_self_contained = not node.bodies and not any(a.t.external_data for a in proto.attribute)
    if node.schema.native is None or not is_self_contained:
        return None
    if not node.domain and node.opset > onnx.defs.onnx_opset_version():
        return None  # The installed checker would hold it to an older definition.
    context = onnx.checker.C.CheckerContext()
    context.ir_version = onnx.IR_VERSION
    context.opset_imports = {proto.domain: min(node.opset, 2**31 - 1)}
    try:
        onnx.checker.check_node(proto, context)
    except (onnx.checker.ValidationError, UnicodeDecodeError) as error:
        return _first_line(error)
    return None


def _first_line(error: Exception) -> str:
    return str(error).partition("\n")[0][:120].rstrip(". ")
