"""A pool over a whole plane becomes one reduction for each axis."""

from collections.abc import Iterator

from onnxlint.model import parameters
from onnxlint.model.graph import Node
from onnxlint.rewrites.expression import Value, op
from onnxlint.rewrites.nodes import _windows
from onnxlint.rewrites.nodes._reductions import reductions


def rewrite(node: Node) -> Iterator[Value]:
    x = node.inputs[0]
    if not node.op.startswith("Global"):
        covers = parameters.kernel(node) == tuple(x.dim(axis) for axis in range(2, x.rank))
        if not covers or any(_windows.pads(node)) or max(parameters.dilations(node)) > 1:
            return
        yield op(f"Global{node.op}", x)
    yield from reductions("ReduceMax" if "Max" in node.op else "ReduceMean", x, range(2, x.rank))
