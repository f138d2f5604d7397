"""Find the groups of nodes that TIDL fuses into one layer, and that skip its limits and lists.

Each pattern is matched in two steps: first its outline of op types and edges, then its values.
"""

import math
from collections.abc import Callable, Sequence, Set

from msgspec import Struct, field

from onnxlint.analysis.patterns import chain, only_reader
from onnxlint.errors import UnknownError
from onnxlint.model.graph import Graph, Node, Tensor
from onnxlint.targets.target import Target
from onnxlint.vendors.tidl.facts import PatternName, TidlFacts
from onnxlint.vendors.tidl.lists import custom_layers
from onnxlint.vendors.tidl.operands import scalar, variables, weights
from onnxlint.vendors.tidl.shapes import ShapeJudge

Members = list[Node]


class Matches(Struct):
    """The patterns that a graph has."""

    fused: dict[Node, Members] = field(default_factory=dict)
    """Each member, with all the members of its pattern. A custom layer is a pattern of one."""
    norms_with_axes_input: list[Node] = field(default_factory=list)
    """The first node of each layer norm that is not fused because its axes are an input."""


def find_patterns(
    graph: Graph, shapes: ShapeJudge, model_inputs: Set[str], target: Target
) -> Matches:
    """Match the release's patterns from each node in turn. No node is in two of them."""
    starting_with: dict[str, list[_Pattern]] = {}
    for name in TidlFacts.of(target).patterns.value:
        pattern = _PATTERNS[name]
        starting_with.setdefault(pattern.first, []).append(pattern)
    rules = TidlFacts.of(target).pattern_rules.value
    matches = Matches()
    # A node within a pattern's outline starts no other, even if that pattern's values are wrong.
    outlined: set[Node] = set()
    for node in graph.nodes:
        if node in outlined:
            continue
        for pattern in starting_with.get(node.kind, ()):
            members = pattern.outline(node)
            if not members or any(map(shapes, members)) or _has_extra_edge(members, model_inputs):
                continue
            if "no-inner-outputs" in rules and _has_inner_output(members):
                continue
            outlined.update(members)
            has_axes_input = node.op == "ReduceMean" and "axes" not in node.attributes
            if has_axes_input and "axes-as-inputs" not in rules:
                matches.norms_with_axes_input.append(node)
            elif matches.fused.keys().isdisjoint(members) and _holds(pattern, members, target):
                matches.fused.update(dict.fromkeys(members, members))
            break
    for node in custom_layers(graph, target):
        if not shapes(node):
            matches.fused.setdefault(node, [node])
    return matches


class _Pattern(Struct, frozen=True):
    first: str
    """The op type of the node that the match starts from."""
    outline: Callable[[Node], Members]
    """Returns the members if their op types and edges fit, and otherwise an empty list."""
    values: Callable[[Members, Target], bool] = lambda members, target: True
    """Tells whether the members' constants and attributes fit too."""


def _has_extra_edge(members: Members, model_inputs: Set[str]) -> bool:
    """Tell whether a later member reads a constant that the model also lists as an input.

    The importer takes such a constant for one more edge, which no outline has.
    """
    return any(
        tensor.constant and tensor.name in model_inputs
        for member in members[1:]
        for tensor in member.inputs
    )


def _has_inner_output(members: Members) -> bool:
    """Tell whether a member other than the last gives an output of the model."""
    return any(tensor.is_output for member in members[:-1] for tensor in member.outputs)


def _holds(pattern: _Pattern, members: Members, target: Target) -> bool:
    try:
        return pattern.values(members, target)
    except UnknownError:
        return False


def _chain(start: Node, *links: tuple[str, int]) -> Members:
    """Match `start` and a chain of nodes that each are the only reader of the one before.

    A link is an op type, and how many of that node's inputs must not be constants.
    """
    nodes = chain(start, *(kind for kind, _ in links), step=only_reader)
    for node, (_, expected) in zip(nodes[1:], links, strict=False):
        if sum(not tensor.constant for tensor in node.inputs) != expected:
            return []
    return nodes


def _fork(node: Node, first: str, second: str) -> tuple[Node, Node] | None:
    """Return the node's readers if it has just two, of these op types, in this order."""
    readers = {reader.kind: reader for reader in node.consumers}
    if len(node.consumers) != 2 or readers.keys() != {first, second}:
        return None
    return readers[first], readers[second]


