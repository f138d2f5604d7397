"""A pixel shuffle through rank 6 becomes DepthToSpace, or its inverse SpaceToDepth."""

from collections.abc import Iterator

from onnxlint.model.graph import Node
from onnxlint.rewrites.expression import Value, op
from onnxlint.rewrites.nodes._shuffles import shuffle_before

# The mode, and the axes of the split tensor that hold the block.
_SHUFFLES = {(0, 1, 4, 2, 5, 3): ("CRD", 2, 3), (0, 3, 4, 1, 5, 2): (None, 1, 2)}


def rewrite(node: Node) -> Iterator[Value]:
    if (found := shuffle_before(node)) is None:
        return
    (x, split, order), y = found, node.outputs[0]
    if x.rank != 4 or y.rank != 4:
        return
    if order in _SHUFFLES:
        mode, first, second = _SHUFFLES[order]
        block = split.dim(first)
        batch, channels, height, width = x.dims
        expected = batch, channels // block**2, height * block, width * block
        is_split = (split.dim(0), split.dim(second), *split.dims[4:]) == (
            batch,
            block,
            height,
            width,
        )
        if is_split and y.dims == expected:
            yield op("DepthToSpace", x, blocksize=block, mode=mode)
    elif order == (0, 3, 5, 1, 2, 4):
        batch, channels, height, block, width, _ = split.dims
        is_split = x.dims == (batch, channels, height * block, width * block)
        if is_split and y.dims == (batch, channels * block**2, height, width):
            yield op("SpaceToDepth", x, blocksize=block)
