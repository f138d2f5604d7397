"""An op at a high rank runs with the axes that it does not work on merged."""

import math
from collections.abc import Iterator
from itertools import groupby

import numpy as np

from onnxlint.model.graph import Node
from onnxlint.rewrites.expression import Value, like, reshape, reshaped, results


def rewrite(node: Node) -> Iterator[tuple[Value, ...]]:
    x = node.inputs[0]
    if max(x.rank, node.outputs[0].rank) < 5 or (busy := _busy_axes(node)) is None:
        return
    runs = groupby(range(x.rank), lambda axis: axis if axis in busy else None)
    groups = [list(run) for _, run in runs]
    place = {group[0]: index for index, group in enumerate(groups)}
    firsts = list(place)
    merged = reshape(x, [math.prod(x.dim(axis) for axis in group) for group in groups])
    match node.op:
        case "Slice":
            y = like(node, merged, axes=[place[axis] for axis in busy])
        case "Pad":
            pads = np.reshape(node.get("pads"), (2, -1))
            y = like(node, merged, pads=pads[:, firsts].ravel().tolist())
        case "Tile":
            y = like(node, merged, repeats=[node.get("repeats")[axis] for axis in firsts])
        case "Trilu":
            y = like(node, merged)
        case "Gather":
            indices = reshaped(node.inputs[1], [node.inputs[1].size])
            y = like(node, merged, indices, axis=place[busy[0]])
        case "GatherND":
            indices = node.inputs[1]
            y = like(node, merged, reshaped(indices, [indices.size // len(busy), len(busy)]))
        case "CumSum":
            y = like(node, merged, axis=np.array(place[busy[0]]))
        case _:
            y = like(node, merged, axis=place[busy[0]])
    yield tuple(
        reshape(part, out.dims)
        for part, out in zip(results(y, len(node.outputs)), node.outputs, strict=True)
    )


def _busy_axes(node: Node) -> list[int] | None:
    rank = node.inputs[0].rank
    match node.op:
        case "Slice":
            return [axis % rank for axis in node.get("axes", range(len(node.get("starts"))))]
        case "Pad":
            pads = node.get("pads")
            return None if node.operand("axes") else [a for a in range(rank) if any(pads[a::rank])]
        case "Tile":
            return [axis for axis, count in enumerate(node.get("repeats")) if count != 1]
        case "Trilu":
            return [rank - 2, rank - 1]
        case "GatherND":
            return None if node.get("batch_dims") else list(range(node.inputs[1].dim(-1))) or None
        case "Softmax" | "LogSoftmax" if node.opset < 13:  # They span the later axes too.
            return [rank - 1] if node.get("axis") % rank == rank - 1 else None
    return None if None in node.results else [int(np.ravel(node.get("axis"))[0]) % rank]