def _shuffle(reshape: Node) -> Members:
    return _chain(reshape, ("Transpose", 1), ("Reshape", 1))


def _is_shuffle(members: Members, target: Target) -> bool:
    """Tell whether the nodes shuffle channels or pixels.

    The importer compares the Reshapes' targets as they are written, with any 0 or -1.
    """
    split, transpose, join = members
    split_shape = tuple(split.inputs[-1].value.flat)
    perm = transpose.get("perm") or ()
    joined_shape = tuple(join.inputs[-1].value.flat)
    if len(split_shape) == 5:  # A channel shuffle, which must keep the height and the width.
        return perm[1:] == (2, 1, 3, 4) and split_shape[3:] == joined_shape[2:]
    if len(split_shape) != 6 or perm[1:] != (1, 4, 2, 5, 3):
        return False
    _, channels, block_height, block_width, height, width = split_shape
    return (
        block_height == block_width
        and block_height in TidlFacts.of(target).pixel_shuffle_blocks.value
        and joined_shape[1:] == (channels, height * block_height, width * block_width)
    )


def _gelu(divide: Node) -> Members:
    return _chain(divide, ("Erf", 1), ("Add", 1), ("Mul", 2), ("Mul", 1))


def _is_gelu(members: Members, target: Target) -> bool:
    """Tell whether the nodes compute `(erf(x / sqrt(2)) + 1) * x * 0.5`."""
    divide, _, add, product, halve = members
    return (
        math.isclose(scalar(divide) or 0, math.sqrt(2), rel_tol=5e-8)  # The nearest float32.
        and scalar(add) == 1
        and scalar(halve) == 0.5
        and divide.inputs[0] in product.inputs
    )


def _layer_norm(mean: Node) -> Members:
    """Match the outline of `d / sqrt(mean(pow(d, n)) + epsilon)`, where `d` is `x - mean(x)`."""
    head = _chain(mean, ("Sub", 2))
    if not head:
        return []
    centre = head[-1]
    fork = _fork(centre, "Pow", "Div")
    if not fork or centre.inputs[1].producer is not mean:
        return []
    square, divide = fork
    tail = _chain(square, ("ReduceMean", 1), ("Add", 1), ("Sqrt", 1), ("Div", 2))
    return head + tail if tail and tail[-1] is divide else []


def _is_layer_norm(members: Members, target: Target) -> bool:
    """Tell whether the nodes normalise one tensor by its variance over the last axis."""
    mean, centre, square, variance, *_, divide = members
    last_axis = ((-1,), (mean.inputs[0].rank - 1,))
    return (
        mean.get("axes") in last_axis
        and variance.get("axes") in last_axis
        and same_data(centre.inputs[0], mean.inputs[0])
        and scalar(square) == 2
        and divide.inputs[0] is square.inputs[0]
    )


def same_data(first: Tensor, second: Tensor) -> bool:
    """Tell whether two tensors are the same, or come from copies of one DequantizeLinear.

    ONNX Runtime gives each reader of a DequantizeLinear its own copy.
    """
    if first is second:
        return True
    one, other = first.producer, second.producer
    if one is None or other is None:
        return False
    return one.op == other.op == "DequantizeLinear" and one.reads == other.reads


def _patch_merging(reshape: Node) -> Members:
    """Match Swin's Reshape, four pairs of Slices, and the Concat that joins them.

    The pairs are in the order in which the Concat reads them.
    """
    readers = reshape.consumers
    if len(readers) != 4 or any(reader.kind != "Slice" for reader in readers):
        return []
    pairs = [_chain(reader, ("Slice", 1)) for reader in readers]
    if not all(pairs):
        return []
    pair_ending_at = {pair[-1]: pair for pair in pairs}
    joins = {join for second in pair_ending_at for join in second.consumers}
    if len(pair_ending_at) != 4 or len(joins) != 1:
        return []
    (join,) = joins
    if join.kind != "Concat" or len(join.inputs) != 4:
        return []
    if set(join.producers) != set(pair_ending_at):
        return []
    slices = [node for second in join.producers for node in pair_ending_at[second]]
    return [reshape, *slices, join]


