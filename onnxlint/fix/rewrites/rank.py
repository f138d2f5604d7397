"""Rewrites that lower the rank at which an op runs."""

import math
from collections.abc import Iterator, Sequence
from itertools import groupby

import numpy as np

from onnxlint.analysis.patterns import shuffle_ending_at
from onnxlint.fix.expression import Value, like, op, outputs_of, reshape, reshaped
from onnxlint.fix.rewrites._shared import around_axis
from onnxlint.model.graph import Node, Tensor
from onnxlint.model.parameters import padded_axes, permutation

# The permutations at rank 6 by which ONNX defines the two ops, in their modes DCR and CRD.
_TO_SPACE_DCR = (0, 3, 4, 1, 5, 2)
_TO_SPACE_CRD = (0, 1, 4, 2, 5, 3)
_TO_DEPTH_DCR = (0, 3, 5, 1, 2, 4)
_TO_DEPTH_CRD = (0, 1, 3, 5, 2, 4)
_HIGH_RANK = 5


def depth_to_space(node: Node) -> Iterator[Value]:
    """A pixel shuffle through rank 6 becomes DepthToSpace, or its inverse SpaceToDepth."""
    if (shuffle := shuffle_ending_at(node)) is None:
        return
    x, split, y = shuffle.input, shuffle.transpose.inputs[0], node.outputs[0]
    order = permutation(shuffle.transpose)
    if x.rank != 4 or y.rank != 4:
        return
    if order in (_TO_SPACE_DCR, _TO_SPACE_CRD):
        is_crd = order == _TO_SPACE_CRD
        batch, channels, height, width = x.dims
        block = split.dim(2)  # In both modes, this is one of the two axes of the block.
        depth = channels // block**2
        middle = (depth, block, block) if is_crd else (block, block, depth)
        is_split = split.dims == (batch, *middle, height, width)
        is_joined = y.dims == (batch, depth, height * block, width * block)
        if is_split and is_joined and batch == 1:  # At a larger batch, TIDL computes it wrongly.
            yield op("DepthToSpace", x, blocksize=block, mode="CRD" if is_crd else None)
    elif order == _TO_DEPTH_DCR:
        batch, channels, height, block, width, _ = split.dims
        is_split = x.dims == (batch, channels, height * block, width * block)
        if is_split and y.dims == (batch, channels * block**2, height, width):
            yield op("SpaceToDepth", x, blocksize=block)


def low_rank_transpose(node: Node) -> Iterator[Value]:
    """A shuffle or a window partition of high rank becomes Transposes of lower rank.

    Where merging axes is not enough, it becomes several Transposes of rank 4.
    """
    if (found := _as_transpose(node)) is None:
        return
    x, dims, order = found
    if 0 in dims:
        return
    dims, order = _simplified(dims, order)
    target = node.outputs[0].dims
    if len(dims) < 2:
        yield reshape(x, target)
        return
    yield reshape(op("Transpose", reshape(x, dims), perm=order), target)
    # Bring one axis after another to its place, by exchanging two blocks of axes.
    y: Value = x
    now = list(range(len(dims)))
    for place, axis in enumerate(order):
        if (at := now.index(axis)) != place:
            blocks = now[:place], now[place:at], [axis], now[at + 1 :]
            sizes = [math.prod(dims[one] for one in block) for block in blocks]
            y = op("Transpose", reshape(y, sizes), perm=[0, 2, 1, 3])
            now.insert(place, now.pop(at))
    yield reshape(y, target)


