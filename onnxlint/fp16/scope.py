"""Work out which tensors one target rounds to FP16, and the limit that each must keep."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from onnxlint.analysis.flow import made_by, may_be_float
from onnxlint.fp16.bodies import inner_nodes
from onnxlint.fp16.constants import folded_convolution
from onnxlint.fp16.emulation import Ceiling, Rounding
from onnxlint.fp16.number_format import LARGEST
from onnxlint.fp16.patterns import kept_in_fp32, meets
from onnxlint.fp16.structure import Structure
from onnxlint.model.graph import Graph, Node, Tensor
from onnxlint.targets.number_formats import Fp16Limit, Fp16Rules

Kernels = Iterable[Collection[str]]
"""The nodes that compute in FP16, by name. Those that a toolchain fuses share an entry.

A node inside a body goes by its first output, since an optimiser keeps no other name there.
"""


class Site(NamedTuple):
    """A limit on a tensor, or on a sum inside the kernel that computes it."""

    node: Node
    """The first node that holds the value in FP16."""
    tensor: Tensor
    limit: Fp16Limit


@dataclass(frozen=True)
class Scope:
    """The part of a model that one target computes in FP16."""

    rules: Fp16Rules
    nodes: dict[Node, None]
    """The nodes that compute in FP16, in order."""
    exact: set[Tensor]
    """The tensors that are never rounded, because they are folded or fused away."""
    stored: list[Site]
    """The limit on each tensor that is stored in FP16."""
    inner: list[Site]
    """The limits on values inside kernels."""
    rounding: Rounding


def scope_of(structure: Structure, rules: Fp16Rules, kernels: Kernels) -> Scope:
    """Apply a target's FP16 rules to the kernels that it runs."""
    graph, live = structure.flat, structure.live
    kernel_of = _kernels_by_node(structure.graph, kernels)
    in_fp32 = kept_in_fp32(graph, structure.divisions, rules.keeps_fp32)
    nodes = {
        node: None
        for node in graph.nodes
        if node in kernel_of and node not in in_fp32 and node.outputs[0] in live
        if node.bodies or any(map(may_be_float, (*node.inputs, *node.outputs)))
    }
    exact = {tensor for node in nodes for tensor in _fused_away(node, live, kernel_of)}
    limits = _Limits(rules)
    stored, inner = [], []
    seen = exact | structure.masks.tensors
    for node in nodes:
        # Once a BatchNormalization is folded, its output is the convolution's.
        kernel = node
        if node.op == "BatchNormalization":
            kernel = folded_convolution(node, live) or node
        for tensor in (*node.inputs, *node.outputs):
            if tensor in live and tensor not in seen and may_be_float(tensor):
                seen.add(tensor)
                limit = limits.on_output(kernel) if tensor.producer is node else limits.default
                stored.append(Site(node, tensor, limit))
        inner += [Site(node, node.outputs[0], limit) for limit in limits.inside(node)]
    rounding = _rounding(structure, rules, nodes, exact, stored)
    return Scope(rules, nodes, exact, stored, inner, rounding)


def _kernels_by_node(graph: Graph, kernels: Kernels) -> dict[Node, object]:
    """Return a label for each FP16 node, which the nodes of one kernel share."""
    by_name = {name: index for index, names in enumerate(kernels) for name in names}
    outer_names = {node.name for node in graph.nodes}
    found: dict[Node, object] = {}
    for node in graph.nodes:
        if node.name in by_name:
            found[node] = by_name[node.name]
        for inner in inner_nodes(node):
            # A body runs where its holder does, unless it is handed over by itself.
            name = next(filter(None, inner.proto.output))
            if node in found or (name in by_name and name not in outer_names):
                found[inner] = inner
    return found


def _fused_away(node: Node, live: set[Tensor], kernel_of: dict[Node, object]) -> Iterator[Tensor]:
    """Yield the tensors around a node that its kernel never stores in FP16."""
    for tensor in node.outputs:
        users = {kernel_of.get(user) for user in tensor.consumers if user.name != node.name}
        if users == {kernel_of[node]} and not tensor.is_output:
            yield tensor
    if node.op == "BatchNormalization":
        yield from (tensor for tensor in node.inputs[1:] if tensor not in live)
        if conv := folded_convolution(node, live):
            yield from (*conv.inputs[1:], *conv.outputs)
    elif _has_scale_operands(node):
        yield from node.inputs[1:]
        yield from node.outputs[1:]
    elif node.op == "Cast" and _is_integer_product(node.inputs[0]):
        for scaling in node.consumers:  # An integer kernel applies its scale before it stores.
            yield from scaling.inputs


def _has_scale_operands(node: Node) -> bool:
    """Tell whether a node's later operands are scales and sizes, which its kernel keeps exact."""
    is_quantised = "Quantize" in node.op or node.op.startswith("QLinear")
    return is_quantised or node.op in ("Resize", "Upsample")


def _is_integer_product(tensor: Tensor) -> bool:
    """Tell whether a tensor is an integer MatMul or Conv, with or without its bias."""
    terms = bias.inputs if (bias := made_by(tensor, "Add")) else [tensor]
    return any(made_by(term, "MatMulInteger", "ConvInteger") for term in terms)


def _rounding(
    structure: Structure,
    rules: Fp16Rules,
    nodes: Collection[Node],
    exact: set[Tensor],
    stored: list[Site],
) -> Rounding:
    """Say where an emulation rounds, and what a value past its limit becomes there."""
    masked = {tensor.name for tensor in structure.masks.tensors}
    rounding = Rounding(results={}, operands={}, masked=masked, nan_is_zero=rules.nan_is_zero)
    for node, tensor, limit in stored:
        if tensor.producer is node:
            rounding.results[tensor.name] = Ceiling(limit.max, limit.becomes)
    for node in nodes:
        for position, tensor in enumerate(node.inputs):
            if tensor in exact or tensor.name in rounding.results or not may_be_float(tensor):
                continue
            if tensor in structure.masks.tensors:
                # A mask is clamped here. `fp16-mask` reports what else it may become.
                rounding.operands[node.index, position] = Ceiling(LARGEST, "largest")
            elif node.op != "Gather":  # Rounding the rows that it takes is much cheaper.
                beyond = "infinity" if tensor in structure.live else rules.large_constants
                rounding.operands[node.index, position] = Ceiling(LARGEST, beyond)
    return rounding


class _Limits:
    """Finds the limits of a profile that apply to a node."""

    def __init__(self, rules: Fp16Rules) -> None:
        self.default = Fp16Limit(source=rules.source)
        self._limits = [limit for limit in rules.limits.values() if not limit.off]

    def on_output(self, node: Node) -> Fp16Limit:
        own = (limit for limit in self._of(node) if limit.on == "output")
        return min(own, key=lambda limit: limit.max, default=self.default)

    def inside(self, node: Node) -> list[Fp16Limit]:
        return [limit for limit in self._of(node) if limit.on != "output"]

    def _of(self, node: Node) -> list[Fp16Limit]:
        for_its_op = (limit for limit in self._limits if node.kind in limit.ops)
        return [limit for limit in for_its_op if meets(node, limit.only)]
