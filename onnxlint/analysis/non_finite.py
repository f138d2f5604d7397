"""Find weights that hold an infinity or a NaN, and tell them from masks, bounds and fills.

Such a value is followed from its constant through the nodes that only pass it on. It is a weight
if it arrives at a node that computes with it.
"""

import math
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from msgspec import Struct

from onnxlint.analysis.flow import scalar
from onnxlint.errors import UnknownError
from onnxlint.model.extremes import Extremes, extremes_of, fill_of, is_surely_finite
from onnxlint.model.graph import Graph, Node, Tensor
from onnxlint.model.op_sets import MOVES

_PASS_ON = MOVES | {
    *("Trilu", "Dropout", "Compress", "ReverseSequence", "DepthToSpace", "SpaceToDepth"),
    *("SequenceConstruct", "SequenceInsert", "SequenceAt", "SplitToSequence"),
    *("ConcatFromSequence", "Optional", "OptionalGetElement", "CumSum"),
}
_ADD = frozenset({"Add", "Sub", "Sum"})
_FILL = frozenset({"Where", "Scatter", "ScatterND", "ScatterElements", "OneHot", "TensorScatter"})
_BOUND = frozenset(
    {"Clip", "Min", "Max", "Equal", "Less", "LessOrEqual", "Greater", "GreaterOrEqual"}
)
_IGNORE_VALUES = frozenset(
    {"Shape", "Size", "IsInf", "IsNaN", "EyeLike", "RandomNormalLike", "RandomUniformLike"}
)
_PARAMETERS = {"Pad": (2,), "CastLike": (1,), "NonMaxSuppression": (3, 4), "Clip": (1, 2)}
"""By op, the operands that are a pad value, a type or a threshold."""
_DISCARD_LOWEST = frozenset(
    {"Softmax", "LogSoftmax", "Hardmax", "BiasSoftmax", "Exp", "ReduceLogSumExp", "Multinomial"}
    | {"ReduceMax", "ArgMax", "TopK"}
)
_DISCARD_HIGHEST = frozenset({"ReduceMin", "ArgMin", "TopK"})
_FLATTEN_LOWEST = frozenset({"Relu", "Sigmoid", "Tanh", "Softplus", "MaxPool", "GlobalMaxPool"})
"""They hide minus infinity, which excuses a mask but not a trained weight."""
_ATTENTION_MASKS = {
    "Attention": 3,
    "com.microsoft::Attention": 5,
    "com.microsoft::MultiHeadAttention": 5,
    "com.microsoft::GroupQueryAttention": 10,
}
"""By op, the operand that it adds before its Softmax."""


class NonFiniteWeight(Struct, frozen=True):
    constant: Tensor
    value: float
    node: Node | None
    """The first node that computes with it, or None if it only goes to an output."""


class _Trail(NamedTuple):
    """A non-finite value on its way from a constant."""

    tensor: Tensor
    value: float
    is_plain: bool
    """Whether the constant has no finite value but zero, as masks and fills do."""
    is_added: bool = False
    """Whether it has been added to something."""


def non_finite_weights(graph: Graph, *, shares_scan: bool = True) -> list[NonFiniteWeight]:
    """Find the weights with an infinity or a NaN, in a resolved graph and in its bodies.

    `shares_scan` says that another check needs the weights' extremes. If none does, a quicker
    test clears most weights.
    """
    suspects = [
        _Trail(tensor, value, is_plain=extremes.peak == 0)
        for tensor, extremes in _float_constants(graph, shares_scan=shares_scan)
        for value in _non_finite_values(extremes)
    ]
    if not suspects:
        return []
    follower = _Follower(graph)
    found: dict[Tensor, NonFiniteWeight] = {}
    for start in suspects:
        if start.tensor not in found and (weight := follower.as_weight(start)):
            found[start.tensor] = weight
    return list(found.values())


def _float_constants(graph: Graph, *, shares_scan: bool) -> Iterator[tuple[Tensor, Extremes]]:
    bodies = (body for node in graph.walk() for body in node.bodies.values())
    for scope in (graph, *bodies):
        for tensor in scope.tensors.values():
            if not _can_be_non_finite(tensor) or not (tensor.consumers or tensor.is_output):
                continue
            holder = tensor if tensor.constant else fill_of(tensor, graph)
            if holder:
                try:
                    if shares_scan or not is_surely_finite(holder):
                        yield tensor, extremes_of(holder)
                except UnknownError:  # The rule `missing-data` reports it.
                    continue


def _can_be_non_finite(tensor: Tensor) -> bool:
    return tensor.dtype is None or tensor.dtype.startswith(
        ("float8", "float16", "bfloat16", "float32", "float64")
    )


def _non_finite_values(extremes: Extremes) -> Iterator[float]:
    if extremes.has_nan:
        yield math.nan
    if extremes.high == math.inf:
        yield math.inf
    if extremes.low == -math.inf:
        yield -math.inf


