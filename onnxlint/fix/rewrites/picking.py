"""Rewrites of ops that pick or repeat elements: TopK, Gather, Tile and Expand."""

import math
from collections.abc import Iterator

import numpy as np

from onnxlint.fix.expression import (
    Value,
    derived,
    join,
    like,
    narrow,
    op,
    outputs_of,
    reshape,
    reshaped,
    swap,
)
from onnxlint.fix.patch import Patch, patch_of
from onnxlint.fix.rewrites._shared import around_axis
from onnxlint.model.graph import Node, Tensor
from onnxlint.model.op_sets import COPIES, RESHAPES

_MOST_COPIES = 16
_MOST_INDICES = 2**16


def topk_other_axis(node: Node) -> Iterator[tuple[Value, ...]]:
    """A TopK searches the last axis but one, or the last, between Reshapes or Transposes.

    Its indices may only pick from variables: TIDL's reference is wrong where they leave a subgraph.
    """
    x = node.inputs[0]
    if not _only_picks(node.outputs[-1]):
        return
    axis = node.get("axis") % x.rank
    if x.static and node.outputs[0].static and axis != x.rank - 2:
        before, after = around_axis(x.dims, axis)
        columns = like(node, reshape(x, [before, x.dim(axis), after]), axis=1)
        yield tuple(reshape(part, node.outputs[0].dims) for part in outputs_of(columns, 2))
    for other in (x.rank - 2, x.rank - 1):
        if other >= 0 and other != axis:
            moved = like(node, swap(x, x.rank, axis, other), axis=other)
            yield tuple(swap(part, x.rank, axis, other) for part in outputs_of(moved, 2))


def _only_picks(indices: Tensor) -> bool:
    """Tell whether indices, and all copies of them, serve only to gather from variables."""

    def picks(reader: Node) -> bool:
        if reader.kind in ("Gather", "GatherElements"):
            return reader.inputs[0] is not indices and not reader.inputs[0].fixed
        return reader.kind in COPIES and _only_picks(reader.outputs[0])

    return not indices.is_output and all(map(picks, indices.consumers))


def gather_rows(node: Node) -> Iterator[Patch]:
    """A GatherElements whose indices are one list, repeated by Tile or Expand, becomes a Gather.

    This is how a detector picks the rows of its best candidates. The batch must be 1.
    """
    (x, indices), y = node.inputs, node.outputs[0]
    axis, repeater = node.get("axis") % x.rank, indices.producer
    if around_axis(x.dims, axis) != around_axis(y.dims, axis):
        return
    old, listed = [node], indices
    if repeater and repeater.kind in ("Tile", "Expand"):
        old, listed = [repeater, node], repeater.inputs[0]
    from_end = axis - x.rank
    if listed.rank < -from_end or not listed.size == listed.dim(from_end) == y.dim(axis):
        return
    # An Expand that changes nothing must go too: TIDL's reference garbles integers in it.
    while (source := listed.producer) and source.kind in (*RESHAPES, "Expand"):
        if source.inputs[0].size != listed.size:
            break
        old, listed = [source, *old], source.inputs[0]
    picked = op("Gather", x, reshaped(listed, [listed.size]), axis=axis)
    yield patch_of(old, {y: picked})


def tile_as_gather(node: Node) -> Iterator[Value]:
    """A Tile becomes one Gather with constant indices for each axis that it repeats."""
    x, repeats = node.inputs[0], node.get("repeats")
    y: Value = x
    for axis, count in enumerate(repeats):
        if count == 1:
            continue
        if not 0 < x.dim(axis) * count <= _MOST_INDICES:
            return
        y = op("Gather", y, np.tile(np.arange(x.dim(axis), dtype=np.int64), count), axis=axis)
    if y is not x:
        yield y


