"""The faults of tensors that have a long axis before their last three, as a batch is.

TIDL gives every tensor six axes by adding leading ones, so a model's batch lands on the third.
Some kernels loop only over the first. A late pass therefore moves the batch there, in each group
of layers that has such a kernel (`tidl_batchProcessing`).
"""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress

from onnxlint.analysis.reach import entering
from onnxlint.errors import UnknownError
from onnxlint.model.graph import Node, Tensor
from onnxlint.model.op_sets import RESHAPES
from onnxlint.model.parameters import axis_from_end, permutation
from onnxlint.vendors.tidl.facts import TidlFacts
from onnxlint.vendors.tidl.faults.subgraph import Hit, Subgraph
from onnxlint.vendors.tidl.layer import CHANNEL_AXIS
from onnxlint.vendors.tidl.layers import PREQUANTISED, is_patch_embedding
from onnxlint.vendors.tidl.operands import variables, weights

_FOLDING = "advanced_options:enable_shape_folding"
_MODE = "advanced_options:inference_mode"
_ONE_ITEM_PER_CORE = 1
_BLOCK_MOVES = ("DepthToSpace", "SpaceToDepth")
_NEED_BATCH_FIRST = (
    "Conv", "ConvTranspose", "MaxPool", "AveragePool", "GlobalAveragePool", "Resize", "Upsample",
    "GridSample",
)  # fmt: skip
_MAKE_A_GROUP = (*_NEED_BATCH_FIRST, "ReduceMax", "ReduceMin")
_FIRST_OF_SIX_AXES = -6
_THIRD_OF_SIX_AXES = -4

_Batch = tuple[int, int]
"""The first long axis of a tensor, counted from the end, and its size."""


def of_batches(subgraph: Subgraph) -> Iterator[Hit]:
    """Find the layers that go wrong because their batch was moved, or because it was not."""
    options = subgraph.target.options
    if options.get(_FOLDING) or options.get(_MODE) == _ONE_ITEM_PER_CORE:
        return  # Other passes then place the batch.
    suspects = [node for node in subgraph.nodes if _is_suspect(node)]
    grouped = _grouped_nodes(subgraph) if suspects else set()
    for node in suspects:
        with suppress(UnknownError):
            if node.op == "Concat":
                if _has_outer_axes(node, is_grouped=node in grouped, subgraph=subgraph):
                    yield Hit("concat-outer-axes", [node])
            elif node.op in _BLOCK_MOVES:
                if node in grouped:
                    yield Hit("block-as-batch", [node])
            elif _is_too_long(node, subgraph) and _is_kept(node, subgraph):
                yield Hit("large-batch", [node])


def item_sizes(node: Node, subgraph: Subgraph) -> tuple[int, ...]:
    """Return the sizes of a node's result, without its batch if TIDL treats that as one."""
    dims = node.outputs[0].dims
    batch = _batch_of(node.outputs[0])
    if batch is None or node not in _grouped_nodes(subgraph):
        return dims
    return dims[batch[0] + 1 :]


def _is_suspect(node: Node) -> bool:
    if node.op in _BLOCK_MOVES:  # The batch may be that from before a Reshape.
        return True
    return node.op in ("Concat", *_NEED_BATCH_FIRST) and _batch_of(node.outputs[0]) is not None


def _has_outer_axes(concat: Node, *, is_grouped: bool, subgraph: Subgraph) -> bool:
    """Tell whether a Concat steps along TIDL's second or third axis, where it assumes bytes."""
    options = subgraph.target.options
    if options[PREQUANTISED] and options["tensor_bits"] == 8:
        return False  # Such a model gets no float pass.
    outer = concat.outputs[0].dims[_FIRST_OF_SIX_AXES + 1 : CHANNEL_AXIS]
    batch = _batch_of(concat.outputs[0])
    if is_grouped and batch and batch[0] > _FIRST_OF_SIX_AXES:
        return math.prod(outer) > batch[1]
    return math.prod(outer) > 1


def _is_too_long(node: Node, subgraph: Subgraph) -> bool:
    batch = _batch_of(node.inputs[0])
    return batch is not None and batch[1] > TidlFacts.of(subgraph.target).max_batch.value


