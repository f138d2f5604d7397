"""A nearest Resize that only repeats pixels takes the plainest form, or becomes DepthToSpace."""

from collections.abc import Iterator

import numpy as np

from onnxlint.model.graph import Node
from onnxlint.rewrites.expression import Value, join, op
from onnxlint.rewrites.nodes._sampling import nearest, plane_positions


def rewrite(node: Node) -> Iterator[Value]:
    x = node.inputs[0]
    if node.get("mode") != "nearest":
        return
    factors = []
    for axis, positions in zip((-2, -1), plane_positions(node), strict=True):
        factor, rest = divmod(len(positions), x.dim(axis))
        taken = nearest(node, positions, x.dim(axis))
        if rest or not np.array_equal(taken, np.arange(len(taken)) // factor):
            return
        factors.append(factor)
    empty = np.zeros(0, np.float32) if node.opset < 13 else None
    yield op(
        "Resize", x, empty, scales=[*[1.0] * (x.rank - 2), *factors], mode="nearest",
        coordinate_transformation_mode="asymmetric", nearest_mode="floor",
    )  # fmt: skip
    if x.rank == 4 and factors[0] == factors[1] and 1 < factors[0] <= 4:
        yield op("DepthToSpace", join([x] * factors[0] ** 2, 1), blocksize=factors[0])