class _Follower:
    """Follows non-finite values through one graph and its bodies."""

    def __init__(self, graph: Graph) -> None:
        self.outputs = set(graph.outputs)
        self.readers: dict[Tensor, list[tuple[Node, int]]] = defaultdict(list)
        self.aliases: dict[Tensor, list[Tensor]] = defaultdict(list)
        """What a tensor becomes on entering or leaving a body."""
        self.harmless: set[tuple[Tensor, str, bool, bool]] = set()
        self._link(graph)

    def _link(self, graph: Graph) -> None:
        """Record who reads each tensor, leaving out the nodes that no output needs."""
        needed = set(graph.outputs)
        for node in reversed(graph.nodes):
            if needed.isdisjoint(node.outputs):
                continue
            needed.update(node.reads)
            for body in node.bodies.values():
                self._link(body)
                # A Loop's count and condition come first, so the lists agree from their ends.
                entering = zip(node.operands[::-1], body.inputs[::-1], strict=False)
                leaving = zip(body.outputs[::-1], node.results[::-1], strict=False)
                for before, after in (*entering, *leaving):
                    if before and after:
                        self.aliases[before].append(after)
            for position, operand in enumerate(node.operands):
                if operand and not node.bodies:
                    self.readers[operand].append((node, position))

    def as_weight(self, start: _Trail) -> NonFiniteWeight | None:
        """Return where a value is first computed with, unless all its uses are harmless."""
        pending: list[tuple[_Trail, Node | None]] = [(start, None)]
        seen = set()
        while pending:
            trail, user = pending.pop()
            key = trail.tensor, str(trail.value), trail.is_plain, trail.is_added
            if key in seen or key in self.harmless:
                continue
            seen.add(key)
            if trail.tensor in self.outputs and not _is_harmless_output(trail):
                return NonFiniteWeight(start.tensor, start.value, user or trail.tensor.producer)
            pending += [(trail._replace(tensor=t), user) for t in self.aliases[trail.tensor]]
            for node, position in self.readers[trail.tensor]:
                if _ends_harmlessly(trail, node, position):
                    continue
                after = _passed_on(trail, node, position)
                if after is None:
                    return NonFiniteWeight(start.tensor, start.value, user or node)
                first = user or (node if after.is_added else None)
                results = filter(_can_be_non_finite, node.outputs)
                pending += [(after._replace(tensor=result), first) for result in results]
        self.harmless |= seen
        return None


def _is_harmless_output(trail: _Trail) -> bool:
    """Tell whether an output is a fill, or scores in which a mask rules some positions out."""
    return trail.is_plain and (not trail.is_added or trail.value < 0)


def _ends_harmlessly(trail: _Trail, node: Node, position: int) -> bool:
    """Tell whether a node uses the value as a mask, a bound or a fill, or ignores it."""
    if node.op in _IGNORE_VALUES or position in _PARAMETERS.get(node.op, ()):
        return True
    if node.op in _FILL:
        return trail.is_plain and (not trail.is_added or trail.value < 0)
    if node.op in _BOUND:
        if trail.is_added or node.op == "Clip":  # It is what gets bounded, and not the bound.
            return trail.is_plain and math.isinf(trail.value)
        return True
    if node.domain and node.domain != "com.microsoft":  # What a custom op does is unknown.
        return trail.is_plain
    if trail.value > 0:
        return node.op in _DISCARD_HIGHEST
    if trail.value < 0:
        is_mask_operand = _ATTENTION_MASKS.get(node.kind) == position
        is_flattened = trail.is_plain and node.op in _FLATTEN_LOWEST
        return node.op in _DISCARD_LOWEST or is_mask_operand or is_flattened
    return False


def _passed_on(trail: _Trail, node: Node, position: int) -> _Trail | None:
    """Return the value as it is in the node's outputs, or None if the node computes with it."""
    if node.op in _PASS_ON or node.op in _FILL:
        return trail
    if node.op == "Neg":
        return trail._replace(value=-trail.value)
    is_gemm_mask = node.op == "Gemm" and position == 2 and trail.is_plain
    if node.op in _ADD or is_gemm_mask:
        is_subtracted = node.op == "Sub" and position == 1
        return trail._replace(value=-trail.value if is_subtracted else trail.value, is_added=True)
    if node.op == "Mul" or (node.op == "Div" and position == 0):
        factor = node.inputs[1 - position]
        if trail.is_added or factor.fixed:
            return trail._replace(value=trail.value * _sign(factor))
    return None


def _sign(factor: Tensor) -> float:
    """Return a factor's sign. One that is no known scalar counts as positive, as scales are."""
    value = scalar(factor)
    return 1.0 if value is None else math.copysign(1.0, value)
