"""Work out the shapes that coremltools gives to a chain of Reshapes and Transposes of high rank.

Its pass `expand_high_rank_reshape_and_transpose` merges the axes that move together. If that
leaves too many, it moves one axis at a time, at rank 4.
"""

import math
from collections.abc import Iterator

from msgspec.structs import replace

from onnxlint.model.graph import Node, Tensor
from onnxlint.model.parameters import permutation

_Sizes = tuple[int, ...]


def with_lowered_ranks(nodes: list[Node], most: float) -> dict[Node, Node]:
    """Map each node of a model that converts to one without tensors above the rank `most`.

    The last Transpose of a chain gets the shapes of all its steps as outputs. The chain's other
    nodes just lose those tensors.
    """

    def is_high(tensor: Tensor) -> bool:
        return tensor.static and tensor.rank > most

    copies = {}
    for node in nodes:
        copies[node] = node
        if not any(map(is_high, (*node.inputs, *node.outputs))):
            continue
        operands = tuple(_as_scalar(t) if t and is_high(t) else t for t in node.operands)
        results = tuple(_as_scalar(t) if t and is_high(t) else t for t in node.results)
        is_last = not any(reader.op == "Transpose" for reader in node.consumers)
        if node.op == "Transpose" and is_last:
            steps = _steps(*_merge_axes(*_whole_transpose(node)), most)
            results = tuple(replace(node.outputs[0], shape=shape) for shape in steps)
        inputs, outputs = tuple(filter(None, operands)), tuple(filter(None, results))
        copies[node] = replace(
            node, operands=operands, results=results, inputs=inputs, outputs=outputs
        )
    return copies


def _as_scalar(tensor: Tensor) -> Tensor:
    """Copy a tensor without its axes, so that no limit on sizes applies to it."""
    return replace(tensor, shape=())


def _whole_transpose(node: Node) -> tuple[_Sizes, list[int]]:
    """Join a Transpose with those right before it. Return the first shape and the permutation."""
    order = list(permutation(node))
    while (source := node.inputs[0].producer) and source.op == "Transpose":
        earlier = permutation(source)
        node, order = source, [earlier[axis] for axis in order]
    return node.inputs[0].dims, order


def _merge_axes(shape: _Sizes, order: list[int]) -> tuple[_Sizes, list[int]]:
    """Merge the neighbouring axes that a permutation keeps together."""
    groups: list[list[int]] = []
    for axis in order:
        if groups and groups[-1][-1] == axis - 1:
            groups[-1].append(axis)
        else:
            groups.append([axis])
    before = sorted(groups)
    sizes = tuple(math.prod(shape[axis] for axis in group) for group in before)
    return sizes, [before.index(group) for group in groups]


def _steps(shape: _Sizes, order: list[int], most: float) -> Iterator[_Sizes]:
    """Yield the shape before and after each Transpose that the ML program has."""
    if len(shape) <= most:
        yield shape
        yield tuple(shape[axis] for axis in order)
        return
    placed, waiting = 1, list(shape)
    for axis in order:
        before, after = math.prod(waiting[:axis]), math.prod(waiting[axis + 1 :])
        yield placed, before, shape[axis], after
        yield placed, shape[axis], before, after
        placed *= shape[axis]
        waiting[axis] = 1
