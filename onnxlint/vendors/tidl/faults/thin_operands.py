"""The faults of operands that are a vector, a column or a single value."""

import math

from onnxlint.analysis.reach import leaves
from onnxlint.model.graph import Node, Tensor
from onnxlint.model.parameters import axes_from_end, axis_from_end
from onnxlint.vendors.tidl.faults.batches import item_sizes
from onnxlint.vendors.tidl.faults.subgraph import Condition, Hit, Subgraph
from onnxlint.vendors.tidl.faults.windows import AVERAGES, is_product_of_pooled
from onnxlint.vendors.tidl.layer import CHANNEL_AXIS
from onnxlint.vendors.tidl.operands import stored

_PRODUCTS = ("MatMul", "Gemm")


def _has_one_long_axis(sizes: tuple[int, ...]) -> bool:
    return sum(size > 1 for size in sizes) == 1


def _is_column(tensor: Tensor) -> bool:
    """Tell whether a tensor has exactly one long axis, and that is not its last."""
    return _has_one_long_axis(tensor.dims) and tensor.dim(-1) == 1


def _reshape_to_column(reshape: Node, subgraph: Subgraph) -> Hit | None:
    """Find a column that TIDL turns into a row, for a Softmax or a product with weights."""
    column = reshape.outputs[0]
    readers = [node for node in column.consumers if node in subgraph.inside]
    if not readers or not _is_column(column):
        return None
    reader = readers[0]
    has_weights = reader.op in _PRODUCTS and any(map(stored, reader.inputs[:2]))
    if has_weights or reader.op == "Softmax":
        return Hit("column-as-row", [reshape, reader])
    return None


def _sum_of_column(reduction: Node, subgraph: Subgraph) -> Hit | None:
    """Find a sum whose data is a column after the Reshape that TIDL puts before it."""
    data, axes = reduction.inputs[0], axes_from_end(reduction)
    if data.size == 1 or data.dim(-1) > 1:
        return None
    is_column = axes == (-1,) or (axes == (-2,) and data.dim(-2) == data.size)
    return Hit("column-as-row", [reduction]) if is_column else None


def _is_in_plane(softmax: Node) -> bool:
    """Tell whether a Softmax works on one of the two axes that the measured release takes."""
    return axis_from_end(softmax) in (-2, -1)


def _gives_floats(softmax: Node, subgraph: Subgraph) -> bool:
    """Tell whether TIDL takes a Softmax for a classifier's last layer, which gives floats."""
    is_last = leaves(softmax.outputs[0], subgraph.inside)
    return is_last and _has_one_long_axis(item_sizes(softmax, subgraph))


def _softmax_after_average(softmax: Node, subgraph: Subgraph) -> Hit | None:
    """Find a Softmax whose data TIDL flattens, as if it were a classifier's scores."""
    data = softmax.inputs[0]
    if data.rank != 4 or not _has_one_long_axis(data.dims[1:]) or not _is_in_plane(softmax):
        return None
    before = subgraph.layers.feeding(subgraph.layer_of(softmax))
    if before is None:
        return None
    is_average = before.main.op in AVERAGES and _gives_floats(softmax, subgraph)
    if is_average or is_product_of_pooled(before, subgraph):
        return Hit("softmax-after-average", [softmax])
    return None


def _softmax_as_row(softmax: Node, subgraph: Subgraph) -> Hit | None:
    """Find a last Softmax that the kernel from integers to floats computes along the wrong axis."""
    if not subgraph.is_fixed_point or not _is_in_plane(softmax):
        return None
    data = softmax.inputs[0]
    is_all_in_row = data.dim(-1) == math.prod(data.dims[CHANNEL_AXIS:])
    is_along_row = is_all_in_row and axis_from_end(softmax) == -1
    if _gives_floats(softmax, subgraph) and not is_along_row:
        return Hit("softmax-as-row", [softmax])
    return None


def _product_with_vector(product: Node, subgraph: Subgraph) -> Hit | None:
    """Find a vector whose axis TIDL wrongly keeps, since it takes it for a matrix of one row."""
    left, right = product.inputs
    has_batch = math.prod(right.dims[:-2]) > 1
    if right.rank == 1 or (left.rank == 1 and has_batch):
        return Hit("vector-operand", [product])
    return None


def _batch_of_vectors(product: Node, subgraph: Subgraph) -> Hit | None:
    """Find batched weights with only two long axes, which TIDL takes for a single matrix."""
    if any(math.prod(x.dims[:-2]) == 1 for x in product.inputs):
        return None
    for weights in filter(stored, product.inputs):
        if len([size for size in weights.dims if size > 1]) <= 2:
            return Hit("batch-of-vectors", [product])
    return None


def _single_value_as_column(node: Node, subgraph: Subgraph) -> Hit | None:
    """Find a constant like [1, 1] from which TIDL reads one value for each row of a map."""
    dims = node.outputs[0].dims
    is_one_map = len(dims) >= 3 and math.prod(dims[:-3]) == 1 and 1 not in dims[-3:]
    if is_one_map and any(stored(x) and x.size == 1 and x.rank > 1 for x in node.inputs):
        return Hit("single-value-as-column", [node])
    return None


CONDITIONS: dict[Condition, tuple[str, ...]] = {
    _reshape_to_column: ("Reshape", "ReduceMean", "ReduceSum"),  # These end in a Reshape.
    _sum_of_column: ("ReduceMean", "ReduceSum"),
    _softmax_after_average: ("Softmax",),
    _softmax_as_row: ("Softmax",),
    _product_with_vector: ("MatMul",),
    _batch_of_vectors: ("MatMul",),
    _single_value_as_column: ("Max", "Min"),
}
