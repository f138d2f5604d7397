"""What ONNX's specification says about an op, in plain Python."""

from dataclasses import dataclass, field
from functools import cache
from typing import Any

import onnx
from onnx import AttributeProto, defs

from onnxlint.errors import UnknownError


@dataclass(frozen=True)
class Schema:
    native: defs.OpSchema | None = None
    """None for an op that ONNX does not define."""
    since: int | None = None
    inputs: dict[str, int] = field(default_factory=dict)
    outputs: dict[str, int] = field(default_factory=dict)
    attribute_types: dict[str, int] = field(default_factory=dict)
    required_attributes: frozenset[str] = frozenset()
    required_inputs: tuple[int, ...] = ()
    input_counts: range = range(2**31)
    output_counts: range = range(2**31)
    defaults: dict[str, Any] = field(default_factory=dict)
    index_inputs: tuple[int, ...] = ()
    """Those that hold axes, sizes or positions."""
    type_variables: tuple[str, ...] = ()
    """By input; those with the same one must be of one type. Empty for one that is free."""


@cache
def schema_of(domain: str, op: str, opset: int) -> Schema:
    try:
        native = defs.get_schema(op, min(opset, 2**31 - 1), domain)
    except (defs.SchemaError, TypeError):
        return Schema()
    attributes = native.attributes
    single = defs.OpSchema.FormalParameterOption.Single
    return Schema(
        native,
        native.since_version,
        {formal.name: index for index, formal in enumerate(native.inputs)},
        {formal.name: index for index, formal in enumerate(native.outputs)},
        {name: int(item.type) for name, item in attributes.items()},  # type: ignore[call-overload]
        frozenset(name for name, attribute in attributes.items() if attribute.required),
        tuple(index for index, formal in enumerate(native.inputs) if formal.option == single),
        range(native.min_input, native.max_input + 1),
        range(native.min_output, native.max_output + 1),
        {
            name: attribute_value(default)
            for name, attribute in attributes.items()
            if (default := attribute.default_value).type
        },
        tuple(
            index
            for index, formal in enumerate(native.inputs)
            if formal.type_str in ("tensor(int64)", "Tind")
        ),
        tuple(formal.type_str if formal.is_homogeneous else "" for formal in native.inputs),
    )


@cache
def op_names() -> frozenset[str]:
    return frozenset(schema.name for schema in defs.get_all_schemas() if not schema.domain)


@cache
def parameter_names(kind: str) -> frozenset[str] | None:
    """The attributes, inputs and outputs of any version of an op; None if ONNX has no such op."""
    domain, _, op = kind.rpartition("::")
    names: set[str] = set()
    schema = schema_of(domain, op, 2**31)
    if schema.since is None:
        return None
    while schema.since is not None:
        names.update(schema.inputs, schema.outputs, schema.attribute_types)
        schema = schema_of(domain, op, schema.since - 1)
    return frozenset(names)


def attribute_value(attribute: AttributeProto) -> Any:
    """Strings as str and lists as tuples; tensors and graphs stay protobuf."""
    match attribute.type:
        case AttributeProto.INT:
            return attribute.i
        case AttributeProto.INTS:
            return tuple(attribute.ints)
        case AttributeProto.STRING:
            return attribute.s.decode(errors="replace")
        case AttributeProto.STRINGS:
            return tuple(item.decode(errors="replace") for item in attribute.strings)
    if attribute.ref_attr_name:
        raise UnknownError(f"{attribute.name} refers to a function's attribute")
    value = onnx.helper.get_attribute_value(attribute)
    return tuple(value) if isinstance(value, list) else value
