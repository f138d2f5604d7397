"""Which of a node's inputs TIDL takes for weights, and which for data."""

from onnxlint.model.graph import Node, Tensor


def stored(tensor: Tensor) -> Tensor | None:
    """The constant behind a weight, which may be quantised, or quantised and then dequantised."""
    for op in ("DequantizeLinear", "QuantizeLinear"):
        if tensor.producer is None or tensor.producer.kind != op:
            break
        tensor = tensor.producer.inputs[0]
    return tensor if tensor.constant else None


def weights(node: Node) -> list[Tensor]:
    return [tensor for tensor in node.inputs if stored(tensor)]


def variables(node: Node) -> list[Tensor]:
    return [tensor for tensor in node.inputs if not stored(tensor)]


def scalar(node: Node) -> float | None:
    """The value of a node's only weight, if that is one number."""
    found = weights(node)
    if len(found) != 1 or not found[0].constant or found[0].size != 1:
        return None
    return float(found[0].value.item()) if found[0].dtype == "float32" else None
