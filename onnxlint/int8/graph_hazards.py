"""Find the hazards that a graph's structure and its small constants show.

The limits were set where TI's 8-bit reference kernels lose the signal; docs/int8.md lists them.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress

from onnxlint.analysis.flow import made_by, readers, scalar
from onnxlint.analysis.layers import FusedLayer
from onnxlint.analysis.reach import reach
from onnxlint.errors import UnknownError
from onnxlint.int8.hazard import Hazard, amount
from onnxlint.int8.network import (
    KEEP_VALUES,
    QUANTISERS,
    WIDE_BITS,
    Network,
    constant_operand,
    origin,
)
from onnxlint.int8.sizes import Sizes
from onnxlint.int8.weights import affine_steps
from onnxlint.model.graph import Node, Tensor

FAINT_SCORE = 0.02
"""A score that stays below this on every sample says nothing about the real ones."""
_COARSE_FOR_SCORES = 0.5
_COARSE_STORED_STEP = 0.25
_ERASES_SCORES = 2.0
_COARSE_FOR_LOGITS = 500 / 128
_COARSE_FOR_FRACTIONS = 1.0
_WIDE_SOFTMAX = 1024
_LARGE_SHIFT = 32
_LEAST_TOP_SHARE = 0.5
_SMALL_EPSILON = 0.01
_HIGH_POWER = 4
_PASS_ON = KEEP_VALUES | QUANTISERS


def graph_hazards(network: Network) -> Iterator[Hazard]:
    """Yield each hazard in the order of the nodes. One whose shapes are unknown is left out."""
    finder = _Finder(network)
    for node in network.graph.nodes:
        for find in _FINDERS.get(node.kind, ()):
            with suppress(UnknownError):
                yield from find(finder, node)


class _Finder:
    """Has one method for each kind of hazard, which yields it if the node has it."""

    def __init__(self, network: Network) -> None:
        self.network, self.sizes = network, Sizes(network.graph)

    def step(self, tensor: Tensor, size: float) -> float:
        """Return the step that the model stores for a tensor, or else that which its size needs."""
        if self.network.has_stored_scales:
            for node in (*tensor.consumers, tensor.producer):
                if node and node.op in QUANTISERS and (stored := scalar(node.inputs[1])):
                    return stored
        return size / (1 << (self.network.bits(tensor) - 1))

    def on_device(self, nodes: set[Node]) -> list[Node]:
        return sorted(nodes & self.network.nodes, key=lambda node: node.index)

    def join(self, concat: Node) -> Iterator[Hazard]:
        """Find scores that are joined with much larger values, such as boxes in pixels."""
        scores = [tensor for tensor in concat.inputs if self.sizes[tensor].is_squashed]
        if not scores or len(scores) == len(concat.inputs):
            return
        carriers = reach([concat], _carry_on)
        holders = self.on_device(carriers)
        if not holders:
            return
        size = self.sizes[concat.outputs[0]].value
        step = max(self.step(node.outputs[0], size) for node in holders)
        is_stored = self.network.has_stored_scales
        if step < (_COARSE_STORED_STEP if is_stored else _COARSE_FOR_SCORES):
            return
        is_output = any(tensor.is_output for node in carriers for tensor in node.outputs)
        squash = origin(scores[0]).producer
        joined = f"Concat joins the scores of a {squash.op if squash else 'layer'}"
        if is_stored:
            message = f"{joined} with larger values, at a stored step of {amount(step)}"
        else:
            message = (
                f"{joined} with values of about {amount(size)}, so they share a step of about "
                f"{amount(step)}"
            )
        is_erased = step >= _ERASES_SCORES
        yield Hazard(
            "join",
            [concat],
            f"{message}, which {'rounds every score to 0' if is_erased else 'blurs the scores'}",
            "make the parts separate outputs, or bring them to one range",
            "error" if is_erased and is_output else "warning",
            deny=holders,
            widen=[self.network.stored_form(holders[0].outputs[0])],
            witness=(scores[0], FAINT_SCORE),
        )

    def mask(self, softmax: Node) -> Iterator[Hazard]:
        """Find a large mask that shares its step with the logits of a Softmax."""
        path = [softmax.inputs[0]]
        while (node := path[-1].producer) and node.op in _PASS_ON:
            path.append(node.inputs[0])
        masking = made_by(path[-1], "Add", "Sub", "Where")
        held = [tensor for tensor in path if self.network.holds(tensor)]
        if masking is None or not held:
            return
        size = self.sizes[path[-1]].value
        if max(self.step(tensor, size) for tensor in held) < _COARSE_FOR_LOGITS:
            return
        makers = {tensor.producer for tensor in path if tensor.producer}
        yield Hazard(
            "mask",
            [masking, softmax],
            f"{masking.op} puts a mask of {amount(size)} into a Softmax; the logits share its "
            "step, and are rounded away",
            "use a mask of -12",
            deny=self.on_device({softmax, *makers}),
            witness=(path[-1], min(size / 2, 1e4)),
        )

    def wide_softmax(self, softmax: Node) -> Iterator[Hazard]:
        """Find a Softmax whose many small shares fall below its fixed step, and are then summed."""
        network, shares = self.network, softmax.outputs[0]
        if softmax not in network.nodes or not network.rules.fixed_softmax_step:
            return
        width, levels = softmax.inputs[0].dim(softmax.get("axis")), 2 ** network.bits(shares)
        users = [node for node, _ in readers(shares, _PASS_ON) if node in network.nodes]
        is_weighing = any(node.op in ("MatMul", "Mul", "Conv", "Gemm") for node in users)
        if is_weighing and width >= _WIDE_SOFTMAX * levels / 256 and not network.has_stored_scales:
            yield Hazard(
                "wide-softmax",
                [softmax],
                f"Softmax spreads over {width:,} values at a fixed step of 1/{levels:,}, so its "
                "shares round to 0 unless a few of them stand out",
                "take the Softmax over fewer values",
                widen=[network.stored_form(shares)],
                depends_on_scheme=True,
            )

    def capped_softmax(self, softmax: Node) -> Iterator[Hazard]:
        """Find an output whose Softmax has so fine a step that no share can be large."""
        network, shares = self.network, softmax.outputs[0]
        rules = network.rules
        if softmax not in network.nodes or network.bits(shares) != WIDE_BITS:
            return
        if not (rules.fixed_softmax_step and rules.wide_softmax_steps) or network.has_stored_scales:
            return
        width = softmax.inputs[0].dim(softmax.get("axis"))
        most = 2**WIDE_BITS / max(rules.wide_softmax_steps * width, 1)
        carriers = reach([softmax], _carry_on)
        is_output = any(tensor.is_output for node in carriers for tensor in node.outputs)
        if is_output and most < _LEAST_TOP_SHARE:
            yield Hazard(
                "capped-softmax",
                [softmax],
                f"at 16 bits, a Softmax over {width:,} values gives no share above {amount(most)}",
                "take the Softmax after the model",
                deny=self.on_device(carriers),
                depends_on_scheme=True,
                witness=(shares, most),
            )

    def index(self, node: Node) -> Iterator[Hazard]:
        """Find an ArgMax with more positions than its output can count."""
        if node not in self.network.nodes:
            return
        count, bits = node.inputs[0].dim(node.get("axis")), self.network.bits(node.outputs[0])
        if node.op in self.network.rules.narrow_indices and count > 2**bits:
            yield Hazard(
                "index",
                [node],
                f"{node.op} picks one of {count:,} positions, but its index has {bits} bits and "
                f"wraps at {2**bits:,}",
                f"take the {node.op} after the model",
                deny=[node],
                witness=(node.outputs[0], 2**bits),
            )

    def fraction(self, node: Node) -> Iterator[Hazard]:
        """Find an op that needs the fraction of a value which is held in whole steps."""
        data = node.inputs[0]
        if data.fixed or not self.network.holds(data):
            return
        size = self.sizes[data].value
        if (step := self.step(data, size)) >= _COARSE_FOR_FRACTIONS:
            yield Hazard(
                "fraction",
                [node],
                f"{node.op} reads values of about {amount(size)} at a step of about "
                f"{amount(step)}, which is too coarse for it",
                f"compute the {node.op} outside the model",
                deny=self.on_device({node, *node.producers}),
            )

    def offset(self, node: Node) -> Iterator[Hazard]:
        """Find a constant offset that dwarfs the signal to which it is added."""
        constant, total = constant_operand(node), node.outputs[0]
        layer = self.network.making(total)
        if constant is None or layer is None or layer.nodes[-1] is not node:
            return
        if any(reader.op == "Softmax" for reader, _ in readers(total, _PASS_ON)):
            return  # That is a mask.
        offset = self.sizes[constant].value
        is_narrow = self.has_narrow_shift(layer)
        if not is_narrow and self.step(total, offset) < _COARSE_FOR_FRACTIONS:
            return
        signal = self.sizes[next(tensor for tensor in node.inputs if tensor is not constant)]
        if signal.is_raw:
            return
        if self.step(total, offset) >= max(2 * signal.value, _COARSE_FOR_FRACTIONS):
            effect = "which then fall within one step"
        elif is_narrow and offset >= _LARGE_SHIFT * max(signal.value, 1):
            effect = "but the device can add only about twice their peak"
        else:
            return
        yield Hazard(
            "offset",
            [node],
            f"{node.op} puts an offset of {amount(offset)} on values of about "
            f"{amount(signal.value)}, {effect}",
            "apply the offset after the model, or leave it out",
            deny=[node] if total.is_output else [],
            widen=[total],
        )

    def has_narrow_shift(self, layer: FusedLayer) -> bool:
        """Tell whether a layer only scales and shifts, and has few bits for the shift."""
        network = self.network
        if not network.rules.narrow_shifts or network.has_stored_scales:
            return False
        return network.weight_bits(layer) < WIDE_BITS and bool(affine_steps(layer))

    def steep_function(self, node: Node) -> Iterator[Hazard]:
        """Find a Log or a Pow that magnifies the rounding of small values. The data decides."""
        data = node.inputs[0]
        if data.fixed or not self.network.holds(data):
            return
        if node.op == "Pow":
            is_steep = (scalar(node.inputs[1]) or 0) >= _HIGH_POWER and node in self.network.nodes
        else:
            guard = made_by(data, "Add")
            epsilon = scalar(constant_operand(guard)) if guard else None
            is_steep = epsilon is not None and 0 <= epsilon < _SMALL_EPSILON
        if is_steep:
            yield Hazard(
                "steep-function",
                [node],
                f"{node.op} spans many orders of magnitude, and one step may not serve them all",
                f"compute the {node.op} outside the model",
                "note",
            )


def _carry_on(node: Node) -> list[Node]:
    """List the readers that keep all of a node's values together in one tensor."""
    if node.op in ("Slice", "Split", "Gather"):  # These part the values again.
        return []
    return [reader for reader in node.consumers if reader.op in _PASS_ON or reader.op == "Concat"]


_FINDERS: dict[str, list[Callable[[_Finder, Node], Iterator[Hazard]]]] = {
    "Concat": [_Finder.join],
    "Softmax": [_Finder.mask, _Finder.wide_softmax, _Finder.capped_softmax],
    **{op: [_Finder.index] for op in ("ArgMax", "ArgMin")},
    **{op: [_Finder.fraction] for op in ("Sin", "Cos", "Floor")},
    **{op: [_Finder.offset] for op in ("Add", "Sub")},
    **{op: [_Finder.steep_function] for op in ("Log", "Pow")},
}
