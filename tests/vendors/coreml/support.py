"""Shortcuts for the Core ML tests."""

from onnxlint import vendors
from onnxlint.fix.stored_sizes import with_output_shapes
from onnxlint.targets.target import load_target
from tests.support import as_proto, read

NN = {"ModelFormat": "NeuralNetwork"}
ML = {"ModelFormat": "MLProgram"}


def graph(inputs, nodes, constants=""):
    """ONNX text for a model whose output `y` has the inferred type."""
    return f"g ({inputs}) => (y) <{constants}> {{ {nodes} }}"


def with_output_types(model, **header):
    """Give each output that is only a name its inferred type, as onnx2coreml needs one."""
    proto = as_proto(model, **header)
    untyped = [info for info in proto.graph.output if not info.type.WhichOneof("value")]
    if untyped:
        inferred = {info.name: info for info in with_output_shapes(read(proto).graph).graph.output}
        for info in untyped:
            info.CopyFrom(inferred[info.name])
    return proto


def place(text, options=NN, target="apple-ane", opset=19):
    """Without the optimiser, unless `options` ask for it."""
    proto = as_proto(text, opset=opset, domains=["com.microsoft"])
    model = read(with_output_types(proto) if options.get("route") == "onnx2coreml" else proto)
    return vendors.place(model, load_target(target, {"graph_optimization": "disabled"} | options))


def causes(reasons):
    return {reason.cause for own in reasons.values() for reason in own} - {"trivial"}


def counts(placement):
    """As the log has them: partitions, nodes, supported nodes."""
    table = placement.table
    return table.subgraphs, table.total, table.offloaded
