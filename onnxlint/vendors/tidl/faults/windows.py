"""The faults of convolutions and pools: their padding, and what is folded into them."""

import math
from typing import NamedTuple

from onnxlint.errors import UnknownError
from onnxlint.model import parameters
from onnxlint.model.graph import Node
from onnxlint.model.op_sets import RESHAPES
from onnxlint.vendors.tidl.facts import FaultName
from onnxlint.vendors.tidl.faults.signs import is_never_negative
from onnxlint.vendors.tidl.faults.subgraph import Condition, Hit, Subgraph, may_have
from onnxlint.vendors.tidl.layer import TidlLayer, scale_and_offset
from onnxlint.vendors.tidl.layers import is_patch_embedding
from onnxlint.vendors.tidl.operands import weights

AVERAGES = ("AveragePool", "GlobalAveragePool")
_READERS_OF_SCORES = RESHAPES | {"Gemm", "MatMul", "Softmax"}


class _Sides(NamedTuple):
    """The padding before and after one axis."""

    begin: int
    end: int


class _Axis(NamedTuple):
    """A window along the height or the width."""

    size: int
    """The size of the input, before any padding."""
    span: int
    stride: int
    outputs: int
    own: _Sides
    """The pads that the Conv or the pool has itself."""
    merged: _Sides
    """The pads of a Pad that TIDL merges into it."""

    @property
    def begin(self) -> int:
        return self.own.begin + self.merged.begin

    @property
    def end(self) -> int:
        return self.own.end + self.merged.end

    @property
    def larger_pad(self) -> int:
        return max(self.begin, self.end)

    @property
    def overhang(self) -> int:
        """How far the last window reaches past the end of the input."""
        return (self.outputs - 1) * self.stride + self.span - self.begin - self.size

    def shared_begin(self, *, rounds_down: bool) -> int:
        """Return the begin pad that TIDL gives it: half of all the padding that it needs."""
        # The window that `ceil_mode` adds does not count.
        outputs = self.outputs_with(_Sides(self.begin, self.end))
        needed = max((outputs - 1) * self.stride + self.span - self.size, 0)
        return needed // 2 if rounds_down else math.ceil(needed / 2)

    def with_leading_zero(self) -> "_Axis":
        """Return the window with one more tap at its start, as when TIDL makes 2x2 into 3x3."""
        return self._replace(span=self.span + 1, own=_Sides(self.own.begin + 1, self.own.end))

    def outputs_with(self, pads: _Sides) -> int:
        return (self.size + pads.begin + pads.end - self.span) // self.stride + 1


def _axes(layer: TidlLayer) -> list[_Axis]:
    node = layer.main
    source = layer.pad or node
    merged = parameters.padded_axes(layer.pad) if layer.pad else {}
    return [
        _Axis(
            source.inputs[0].dim(window.axis),
            window.span,
            stride,
            node.outputs[0].dim(window.axis),
            _Sides(window.pad_before, window.pad_after),
            _Sides(*merged.get(window.axis - node.inputs[0].rank, (0, 0))),
        )
        for window, stride in zip(parameters.windows(node), parameters.strides(node), strict=False)
    ]


def _with_pad(layer: TidlLayer) -> list[Node]:
    return [layer.pad, layer.main] if layer.pad else [layer.main]


def _conv_padding(conv: Node, subgraph: Subgraph) -> Hit | None:
    """Work out the pads that TIDL gives a Conv, and compare them with the true ones."""
    layer = subgraph.layer_of(conv)
    if layer.main is not conv or not (layer.pad or any(parameters.pads(conv))):
        return None
    axes = _axes(layer)
    if layer.pad and any(any(axis.own) for axis in axes):
        return Hit("pad-overwrites-pads", _with_pad(layer))
    if parameters.kernel(conv) == (2, 2) and any(axis.outputs > axis.size for axis in axes):
        return Hit("conv-2x2-padded", _with_pad(layer))
    if layer.pad:
        return _misplaced_window(layer, axes, "pad-then-conv")
    is_pointwise = all(axis.span == axis.stride == 1 for axis in axes)
    if is_pointwise and conv.get("group") == conv.inputs[0].dim(1) == conv.outputs[0].dim(1):
        return Hit("channel-scale-padded", [conv])
    if not parameters.pads_to_same_size(conv):
        for axis in axes:
            # The parser raises the end pad to the begin pad.
            if axis.outputs_with(_Sides(axis.own.begin, max(axis.own))) != axis.outputs:
                return Hit("conv-begin-pad", [conv])
    return _misplaced_window(layer, axes, "conv-stride-shift")


def _misplaced_window(layer: TidlLayer, axes: list[_Axis], certain: FaultName) -> Hit | None:
    """Report a Conv that starts at the wrong cell.

    The importer and the reference kernel each work out the start. The fault is the `certain`
    one if both are wrong. If only one is, the device may be right.
    """
    importer_errs = _is_shifted(axes)
    # A Pad layer with the importer's pads does the padding of a 1x1 kernel.
    kernel_errs = importer_errs if all(axis.span == 1 for axis in axes) else _is_off_centre(axes)
    if importer_errs and kernel_errs:
        return Hit(certain, _with_pad(layer))
    return Hit("conv-end-pad", _with_pad(layer)) if importer_errs or kernel_errs else None