def expand_as_concat(node: Node) -> Iterator[Value]:
    """An Expand becomes one Concat for each axis that it repeats, as for shared attention heads.

    An axis may have up to 16 copies.
    """
    x, dims = node.inputs[0], node.outputs[0].dims
    padded = (1,) * (len(dims) - x.rank) + x.dims
    counts = [new // old for old, new in zip(padded, dims, strict=True)]
    if not 1 < max(counts, default=1) <= _MOST_COPIES:
        return
    # TIDL's float reference is wrong for a Concat with a long axis before the last three.
    if math.prod(dims[:-3]) == 1:
        y = reshaped(x, padded)
        for axis, count in enumerate(counts):
            y = join([y] * count, axis)
        yield y
    yield reshape(_repeated_at_rank_3(x, list(padded), counts), dims)


def _repeated_at_rank_3(x: Tensor, dims: list[int], counts: list[int]) -> Value:
    """Repeat each axis of size 1 as the middle one of three."""
    y: Value = x
    for axis, count in enumerate(counts):
        if count > 1:
            before, after = around_axis(dims, axis)
            y, dims[axis] = join([reshape(y, [before, 1, after])] * count, 1), count
    return y


def plain_gather(node: Node) -> Iterator[Value]:
    """A Gather gets a flat list of indices and, if need be, picks along the first axis."""
    x, indices = node.inputs
    axis, dims = node.get("axis") % x.rank, node.outputs[0].dims
    flat = reshaped(indices, [indices.size])
    forms: list[Value] = []
    if indices.rank != 1:
        forms.append(op("Gather", x, flat, axis=axis))
    if axis > 0:
        rows = op("Gather", _axis_first(x, axis), flat, axis=0)
        forms.append(swap(rows, x.rank, 0, axis))
    for y in forms:
        if indices.rank == 0:
            yield op("Squeeze", y, axes=[axis])
        else:
            yield y if indices.rank == 1 else reshape(y, dims)


def _axis_first(x: Tensor, axis: int) -> Value:
    """Exchange an axis with the first, without a node if the tensor is a constant."""
    if not x.fixed:
        return swap(x, x.rank, 0, axis)
    dims = list(x.dims)
    dims[0], dims[axis] = dims[axis], dims[0]
    return derived(x, dims, lambda value: value.swapaxes(0, axis))


def crop_picked_data(node: Node) -> Iterator[Value]:
    """A GatherElements reads only the part of its data that is as large as its indices."""
    x, indices = node.inputs
    data: Value = x
    for axis in range(x.rank):
        if axis != node.get("axis") % x.rank and indices.dim(axis) < x.dim(axis):
            data = narrow(data, axis, 0, indices.dim(axis))
    if data is not x:
        yield like(node, data)


def reverse_as_gather(node: Node) -> Iterator[Value]:
    """A Slice that steps backwards on one axis becomes a Gather on the last axis."""
    x, steps = node.inputs[0], node.get("steps", [1])
    if len(steps) != 1 or steps[0] > 0:
        return
    axis = node.get("axes", [0])[0] % x.rank
    taken = range(x.dim(axis))[node.get("starts")[0] : node.get("ends")[0] : steps[0]]
    if 0 < len(taken) <= _MOST_INDICES and len(taken) == node.outputs[0].dim(axis):
        last = x.rank - 1
        picked = op("Gather", swap(x, x.rank, axis, last), np.array(taken, np.int64), axis=last)
        yield swap(picked, x.rank, axis, last)


def variable_table(node: Node) -> Iterator[Patch]:
    """A constant table from which a TopK picks, such as a detector's anchors, becomes a variable.

    It is added to a zero that is computed from the best score. The table must be finite.
    """
    table, indices = node.inputs
    source = indices.producer
    while source and source.kind in COPIES:
        source = source.inputs[0].producer
    if not (source and source.kind == "TopK" and table.stored and table.size <= _MOST_INDICES):
        return
    scores = source.outputs[0]
    if table.dtype == scores.dtype == "float32" and np.isfinite(table.value).all():
        best = narrow(reshape(scores, [scores.size]), 0, 0, 1)
        zero = op("Mul", op("Clip", best, min=0, max=1), 0)  # The score may be infinite.
        yield patch_of([node], {node.outputs[0]: like(node, op("Add", zero, table))})
