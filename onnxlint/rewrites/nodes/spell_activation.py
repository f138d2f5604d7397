"""An activation becomes the formula that defines it."""

import math
from collections.abc import Iterator

from onnxlint.model.graph import Node
from onnxlint.rewrites.expression import FLOATS, Value, op


def rewrite(node: Node) -> Iterator[Value]:
    x = node.inputs[0]
    if x.dtype not in FLOATS:
        return
    match node.op:
        case "Gelu" if node.get("approximate") == "tanh":
            inner = op("Mul", x, op("Add", op("Mul", op("Mul", x, x), 0.044715), 1))
            yield _gated(x, op("Tanh", op("Mul", inner, math.sqrt(2 / math.pi))))
        case "Gelu":
            yield _gated(x, op("Erf", op("Div", x, math.sqrt(2))))
        case "Swish":
            alpha = node.get("alpha")
            yield op("Mul", x, op("Sigmoid", x if alpha == 1 else op("Mul", x, alpha)))
        case "Mish":  # tanh(softplus(x)) in terms of sigmoid(-x), which cannot overflow.
            sigmoid = op("Sigmoid", op("Mul", x, -1))
            square = op("Mul", sigmoid, sigmoid)
            yield op("Mul", x, op("Div", op("Sub", 1, square), op("Add", square, 1)))
        case "Softsign":
            magnitude = op("Add", op("Relu", x), op("Relu", op("Mul", x, -1)))
            yield op("Div", x, op("Add", magnitude, 1))
        case "HardSigmoid":
            line = op("Add", op("Mul", x, node.get("alpha")), node.get("beta"))
            yield op("Clip", line, min=0, max=1)


def _gated(x: Value, sign: Value) -> Value:
    return op("Mul", op("Mul", x, op("Add", sign, 1)), 0.5)
