"""Describe a change to a graph without making it: which nodes go, and what replaces them."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from onnxlint.errors import NotApplicableError, UnknownError
from onnxlint.fix.expression import Call, Output, Value, Weights, stored
from onnxlint.model.graph import Node, Tensor
from onnxlint.model.schemas import schema_of
from onnxlint.model.walk import copied

LOCAL = "\t"
"""Begins a name that holds only inside a patch, until the patch is applied."""
LONGEST_CHAIN = 3
"""The most nodes that one rewrite of a node replaces, as Reshape, Transpose, Reshape."""


@dataclass(eq=False)
class Patch:
    """Some nodes of a graph, and the nodes and constants that replace them."""

    old: list[Node]
    """The nodes to replace, in order. Those that something else still reads stay in the graph."""
    outputs: list[Tensor]
    """The tensors that it computes anew. They keep their names."""
    leaves: list[Tensor] = field(default_factory=list)
    """The tensors of the graph that it reads."""
    nodes: list[onnx.NodeProto] = field(default_factory=list)
    constants: dict[str, Weights] = field(default_factory=dict)
    same_as: Tensor | None = None
    """The tensor that the output merely repeats, if it does. The patch then has no nodes."""

    @property
    def old_leaves(self) -> list[Tensor]:
        """Return the tensors that the old nodes read from the rest of the graph."""
        inside = set(self.old)
        return list({t: None for node in self.old for t in node.reads if t.producer not in inside})


@dataclass
class Edit:
    """All that one rewrite does to a model."""

    patches: list[Patch] = field(default_factory=list)
    finish: Callable[[onnx.ModelProto, Path], None] | None = None
    """Changes the patched model in place. The path is the folder of its weights."""
    again: bool = False
    """Whether the rewrite may find more to do in the result."""
    one_file: bool = False
    """Whether the weights go into the model's own file, though they were external data."""


Form = Value | tuple[Value, ...] | Patch
"""What the rewrite of a node yields: mostly its output, and else its outputs or a whole patch."""


def must_keep_name(tensor: Tensor) -> bool:
    """Tell whether a caller or a body refers to the tensor by its name."""
    return tensor.is_output or any(reader.bodies for reader in tensor.consumers)


def patch_for(node: Node, form: Form) -> Patch | None:
    """Return the patch that replaces `node` by `form`, or None if the opset cannot express it.

    If the form reads a tensor further up the chain of first operands, the nodes between are
    replaced too.
    """
    if isinstance(form, Patch):
        return form
    values = form if isinstance(form, tuple) else (form,)
    if len(values) != len(node.outputs):  # As for a MaxPool that also returns its indices.
        return None
    try:
        patch = patch_of([node], dict(zip(node.outputs, values, strict=True)))
    except (NotApplicableError, UnknownError):
        return None
    chain, leaves = [node], set(patch.leaves)
    while chain[-1].inputs[0] not in leaves:
        if (source := chain[-1].inputs[0].producer) is None or len(chain) == LONGEST_CHAIN:
            return patch
        chain.append(source)
    patch.old = chain[::-1]
    return patch


def patch_of(old: list[Node], values: Mapping[Tensor, Value], dtype: str | None = None) -> Patch:
    """Return the patch that computes each tensor of `values` anew, in place of the nodes `old`.

    Bare numbers get the type `dtype`. Raises NotApplicableError if the opset lacks an op.
    """
    emitter = _Emitter(Patch(old, list(values)), dtype or old[-1].inputs[0].dtype)
    for tensor, value in values.items():
        if isinstance(value, Tensor):
            emitter.patch.same_as = value
        emitter.name(value, tensor.name)
    return emitter.patch


class _Emitter:
    """Turns expressions into the nodes and constants of a patch, each expression once."""

    def __init__(self, patch: Patch, dtype: str | None) -> None:
        self.patch = patch
        self.opset, self.dtype = patch.old[-1].opset, dtype
        self.names: dict[Value, str] = {}

    def name(self, operand: Any, wanted: str = "") -> str:
        """Return the name of an operand's tensor, and define the tensor if it is new."""
        if operand is None:
            return ""
        value = operand if isinstance(operand, Value) else self.constant(operand)
        if value not in self.names:
            self.names[value] = self.define(value, wanted)
        return self.names[value]

    def define(self, value: Value, wanted: str) -> str:
        patch = self.patch
        if isinstance(value, Tensor):
            patch.leaves.append(value)
            return value.name
        if isinstance(value, Weights):
            name = wanted or f"{LOCAL}constant_{len(patch.constants)}"
            patch.constants[name] = value
            return name
        if isinstance(value, Output):
            return self.name(value.source) + _suffix(value.index)
        node = self.node(value)
        name = wanted or f"{LOCAL}{node.op_type}_{len(patch.nodes)}"
        node.output.extend(name + _suffix(index) for index in range(value.count))
        patch.nodes.append(node)
        return name

    def node(self, value: Call) -> onnx.NodeProto:
        """Build a node, with each parameter as the attribute or input that the opset has for it."""
        domain, _, op_type = value.kind.rpartition("::")
        if domain:  # ONNX has no schema for it, so every parameter is an attribute.
            inputs = [self.name(operand) for operand in value.operands]
            return onnx.helper.make_node(op_type, inputs, [], domain=domain, **value.parameters)
        schema = schema_of("", value.kind, self.opset)
        operands, node = dict(enumerate(value.operands)), onnx.NodeProto(op_type=value.kind)
        if schema.native is None or schema.native.deprecated:
            raise NotApplicableError(f"opset {self.opset} has no {value.kind}")
        for name, parameter in value.parameters.items():
            if name in schema.attribute_types:
                kind: Any = schema.attribute_types[name]
                plain = float(parameter) if kind == onnx.AttributeProto.FLOAT else parameter
                node.attribute.append(onnx.helper.make_attribute(name, plain, attr_type=kind))
            elif name in schema.inputs:
                operands[schema.inputs[name]] = parameter
            else:
                raise NotApplicableError(f"at opset {self.opset}, {value.kind} has no {name}")
        count = max(index for index, operand in operands.items() if operand is not None) + 1
        node.input.extend(self.name(operands.get(index)) for index in range(count))
        return node

    def constant(self, operand: Any) -> Weights:
        if isinstance(operand, int | float):
            if self.dtype is None:
                raise UnknownError("the element type is unknown")
            array = np.array(operand, self.dtype)
        elif isinstance(operand, np.ndarray):
            array = operand
        else:
            is_float = any(isinstance(item, float) for item in operand)
            array = np.array(operand, np.float32 if is_float else np.int64)
        return stored(array)


def _suffix(index: int) -> str:
    """Return what tells a node's later outputs from its first, in their names."""
    return f".{index}" if index else ""


def renamed(nodes: Iterable[onnx.NodeProto], names: Mapping[str, str]) -> Iterator[onnx.NodeProto]:
    """Yield copies of nodes with their tensors renamed, also where their bodies read them."""
    for node in nodes:
        copy = copied(node)
        _rename(copy, names)
        yield copy


def _rename(node: onnx.NodeProto, names: Mapping[str, str]) -> None:
    for side in (node.input, node.output):
        side[:] = [names.get(name, name) for name in side]
    for body in (item.g for item in node.attribute if item.HasField("g")):
        rename_in_body(body, names)


def rename_in_body(body: onnx.GraphProto, names: Mapping[str, str]) -> None:
    """Rename tensors throughout a body or a graph, in place."""
    for inner in body.node:
        _rename(inner, names)
    for infos in (body.input, body.output, body.value_info, body.initializer):
        for info in infos:
            info.name = names.get(info.name, info.name)
