"""The facts that OpenVINO's code reads from its profiles."""

import dataclasses
from typing import Annotated, Literal

from msgspec import Meta, structs

from onnxlint.targets.facts import Fact, Facts
from onnxlint.targets.target import Target, load_target

Positive = Annotated[int, Meta(gt=0)]
PluginGate = Literal["query", "compile", "static-model", "dynamic-model"]
_OPTIONAL = frozenset({
    "channel-block", "data-dependent-ops", "dynamic-path-ops", "dynamic-path-recurrent-ops",
    "fewest-blocked-convolutions", "float4-per-word", "highest-static-rank", "image-channels",
    "int64-bound-ops", "pool-extension-cured-in", "provider-small-model", "rescued-by-auto",
    "rescued-by-hetero", "shaped-by-operands",
})  # fmt: skip
"""Format 1 does not require these. A profile without one gets the value of `intel-igpu`."""


class OpenVinoFacts(Facts, kw_only=True):
    """The facts of a profile whose vendor is `openvino`."""

    first_release: Fact[str]
    """The first release of OpenVINO that supports this GPU, or empty if all do."""
    ram_share: Fact[float]
    """The share of the RAM that the driver offers as global memory, before the reserve."""
    ram_reserve: Fact[int | float]
    """The bytes that the driver keeps back from that share."""
    buffer_share: Fact[float]
    """The share of the global memory that one buffer may take."""
    buffer_cap: Fact[int]
    """The most bytes in one buffer, or 0 if only the share limits it."""
    wsl_buffer_cap: Fact[int]
    """The most bytes in one buffer under WSL2."""
    has_large_allocations: Fact[bool] | None = None
    """Whether the plugin has the property `GPU_ENABLE_LARGE_ALLOCATIONS`."""
    in_order_queue: Fact[bool]
    """Whether the plugin runs its kernels in order, which changes how buffers are reused."""
    smallest_fused_head: Fact[int]
    """The smallest head size at which attention runs as one kernel."""
    largest_fused_head: Fact[int]
    """The largest head size at which attention runs as one kernel, or 0 if it never does."""
    fused_head_multiple: Fact[Positive] | None = None
    """What a head size must be a multiple of to be fused. By default any size is."""
    dynamic_shapes: Fact[str]
    """What dynamic inputs cost, as the end of a note. If it is empty, no note is given."""
    rms_takes_dynamic_path: Fact[bool]
    """Whether a written-out RMS norm moves the model to the plugin's dynamic shape inference."""
    highest_static_rank: Fact[int]
    """The highest rank that the plugin's static shape inference holds."""
    dynamic_path_ops: Fact[list[str]]
    """The ops that always move a model to the dynamic shape inference."""
    dynamic_path_recurrent_ops: Fact[list[str]]
    """The ops that do so if they run several steps. A GRU also needs `linear_before_reset`."""
    data_dependent_ops: Fact[list[str]]
    """The ops whose output shape depends on their input's values, and so is dynamic."""
    shaped_by_operands: Fact[list[str]]
    """The ops whose output shape is dynamic unless all inputs after the first are constant."""
    rescued_by_hetero: Fact[list[PluginGate]]
    """The gates whose refused nodes HETERO moves to the CPU."""
    rescued_by_auto: Fact[list[PluginGate]]
    """The gates at whose refusal AUTO moves the whole model to the CPU."""
    channel_block: Fact[Positive]
    """The number of channels in one block of the blocked layout."""
    fewest_blocked_convolutions: Fact[int]
    """The fewest convolutions with which a network gets the blocked layout."""
    image_channels: Fact[int]
    """The most input channels with which a convolution reads planar data and writes blocks."""
    float4_per_word: Fact[Positive]
    """The number of float4 elements that the plugin writes at a time."""
    int64_bound_ops: Fact[list[str]]
    """The ops in which a huge constant means "no bound", and still does as an int32."""
    never_folded: Fact[list[str]]
    """The ops that reach the plugin even when all their inputs are constant."""
    fail_before_periodic: Fact[list[str]] | None = None
    """The ops that fail to compile in FP16 if a Sin or a Cos depends on their float32 result."""
    op_list_from: Fact[str] | None = None
    """The later release whose ops this one is given. No model is then known to run."""
    pool_extension: Fact[str]
    """The OpenCL extension that pooling needs and old drivers lack, or empty if there is none."""
    pool_extension_cured_in: Fact[str]
    """The first release whose pooling does without that extension."""
    provider_is_plugin: Fact[bool] | None = None
    """Whether ONNX Runtime's provider is onnxruntime-ep-openvino, which partitions more simply."""
    provider_small_model: Fact[int]
    """The most nodes in a model that ONNX Runtime's provider counts as small."""
    provider_not_alone: Fact[list[str]]
    """The ops that, as the first node of a small model, keep all of it on ONNX Runtime's CPU."""
    provider_functions: Fact[list[str]]
    """The ops that ONNX Runtime expands after partitioning, each into a subgraph of its own."""

    @property
    def has_plugin_provider(self) -> bool:
        return self.provider_is_plugin is not None and self.provider_is_plugin.value

    @classmethod
    def of(cls, target: Target) -> "OpenVinoFacts":
        """Return the target's facts, with built-in values for the optional ones that it lacks."""
        if cls not in target.memo and not _OPTIONAL.issubset(target.profile.facts):
            target.memo[cls] = super().of(_with_optional_facts(target))
        return super().of(target)


def _with_optional_facts(target: Target) -> Target:
    built_in, own = load_target("intel-igpu").profile, target.profile
    optional = {name: built_in.facts[name] for name in _OPTIONAL}
    profile = structs.replace(
        own, facts=optional | own.facts, sources=built_in.sources | own.sources
    )
    return dataclasses.replace(target, profile=profile, memo={})
