"""Limit what running a model may cost. `--probe-budget` multiplies all of these limits."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from msgspec.structs import replace

from onnxlint.analysis import compute, lifetimes
from onnxlint.analysis.flow import made_by, scalar
from onnxlint.model.graph import Graph, Node, Tensor
from onnxlint.model.model import Model
from onnxlint.model.ort.interpreter import Step
from onnxlint.model.shapes.pin import Shapes
from onnxlint.util.format import size

MACS = 100e9
"""The multiply-accumulates that one run may take."""
MEMORY = 2 * 2**30
"""The bytes that one run may take."""
SECONDS = 60
"""The time for a model's probes. Its samples and its emulations each get as much again."""
TRIPS = 10_000_000
"""The iterations allowed to a Loop that nothing can end early."""

_COPIES = 3  # An emulation holds two runs, and their difference.


class NotProbedError(Exception):
    """The model was not run. The message says why, and `help` what would change that."""

    def __init__(self, why: str, help: str = "") -> None:
        super().__init__(why)
        self.help = help


class TooLargeError(NotProbedError):
    """The model might be within the budget on smaller inputs."""


class Cost(NamedTuple):
    """What one run takes, as far as shapes tell."""

    macs: int
    memory: int

    @property
    def share(self) -> float:
        """The part of the default budget that it needs."""
        return max(self.macs / MACS, self.memory / MEMORY)


def advice(factor: float) -> str:
    return f"pass --probe-budget {math.ceil(factor)}, or a smaller --shape"


def graph_at(model: Model, shapes: Shapes) -> Graph:
    """Return the model's graph with the shapes that follow from these input shapes."""
    tensors = model.graph.tensors
    changed = {name: shape for name, shape in shapes.items() if tensors[name].shape != shape}
    return model.pinned_and_folded(changed).graph if changed else model.graph.resolved


def cost_of(model: Model, shapes: Shapes) -> Cost:
    """Estimate what one run at these input shapes takes."""

    def estimate() -> Cost:
        graph = graph_at(model, shapes)
        # NumPy refuses an array whose other axes are too long, even if one is 0.
        fed = sum(4 * math.prod(filter(None, shape)) for shape in shapes.values())
        macs = sum(filter(None, compute.count_macs(graph)))
        return Cost(macs, _COPIES * max(_live_bytes(graph), fed))

    return model.once(("probe cost", *shapes.items()), estimate)


def check_budget(model: Model, shapes: Shapes, factor: float) -> None:
    """Raise if a run at these input shapes is past the budget, as far as shapes tell."""
    graph = graph_at(model, shapes)
    for node in graph.walk():
        trips, most = _fixed_trips(node), int(TRIPS * factor)
        if trips > most:
            why = f"Loop {node.name!r} runs {trips:,} times, over the budget of {most:,}"
            is_hopeless = trips >= 1000 * TRIPS
            raise NotProbedError(why, "" if is_hopeless else advice(trips / TRIPS))
    cost = cost_of(model, shapes)
    if cost.memory > MEMORY * factor:
        amount, limit = f"about {size(cost.memory)}", size(MEMORY * factor)
    elif cost.macs > MACS * factor:
        amount, limit = f"{_count_text(cost.macs)} multiply-accumulates", _count_text(MACS * factor)
    else:
        return
    raise TooLargeError(f"one run takes {amount}, over the budget of {limit}", advice(cost.share))


def metered(steps: Iterator[Step], factor: float) -> Iterator[Step]:
    """Stop a run whose sizes depend on the data, at the same node on every machine."""
    macs = 0
    for step in steps:
        if step.results and not step.node.bodies and _multiplies(step.node):
            macs += compute.macs_of(_as_run(step)) or 0
        if macs > MACS * factor:
            limit = _count_text(MACS * factor)
            why = f"one run takes more than the budget of {limit} multiply-accumulates"
            raise TooLargeError(why, advice(4 * factor))
        yield step


def _multiplies(node: Node) -> bool:
    """Tell whether a node counts towards the compute. Most do not, at any size."""
    return len(node.inputs) > 1 and compute.macs_of(node) != 0


def _as_run(step: Step) -> Node:
    """Return a copy of a step's node, whose tensors have the shapes that they had in the run."""
    inputs, outputs = (
        tuple(Tensor("", shape=getattr(value, "shape", ()), static=True) for value in values)
        for values in (step.operands, step.results)
    )
    return replace(step.node, inputs=inputs, outputs=outputs)


def _fixed_trips(node: Node) -> int:
    """Return the iterations of a Loop that no condition can end early; 0 for any other node."""
    if node.kind != "Loop" or not (body := node.bodies["body"]).outputs:
        return 0
    if (condition := node.operand("cond")) and not _stays_true(condition, body):
        return 0
    return int(scalar(node.operand("M")) or 0)


def _stays_true(condition: Tensor, body: Graph) -> bool:
    """Tell whether a Loop's condition starts true, and its body leaves it so."""
    returned = body.outputs[0]
    if identity := made_by(returned, "Identity"):
        returned = identity.inputs[0]
    is_passed_on = len(body.inputs) > 1 and returned is body.inputs[1]
    return bool(scalar(condition) and (is_passed_on or scalar(returned)))


def _count_text(count: float) -> str:
    return f"{count:,.0f}" if count < 1e9 else f"{count / 1e9:,.0f} G"


def _live_bytes(graph: Graph) -> int:
    """Return the most memory that the tensors of a run take at one time."""
    computed = (tensor for tensor in graph.tensors.values() if tensor.stored is None)
    return max(lifetimes.peak(graph.nodes, _bytes).bytes, max(map(_bytes, computed), default=0))


def _bytes(tensor: Tensor) -> int:
    return 4 * tensor.size if tensor.static else 0
