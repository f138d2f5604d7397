"""An If whose condition is constant, as the branch that it takes."""

from onnx.helper import make_node

from onnxlint.model.graph import Node
from onnxlint.rewrites.patch import Patch, renamed


def taken_branch(node: Node) -> Patch | None:
    condition = node.inputs[0] if node.kind == "If" else None
    if not condition or not condition.constant or condition.overridable or not condition.stored:
        return None
    name = "then_branch" if condition.value.item() else "else_branch"
    branch = next(item.g for item in node.proto.attribute if item.name == name)
    if branch.sparse_initializer or len(node.outputs) != len(branch.output):
        return None
    nodes = [make_node("Constant", [], [item.name], value=item) for item in branch.initializer]
    nodes += branch.node
    defined = {output for inner in nodes for output in inner.output}
    names: dict[str, str] = {}
    for inner, outer in zip(branch.output, node.outputs, strict=True):
        if inner.name in defined and inner.name not in names:
            names[inner.name] = outer.name
        else:
            nodes.append(make_node("Identity", [inner.name], [outer.name]))
    leaves = list(dict.fromkeys(node.reads[1:]))
    return Patch([node], list(node.outputs), leaves, list(renamed(nodes, names)))
