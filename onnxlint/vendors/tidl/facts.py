"""The facts that TIDL's code reads from its profiles."""

from typing import Literal

from msgspec import Struct

from onnxlint.targets.facts import Fact, Facts, Size

PartitionStep = Literal[
    "breadth-first", "keep-largest", "evict-lone-no-ops", "evict-scalars", "split-by-tensors"
]
PatternName = Literal[
    "shuffle",
    "patch-merging",
    "gelu",
    "layer-norm",
    "inverse-sigmoid",
    "pillar-scatter",
    "deformable-grid",
    "weighted-sum",
]
FaultName = Literal[
    "constant-node", "constant-move", "constant-operands", "constant-arithmetic", "integer-data",
    "boundary-type", "qdq-split", "layernorm-opset18", "layernorm-no-bias", "too-many-operands",
    "shared-sigmoid", "shared-mean", "shared-slice", "shared-flatten", "pad-columns", "integer-sum",
    "reduce-pair", "reduce-then-channels", "prefold-grouped", "prefold-grouped-scalar",
    "prefold-padded", "div-constant-first", "sub-constant-first", "conv-begin-pad",
    "conv-end-pad", "channel-scale-padded", "pad-then-global-pool", "pool-shift",
    "pool-extra-window", "column-as-row", "vector-operand", "single-value-as-column",
    "split-outer-axis", "clip-uneven", "deconv-output-padding", "batch-of-vectors",
    "patch-conv-no-bias", "scatter-before-reshape", "reduce-then-norm", "flatten-after-reshape",
    "conv-stride-shift", "pad-overwrites-pads", "pad-then-conv", "conv-2x2-padded",
    "patch-conv-activation", "average-pool-border", "pad-then-max-pool", "pad-shifts-max-pool",
    "split-glu", "relu-replaces-layer", "no-op-drops-activation", "layernorm-other-axis",
    "pow-operand", "slice-outer-axis", "pooled-conv-shape", "resize-in-steps",
    "resize-align-corners", "softmax-old-axis", "norm-after-unsigned", "clip-open",
    "shared-member", "layernorm-look-alike", "gelu-look-alike", "norm-margin", "concat-outer-axes",
    "block-as-batch", "large-batch", "topk-indices-leave", "topk-arithmetic", "softmax-pair",
    "gelu-old-firmware", "softmax-after-average", "softmax-as-row", "unsigned-gemm",
    "unsigned-matmul",
]  # fmt: skip


class Fault(Struct, rename="kebab", forbid_unknown_fields=True):
    """Something that goes wrong after TIDL has accepted the nodes."""

    effect: Literal["fails", "wrong"]
    message: str
    help: str
    code: str
    """The place in TI's source that causes it."""
    present_in: list[str]
    """The releases on which it was measured, or whose source has the cause."""
    absent_in: list[str] = []
    """The releases that are known not to have it. On all others it is unknown."""
    absent_on: list[str] = []
    """The chips that are known not to have it, as the fact `soc` names them."""
    limited: bool = False
    """Whether only the border of a map is wrong, or only TI's reference kernel."""
    at_border: bool = False
    """Whether it comes from where a subgraph ends, so that a deny list cures it at little cost."""


PatternRule = Literal[
    "axes-as-inputs", "no-inner-outputs", "patch-axes-from-end", "gelu-halved-first"
]


class RecordSizes(Struct):
    """The sizes of the memory records that do not depend on the model."""

    handle: Size
    creation: Size
    l1: Size
    layers: Size
    reference: Size
    traces: Size
    reserve: Size


class RecordGrowth(Struct, rename="kebab"):
    """The bytes that records 5 (parameters), 10 (structures) and 13 (network) take."""

    parameters_per_layer: int
    parameters_per_channel: int
    """This one counts elements, so it doubles at 16 bits."""
    structures: int
    structures_per_layer: int
    network: int
    network_per_layer: int
    network_per_bias: int


class TidlFacts(Facts, kw_only=True):
    """The facts of a profile whose vendor is `tidl`."""

    max_nodes: Fact[int]
    """The most nodes in one subgraph."""
    max_qdq_nodes: Fact[int]
    """The most nodes in one subgraph of a model that is already quantised."""
    max_inputs: Fact[int]
    """The most tensors that may enter one subgraph."""
    max_outputs: Fact[int]
    """The most tensors that may leave one subgraph."""
    input_types: Fact[list[str]]
    """The types that a tensor may have where it enters a subgraph."""
    old_runtime: Fact[bool]
    """Whether the release has ONNX Runtime 1.15 and ONNX 1.14 or older, which infer less."""
    copies_dequantizers: Fact[bool]
    """Whether ONNX Runtime gives each reader its own DequantizeLinear even with no optimisation."""
    absent_optimisers: Fact[list[str]]
    """The passes of today's ONNX Runtime that the release's own lacks."""
    dynamic_ops: Fact[list[str]]
    """The ops that TIDL takes even with a dynamic shape."""
    no_ops: Fact[list[str]]
    """The ops that compute nothing, so that they make no subgraph by themselves."""
    partition_steps: Fact[list[PartitionStep]]
    """The optional steps that the release's partitioner has."""
    patterns: Fact[list[PatternName]]
    """The groups of nodes that the importer fuses into one layer."""
    pattern_rules: Fact[list[PatternRule]]
    """The optional rules by which the release matches its patterns."""
    pixel_shuffle_blocks: Fact[list[int]]
    """The block sizes at which a written-out pixel shuffle is fused."""
    cores: Fact[int]
    """The number of C7x cores in the SoC."""
    records: Fact[RecordSizes]
    """The sizes of the memory records that do not depend on the model."""
    record_growth: Fact[RecordGrowth]
    """How the persistent memory records grow with a subgraph's layers."""
    faults: Fact[dict[FaultName, Fault]]
    """What fails to compile or computes wrongly, by the name of its condition."""
    max_concat_inputs: Fact[int]
    """The most inputs that the importer has room for in one layer."""
    max_split_outputs: Fact[int]
    """The most outputs that the importer has room for in one layer."""
    max_batch: Fact[int]
    """The largest batch that the importer moves to the axis on which its kernels expect it."""
    soc: Fact[str] | None = None
    """The name under which a fault's `absent-on` lists this chip."""
    max_layers: Fact[int] | None = None
    """The most layers in one compiled subgraph, or 0 where that is unknown."""
    reserve_overhead: Fact[int] | None = None
    """The bytes that the allocator adds to the scratch reserve."""
    traced_maps: Fact[int] | None = None
    """The size of the trace buffer, as a multiple of the largest feature map."""
    layer_norm_aborts: Fact[bool] | None = None
    """Whether the importer may abort on a written-out layer norm whose axes are inputs."""
    hang: Fact[str] | None = None
    """A warning to give for every offloaded model, where the SoC is known to hang."""
