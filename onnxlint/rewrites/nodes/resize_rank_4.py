"""A rank-3 Resize runs at rank 4, between Unsqueeze and Squeeze."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from onnxlint.errors import UnknownError
from onnxlint.model.graph import Node
from onnxlint.rewrites.expression import Value, like, narrow, op


def rewrite(node: Node) -> Iterator[Value]:
    x = node.inputs[0]
    if x.rank != 3 or node.get("coordinate_transformation_mode") == "tf_crop_and_resize":
        return
    name = "sizes" if node.operand("sizes") else "scales"
    if (given := node.operand(name)) is None:
        return
    # Linear kernels scale only the last two axes.
    axes = [axis % 3 for axis in node.get("axes", range(3))]
    new = 0 if 1 in axes and _scales_channels(node, name, axes.index(1)) else 2
    one = np.ones(1, given.dtype)
    if "axes" in node.attributes:
        changes: dict[str, Any] = {"axes": [axis + (axis >= new) for axis in axes]}
    elif node.get("keep_aspect_ratio_policy", "stretch") != "stretch":
        changes = {"axes": [axis + (axis >= new) for axis in axes]}
    elif given.fixed:
        changes = {name: np.insert(given.value, new, one)}
    else:
        head = [narrow(given, 0, 0, new)] if new else []
        changes = {name: op("Concat", *head, one, narrow(given, 0, new), axis=0)}
    yield op("Squeeze", like(node, op("Unsqueeze", x, axes=[new]), **changes), axes=[new])


def _scales_channels(node: Node, name: str, index: int) -> bool:
    try:
        return bool(node.get(name)[index] != (1 if name == "scales" else node.inputs[0].dim(1)))
    except UnknownError:
        return False
