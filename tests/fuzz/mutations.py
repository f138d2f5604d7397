"""Damage a model in the ways that buggy exporters and graph surgery do."""

import onnx
from onnx import helper

ODD_NUMBERS = (0, 1, -1, 2, -7, 65, 2**31, -(2**63), 2**63 - 1)


def _drop_attribute(rng, graph, node):
    if node.attribute:
        del node.attribute[rng.randrange(len(node.attribute))]


def _retype_attribute(rng, graph, node):
    if node.attribute:
        attribute = rng.choice(node.attribute)
        value = rng.choice([1, 0.5, "text", [1, 2], [0.5], ["a"]])
        attribute.CopyFrom(helper.make_attribute(attribute.name, value))


def _odd_attribute(rng, graph, node):
    if not node.attribute:
        return
    attribute = rng.choice(node.attribute)
    if attribute.type == attribute.INT:
        attribute.i = rng.choice(ODD_NUMBERS)
    elif attribute.type == attribute.STRING:
        attribute.s = rng.choice([b"", b"\xff", b"SAME_UPPER", b"linear"])
    elif attribute.ints and rng.random() < 0.6:
        attribute.ints[rng.randrange(len(attribute.ints))] = rng.choice(ODD_NUMBERS)
    elif attribute.type == attribute.INTS:
        attribute.ints[:] = [1] * rng.randrange(7)


def _rewire(rng, graph, node):
    """Gives dangling inputs, cycles, and shapes and types that do not fit."""
    names = [
        "",
        "nowhere",
        *rng.choice(graph.node).output,
        *(t.name for t in graph.initializer[:9]),
    ]
    if node.input:
        node.input[rng.randrange(len(node.input))] = rng.choice(names)


def _drop_input(rng, graph, node):
    del node.input[-1:]


def _change_op(rng, graph, node):
    node.op_type = rng.choice(graph.node).op_type if rng.random() < 0.8 else "Unheard"


def _change_domain(rng, graph, node):
    node.domain = rng.choice(["com.microsoft", "ai.onnx", "example"])


def _odd_input(rng, graph, node):
    if not graph.input:
        return
    tensor = rng.choice(graph.input).type.tensor_type
    roll = rng.random()
    if roll < 0.15:
        tensor.ClearField("shape")
    elif roll < 0.3:
        tensor.elem_type = rng.randrange(32)
    elif roll < 0.45:
        del tensor.shape.dim[-1:]
    elif tensor.shape.dim:
        rng.choice(tensor.shape.dim).dim_value = rng.choice(ODD_NUMBERS)


def _odd_constant(rng, graph, node):
    stored = [tensor for tensor in graph.initializer if tensor.name in node.input]
    if not stored:
        return
    tensor = rng.choice(stored)
    roll = rng.random()
    if roll < 0.5:
        values = rng.choices(ODD_NUMBERS, k=rng.randrange(5))
        kind = rng.choice([onnx.TensorProto.INT64, onnx.TensorProto.FLOAT])
        tensor.CopyFrom(helper.make_tensor(tensor.name, kind, [len(values)], values))
    elif roll < 0.7:
        tensor.raw_data = tensor.raw_data[:-3]
    elif tensor.dims:
        tensor.dims[rng.randrange(len(tensor.dims))] = rng.choice(ODD_NUMBERS)


MUTATIONS = (
    _drop_attribute, _retype_attribute, _odd_attribute, _odd_attribute, _rewire, _drop_input,
    _change_op, _change_domain, _odd_input, _odd_input, _odd_constant, _odd_constant,
)  # fmt: skip


def mutated(model, rng):
    copy = onnx.ModelProto()
    copy.CopyFrom(model)
    for _ in range(rng.randint(1, 3)):
        rng.choice(MUTATIONS)(rng, copy.graph, rng.choice(copy.graph.node))
    return copy


def mutated_bytes(data, rng):
    """Changes gather at the two ends, where a small file keeps its structure."""
    data = bytearray(data)
    for _ in range(rng.randint(1, 3)):
        at = int(rng.betavariate(0.2, 0.2) * len(data))
        data[at : at + rng.randrange(3)] = rng.choice([rng.randbytes(rng.randrange(3)), data[:9]])
    return bytes(data)
