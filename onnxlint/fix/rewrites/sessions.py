"""Rewrites of what ONNX Runtime's Core ML provider misreads, or takes and then fails on."""

import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnx

from onnxlint.fix.expression import END, Value, like, op, reshape
from onnxlint.fix.patch import Edit
from onnxlint.fix.rewrites._shared import agreed_pads, broadcast_to, is_dilated
from onnxlint.fix.write import LARGEST_FILE
from onnxlint.model import parameters
from onnxlint.model.graph import Graph, Node, Tensor
from onnxlint.model.limits import SMALL_ELEMENTS
from onnxlint.model.walk import all_tensors
from onnxlint.model.weights import Array, extent
from onnxlint.results import Finding
from onnxlint.rules.context import Context

_EXTERNAL_CAUSES = ("external-weights", "external-data")
# These ops pass the values of their data on unchanged.
_MOVERS = ("Concat", "Identity", "Reshape", "Squeeze", "Unsqueeze")


def clear_ceil_mode(node: Node) -> Iterator[Value]:
    """A pool loses its `ceil_mode`, and gets longer pads where its last window needs them."""
    if not node.get("ceil_mode") or is_dilated(node):
        return
    kernel, strides = parameters.kernel(node), parameters.strides(node)
    if parameters.pads_to_same_size(node):
        if all(size >= stride for size, stride in zip(kernel, strides, strict=True)):
            yield like(node, ceil_mode=None)
        return
    given = agreed_pads(node)
    begins, ends = given[: len(kernel)], list(given[len(kernel) :])
    for index, (size, stride) in enumerate(zip(kernel, strides, strict=True)):
        if stride == 1:  # There is nothing to round.
            continue
        length = node.inputs[0].dim(index + 2) + begins[index]
        steps = math.ceil((length + ends[index] - size) / stride)
        if steps * stride >= length:  # ONNX says to ignore a window that begins in the padding.
            steps -= 1
            if steps * stride >= length or node.outputs[0].dim(index + 2) != steps + 1:
                return
        ends[index] = max(steps * stride + size - length, 0)
    pads = (*begins, *ends)
    if pads == given or not node.get("count_include_pad"):
        yield like(node, auto_pad=None, ceil_mode=None, pads=pads)
    elif not any(given):  # The new pads must not count, and there are no others.
        yield like(node, auto_pad=None, ceil_mode=None, count_include_pad=None, pads=pads)


def norm_lower_rank(node: Node) -> Iterator[Value]:
    """A normalisation of a volume works on the same values with its spatial axes merged."""
    x = node.inputs[0]
    if x.rank < 5:
        return
    if x.static:
        batch, channels, *outer, width = x.dims
        merged = reshape(x, [batch, channels, math.prod(outer), width])
        yield reshape(like(node, merged), x.dims)
    else:
        yield op("Reshape", like(node, op("Reshape", x, shape=[0, 0, -1])), op("Shape", x))


def full_norm_parameters(node: Node) -> Iterator[Value]:
    """A LayerNormalization's scale and bias get exactly the shape of its normalised axes."""
    x, *given = node.inputs
    shape = tuple(x.dim(axis) for axis in range(node.get("axis") % x.rank, x.rank))
    if any(tensor.shape != shape for tensor in given):
        yield like(node, x, *(broadcast_to(tensor, shape, shape) for tensor in given))


def drop_noop_flag(node: Node) -> Iterator[Value]:
    """A reduction that names its axes loses `noop_with_empty_axes`, which does nothing then."""
    if node.get("noop_with_empty_axes") and node.get("axes"):
        yield like(node, noop_with_empty_axes=None)


def drop_blank_names(node: Node) -> Iterator[Value]:
    """A node loses the blank names that stand for its last, omitted inputs and outputs."""
    if node.operands[-1] is None or node.results[-1] is None:
        yield like(node)


def one_file(context: Context) -> Edit | None:
    """Weights in external data move into the model's own file, if that stays under 2 GB."""
    if not any(why.cause in _EXTERNAL_CAUSES for _, why in context.placement.all_reasons()):
        return None
    proto = context.model.graph.model
    on_disk = [tensor for tensor in all_tensors(proto) if tensor.external_data]
    size = proto.ByteSize() + sum(extent(tensor).length for tensor in on_disk)
    return Edit(one_file=True) if size <= LARGEST_FILE else None


def one_file_cures(context: Context, finding: Finding) -> bool:
    return finding.cause in _EXTERNAL_CAUSES and one_file(context) is not None


def narrow_sentinels(context: Context) -> Edit | None:
    """An int64 constant that only means "to the end" of a Slice is cut to fit 32 bits.

    No axis of a tensor that Core ML takes is longer than that.
    """
    sentinels = _sentinels(context.model.graph)
    if not sentinels:
        return None
    narrowed = {
        tensor.name: onnx.numpy_helper.from_array(np.asarray(_narrowed(tensor)), tensor.name)
        for tensor in sentinels
    }

    def finish(proto: onnx.ModelProto, _folder: Path) -> None:
        for initializer in proto.graph.initializer:
            if initializer.name in narrowed:
                initializer.CopyFrom(narrowed[initializer.name])
        for node in proto.graph.node:
            if node.op_type == "Constant" and node.output[0] in narrowed:
                node.ClearField("attribute")
                node.attribute.append(onnx.helper.make_attribute("value", narrowed[node.output[0]]))

    return Edit(finish=finish)


def narrow_sentinels_cures(context: Context, finding: Finding) -> bool:
    if finding.cause != "int32":
        return False
    cured: set[str] = set()
    pending = _sentinels(context.model.graph)
    while pending:  # ONNX Runtime folds some movers, so the finding may name a later one.
        for node in pending.pop().consumers:
            if node.op in _MOVERS and node.name not in cured:
                cured.add(node.name)
                pending.append(node.outputs[0])
    return bool(cured) and cured.issuperset(finding.nodes)


def _narrowed(tensor: Tensor) -> Array:
    return np.clip(tensor.value, -END, END)


def _sentinels(graph: Graph) -> list[Tensor]:
    """List the constants beyond 32 bits that become the bounds of Slices and nothing else."""
    bounds = _only_bounds(graph)
    return [
        tensor
        for tensor in graph.tensors.values()
        if tensor in bounds
        and tensor.constant
        and not tensor.overridable
        and tensor.dtype == "int64"
        and tensor.size <= SMALL_ELEMENTS
        and any(node.op in _MOVERS for node in tensor.consumers)  # The provider clamps the others.
        and not np.array_equal(tensor.value, _narrowed(tensor))
    ]


def _only_bounds(graph: Graph) -> set[Tensor]:
    """Find the tensors whose values are used only as the starts or ends of Slices."""
    bounds: set[Tensor] = set()
    otherwise_used = set(graph.outputs)
    for node in reversed(graph.nodes):
        result = node.outputs[0]
        moves_bounds = node.kind in _MOVERS and result in bounds and result not in otherwise_used
        for position, tensor in enumerate(node.reads):
            is_moved = moves_bounds and (position == 0 or node.op == "Concat")
            if is_moved or (node.kind == "Slice" and position in (1, 2)):
                bounds.add(tensor)
            else:
                otherwise_used.add(tensor)
    return bounds - otherwise_used
