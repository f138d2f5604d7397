"""The faults of operands that are a vector, a column or a single value."""

import math

from onnxlint.model.graph import Node, Tensor
from onnxlint.model.parameters import axes_from_end
from onnxlint.vendors.tidl.faults.subgraph import Condition, Hit, Subgraph
from onnxlint.vendors.tidl.operands import stored

_PRODUCTS = ("MatMul", "Gemm")


def _is_column(tensor: Tensor) -> bool:
    """Tell whether a tensor has exactly one long axis, and that is not its last."""
    long_axes = [size for size in tensor.dims if size > 1]
    return len(long_axes) == 1 and tensor.dim(-1) == 1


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
    _product_with_vector: ("MatMul",),
    _batch_of_vectors: ("MatMul",),
    _single_value_as_column: ("Max", "Min"),
}