def _pads_like_tensorflow(axes: list[_Axis]) -> bool:
    """Tell whether the parser takes the pads for TensorFlow's: both ends have the larger one."""
    return all(axis.own.begin < axis.own.end for axis in axes)


def _is_off_centre(axes: list[_Axis]) -> bool:
    """Tell whether the reference kernel starts a Conv's first window at the wrong cell.

    It starts at the larger pad of each axis. For TensorFlow's pads it takes that pad to be half
    a kernel, and moves from there to half of the padding that is needed (workload_ref_exec.c).
    """
    is_tensorflow = _pads_like_tensorflow(axes)
    if all(axis.span == axis.stride == 2 for axis in axes):
        axes = [axis.with_leading_zero() for axis in axes]
    for axis in axes:
        start = axis.larger_pad
        if is_tensorflow:
            start += int((axis.begin + axis.overhang) / 2) - axis.span // 2
        if start != axis.begin:
            return True
    return False


def _is_shifted(axes: list[_Axis]) -> bool:
    """Tell whether the importer gives a strided Conv other pads than its own."""
    if all(axis.stride == 1 for axis in axes) or all(axis.span == 2 for axis in axes):
        return False
    if all(axis.begin == axis.end for axis in axes):
        return False
    return _starts_elsewhere(axes)


def _starts_elsewhere(axes: list[_Axis]) -> bool:
    """Tell whether the first window moves once TIDL has shared out the pads anew."""
    rounds_down = _pads_like_tensorflow(axes)
    return any(axis.shared_begin(rounds_down=rounds_down) != axis.begin for axis in axes)


def _output_padding(deconv: Node, subgraph: Subgraph) -> Hit | None:
    """Find a 2x2 ConvTranspose that is to give more than twice its input."""
    is_padded = any(deconv.get("output_padding", ()))
    if is_padded and parameters.kernel(deconv) == (2, 2):
        return Hit("deconv-output-padding", [deconv])
    return None


def _pad_of_columns(pad: Node, subgraph: Subgraph) -> Hit | None:
    """Find a Pad of the width alone, which a late pass moves into a Conv and then loses."""
    conv = pad.outputs[0].sole_consumer
    if conv is None or conv.op != "Conv" or conv not in subgraph.inside:
        return None
    sides = parameters.padded_axes(pad)
    left, right = sides.get(-1, (0, 0))
    if len(sides) != 1 or left != right or left <= 0 or any(parameters.pads(conv)):
        return None
    layer = subgraph.layer_of(conv)
    if layer.pad or layer.role != "conv" or is_patch_embedding(layer, subgraph.target):
        return None
    # TIDL has by then made a padded 3x3 Conv of this one.
    was_grown = parameters.kernel(conv) == parameters.strides(conv) == (2, 2)
    return None if was_grown else Hit("pad-columns", [pad, conv])


def _prefold(conv: Node, subgraph: Subgraph) -> Hit | None:
    """Find an affine step that is folded into the next Conv as if that had no groups or pads."""
    layer = subgraph.layer_of(conv)
    steps = layer.prefolded
    if not steps or layer.main is not conv:
        return None
    groups = conv.get("group")
    if groups > 1:
        if not _are_scalars(steps):
            return Hit("prefold-grouped", [*steps, conv])
        # One value for all channels reaches every weight only if the groups divide the kernel.
        misses_weights = math.prod(parameters.kernel(conv)) % groups != 0
        if misses_weights and may_have("prefold-grouped-scalar", subgraph.target):
            return Hit("prefold-grouped-scalar", [*steps, conv])
    reads_padding = any(axis.begin > 0 or axis.overhang > 0 for axis in _axes(layer))
    return Hit("prefold-padded", [*steps, conv]) if reads_padding and _shifts(steps) else None


def _are_scalars(steps: list[Node]) -> bool:
    return all(tensor.size == 1 for step in steps for tensor in weights(step))


def _shifts(steps: list[Node]) -> bool:
    """Tell whether affine steps add something. Without their values, go by their ops."""
    try:
        _, offset = scale_and_offset(steps)
    except UnknownError:
        return any(step.op not in ("Mul", "Div") for step in steps)
    return bool(offset.any())


def _patch_activation(conv: Node, subgraph: Subgraph) -> Hit | None:
    layer = subgraph.layer_of(conv)
    if layer.activations and is_patch_embedding(layer, subgraph.target):
        return Hit("patch-conv-activation", layer.nodes)
    return None


