"""An op on booleans or bytes runs on a wider type, between Casts."""

from collections.abc import Iterator

from onnxlint.model import dtypes
from onnxlint.model.graph import Node
from onnxlint.rewrites.expression import Value, like, op

_NARROW = ("bool", "int8", "uint8")
_DATA = {"Where": (1, 2), "ScatterElements": (0, 2)}


def rewrite(node: Node) -> Iterator[Value]:
    dtype, data = node.outputs[0].dtype, _DATA.get(node.op, (0,))
    if dtype not in _NARROW or node.get("reduction", "none") != "none":  # A sum would not wrap.
        return
    for wide in ("float32",) if node.op == "MaxPool" else ("int32", "float32"):
        operands = [
            op("Cast", x, to=dtypes.CODES[wide]) if index in data else x
            for index, x in enumerate(node.inputs)
        ]
        yield op("Cast", like(node, *operands), to=dtypes.CODES[dtype])
