"""Estimate what each subgraph asks of the C7x's heaps, as far as a graph can tell."""

from typing import Literal

from msgspec import Struct

from onnxlint.analysis import lifetimes
from onnxlint.analysis.reach import leaves
from onnxlint.errors import UnknownError
from onnxlint.model.graph import Node, Tensor
from onnxlint.results import Memory, Pool
from onnxlint.targets.target import Target
from onnxlint.util.format import parse_size
from onnxlint.vendors.placement import MemoryPlan, Placement
from onnxlint.vendors.tidl.details import details_of
from onnxlint.vendors.tidl.facts import TidlFacts
from onnxlint.vendors.tidl.layer import CHANNEL_AXIS, QUANTISERS, TidlLayer
from onnxlint.vendors.tidl.layers import TidlLayers, layers_of
from onnxlint.vendors.tidl.operands import stored

WIDE_FEATURES = "advanced_options:output_feature_16bit_names_list"
WIDE_WEIGHTS = "advanced_options:params_16bit_names_list"
_WITH_KERNEL = ("conv", "deconv", "gemm")
_RUN_AS_BATCH_NORM = ("affine", "activation")


class _Network(Struct):
    """The sums over a subgraph's layers from which records 5, 10 and 13 follow."""

    layers: int
    weight_bytes: int = 0
    """The weights that layers keep as their own, which leaves out those of `constant_bytes`."""
    constant_bytes: int = 0
    biases: int = 0
    channel_bytes: int = 0
    """One element for each output channel of a convolution or a BatchNorm layer."""


class _Needs(Struct):
    """The bytes that one subgraph needs."""

    weights: int
    peak: lifetimes.Peak
    largest_feature_map: int
    shared_buffers: int
    """The inputs and outputs, which the CPU shares."""
    network: _Network


class _Record(Struct):
    """One of the 16 memory records that TIDL allocates for each subgraph."""

    title: str
    size: int | None = None
    """None where only TI's closed compiler knows it."""
    estimate: bool = True
    heap: Literal["persistent", "scratch"] | None = None
    """The heap whose total includes this record, if one does."""


def feature_bytes(tensor: Tensor, target: Target) -> int:
    """Return the size of a feature map once TIDL has quantised it."""
    if tensor.dtype in ("int32", "int64"):  # Indices are not quantised, but cut to 32 bits.
        return 4 * tensor.size
    return _element_bytes(tensor.name, WIDE_FEATURES, target) * tensor.size


def _element_bytes(name: str, wide_list: str, target: Target) -> int:
    """Return the width of `tensor_bits`, or 16 bits at least if `wide_list` has this name."""
    least_bits = 16 if name in target.options[wide_list] else 8
    return max(int(target.options["tensor_bits"]), least_bits) // 8


def plan_memory(placement: Placement, target: Target) -> MemoryPlan:
    """Estimate the weights, the peak of feature maps, and the use of each heap."""
    memory = Memory(scratch_budget=target.budget("scratch"))
    plan = MemoryPlan(memory)
    if not placement.subgraphs:
        memory.weights = memory.scratch = memory.total = 0
        return plan
    resolved, replaced = placement.graph.resolved.nodes, details_of(placement).replaced
    needs = []
    for subgraph, layers in zip(placement.subgraphs, layers_of(placement, target), strict=True):
        nodes = [resolved[node.index] for node in subgraph if node not in replaced]
        try:
            need = _needs(nodes, layers, target)
        except UnknownError as error:
            return MemoryPlan(memory, unknown=str(error))
        needs.append(need)
        plan.subgraphs.append((need.weights, need.peak.bytes))
        for node, live_bytes in zip(nodes, need.peak.live_bytes, strict=False):
            plan.live_bytes[node.index] = live_bytes

    busiest = max(needs, key=lambda need: need.peak.bytes)
    memory.weights = sum(need.weights for need in needs)
    memory.scratch = busiest.peak.bytes
    memory.total = memory.weights + memory.scratch
    memory.peak_tensors = [tensor.name for tensor in busiest.peak.tensors]
    records = _records(busiest, target)
    memory.records = [
        Pool(f"{number}: {record.title}", record.size, estimate=record.estimate)
        for number, record in enumerate(records)
    ]
    used = {
        "persistent": sum(_bytes_in("persistent", _records(need, target)) for need in needs),
        "scratch": _bytes_in("scratch", records),  # Subgraphs run in turn, and so share it.
        "shared": sum(need.shared_buffers for need in needs),
        "l3": min(memory.scratch, target.budget("l3")),  # What does not fit goes to DDR.
    }
    memory.pools = [Pool(name, size, target.budget(name)) for name, size in used.items()]
    return plan


