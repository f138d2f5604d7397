"""Shortcuts for the Core ML tests."""

from onnxlint import vendors
from onnxlint.targets.target import load_target
from tests.support import read

NN = {"ModelFormat": "NeuralNetwork"}
ML = {"ModelFormat": "MLProgram"}


def graph(inputs, nodes, constants=""):
    """ONNX text for a model whose output `y` has the inferred type."""
    return f"g ({inputs}) => (y) <{constants}> {{ {nodes} }}"


def place(text, options=NN, target="apple-ane", opset=19):
    """Without the optimiser, unless `options` ask for it."""
    model = read(text, opset=opset, domains=["com.microsoft"])
    return vendors.place(model, load_target(target, {"graph_optimization": "disabled"} | options))


def causes(reasons):
    return {reason.cause for own in reasons.values() for reason in own} - {"trivial"}


def counts(placement):
    """As the log has them: partitions, nodes, supported nodes."""
    table = placement.table
    return table.subgraphs, table.total, table.offloaded
