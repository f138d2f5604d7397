"""The conditions under which TIDL's compiler stops or crashes on nodes that it has accepted."""

from collections.abc import Iterator

from onnxlint.analysis.reach import leaves, leaving
from onnxlint.model.graph import Node, Tensor
from onnxlint.model.op_sets import SHAPE_READERS
from onnxlint.model.parameters import axes_from_end, axis_from_end
from onnxlint.targets.judge import judge_of
from onnxlint.vendors.placement import Placement
from onnxlint.vendors.tidl.checks import CHECKS
from onnxlint.vendors.tidl.facts import FaultName, TidlFacts
from onnxlint.vendors.tidl.faults.signs import is_never_negative, is_unsigned
from onnxlint.vendors.tidl.faults.subgraph import Condition, Hit, Subgraph
from onnxlint.vendors.tidl.faults.windows import is_product_of_pooled
from onnxlint.vendors.tidl.layer import ARITHMETIC, QUANTISERS, TidlLayer
from onnxlint.vendors.tidl.layers import PREQUANTISED, is_asymmetric
from onnxlint.vendors.tidl.measures import MEASURES
from onnxlint.vendors.tidl.memory import WIDE_FEATURES
from onnxlint.vendors.tidl.operands import stored, variables, weights

_CONCAT_TYPES = ("float32", "int8", "uint8", "int16", "uint16")
_MOVES_OF_CONSTANTS = ("Reshape", "Squeeze", "Unsqueeze", "Expand", "Slice", "Split")
_SCATTER_LIMITS = ("axis-from-end", "reduction")
_PLANE_AXES = {-2, -1}


def of_whole_subgraph(subgraph: Subgraph) -> Iterator[Hit]:
    """Find the faults that go by what a node reads or hands on, whatever its op."""
    for node in subgraph.nodes:
        if all(map(stored, node.inputs)) and (hit := _of_constants(node, subgraph)):
            yield hit
    for tensor in leaving(subgraph.nodes):
        if tensor.dtype in ("bool", "float16") and tensor.producer:
            yield Hit("boundary-type", [tensor.producer])


def concats_of_constants(placement: Placement) -> Iterator[Hit]:
    """Find each Concat that crashes the parser before the allow-list could refuse it."""
    for node in placement.graph.nodes:
        if node.op != "Concat" or node.outputs[0].dtype not in _CONCAT_TYPES:
            continue
        is_parsed = all(reason.rule != "denied" for reason in placement.reasons.get(node, ()))
        if is_parsed and all(tensor.constant for tensor in node.inputs):
            yield Hit("constant-operands", [node])


def _of_constants(node: Node, subgraph: Subgraph) -> Hit | None:
    """Judge a node that reads only constants. The importer expects a variable input."""
    if node.op in QUANTISERS:
        is_parted = leaves(node.outputs[0], subgraph.inside)
        return Hit("qdq-split", [node]) if is_parted else None
    if node.op in ARITHMETIC:
        return Hit("constant-arithmetic", [node])
    if node.op in ("Gather", "Concat"):
        return Hit("constant-operands", [node])
    if node.op in _MOVES_OF_CONSTANTS:
        return Hit("constant-move", [node])
    if node.op == "Transpose" or node.op in SHAPE_READERS:
        return None
    return Hit("constant-node", [node])


def _norm_without_bias(norm: Node, subgraph: Subgraph) -> Hit | None:
    return None if norm.operand(2) else Hit("layernorm-no-bias", [norm])


def _too_many_operands(node: Node, subgraph: Subgraph) -> Hit | None:
    facts = TidlFacts.of(subgraph.target)
    if node.op == "Concat":
        overflows = len(node.inputs) > facts.max_concat_inputs.value
    else:
        overflows = len(node.outputs) > facts.max_split_outputs.value
    return Hit("too-many-operands", [node]) if overflows else None


def _is_shared(tensor: Tensor) -> bool:
    return tensor.sole_consumer is None


