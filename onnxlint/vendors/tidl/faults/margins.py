"""The fault of a norm whose input and output are stored with different margins.

For its float pass TIDL stores each tensor with the widest margin that one of its readers needs
(`TIDL_fillDataBufPadRequirements`). The float kernel of a norm writes with its input's margin.
"""

from onnxlint.model import parameters
from onnxlint.model.graph import Node, Tensor
from onnxlint.vendors.tidl.faults.subgraph import Condition, Hit, Subgraph
from onnxlint.vendors.tidl.layer import TidlLayer
from onnxlint.vendors.tidl.layers import PREQUANTISED

_NO_MARGIN = (0, 0)
_RESIZE_MARGIN = (1, 1)


def _norm_between_margins(node: Node, subgraph: Subgraph) -> Hit | None:
    layer = subgraph.layer_of(node)
    if layer.role != "norm" or layer.main is not node or subgraph.target.options[PREQUANTISED]:
        return None
    # The ops have a scale and a bias, which come between the norm and its readers.
    written = _margin(layer.output, subgraph) if layer.outline else _NO_MARGIN
    return None if written == _margin(layer.data, subgraph) else Hit("norm-margin", layer.nodes)


def _margin(tensor: Tensor, subgraph: Subgraph) -> tuple[int, int]:
    """Give the rows and the columns that are stored around a tensor."""
    needed: list[tuple[int, ...]] = [_NO_MARGIN]
    pending = [subgraph.layers.original_of(tensor)]
    while pending:
        for layer in subgraph.layers.reading(pending.pop()):
            if layer.changes_nothing:
                pending.append(layer.output)
            else:
                needed.append(_needed_by(layer))
    return max(rows for rows, _ in needed), max(columns for _, columns in needed)


def _needed_by(layer: TidlLayer) -> tuple[int, ...]:
    node = layer.main
    if node.op in ("Resize", "Upsample"):
        return _RESIZE_MARGIN
    if node.op not in ("Conv", "ConvTranspose", "MaxPool", "AveragePool"):
        return _NO_MARGIN
    windows = parameters.windows(node)
    if len(windows) != len(_NO_MARGIN) or all(window.span == 1 for window in windows):
        return _NO_MARGIN
    if layer.pad:
        return tuple(window.span // 2 for window in windows)
    if layer.role == "conv" and parameters.kernel(node) == parameters.strides(node) == (2, 2):
        return (1, 1)  # TIDL makes a padded 3x3 Conv of it.
    margins = []
    for window in windows:
        margin = max(window.pad_before, window.pad_after)
        if layer.role == "pool" and margin == 0:
            margin = (window.span - 1) // 2
        margins.append(margin)
    return tuple(margins)


CONDITIONS: dict[Condition, tuple[str, ...]] = {
    _norm_between_margins: ("LayerNormalization", "InstanceNormalization", "ReduceMean"),
}
