"""A convolution or a pool gets its pads written out."""

from collections.abc import Iterator

from onnxlint.model.graph import Node
from onnxlint.rewrites.expression import Value, like
from onnxlint.rewrites.nodes import _windows


def rewrite(node: Node) -> Iterator[Value]:
    is_implied = "pads" not in node.attributes or node.get("auto_pad") != "NOTSET"
    if is_implied and "output_shape" not in node.attributes:
        # `auto_pad` fixes the output's size, whatever the rounding mode.
        rounding = {"ceil_mode": None} if node.get("auto_pad").startswith("SAME") else {}
        yield like(node, auto_pad=None, pads=_windows.pads(node), **rounding)
