"""TIDL takes a node only if the file, or plain shape inference, gives all of its shapes."""

from collections.abc import Iterator

from onnxlint.model.graph import Node, Tensor
from onnxlint.targets.reason import Reason
from onnxlint.targets.target import Target
from onnxlint.vendors.tidl.operands import variables


def shape_reasons(node: Node, target: Target) -> Iterator[Reason]:
    """At most one. The importer reads a scalar's empty shape as a missing one."""
    if node.kind in target.fact("dynamic-ops"):
        return
    gives_scalar = any(tensor.shape == () and not tensor.is_output for tensor in node.outputs)
    for tensor in _needed(node):
        if not tensor.static:
            rule, cause = "dynamic-shape", "unknown-shape"
            problem = f"has the tensor {tensor.type}; TIDL needs static shapes"
            help = "keep what depends on the data at the end of the model"
        elif 0 in tensor.dims:
            rule, cause = "empty-tensor", "zero-dimension"
            problem, help = f"has the tensor {tensor.type}; TIDL needs sizes above 0", ""
        elif not tensor.dims and not gives_scalar:
            rule, cause = "op-limit", "scalar"
            problem = "has a scalar that is no constant; TIDL needs rank 1 or more"
            help = "give the scalar the shape [1]"
        else:
            continue
        source = target.fact_source("dynamic-ops")
        yield Reason(rule, cause, f"{node.op} {problem}", help=help, source=source)
        return


def _needed(node: Node) -> list[Tensor]:
    inputs = variables(node)
    if node.kind == "DequantizeLinear" and not inputs:
        return []
    if node.kind == "Resize":  # Its region and sizes may lack a shape.
        inputs = [tensor for tensor in inputs if tensor in node.operands[:3:2]]
    return [*inputs, *node.outputs]