def _shared_sigmoid(sigmoid: Node, subgraph: Subgraph) -> Hit | None:
    """Find a Sigmoid that is fused into a SiLU although another node needs it."""
    if not _is_shared(sigmoid.outputs[0]):
        return None
    layer = subgraph.layer_of(sigmoid)
    return Hit("shared-sigmoid", layer.nodes[:2]) if "Silu" in layer.activations else None


def sliced_axes(node: Node) -> tuple[int, ...]:
    """Return the axes that a Slice or a Split cuts, counted from the end."""
    if node.op == "Slice":
        return axes_from_end(node)
    axis = axis_from_end(node)
    return () if axis is None else (axis,)


def _shared_slice(second: Node, subgraph: Subgraph) -> Hit | None:
    """Find a cut of rows and one of columns that become one crop, though the first is needed."""
    between = second.inputs[0]
    first = subgraph.source_of(between)
    if first is None or first.op not in ("Slice", "Split"):
        return None
    axes = sliced_axes(first) + sliced_axes(second)
    is_crop = len(axes) == 2 and set(axes) == _PLANE_AXES
    # Each part of a Split is a layer of its own, and so one more reader.
    is_needed = _is_shared(between) or len(second.outputs) > 1
    return Hit("shared-slice", [first, second]) if is_crop and is_needed else None


def _shared_flatten(flatten: Node, subgraph: Subgraph) -> Hit | None:
    """Find a Flatten that is dropped by renaming its input, which other nodes still read."""
    row = flatten.inputs[0]
    is_one_row = row.size == row.dim(-1) == flatten.outputs[0].dim(-1)
    if subgraph.source_of(row):
        has_other_reader = _is_shared(row)
    else:
        has_other_reader = len(subgraph.inside.intersection(row.consumers)) > 1
    return Hit("shared-flatten", [flatten]) if is_one_row and has_other_reader else None


def _unchecked_scatter(scatter: Node, subgraph: Subgraph) -> Hit | None:
    """Find a scatter that skipped its limits as a pattern, and meets them after the import."""
    reasons = judge_of(subgraph.target, "", MEASURES, CHECKS)(scatter)
    if any(reason.certain and reason.measure in _SCATTER_LIMITS for reason in reasons):
        return Hit("scatter-before-reshape", [scatter])
    return None


def _unsigned_product(activation: Node, subgraph: Subgraph) -> Hit | None:
    """Find a product of signed operands to which a fused activation gives an unsigned type."""
    if not subgraph.is_fixed_point or subgraph.target.options[PREQUANTISED]:
        return None
    layer = subgraph.layer_of(activation)
    has_zero_points = is_asymmetric(subgraph.target)
    if layer.role == "matmul" and not (has_zero_points and weights(layer.main)):
        fault: FaultName = "unsigned-matmul"
    elif _is_wide(layer, subgraph) and _runs_as_gemm(layer, subgraph):
        fault = "unsigned-gemm"
    else:
        return None
    # With zero points, calibration may make any tensor unsigned that has no negative values.
    lacks_sign = is_never_negative if has_zero_points else is_unsigned
    is_signed = not any(lacks_sign(operand, subgraph) for operand in variables(layer.main))
    if is_signed and is_unsigned(activation.outputs[0], subgraph):
        return Hit(fault, [activation])
    return None


def _runs_as_gemm(layer: TidlLayer, subgraph: Subgraph) -> bool:
    return layer.role == "gemm" or is_product_of_pooled(layer, subgraph)


def _is_wide(layer: TidlLayer, subgraph: Subgraph) -> bool:
    """Tell whether a layer computes in 16 bits, as it does if its input or its result has them."""
    options = subgraph.target.options
    named = {layer.data.name, layer.output.name}.intersection(options[WIDE_FEATURES])
    return options["tensor_bits"] == 16 or bool(named)


CONDITIONS: dict[Condition, tuple[str, ...]] = {
    _norm_without_bias: ("LayerNormalization",),
    _unchecked_scatter: ("ScatterElements",),
    _too_many_operands: ("Concat", "Split"),
    _shared_sigmoid: ("Sigmoid",),
    _shared_slice: ("Slice", "Split"),
    _shared_flatten: ("Flatten",),
    _unsigned_product: ("Relu", "Clip"),
}
