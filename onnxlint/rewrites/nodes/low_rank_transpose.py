"""A shuffle or a window partition of high rank becomes Transposes of lower rank."""

import math
from collections.abc import Iterator, Sequence

from onnxlint.model.graph import Node, Tensor
from onnxlint.model.parameters import permutation
from onnxlint.rewrites.expression import Value, op, reshape
from onnxlint.rewrites.nodes._shuffles import shuffle_before


def rewrite(node: Node) -> Iterator[Value]:
    if (found := _as_transpose(node)) is None:
        return
    x, dims, order = found
    if 0 in dims:
        return
    dims, order = _merged(dims, order)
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
    x = node.inputs[0]
    if node.op == "Transpose":
        return x, x.dims, permutation(node)
    if node.op == "Reshape":
        found = shuffle_before(node)
        return found and (found[0], found[1].dims, found[2])
    (n, c, h, w), block, is_crd = x.dims, node.get("blocksize"), node.get("mode") == "CRD"
    if node.op == "SpaceToDepth":
        order = (0, 1, 3, 5, 2, 4) if is_crd else (0, 3, 5, 1, 2, 4)
        return x, (n, c, h // block, block, w // block, block), order
    if is_crd:
        return x, (n, c // block**2, block, block, h, w), (0, 1, 4, 2, 5, 3)
    return x, (n, block, block, c // block**2, h, w), (0, 3, 4, 1, 5, 2)


def _merged(dims: Sequence[int], order: Sequence[int]) -> tuple[list[int], list[int]]:
    """Without the axes of size 1, and with those that move together as one."""
    real = [axis for axis, size in enumerate(dims) if size != 1]
    groups: list[list[int]] = []
    for axis in filter(real.__contains__, order):
        if groups and real.index(groups[-1][-1]) + 1 == real.index(axis):
            groups[-1].append(axis)
        else:
            groups.append([axis])
    source = sorted(groups)
    sizes = [math.prod(dims[axis] for axis in group) for group in source]
    return sizes, [source.index(group) for group in groups]
