"""Find true shapes in one pass, which evaluates shape arithmetic and infers again after it.

ONNX's plain inference stops at a Reshape whose target is computed. This pass computes the target.
It also marks the tensors that fold, and records the nodes that cannot work on their inputs.
"""

import contextlib
import math
from operator import attrgetter

import numpy as np
import onnx

from onnxlint.errors import UnknownError
from onnxlint.model import dtypes
from onnxlint.model.constancy import certain_body, is_random
from onnxlint.model.graph import Dim, Graph, Node, Shape, Tensor, is_static
from onnxlint.model.limits import MAX_RANK, SMALL_ELEMENTS
from onnxlint.model.op_sets import SHAPE_READERS
from onnxlint.model.shapes.arithmetic import EVALUATORS, SIZE_MOVERS, evaluate
from onnxlint.model.shapes.conflicts import conflict
from onnxlint.model.shapes.contrib import contrib_types
from onnxlint.model.shapes.one_node import infer_node
from onnxlint.model.weights import Array

_WINDOW_OPS = ("Conv", "MaxPool", "AveragePool", "LpPool")
_IS_FIXED = attrgetter("fixed")
_Conflicts = list[tuple[Node, str]]


def resolve_in_place(graph: Graph) -> Graph:
    """Resolve a graph that the caller has just built. For any other, use `Graph.resolved`."""
    with np.errstate(all="ignore"):
        _Resolver().run(graph)
    graph.resolved = graph
    return graph


def may_change(node: Node) -> bool:
    """Tell whether resolving could learn anything at this node."""
    for tensor in node.outputs:
        if not tensor.static:
            return True
    if node.op in SHAPE_READERS or node.bodies or not node.inputs:
        return True
    if conflict(node):
        return True
    return all(tensor.constant for tensor in node.inputs)


def common_shape(first: Shape, second: Shape) -> Shape:
    """Keep the sizes on which two shapes of one rank agree, and make the others unknown."""
    return tuple(a if a == b else None for a, b in zip(first, second, strict=True))


