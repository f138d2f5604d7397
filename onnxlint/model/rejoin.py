"""Put back together the function ops that ONNX Runtime expands for its CPU provider.

It expands HardSwish, or Softmax in float16, only after every provider has seen the node whole.
The pieces have no names, and the tensors between them start with `_inlfunc_`.
"""

import re
from collections import defaultdict

import onnx

from onnxlint.model.walk import all_graphs, all_nodes

NodeProto = onnx.NodeProto
_INNER = "_inlfunc_"
_TOKEN = re.compile(r"_token_\d+$")


def rejoin_functions(optimised: onnx.GraphProto, original: onnx.GraphProto) -> None:
    """Every node of `original` must have a name of its own. The result may need sorting."""
    if all(node.name for node in all_nodes(optimised.node)):
        return
    sources = {node.name: node for node in all_nodes(original.node)}
    sources |= {name: node for node in all_nodes(original.node) for name in node.output if name}
    for graph in reversed(list(all_graphs(optimised))):
        groups = _expansions(graph, sources)
        if not groups:
            continue
        defined = {name for node in graph.node for name in node.output}
        defined.update((item.name for item in graph.input), (t.name for t in graph.initializer))
        nodes: list[NodeProto | None] = list(graph.node)
        for group in groups:
            whole = _whole([graph.node[index] for index in group], sources, defined)
            for index in group:
                nodes[index] = whole if index == group[-1] else None
        kept = onnx.GraphProto(node=filter(None, nodes))
        graph.ClearField("node")
        graph.MergeFrom(kept)


def _expansions(graph: onnx.GraphProto, sources: dict[str, NodeProto]) -> list[list[int]]:
    """The indices of the pieces of each expanded node."""
    inner = {
        index: [n for n in (*node.input, *node.output) if n.startswith(_INNER) and n not in sources]
        for index, node in enumerate(graph.node)
        if not node.name
    }
    touching = defaultdict(list)
    for index, names in inner.items():
        for name in names:
            touching[name].append(index)
    groups = []
    while inner:
        index, names = inner.popitem()
        group = [index]
        for name in names:  # Grows as pieces are found.
            for other in touching.pop(name, ()):
                if other in inner:
                    group.append(other)
                    names.extend(inner.pop(other))
        groups.append(sorted(group))
    return groups


def _whole(pieces: list[NodeProto], sources: dict[str, NodeProto], defined: set[str]) -> NodeProto:
    def outer(name: str) -> bool:
        return bool(name) and (name in sources or not name.startswith(_INNER))

    read = [name for piece in pieces for name in piece.input]
    inputs = list(dict.fromkeys(filter(outer, read)))
    outputs = [name for piece in pieces for name in piece.output if outer(name)]
    ops = [name.split("_")[2] for name in read if name and not outer(name)]
    if not outputs:
        return pieces[-1]
    # Where a Transpose was moved past it, the output is named after the node, or after a later one.
    source = sources.get(outputs[0]) or sources.get(_TOKEN.sub("", outputs[0]))
    while source and source.op_type in ("Transpose", "Identity", "Dropout"):
        source = sources.get(source.input[0])
    if source is None or (ops and source.op_type not in ops):  # The optimiser made it, as Gelu.
        op = ops[-1] if ops else pieces[-1].op_type
        return NodeProto(op_type=op, input=inputs, output=outputs)
    return NodeProto(
        name=source.name,
        op_type=source.op_type,
        domain=source.domain,
        attribute=source.attribute,
        input=_renamed(list(source.input), inputs, defined, inputs[0] if inputs else ""),
        output=_renamed(list(source.output), outputs, set(), ""),
    )


def _renamed(before: list[str], after: list[str], defined: set[str], unused: str) -> list[str]:
    """`before` in its order, with the names that the optimiser gave to its tensors."""
    new = iter(name for name in after if name not in before)
    return [
        name if not name or name in after else next(new, name if name in defined else unused)
        for name in before
    ]
