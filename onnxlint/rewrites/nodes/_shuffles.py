"""Reshape, Transpose, Reshape: how exporters write every shuffle and window."""

from onnxlint.model.graph import Node, Tensor
from onnxlint.model.parameters import permutation


def shuffle_before(last: Node) -> tuple[Tensor, Tensor, tuple[int, ...]] | None:
    """The input of the chain that ends in Reshape `last`, its split form, and the permutation."""
    transpose = _sole_source(last, "Transpose")
    if transpose is None:
        return None
    split, first = transpose.inputs[0], _sole_source(transpose, "Reshape")
    return first.inputs[0] if first else split, split, permutation(transpose)


def _sole_source(node: Node, kind: str) -> Node | None:
    x = node.inputs[0]
    is_private = not x.is_output and all(n is node or n.op == "Shape" for n in x.consumers)
    return x.producer if is_private and x.producer and x.producer.kind == kind else None