def _is_kept(node: Node, subgraph: Subgraph) -> bool:
    """Tell whether a node is still a layer of its own kind, as a Conv may not be."""
    if node.op != "Conv":
        return True
    layer = subgraph.layer_of(node)
    is_conv = layer.role == "conv" and layer.main is node
    return is_conv and not is_patch_embedding(layer, subgraph.target)


def _batch_of(tensor: Tensor) -> _Batch | None:
    if not tensor.static:
        return None
    for axis in range(-tensor.rank, CHANNEL_AXIS):
        if tensor.dim(axis) > 1:
            return axis, tensor.dim(axis)
    return None


def _grouped_nodes(subgraph: Subgraph) -> set[Node]:
    """Find the nodes whose batch is moved. Each input and each node in turn may start a group."""
    if subgraph.batched is None:
        subgraph.batched = _find_groups(subgraph)
    return subgraph.batched


def _find_groups(subgraph: Subgraph) -> set[Node]:
    grouped: set[Node] = set()
    if not any(node.op in _MAKE_A_GROUP for node in subgraph.nodes):
        return grouped
    # A group that starts within another is a part of it, and so needs no second look.
    visited: set[Node] = set()
    starts = [(tensor, tensor.consumers) for tensor in entering(subgraph.nodes)]
    starts += [(data, [node]) for node in subgraph.nodes for data in variables(node)[:1]]
    for data, readers in starts:
        batch = _batch_of(data)
        if batch is None or visited.issuperset(readers):
            continue
        group = _group_from(readers, batch, grouped, subgraph)
        visited |= group
        if any(node.op in _MAKE_A_GROUP and _is_kept(node, subgraph) for node in group):
            grouped |= group
    return grouped


def _group_from(
    starts: Sequence[Node], batch: _Batch, taken: set[Node], subgraph: Subgraph
) -> set[Node]:
    """Collect the nodes downstream of some others, as far as they keep this batch."""
    group: set[Node] = set()
    pending = list(starts)
    while pending:
        node = _merged_into(pending.pop(), subgraph)
        if node in group or node in taken or node not in subgraph.inside:
            continue
        with suppress(UnknownError):
            if _keeps(node, batch, subgraph) and not _is_too_long(node, subgraph):
                group.add(node)
                if node.op not in _BLOCK_MOVES:  # Its Transpose has another batch.
                    pending += node.consumers
    return group


def _merged_into(node: Node, subgraph: Subgraph) -> Node:
    """Return the block move whose own first Reshape takes in this one, or else the node itself."""
    if node.op not in RESHAPES or node not in subgraph.inside:
        return node
    reader = subgraph.layer_of(node).output.sole_consumer
    return reader if reader and reader.op in _BLOCK_MOVES and reader in subgraph.inside else node


def _keeps(node: Node, batch: _Batch, subgraph: Subgraph) -> bool:
    """Tell whether TIDL believes that a node takes a batch and hands it on."""
    axis, size = batch
    # These two begin with a Reshape to six axes. TIDL looks at the third, which is not the batch.
    if node.op == "DepthToSpace":
        return axis == _THIRD_OF_SIX_AXES and node.get("blocksize") == size
    if node.op == "SpaceToDepth":
        return axis == _THIRD_OF_SIX_AXES and node.outputs[0].dim(-2) == size
    if node.op in RESHAPES:  # A run of them is one layer.
        layer = subgraph.layer_of(node)
        reshaped = layer.output
        has_batch = reshaped.rank >= -axis and reshaped.dim(axis) == size
        return has_batch and _batch_of(layer.data) == batch
    if any(_batch_of(tensor) != batch for tensor in variables(node)) or _merges_rows(node):
        return False
    output = node.outputs[0]
    if node.op == "Transpose":
        position, order = output.rank + axis, permutation(node)
        return order[position] == position and all(other < position for other in order[:position])
    return node.op != "TopK"


def _merges_rows(node: Node) -> bool:
    """Tell whether TIDL runs a node on one matrix, into which it merges the batch."""
    if node.op == "Softmax":
        return axis_from_end(node) == -1
    if node.op != "MatMul" or len(weights(node)) != 1:
        return False
    long_axes = [size for size in weights(node)[0].dims if size > 1]
    return len(long_axes) <= 2 and variables(node)[0].dim(CHANNEL_AXIS) > 1