def _is_patch_merging(members: Members, target: Target) -> bool:
    """Tell whether the Slices pick the four corners of each 2x2 patch, in Swin's order."""
    reshape, *slices, join = members
    rank = reshape.outputs[0].rank
    row_axes, column_axes = [rank - 3], [rank - 2]
    if "patch-axes-from-end" in TidlFacts.of(target).pattern_rules.value:
        if join.get("axis") not in (-1, rank - 1):
            return False
        row_axes.append(-3)
        column_axes.append(-2)
    of_rows, of_columns = slices[::2], slices[1::2]
    rows_fit = _take_every_second(of_rows, row_axes, starts=(0, 1, 0, 1))
    return rows_fit and _take_every_second(of_columns, column_axes, starts=(0, 0, 1, 1))


def _take_every_second(slices: Sequence[Node], axes: Sequence[int], starts: Sequence[int]) -> bool:
    """Tell whether each Slice has step 2 from its start, on an axis written as one of `axes`."""
    spellings = [(axis,) for axis in axes]
    return all(
        node.get("starts") == (start,)
        and node.get("steps") == (2,)
        and node.get("axes") in spellings
        for node, start in zip(slices, starts, strict=True)
    )


def _inverse_sigmoid(clip: Node) -> Members:
    """Match `log(clip(x) / clip(1 - x))`, from the Clip that gives `x`."""
    fork = _fork(clip, "Clip", "Sub")
    if not fork:
        return []
    second_clip, subtract = fork
    numerator = _chain(second_clip, ("Div", 2), ("Log", 1))
    denominator = _chain(subtract, ("Clip", 1), ("Div", 2))
    if not numerator or not denominator:
        return []
    *before_divide, divide = denominator
    return [clip, *before_divide, *numerator] if divide in numerator else []


def _pillar_scatter(scatter: Node) -> Members:
    return _chain(scatter, ("Reshape", 1))


def _deformable_grid(concat: Node) -> Members:
    """Match the sampling grid of a deformable convolution that was exported as plain ops."""
    tail = _chain(concat, ("Mul", 1), ("Sub", 1), ("Reshape", 1), ("GridSample", 2), ("Mul", 2))
    if not tail or len(concat.producers) != 2:
        return []
    branches = [_grid_coordinate(producer, concat) for producer in concat.producers]
    if not all(branches):
        return []
    return [node for branch in branches for node in branch] + tail


def _grid_coordinate(last: Node, concat: Node) -> Members:
    """Match the Slice, Add, Div and Unsqueeze that compute x or y, from the last of them."""
    first = last
    for _ in range(3):
        if first.producers:
            first = first.producers[0]
    if first.kind != "Slice":
        return []
    branch = _chain(first, ("Add", 1), ("Div", 1), ("Unsqueeze", 1), ("Concat", 2))
    return branch[:-1] if branch and branch[-1] is concat else []


def _weighted_sum(product: Node) -> Members:
    return _chain(product, ("MatMul", 1))


def _is_weighted_sum(members: Members, target: Target) -> bool:
    """Tell whether a MatMul with a one-column weight sums a product that TIDL can broadcast."""
    product, matmul = members
    first, second = (tensor.dims for tensor in product.inputs)
    has_one_weight = len(weights(matmul)) == len(variables(matmul))
    has_one_column = has_one_weight and matmul.outputs[0].dim(-1) == 1
    return has_one_column and _differ_only_by_one_channel(first, second)


def _differ_only_by_one_channel(first: Sequence[int], second: Sequence[int]) -> bool:
    """Tell whether one shape is the other with one channel. Shapes without channels pass."""
    if len(first) < 3 or len(second) < 3:
        return True
    has_one_channel = first[-3] == 1 or second[-3] == 1
    return has_one_channel and first[:-3] == second[:-3] and first[-2:] == second[-2:]


_PATTERNS: dict[PatternName, _Pattern] = {
    "shuffle": _Pattern("Reshape", _shuffle, _is_shuffle),
    "patch-merging": _Pattern("Reshape", _patch_merging, _is_patch_merging),
    "gelu": _Pattern("Div", _gelu, _is_gelu),
    "layer-norm": _Pattern("ReduceMean", _layer_norm, _is_layer_norm),
    "inverse-sigmoid": _Pattern("Clip", _inverse_sigmoid),
    "pillar-scatter": _Pattern("ScatterElements", _pillar_scatter),
    "deformable-grid": _Pattern("Concat", _deformable_grid),
    "weighted-sum": _Pattern("Mul", _weighted_sum, _is_weighted_sum),
}