def _as_transpose(node: Node) -> tuple[Tensor, Sequence[int], Sequence[int]] | None:
    """Describe a node as a Transpose: its input, the shape to view that in, and the permutation."""
    x = node.inputs[0]
    if node.op == "Transpose":
        return x, x.dims, permutation(node)
    if node.op == "Reshape":
        if (shuffle := shuffle_ending_at(node)) is None:
            return None
        return shuffle.input, shuffle.transpose.inputs[0].dims, permutation(shuffle.transpose)
    (n, c, h, w), block, is_crd = x.dims, node.get("blocksize"), node.get("mode") == "CRD"
    if node.op == "SpaceToDepth":
        order = _TO_DEPTH_CRD if is_crd else _TO_DEPTH_DCR
        return x, (n, c, h // block, block, w // block, block), order
    if is_crd:
        return x, (n, c // block**2, block, block, h, w), _TO_SPACE_CRD
    return x, (n, block, block, c // block**2, h, w), _TO_SPACE_DCR


def _simplified(dims: Sequence[int], order: Sequence[int]) -> tuple[list[int], list[int]]:
    """Drop the axes of size 1 from a Transpose, and merge those that move together."""
    real = [axis for axis, size in enumerate(dims) if size != 1]
    groups: list[list[int]] = []
    for axis in order:
        if axis not in real:
            continue
        if groups and real.index(groups[-1][-1]) + 1 == real.index(axis):
            groups[-1].append(axis)
        else:
            groups.append([axis])
    source = sorted(groups)
    sizes = [math.prod(dims[axis] for axis in group) for group in source]
    return sizes, [source.index(group) for group in groups]


def merge_broadcast_axes(node: Node) -> Iterator[Value]:
    """An op that broadcasts at a high rank runs with the axes that broadcast alike merged."""
    y = node.outputs[0]
    if y.rank < _HIGH_RANK:
        return
    operands = [node.inputs[0]] if node.op == "Expand" else node.inputs
    shapes = [(1,) * (y.rank - x.rank) + x.dims for x in (*operands, y)]
    axes = [axis for axis in range(y.rank) if y.dim(axis) != 1]
    groups = [list(run) for _, run in groupby(axes, lambda axis: [s[axis] == 1 for s in shapes])]
    *merged, result = ([math.prod(s[axis] for axis in group) for group in groups] for s in shapes)
    parts = [reshaped(x, dims) for x, dims in zip(operands, merged, strict=True)]
    if node.op == "Expand":
        yield reshape(op("Expand", *parts, shape=result), y.dims)
        return
    yield reshape(like(node, *parts), y.dims)
    # If that rank is still too high, broadcast first, so that all axes can be merged.
    full = [
        part if dims == result else op("Expand", part, shape=result)
        for part, dims in zip(parts, merged, strict=True)
    ]
    yield reshape(like(node, *(reshape(part, [y.size]) for part in full)), y.dims)


def merge_idle_axes(node: Node) -> Iterator[tuple[Value, ...]]:
    """An op at a high rank runs with the axes that it does not work on merged."""
    x = node.inputs[0]
    # Hardmax is built from a OneHot, which has one axis more.
    rank = x.rank + 1 if node.op == "Hardmax" else max(x.rank, node.outputs[0].rank)
    if rank < _HIGH_RANK:
        return
    if node.op == "OneHot":
        axis = node.get("axis") % rank
        rows = reshape(x, around_axis(node.outputs[0].dims, axis))
        yield (reshape(like(node, rows, axis=1), node.outputs[0].dims),)
        return
    if (working := _working_axes(node)) is None:
        return
    runs = groupby(range(x.rank), lambda axis: axis if axis in working else None)
    groups = [list(run) for _, run in runs]
    place = {group[0]: index for index, group in enumerate(groups)}
    firsts = list(place)
    merged = reshape(x, [math.prod(x.dim(axis) for axis in group) for group in groups])
    match node.op:
        case "Slice":
            y = like(node, merged, axes=[place[axis] for axis in working])
        case "Pad":
            pads = np.reshape(node.get("pads"), (2, -1))
            y = like(node, merged, pads=pads[:, firsts].ravel().tolist())
        case "Tile":
            y = like(node, merged, repeats=[node.get("repeats")[axis] for axis in firsts])
        case "Trilu":
            y = like(node, merged)
        case "Gather":
            indices = reshaped(node.inputs[1], [node.inputs[1].size])
            y = like(node, merged, indices, axis=place[working[0]])
        case "GatherND":
            indices = node.inputs[1]
            y = like(node, merged, reshaped(indices, [indices.size // len(working), len(working)]))
        case "CumSum":
            y = like(node, merged, axis=np.array(place[working[0]]))
        case _:
            y = like(node, merged, axis=place[working[0]])
    yield tuple(
        reshape(part, out.dims)
        for part, out in zip(outputs_of(y, len(node.outputs)), node.outputs, strict=True)
    )


def _working_axes(node: Node) -> list[int] | None:
    """Return the axes that an op works on, or None if its other axes cannot be merged."""
    rank = node.inputs[0].rank
    match node.op:
        case "Slice":
            return [axis % rank for axis in node.get("axes", range(len(node.get("starts"))))]
        case "Pad":
            return None if node.operand("axes") else [axis % rank for axis in padded_axes(node)]
        case "Tile":
            return [axis for axis, count in enumerate(node.get("repeats")) if count != 1]
        case "Trilu":
            return [rank - 2, rank - 1]
        case "GatherND":
            if node.get("batch_dims") or node.inputs[1].dim(-1) == 0:
                return None
            return list(range(node.inputs[1].dim(-1)))
        case "Softmax" | "LogSoftmax" | "Hardmax" if node.opset < 13:  # They span later axes too.
            return [rank - 1] if node.get("axis") % rank == rank - 1 else None
    return None if None in node.results else [int(np.ravel(node.get("axis"))[0]) % rank]
