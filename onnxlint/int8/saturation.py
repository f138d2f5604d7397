"""Tell when an output is too sure of itself to show what rounding does.

A Softmax that is nearly 0 or 1 on every sample stays so under much noise. Its own signal then says
nothing about the inputs on which the model is less sure, and the signal of its logits does.
"""

from onnxlint.int8.network import origin
from onnxlint.model.graph import Graph, Tensor

_BOUNDS = {"Softmax": (0, 1), "Sigmoid": (0, 1), "HardSigmoid": (0, 1), "Tanh": (-1, 1)}
_SATURATED_SHARE = 0.9
"""Values with this share of the largest possible variance lie almost all at their bounds. For a
Softmax over two classes, the winner then has about 0.97."""


def logits_of(scores: Tensor) -> Tensor | None:
    """Return the tensor that a Softmax, a Sigmoid or the like turned into these values."""
    maker = origin(scores).producer
    return origin(maker.inputs[0]) if maker and maker.op in _BOUNDS else None


def all_logits(graph: Graph) -> set[Tensor]:
    """Find the tensors that a Softmax, a Sigmoid or the like reads."""
    return {origin(node.inputs[0]) for node in graph.nodes if node.op in _BOUNDS}


def is_saturated(scores: Tensor, mean: float, variance: float) -> bool:
    """Tell whether nearly all the values of a bounded tensor lie at one bound or the other."""
    maker = origin(scores).producer
    if maker is None or maker.op not in _BOUNDS:
        return False
    low, high = _BOUNDS[maker.op]
    # With this mean, values that all lay at the bounds would have this variance, and none has more.
    largest = (high - mean) * (mean - low)
    return variance >= _SATURATED_SHARE * largest
