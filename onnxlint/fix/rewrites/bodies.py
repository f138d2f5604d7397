"""Rewrites of If, Loop and Scan, into plainer forms."""

import numpy as np
import onnx
from msgspec.structs import replace
from onnx.helper import make_node

from onnxlint.fix.patch import LOCAL, Edit, Patch, rename_in_body, renamed
from onnxlint.fix.region import value_info
from onnxlint.model.graph import Graph, Node
from onnxlint.model.walk import bodies, copied
from onnxlint.results import Finding
from onnxlint.rules.context import Context

_CAUSES = ("If.condition", "Loop.condition", "Loop.passed-through", "Loop.shadowed", "Scan.outer")
_SCAN_WITHOUT_BATCH = 9
"""The opset from which the states of a Scan have no batch axis."""


def plain_bodies(context: Context) -> Edit | None:
    """An If, a Loop or a Scan takes a plainer form, which OpenVINO can convert.

    An If's condition becomes a scalar. The inputs of a Loop's body get names of their own, and
    none is also an output; a condition that it only passes on is read as the constant true. The
    variables that a Scan's body reads from outside become states.
    """
    if not any(why.cause in _CAUSES for _, why in context.placement.all_reasons()):
        return None
    patches = _patches(context.model.graph.resolved)
    return Edit(patches, again=True) if patches else None


def plain_bodies_cures(context: Context, finding: Finding) -> bool:
    return finding.cause in _CAUSES and plain_bodies(context) is not None


def _patches(graph: Graph) -> list[Patch]:
    """Return a patch for each outermost node that needs one. Those inside it get theirs later."""
    plain_forms = {"If": _scalar_condition, "Loop": _plain_loop, "Scan": _scan_with_states}
    patches = []
    for node in graph.nodes:
        if node.kind in plain_forms and (nodes := plain_forms[node.kind](node)):
            patches.append(
                Patch([node], list(node.outputs), list(dict.fromkeys(node.reads)), nodes)
            )
        else:
            patches += [patch for body in node.bodies.values() for patch in _patches(body)]
    return patches


def _scalar_condition(node: Node) -> list[onnx.NodeProto]:
    """Return the nodes that replace an If whose condition has several axes, or else none."""
    condition = node.inputs[0]
    if len(condition.shape or ()) < 2:
        return []
    proto = copied(node.proto)
    proto.input[0] = f"{LOCAL}condition"
    # The sizes are all 1, so a Squeeze without axes removes every one.
    return [make_node("Squeeze", [condition.name], proto.input), proto]


def _plain_loop(node: Node) -> list[onnx.NodeProto]:
    """Return the Loop with a plain body, or no node if its body is plain already."""
    proto = copied(node.proto)
    (body,), prefix = bodies(proto), f"{node.outputs[0].name}/"
    shadowing = [info.name for info in body.input if info.name in proto.input]
    rename_in_body(body, {name: prefix + name for name in shadowing})
    input_names = [info.name for info in body.input]
    for index, info in enumerate(body.output):
        if info.name in input_names:
            passed_on = f"{prefix}output_{index}"
            body.node.append(make_node("Identity", [info.name], [passed_on]))
            info.name = passed_on
    condition = node.operand("cond")
    if condition is None or condition.static:
        _read_true(body, f"{prefix}true", condition.dims if condition else ())
    return [] if proto == node.proto else [proto]


def _read_true(body: onnx.GraphProto, name: str, dims: tuple[int, ...]) -> None:
    """Let a body read a constant in place of its condition, if it passes that on unchanged."""
    if len(body.input) < 2 or not body.output:
        return
    condition, result = body.input[1].name, body.output[0].name
    source = next((node for node in body.node if result in node.output), None)
    if source is None or source.op_type != "Identity" or source.input[0] != condition:
        return
    readers = [node for node in body.node if result not in node.output]
    changed = list(renamed(readers, {condition: name}))
    if changed != readers:
        for reader, new in zip(readers, changed, strict=True):
            reader.CopyFrom(new)
        body.initializer.append(onnx.numpy_helper.from_array(np.ones(dims, bool), name))


def _scan_with_states(node: Node) -> list[onnx.NodeProto]:
    """Return the Scan with a state for each variable that it reads from outside, if it has any."""
    own = node.bodies["body"]
    read = (tensor for inner in own.nodes for tensor in inner.reads)
    outer = [t for t in dict.fromkeys(read) if t.name not in own.tensors and not t.constant]
    if not outer or node.opset < _SCAN_WITHOUT_BATCH:
        return []
    proto = copied(node.proto)
    (body,), prefix = bodies(proto), f"{node.outputs[0].name}/"
    rename_in_body(body, {tensor.name: prefix + tensor.name for tensor in outer})
    # The states come before the scanned inputs and outputs.
    for at, tensor in enumerate(outer, len(proto.input) - node.get("num_scan_inputs")):
        state, passed_on = prefix + tensor.name, f"{prefix}state_{at}"
        proto.input.insert(at, tensor.name)
        proto.output.insert(at, f"{LOCAL}state_{at}")
        body.input.insert(at, value_info(replace(tensor, name=state)))
        body.output.insert(at, value_info(replace(tensor, name=passed_on)))
        body.node.append(make_node("Identity", [state], [passed_on]))
    return [proto]