def _patch_without_bias(conv: Node, subgraph: Subgraph) -> Hit | None:
    """Find a patch Conv without a bias. The product that TIDL makes of it reads one anyway."""
    if conv.operand(2) or parameters.kernel(conv) != parameters.strides(conv):
        return None
    layer = subgraph.layer_of(conv)
    gains_bias = bool(layer.steps or layer.prefolded)
    if is_patch_embedding(layer, subgraph.target) and not gains_bias:
        return Hit("patch-conv-no-bias", [conv])
    return None


def is_product_of_pooled(layer: TidlLayer, subgraph: Subgraph) -> bool:
    """Tell whether a layer is a 1x1 Conv on a pooled vector, which TIDL turns into a product."""
    if layer.role != "conv" or layer.prefolded or layer.data.dims[2:] != (1, 1):
        return False
    pool = subgraph.layers.feeding(layer)
    if pool is None or pool.main.op not in AVERAGES or parameters.kernel(layer.main) != (1, 1):
        return False
    was_pooled = pool.data.dims[2:] != (1, 1)  # TIDL drops a pool that has nothing to do.
    readers = subgraph.layers.reading(layer.output)
    return was_pooled and (not readers or readers[0].main.op in _READERS_OF_SCORES)


def _pooled_conv(conv: Node, subgraph: Subgraph) -> Hit | None:
    """Find a Conv on a pooled vector that TIDL turns into a matrix product, and hands back so."""
    if conv.inputs[0].dims[2:] != (1, 1):
        return None
    layer = subgraph.layer_of(conv)
    is_last = not subgraph.layers.reading(layer.output)
    if is_last and layer.output.dim(1) > 1 and is_product_of_pooled(layer, subgraph):
        return Hit("pooled-conv-shape", [conv])
    return None


def _pool_padding(pool: Node, subgraph: Subgraph) -> Hit | None:
    """Find a pool whose windows TIDL places or counts wrongly."""
    layer = subgraph.layer_of(pool)
    axes = _axes(layer)
    if pool.get("ceil_mode") and any(_has_window_past_input(axis) for axis in axes):
        return Hit("pool-extra-window", _with_pad(layer))
    if parameters.pads_to_same_size(pool) or not _starts_elsewhere(axes):
        return None
    is_after_pad = layer.pad is not None and pool.op == "MaxPool"
    return Hit("pad-shifts-max-pool" if is_after_pad else "pool-shift", _with_pad(layer))


def _has_window_past_input(axis: _Axis) -> bool:
    """Tell whether rounding up adds a window that starts in the end pad, which ONNX leaves out."""
    last = math.ceil((axis.size + axis.begin + axis.end - axis.span) / axis.stride)
    return last * axis.stride >= axis.begin + axis.size + axis.merged.end


def _average_at_border(pool: Node, subgraph: Subgraph) -> Hit | None:
    """Find a window that TIDL's kernel divides by the wrong number of cells.

    Whatever is asked, it counts the input's cells and as many pads as the larger side has, those
    at the start first.
    """
    layer = subgraph.layer_of(pool)
    counts_pads = bool(pool.get("count_include_pad"))
    axes = _axes(layer)
    for axis in axes:
        if axis.own.begin > 0 and not counts_pads:
            return Hit("average-pool-border", _with_pad(layer))
        counted_end = axis.larger_pad - axis.begin
        if _pads_like_tensorflow(axes) and axis.stride == 2 and axis.size % 2 == 0:
            counted_end -= 1  # tidl_poolPadParams
        wanted_end = axis.end if counts_pads else axis.merged.end
        if axis.overhang > 0 and min(counted_end, axis.overhang) != min(wanted_end, axis.overhang):
            return Hit("average-pool-border", _with_pad(layer))
    return None


def _pad_before_global_average(pool: Node, subgraph: Subgraph) -> Hit | None:
    layer = subgraph.layer_of(pool)
    if layer.pad is None or layer.pad.inputs[0].shape == pool.inputs[0].shape:
        return None
    return Hit("pad-then-global-pool", _with_pad(layer))


def _pad_before_maximum(pool: Node, subgraph: Subgraph) -> Hit | None:
    layer = subgraph.layer_of(pool)
    if layer.pad is None:
        return None
    axes = _axes(layer)
    if _starts_elsewhere(axes):
        return None  # That is the worse fault, and `_pool_padding` reports it.
    has_zeros = any(axis.merged.begin or (axis.merged.end and axis.overhang > 0) for axis in axes)
    if has_zeros and not is_never_negative(layer.data, subgraph):
        return Hit("pad-then-max-pool", _with_pad(layer))
    return None


CONDITIONS: dict[Condition, tuple[str, ...]] = {
    _conv_padding: ("Conv",),
    _prefold: ("Conv",),
    _patch_activation: ("Conv",),
    _patch_without_bias: ("Conv",),
    _pooled_conv: ("Conv",),
    _output_padding: ("ConvTranspose",),
    _pad_of_columns: ("Pad",),
    _pool_padding: ("MaxPool", "AveragePool"),
    _average_at_border: ("AveragePool",),
    _pad_before_global_average: ("GlobalAveragePool",),
    _pad_before_maximum: ("MaxPool",),
}