class _Resolver:
    def __init__(self) -> None:
        self.improved: set[Tensor] = set()
        """The tensors about which this pass has learnt something."""
        self.partial: dict[Tensor, Array] = {}
        """The values of shape vectors that have dynamic sizes in them, such as [batch, 3]."""

    def run(self, graph: Graph) -> None:
        for node in graph.nodes:
            if node.bodies:
                graph.conflicts += self.run_bodies(node)
                continue
            problem = self.infer(node) if self.is_worth_inferring(node) else None
            self.fill_gaps(node)
            if problem := problem or conflict(node):
                graph.conflicts.append((node, problem))
            elif not node.domain:
                self.evaluate(node)

    def improve(self, tensor: Tensor, dtype: str | None, shape: Shape | None) -> None:
        """Add a type and a shape to what is known of a tensor."""
        if dtype and not tensor.dtype:
            tensor.dtype = dtype
            self.improved.add(tensor)
        if shape is None or shape == tensor.shape or len(shape) > MAX_RANK:
            return
        if tensor.shape is not None and len(tensor.shape) == len(shape) and not is_static(shape):
            shape = tuple(map(_better_size, tensor.shape, shape))
        if shape != tensor.shape:
            tensor.set_shape(shape)
            self.improved.add(tensor)

    def run_bodies(self, node: Node) -> _Conflicts:
        """Resolve an If, a Loop or a Scan. Return the conflicts that it is sure to meet."""
        certain = certain_body(node)
        bodies = list(node.bodies.values())
        for body in bodies:
            self.run(body)
        if node.kind == "Loop":
            self.shape_loop_results(node)
        elif node.kind == "If":
            self.shape_if_results(node, [certain] if certain else bodies)
        if certain:
            return certain.conflicts
        if node.kind == "If" and all(body.conflicts for body in bodies):
            return node.bodies["then_branch"].conflicts  # One of the two must run.
        return []

    def shape_if_results(self, node: Node, branches: list[Graph]) -> None:
        """Give each result of an If the sizes on which the branches that may run agree."""
        sides = zip(node.results, branches[0].outputs, branches[-1].outputs, strict=False)
        for result, first, last in sides:
            if result is None or first.shape is None or last.shape is None:
                continue
            if first.rank == last.rank:
                self.improve(result, first.dtype, common_shape(first.shape, last.shape))

    def shape_loop_results(self, node: Node) -> None:
        """Keep the shape of a carried value, if the body has that shape on both of its sides."""
        body = node.bodies["body"]
        sides = node.results, node.operands[2:], body.inputs[2:], body.outputs[1:]
        for result, start, before, after in zip(*sides, strict=False):
            if result and start and start.static and start.shape == before.shape == after.shape:
                self.improve(result, start.dtype, start.shape)

    def is_worth_inferring(self, node: Node) -> bool:
        has_better_inputs = not self.improved.isdisjoint(node.inputs)
        for tensor in node.outputs:
            if tensor.shape is None or (has_better_inputs and not tensor.static):
                return True
        return False

    def infer(self, node: Node) -> str | None:
        """Infer a node's outputs again. Return what is wrong with its inputs, if anything is."""
        if node.schema.native is None:
            for result, (dtype, shape) in zip(node.results, contrib_types(node), strict=False):
                if result:
                    self.improve(result, dtype, shape)
            return None
        answer = infer_node(node)
        if isinstance(answer, str):
            return answer
        for tensor, facts in zip(node.outputs, answer, strict=False):
            if facts.kind == "tensor":
                self.improve(tensor, facts.dtype, facts.shape)
        return None

    def fill_gaps(self, node: Node) -> None:
        """Add what is certain about a node's outputs, but that onnx does not infer."""
        output = node.outputs[0]
        if node.kind == "Reshape":
            self.reshape_to_partial(node)
        elif node.kind in _WINDOW_OPS and all(tensor.static for tensor in node.inputs):
            if output.shape:  # A window that is larger than its input leaves a size unknown.
                self.improve(output, None, tuple(size or 0 for size in output.shape))
        elif node.kind in ("GRU", "LSTM", "RNN"):
            self.batch_from_state(node)
        elif node.kind == "STFT" and output.shape is None:
            self.improve(output, node.inputs[0].dtype, (None, None, None, 2))

    def reshape_to_partial(self, node: Node) -> None:
        """Shape the output of a Reshape whose target has dynamic sizes, as [batch, -1, 64] has."""
        data, target = node.inputs[0], self.partial.get(node.inputs[-1])
        if target is None or target.ndim != 1:
            return
        wanted = target.tolist()
        sizes = [None if size in (0, -1) else size for size in wanted]
        if data.shape is not None and -1 in wanted and sizes.count(None) == 1:
            others = tuple(size for size in sizes if size is not None)
            sizes[wanted.index(-1)] = _quotient(data.shape, others)
        self.improve(node.outputs[0], data.dtype, tuple(sizes))

    def batch_from_state(self, node: Node) -> None:
        """Give the outputs of a recurrent layer the batch size of its static initial state."""
        state = node.operand("initial_h")
        if not (state and state.static and state.rank == 3):
            return
        state_axis, output_axis = (0, 0) if node.get("layout", 0) else (1, -2)
        for tensor in node.outputs:
            if tensor.shape and tensor.rank >= 3 and not tensor.static:
                shape = list(tensor.shape)
                shape[output_axis] = state.dim(state_axis)
                self.improve(tensor, tensor.dtype, tuple(shape))

    def evaluate(self, node: Node) -> None:
        """Compute a node's outputs, as far as constants and shapes decide them."""
        if node.op in SHAPE_READERS:
            step = self.read_shape
        elif all(map(_IS_FIXED, node.inputs)):
            step = self.fold
        elif node.op in SIZE_MOVERS and not self.partial.keys().isdisjoint(node.inputs):
            step = self.move_sizes
        else:
            return
        with contextlib.suppress(UnknownError):  # Then the values stay unknown.
            step(node)

    def read_shape(self, node: Node) -> None:
        data, output = node.inputs[0], node.outputs[0]
        if node.op == "Size":
            if data.size < 2**63:
                self.assign(output, np.array(data.size))
        elif data.shape is not None:
            self.assign(output, np.array(data.shape[node.get("start") : node.get("end")], object))

    def fold(self, node: Node) -> None:
        """Mark the outputs of a node whose inputs are all fixed, and compute the small ones."""
        if is_random(node) or not node.inputs:
            return
        for tensor in node.outputs:
            tensor.folds = True
        # The size of NonZero's output is known only once it is computed.
        sized = node.inputs if node.op == "NonZero" else (*node.inputs, *node.outputs)
        if node.op in EVALUATORS and all(map(_is_small, sized)):
            results = evaluate(node, [tensor.value for tensor in node.inputs])
            for tensor, value in zip(node.outputs, results, strict=False):
                self.assign(tensor, value)

    def move_sizes(self, node: Node) -> None:
        """Evaluate a node that picks from, or joins, shape vectors with dynamic sizes."""
        output = node.outputs[0]
        if output.dtype in ("int64", "int32") and _is_small(output):
            values = [self.value_of(tensor) for tensor in node.inputs]
            self.assign(output, evaluate(node, values)[0].astype(object))

    def value_of(self, tensor: Tensor) -> Array:
        partial = self.partial.get(tensor)
        return tensor.value if partial is None else partial

    def assign(self, tensor: Tensor, value: Array) -> None:
        """Record a computed value. The tensor folds, unless the value has dynamic sizes in it."""
        self.improved.add(tensor)
        if value.dtype == object and not all(type(item) is int for item in value.flat):
            self.partial[tensor] = value
            return
        if tensor.dtype is None:
            raise UnknownError(f"the type of {tensor.name!r} is unknown")
        dtype = onnx.helper.tensor_dtype_to_np_dtype(dtypes.CODES[tensor.dtype])
        tensor.known, tensor.folds = value.astype(dtype), True
        tensor.set_shape(value.shape)


def _better_size(old: Dim, new: Dim) -> Dim:
    """Prefer the new size, unless it says less than the old one."""
    says_less = new is None or (isinstance(old, int) and isinstance(new, str))
    return old if says_less else new


def _quotient(whole: Shape, part: Shape) -> int | None:
    """Divide the element counts of two shapes, if their dynamic sizes cancel out."""

    def dynamic_sizes(shape: Shape) -> list[str]:
        return sorted(str(size) for size in shape if not isinstance(size, int))

    def static_count(shape: Shape) -> int:
        return math.prod(size for size in shape if isinstance(size, int))

    if dynamic_sizes(whole) != dynamic_sizes(part):
        return None
    return static_count(whole) // static_count(part)


def _is_small(tensor: Tensor) -> bool:
    return tensor.static and tensor.dtype != "string" and tensor.size <= SMALL_ELEMENTS