def _bytes_in(heap: str, records: list[_Record]) -> int:
    return sum(record.size or 0 for record in records if record.heap == heap)


def _needs(nodes: list[Node], layers: TidlLayers, target: Target) -> _Needs:
    def size_of(tensor: Tensor) -> int:
        return 0 if stored(tensor) else feature_bytes(tensor, target)

    inside = set(nodes)
    features = [tensor for tensor in lifetimes.lifetimes(nodes) if not stored(tensor)]
    crossing = [t for t in features if t.producer not in inside or leaves(t, inside)]
    return _Needs(
        weights=_weight_bytes(nodes, target),
        peak=lifetimes.peak(nodes, size_of),
        largest_feature_map=max(map(size_of, features), default=0),
        shared_buffers=sum(map(size_of, crossing)),
        network=_network(layers, target),
    )


def _network(layers: TidlLayers, target: Target) -> _Network:
    network = _Network(layers.total)
    for layer in layers:
        element_bytes = _element_bytes(layer.main.outputs[0].name, WIDE_WEIGHTS, target)
        network.constant_bytes += element_bytes * sum(layer.constant_layers)
        if layer.constant_layers:
            continue
        if layer.role in _WITH_KERNEL and len(layer.main.inputs) > 1:
            network.weight_bytes += element_bytes * layer.main.inputs[1].size
        elif layer.role in _RUN_AS_BATCH_NORM:
            network.weight_bytes += element_bytes * _channels(layer)
        else:
            continue
        network.biases += _channels(layer)
        if layer.role != "gemm":
            network.channel_bytes += element_bytes * _channels(layer)
    return network


def _channels(layer: TidlLayer) -> int:
    """Count the output channels of a layer, each of which has a bias."""
    output = layer.main.outputs[0]
    if layer.role == "gemm":
        return output.dim(-1)
    return output.dim(CHANNEL_AXIS) if output.rank >= -CHANNEL_AXIS else 1


def _weight_bytes(nodes: list[Node], target: Target) -> int:
    """Add up the quantised weights. A shared weight counts once, at its widest."""
    sizes: dict[Tensor, int] = {}
    for node in nodes:
        if node.op in QUANTISERS:
            continue
        element_bytes = _element_bytes(node.outputs[0].name, WIDE_WEIGHTS, target)
        for tensor in node.inputs:
            # Integer constants are shapes and axes, not weights.
            may_be_float = not tensor.dtype or tensor.dtype.startswith("float")
            if may_be_float and (weight := stored(tensor)):
                sizes[weight] = max(sizes.get(weight, 0), element_bytes * weight.size)
    return sum(sizes.values())


def _records(need: _Needs, target: Target) -> list[_Record]:
    """List a subgraph's memory records as they are on the device, in TI's order."""
    facts = TidlFacts.of(target)
    fixed, growth, network = facts.records.value, facts.record_growth.value, need.network
    parameters = (
        parse_size(fixed.layers)
        + growth.parameters_per_layer * network.layers
        + growth.parameters_per_channel * network.channel_bytes
        + network.constant_bytes
    )
    structures = growth.structures + growth.structures_per_layer * network.layers
    network_copy = (
        growth.network
        + growth.network_per_layer * network.layers
        + growth.network_per_bias * network.biases
        + network.weight_bytes
        + network.constant_bytes
    )
    traces = facts.traced_maps.value * need.largest_feature_map if facts.traced_maps else 0
    reserve = parse_size(fixed.reserve)
    if facts.reserve_overhead:
        reserve += facts.reserve_overhead.value
    # Multi-core SoCs keep feature maps in a second heap, apart from the reserve.
    is_single_core = facts.cores.value == 1
    return [
        _Record("instance handle", parse_size(fixed.handle), heap="persistent"),
        _Record("creation parameters", parse_size(fixed.creation), heap="persistent"),
        _Record("L1", parse_size(fixed.l1), estimate=False),
        _Record("L2", target.budget("l2"), estimate=False),
        _Record("L3", target.budget("l3"), estimate=False),
        _Record("layer parameters", parameters, heap="persistent"),
        _Record("scratch data"),
        _Record("feature maps in DDR", need.peak.bytes, heap="scratch"),
        _Record("reference kernels", parse_size(fixed.reference), estimate=False, heap="scratch"),
        _Record(
            "reference input, output and traces",
            parse_size(fixed.traces) + traces,
            estimate=traces > 0,
            heap="scratch",
        ),
        _Record("per-layer structures", structures, heap="persistent"),
        _Record(
            "scratch reserve", reserve, estimate=False, heap="scratch" if is_single_core else None
        ),
        _Record("pre-emption context"),
        _Record("copy of the network", network_copy, heap="persistent"),
        _Record("multi-core synchronisation"),
        _Record("network compiler's data"),
    ]
