"""What running a model may cost. `--probe-budget` multiplies all of these limits."""

import math
from collections.abc import Iterator, Mapping

from onnxlint.analysis import compute, lifetimes
from onnxlint.analysis.fp16.flow import made_by, scalar
from onnxlint.model.graph import Graph, Node, Tensor
from onnxlint.model.interpreter import Step
from onnxlint.model.model import Model
from onnxlint.wording import size

MACS = 100e9
"""For each run."""
MEMORY = 2 * 2**30
SECONDS = 60
"""For all runs of one model."""
TRIPS = 10_000_000
"""Of a Loop that nothing can end early."""

_COPIES = 3  # An emulation holds two runs, and their difference.


class NotProbedError(Exception):
    """Says why the model was not run, and what would lift that."""

    def __init__(self, why: str, help: str = "") -> None:
        super().__init__(why)
        self.help = help


def over_budget(why: str, factor: float) -> NotProbedError:
    return NotProbedError(why, f"pass --probe-budget {math.ceil(factor)}, or a smaller --shape")


def check_budget(model: Model, shapes: Mapping[str, tuple[int, ...]], factor: float) -> None:
    """Raise if a run at these input shapes is past the budget, as far as shapes tell."""
    dynamic = {tensor.name: shapes[tensor.name] for tensor in model.dynamic_inputs}
    graph = model.pinned_and_folded(dynamic).graph if dynamic else model.graph.resolved
    for node in graph.walk():
        if (trips := _fixed_trips(node)) > (most := int(TRIPS * factor)):
            why = f"Loop {node.name!r} runs {trips:,} times, over the budget of {most:,}"
            raise over_budget(why, trips / TRIPS) if trips < 1000 * TRIPS else NotProbedError(why)
    macs = sum(filter(None, compute.count_macs(graph)))
    # NumPy refuses an array whose other axes are too long, even if one is 0.
    fed = sum(4 * math.prod(filter(None, shape)) for shape in shapes.values())
    memory = _COPIES * max(_live_bytes(graph), fed)
    needed = max(macs / MACS, memory / MEMORY)
    if memory > MEMORY * factor:
        cost = f"about {size(memory)}, over the budget of {size(MEMORY * factor)}"
        raise over_budget(f"one probe takes {cost}", needed)
    if macs > MACS * factor:
        cost = (
            f"{_billions(macs)} multiply-accumulates, over the budget of {_billions(MACS * factor)}"
        )
        raise over_budget(f"one probe takes {cost}", needed)


def metered(steps: Iterator[Step], factor: float) -> Iterator[Step]:
    """Stop a run whose sizes depend on the data, at the same node on every machine."""
    macs = 0
    for step in steps:
        node = step.node
        if step.results and not node.bodies and len(node.inputs) > 1:
            tensors = *node.reads, *node.outputs
            for tensor, value in zip(tensors, step.operands + step.results, strict=True):
                tensor.shape, tensor.static = getattr(value, "shape", ()), True
            macs += compute.macs_of(node) or 0
        if macs > MACS * factor:
            why = (
                f"one run takes over the budget of {_billions(MACS * factor)} multiply-accumulates"
            )
            raise over_budget(why, 4 * factor)
        yield step


def _fixed_trips(node: Node) -> int:
    """Of a Loop that no condition can end early; 0 for any other node."""
    if node.kind != "Loop" or not (body := node.bodies["body"]).outputs:
        return 0
    start, going = node.operand("cond"), body.outputs[0]
    if same := made_by(going, "Identity"):
        going = same.inputs[0]
    endless = start is None or (scalar(start) and (going in body.inputs[1:2] or scalar(going)))
    return int(scalar(node.operand("M")) or 0) if endless else 0


def _billions(count: float) -> str:
    return f"{count / 1e9:.6g} G" if count < 1e9 else f"{count / 1e9:,.0f} G"


def _live_bytes(graph: Graph) -> int:
    computed = (tensor for tensor in graph.tensors.values() if tensor.stored is None)
    return max(lifetimes.peak(graph.nodes, _bytes).bytes, max(map(_bytes, computed), default=0))


def _bytes(tensor: Tensor) -> int:
    return 4 * tensor.size if tensor.static else 0
