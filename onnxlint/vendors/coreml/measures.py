"""What the Apple profiles measure beyond the common measures."""

from onnxlint.model import parameters
from onnxlint.model.graph import Dim, Node, Tensor
from onnxlint.targets.measures import ByTypes, Measure

# The provider also looks at the rank of what these ops give.
_RAISE_RANK = frozenset({"Gather", "Reshape", "Unsqueeze"})
_WIDE_INTEGERS = ("int32", "int64")


def _largest_rank(node: Node) -> int:
    tensors = node.inputs + node.outputs if node.op in _RAISE_RANK else node.inputs
    return max((len(tensor.shape or ()) for tensor in tensors), default=0)


def _largest(sizes: list[Dim]) -> int | None:
    """Return the largest static size, or None if all are dynamic."""
    return max((size for size in sizes if isinstance(size, int)), default=None)


def _largest_conv_dimension(node: Node) -> int | None:
    """Return the largest size in the input, the weight and, but for ConvTranspose, the output."""
    tensors = list(node.inputs[:2])
    if node.op != "ConvTranspose":
        tensors.extend(node.outputs)
    return _largest([size for tensor in tensors for size in tensor.shape or ()])


def _indexed_axes_static(node: Node) -> bool:
    """Tell whether the leading axes that a GatherND indexes are static."""
    data, indices = node.inputs
    return all(isinstance(size, int) for size in (data.shape or ())[: indices.dim(-1)])


def _plane_is_static(node: Node) -> bool:
    height_and_width = (node.inputs[0].shape or ())[-2:]
    return all(isinstance(size, int) for size in height_and_width)


def _outermost_padded_axis(node: Node) -> int | None:
    """Return the first axis that a Pad changes, counted from the end."""
    pads, axes = node.operand(1), node.operand(3)
    if any(tensor and not tensor.fixed for tensor in (pads, axes)):
        return None  # Other limits refuse these.
    return min(parameters.padded_axes(node), default=None)


def _pads_written(node: Node) -> bool:
    """Tell whether the provider finds pads to pass on: given ones, or those of a SAME mode."""
    mode = node.attributes.get("auto_pad") or "NOTSET"
    return mode.startswith("SAME") or (mode == "NOTSET" and "pads" in node.attributes)


def _pads_are_symmetric(node: Node) -> bool:
    """Tell whether the pads that are written out are equal at both ends of each axis."""
    pads: tuple[int, ...] = node.attributes.get("pads", ())
    return pads[: len(pads) // 2] == pads[len(pads) // 2 :]


def _window_overhangs(node: Node) -> bool:
    """Tell whether a pool that rounds up may have a last window that passes its padded input."""
    if parameters.pads_to_same_size(node):
        return False
    kernel, pads = parameters.kernel(node), parameters.pads(node)
    lengths = (node.inputs[0].shape or ())[2:]
    ends = pads[len(kernel) :]
    for length, size, stride, begin, end in zip(
        lengths, kernel, parameters.strides(node), pads, ends, strict=False
    ):
        if stride <= 1:
            continue
        if not isinstance(length, int) or (length + begin + end - size) % stride:
            return True
    return False


def _axes_are_raw(node: Node) -> bool:
    """Tell whether a reduction's constant axes are anywhere but in the field `int64_data`."""
    axes = node.operand(1)
    return bool(axes and axes.stored and not axes.stored[0].int64_data)


def _data_type(node: Node) -> str | None:
    """Return the type that a node computes in. The first input of a Where is only its condition."""
    return node.inputs[-1 if node.op == "Where" else 0].dtype if node.inputs else None


def _dynamic_axis_count(node: Node) -> int:
    return sum(not isinstance(size, int) for size in node.inputs[0].shape or ())


def _is_linear_result(tensor: Tensor, node: Node) -> bool:
    """Tell whether a tensor is what a linear layer gives. Its last axis then counts as channels."""
    return node.op in ("Gemm", "MatMul") and node.inputs[1].fixed and tensor is node.outputs[0]


def _activations(node: Node) -> list[Tensor]:
    """List the inputs and outputs that are computed at run time and have at least one axis."""
    return [tensor for tensor in (*node.inputs, *node.outputs) if tensor.shape and not tensor.fixed]


def _first_spatial_axis(tensor: Tensor) -> int:
    """Say where the spatial axes begin. They are height and width, after a depth at rank 5."""
    return -3 if tensor.rank == 5 else -2


def _largest_extent(node: Node) -> int | None:
    """Return the largest width, height or depth among the node's activations."""
    sizes: list[Dim] = []
    for tensor in _activations(node):
        end = -1 if _is_linear_result(tensor, node) else None
        sizes.extend((tensor.shape or ())[_first_spatial_axis(tensor) : end])
    return _largest(sizes)


def _largest_count(node: Node) -> int | None:
    """Return the largest batch size or channel count among the node's activations."""
    sizes: list[Dim] = []
    for tensor in _activations(node):
        sizes.extend((tensor.shape or ())[: _first_spatial_axis(tensor)])
        if _is_linear_result(tensor, node):
            sizes.extend((tensor.shape or ())[-1:])
    return _largest(sizes)


def _wide_integers(node: Node) -> bool:
    """Tell whether a node's data is int32 or int64. Indices, as of Gather or ArgMax, are exempt."""
    if node.inputs and node.inputs[0].dtype in _WIDE_INTEGERS:
        return True
    return node.op in ("Cast", "Shape") and node.outputs[0].dtype in _WIDE_INTEGERS


MEASURES: dict[str, Measure] = {
    "axes-are-raw": _axes_are_raw,
    "blank-last-input": lambda node: node.proto.input[-1:] == [""],
    "blank-last-output": lambda node: node.proto.output[-1:] == [""],
    "casts-bool": lambda node: "bool" in (node.inputs[0].dtype, node.outputs[0].dtype),
    "data-type": ByTypes(_data_type),
    "depth": lambda node: node.outputs[0].dim(-3) if node.outputs[0].rank == 5 else None,
    "distinct-pads": lambda node: len(set(node.attributes.get("pads", ()))),
    "dynamic-axis-count": _dynamic_axis_count,
    "indexed-axes.static": _indexed_axes_static,
    "largest-conv-dimension": _largest_conv_dimension,
    "largest-count": ByTypes(_largest_count),
    "largest-dilation": lambda node: max(node.attributes.get("dilations") or (1,)),
    "largest-extent": ByTypes(_largest_extent),
    "largest-rank": ByTypes(_largest_rank),
    "outermost-padded-axis": _outermost_padded_axis,
    "pads-symmetric": _pads_are_symmetric,
    "pads-written": _pads_written,
    "plane.static": _plane_is_static,
    "producer-count": lambda node: len(node.producers),
    "vector-count": lambda node: sum(tensor.rank == 1 for tensor in node.inputs),
    "wide-integers": ByTypes(_wide_integers),
    "window-overhangs": _window_overhangs,
}
