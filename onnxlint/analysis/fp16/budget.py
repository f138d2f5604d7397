"""What running a model may cost. `--probe-budget` multiplies all three limits."""

import math
from collections.abc import Iterator, Mapping

from onnxlint.analysis import compute, lifetimes
from onnxlint.model.graph import Graph, Tensor
from onnxlint.model.interpreter import Step
from onnxlint.model.model import Model
from onnxlint.wording import size

MACS = 100e9
"""For each run."""
MEMORY = 2 * 2**30
SECONDS = 60
"""For all runs of one model."""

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


def _billions(count: float) -> str:
    return f"{count / 1e9:.6g} G" if count < 1e9 else f"{count / 1e9:,.0f} G"


def _live_bytes(graph: Graph) -> int:
    computed = (tensor for tensor in graph.tensors.values() if tensor.stored is None)
    return max(lifetimes.peak(graph.nodes, _bytes).bytes, max(map(_bytes, computed), default=0))


def _bytes(tensor: Tensor) -> int:
    return 4 * tensor.size if tensor.static else 0
