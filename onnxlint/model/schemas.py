"""Read what ONNX's specification says about an op into plain Python values."""

from functools import cache
from typing import Any

import onnx
from msgspec import Struct, field
from onnx import AttributeProto, defs

from onnxlint.errors import UnknownError


class Schema(Struct, frozen=True):
    """The specification of one op at one opset. An op that ONNX does not define gets defaults."""

    native: defs.OpSchema | None = None
    """ONNX's own object, or None if ONNX does not define the op."""
    since: int | None = None
    """The opset in which the op last changed, or None if ONNX does not define it."""
    lacks_inference: bool = False
    """Whether ONNX defines the op, but infers its shapes only from its function body."""
    inputs: dict[str, int] = field(default_factory=dict)
    """The position of each input, by its name. `outputs` is alike."""
    outputs: dict[str, int] = field(default_factory=dict)
    attribute_types: dict[str, int] = field(default_factory=dict)
    required_attributes: frozenset[str] = frozenset()
    required_inputs: tuple[int, ...] = ()
    repeats_input: bool = False
    """Whether it takes any number of like inputs, as Concat does. None of them is optional."""
    input_counts: range = range(2**31)
    output_counts: range = range(2**31)
    defaults: dict[str, Any] = field(default_factory=dict)
    index_inputs: tuple[int, ...] = ()
    """The inputs that hold axes, sizes or positions, and so must be integers."""
    type_variables: tuple[str, ...] = ()
    """One for each input. Inputs that share one must have one type; an empty one binds nothing."""


@cache
def schema_of(domain: str, op: str, opset: int) -> Schema:
    try:
        native = defs.get_schema(op, min(opset, 2**31 - 1), domain)
    except (defs.SchemaError, TypeError):
        return Schema()
    attributes = native.attributes
    attribute_types = {name: int(item.type) for name, item in attributes.items()}  # type: ignore[call-overload]
    single = defs.OpSchema.FormalParameterOption.Single
    variadic = defs.OpSchema.FormalParameterOption.Variadic
    return Schema(
        native=native,
        since=native.since_version,
        lacks_inference=not native.has_type_and_shape_inference_function,
        inputs={formal.name: index for index, formal in enumerate(native.inputs)},
        outputs={formal.name: index for index, formal in enumerate(native.outputs)},
        attribute_types=attribute_types,
        required_attributes=frozenset(name for name, item in attributes.items() if item.required),
        required_inputs=tuple(
            index for index, formal in enumerate(native.inputs) if formal.option == single
        ),
        repeats_input=any(
            formal.option == variadic and formal.is_homogeneous for formal in native.inputs
        ),
        input_counts=range(native.min_input, native.max_input + 1),
        output_counts=range(native.min_output, native.max_output + 1),
        defaults={
            name: attribute_value(default)
            for name, attribute in attributes.items()
            if (default := attribute.default_value).type
        },
        index_inputs=tuple(
            index
            for index, formal in enumerate(native.inputs)
            if formal.type_str in ("tensor(int64)", "Tind")
        ),
        type_variables=tuple(
            formal.type_str if formal.is_homogeneous else "" for formal in native.inputs
        ),
    )


@cache
def op_names() -> frozenset[str]:
    """Name every op in ONNX's own domain."""
    return frozenset(schema.name for schema in defs.get_all_schemas() if not schema.domain)


@cache
def parameter_names(kind: str) -> frozenset[str] | None:
    """Name the attributes, inputs and outputs of every version of an op, if ONNX defines it."""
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
    """Read an attribute. Text becomes str and lists tuples; tensors and graphs stay protobuf."""
    match attribute.type:
        case AttributeProto.INT:
            return attribute.i
        case AttributeProto.INTS:
            return tuple(attribute.ints[:])
        case AttributeProto.STRING:
            return attribute.s.decode(errors="replace")
        case AttributeProto.STRINGS:
            return tuple(item.decode(errors="replace") for item in attribute.strings)
    if attribute.ref_attr_name:
        raise UnknownError(f"{attribute.name} refers to a function's attribute")
    value = onnx.helper.get_attribute_value(attribute)
    return tuple(value) if isinstance(value, list) else value
