"""Work out how long one fused layer takes. This is the cost function of every target."""

from typing import NamedTuple

from msgspec import Struct

from onnxlint.analysis.compute import macs_of
from onnxlint.analysis.layers import CONVOLUTIONS, FusedLayer, Layers
from onnxlint.errors import UnknownError
from onnxlint.model.graph import Node
from onnxlint.targets.speed import Chip, Costs, Cpu
from onnxlint.util.format import percent, size

_READ_ONLY_THEIR_OUTPUT = ("Slice", "Gather", "GatherElements", "GatherND")
_IMAGE_CHANNELS = 4
"""A convolution with so few input channels has kernels of its own, which do not pad them."""
_CPU_ELEMENT_BYTES = 4
_POOR_FILL = 0.6


class Work(NamedTuple):
    """What a layer has to do on any device. Data is counted in elements."""

    layer: FusedLayer
    macs: int
    read: int
    written: int
    weights: int
    is_residual: bool
    """Whether it combines two tensors of one shape, of which a dense layer makes one."""


class Terms(NamedTuple):
    """What the constants of `Costs` multiply. All but `layers` are milliseconds at peak rates."""

    layers: float = 0
    dense: float = 0
    depthwise: float = 0
    weights: float = 0
    spilled: float = 0
    elementwise: float = 0


def work_of(layer: FusedLayer, layers: Layers[FusedLayer]) -> Work:
    """Measure a layer. Raises UnknownError if one of its sizes is dynamic."""
    main = layer.main
    if layer.kind == "reshape":
        return Work(layer, 0, 0, 0, 0, is_residual=False)
    macs = macs_of(main)
    if macs is None:
        raise UnknownError(f"how much {main.name!r} computes is known only as it runs")
    inputs = layer.inputs
    written = sum(tensor.size for tensor in layer.outputs)
    read = written if main.op in _READ_ONLY_THEIR_OUTPUT else sum(tensor.size for tensor in inputs)
    weights = 0 if layer.kind == "move" else sum(tensor.size for tensor in layer.constants)
    is_residual = False
    if layer.kind == "elementwise" and len(inputs) == 2 and inputs[0].shape == inputs[1].shape:
        is_residual = any(maker and maker.kind == "dense" for maker in map(layers.making, inputs))
    return Work(layer, macs, read, written, weights, is_residual)


def cpu_terms(work: Work) -> tuple[float, float]:
    """Return the GMACs and the megabytes of data that the rates of a `Cpu` multiply."""
    return work.macs / 1e9, _CPU_ELEMENT_BYTES * (work.read + work.written) / 1e6


def cpu_ms(work: Work, cpu: Cpu) -> float:
    """Return the time of a layer on the CPU."""
    gmacs, megabytes = cpu_terms(work)
    return gmacs * cpu.ms_per_gmac + megabytes * cpu.ms_per_megabyte


class Accelerator(Struct, frozen=True):
    """A chip as the options set it up, with the constants that were fitted for its kind."""

    chip: Chip
    costs: Costs

    def ms(self, work: Work) -> float:
        """Return the time of a layer on this chip."""
        return sum(self._priced(self.terms(work)))

    def terms(self, work: Work) -> Terms:
        """Work out what a layer would take at the chip's peak rates."""
        chip, layer = self.chip, work.layer
        if layer.kind == "reshape":
            return Terms()
        ms_per_element = chip.element_bytes / (chip.gigabytes_per_second * 1e6)
        weights = work.weights * ms_per_element
        if layer.main.op in chip.free_ops or (chip.fuses_residuals and work.is_residual):
            return Terms(weights=weights)

        data = (work.read + work.written) * ms_per_element
        fits = max(work.read, work.written) * chip.element_bytes <= chip.on_chip_bytes
        spilled = 0 if fits else data
        if not work.macs:
            return Terms(layer.count, 0, 0, weights, spilled, data)
        cycles_per_ms = chip.units * chip.ghz * 1e6
        if layer.kind == "depthwise":
            peak = cycles_per_ms * (chip.depthwise_macs_per_cycle or chip.macs_per_cycle)
            return Terms(layer.count, 0, work.macs / peak, weights, spilled)
        peak = cycles_per_ms * chip.macs_per_cycle
        return Terms(layer.count, work.macs / self._fill(layer) / peak, 0, weights, spilled)

    def why_slow(self, work: Work) -> str:
        """Name what takes the most of a layer's time."""
        times, chip = self._priced(self.terms(work)), self.chip
        most = max(times)
        data = size((work.read + work.written) * chip.element_bytes)
        if most == times.dense and (fill := self._fill(work.layer)) < _POOR_FILL:
            return f"its channels and positions fill only {percent(round(fill, 2))} of the lanes"
        if most == times.depthwise and chip.depthwise_macs_per_cycle:
            return "it is depthwise, and so cannot fill the matrix unit"
        if most in (times.dense, times.depthwise):
            return f"it has {work.macs / 1e6:,.1f} million multiply-accumulates"
        if most == times.weights:
            return f"it reads {size(work.weights * chip.element_bytes)} of weights"
        if most == times.spilled and chip.on_chip_bytes:
            return f"its {data} of data spill to main memory"
        if most in (times.spilled, times.elementwise):
            return f"it moves {data} of data"
        return "every layer takes this long to start"

    def _priced(self, terms: Terms) -> Terms:
        costs = self.costs
        return Terms(
            terms.layers * costs.layer_ms,
            terms.dense * costs.dense,
            terms.depthwise * costs.depthwise,
            terms.weights * costs.memory,
            terms.spilled * costs.memory,
            terms.elementwise * costs.elementwise,
        )

    def _fill(self, layer: FusedLayer) -> float:
        """Return the share of a dense layer's multiplications that are not spent on padding."""
        if layer.kind != "dense":
            return 1
        inputs, outputs, positions = _extents(layer.main)
        fill = _filled(outputs, self.chip.output_block)
        fill *= _filled(positions, self.chip.position_block)
        if inputs > _IMAGE_CHANNELS:
            fill *= _filled(inputs, self.chip.input_block)
        return fill


def _extents(node: Node) -> tuple[int, int, int]:
    """Return a dense node's input and output channels in each group, and its output positions."""
    data, output = node.inputs[0], node.outputs[0]
    if node.op in CONVOLUTIONS:
        groups = max(node.attributes.get("group", 1), 1)
        channels = max(output.dim(1), 1)
        return data.dim(1) // groups, channels // groups, output.size // channels
    columns = max(output.dim(-1), 1) if output.rank else 1
    return data.dim(0 if node.attributes.get("transA") else -1), columns, output.size // columns


def _filled(count: int, block: int) -> float:
    """Return the share of whole blocks that so many items take up."""
    return count / (count + -count % block) if count > 0 else 1
