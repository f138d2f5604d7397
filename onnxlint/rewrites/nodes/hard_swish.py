"""HardSwish becomes a product with HardSigmoid or with Clip."""

from collections.abc import Iterator

from onnxlint.model.graph import Node
from onnxlint.rewrites.expression import Value, op


def rewrite(node: Node) -> Iterator[Value]:
    x = node.inputs[0]
    yield op("Mul", x, op("HardSigmoid", x, alpha=1 / 6, beta=0.5))
    yield op("Mul", x, op("Mul", op("Clip", op("Add", x, 3), min=0, max=6), 1 / 6))
