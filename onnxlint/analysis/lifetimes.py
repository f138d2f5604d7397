"""Find which tensors are in memory at once while nodes run in order."""

from collections.abc import Callable, Iterable, Sequence
from itertools import accumulate

from msgspec import Struct

from onnxlint.analysis.reach import leaves
from onnxlint.model.graph import Node, Tensor


class Peak(Struct):
    """The moment at which the tensors in memory take the most space."""

    bytes: int
    tensors: list[Tensor]
    """The tensors that are in memory then, largest first."""
    live_bytes: list[int]
    """The bytes that are in memory at each node."""


def lifetimes(nodes: Sequence[Node]) -> dict[Tensor, tuple[int, int]]:
    """Find the first and last position in `nodes` at which each variable tensor is needed.

    What comes from outside `nodes` is live from the start, and what leaves, until the end.
    """
    inside = set(nodes)
    spans: dict[Tensor, tuple[int, int]] = {}
    for position, node in enumerate(nodes):
        for tensor in node.reads:
            if not tensor.fixed:
                first = spans[tensor][0] if tensor in spans else 0
                spans[tensor] = first, position
        for tensor in node.outputs:
            if not tensor.fixed and (tensor.consumers or tensor.is_output):
                spans[tensor] = position, position
    for tensor, (first, _) in spans.items():
        if tensor.producer in inside and leaves(tensor, inside):
            spans[tensor] = first, len(nodes) - 1
    return spans


def peak(nodes: Sequence[Node], size_of: Callable[[Tensor], int]) -> Peak:
    """Find the peak for nodes of a resolved graph. It passes on UnknownError from `size_of`."""
    spans = lifetimes(nodes)
    sizes = {tensor: size_of(tensor) for tensor in spans}
    changes = [0] * (len(nodes) + 1)
    for tensor, (first, last) in spans.items():
        changes[first] += sizes[tensor]
        changes[last + 1] -= sizes[tensor]
    live = list(accumulate(changes[:-1]))
    at = live.index(max(live)) if live else 0
    tensors = [tensor for tensor, (first, last) in spans.items() if first <= at <= last]
    return Peak(max(live, default=0), sorted(tensors, key=lambda t: -sizes[t]), live)


def weights_of(nodes: Iterable[Node]) -> list[Tensor]:
    """List the constants that nodes of a resolved graph need once folding is done, once each."""
    found: dict[Tensor, None] = {}
    for node in nodes:
        if not node.outputs[0].folds:
            found.update((tensor, None) for tensor in node.reads if tensor.fixed)
            for body in node.bodies.values():
                found.update(dict.fromkeys(weights_of(body.nodes)))
    return list(found)


def fp16_bytes(tensor: Tensor) -> int:
    """Count a tensor's bytes on a device with 16-bit floats, and integers of at most 32 bits."""
    if tensor.dtype in ("float32", "float64"):
        return 2 * tensor.size
    return 4 * tensor.size if tensor.dtype == "int64" else tensor.nbytes
