"""A profile's tables `fp16` and `int8`. Their docstrings become a part of docs/vendors.md."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from onnxlint.results import Severity

Quantity = Literal[
    "output", "square", "sum-of-squares", "partial-sum", "sum-of-exponentials", "whole-number-sum",
    "box-area",
]  # fmt: skip
"""What an FP16 limit measures. All but `output` lie inside a kernel, out of emulation's sight."""
Condition = Literal[
    "always", "several-taps", "offset-on-last-axis", "feeds-softmax", "squares", "float16-data",
    "wider-data",
]  # fmt: skip
"""The nodes to which an FP16 limit is narrowed."""
Pattern = Literal["written-out-norm", "guarded-division", "summed-exp", "range"]
"""A group of nodes that a toolchain may keep in FP32."""
Beyond = Literal["infinity", "largest", "zero"]
"""What a value past a limit becomes."""


class Fp16Limit(Struct, forbid_unknown_fields=True, rename="kebab", kw_only=True):
    """A value that some ops must not exceed in FP16. Of several on an output, the lowest holds."""

    ops: list[str] = []
    """The ops that it applies to."""
    on: Quantity = "output"
    """The output, or a value inside the kernel: the squares of a norm, a partial sum of a MatMul
    or a Gemm, the sum in a Softmax or a ReduceLogSumExp, or an area in NonMaxSuppression."""
    only: Condition = "always"
    """Narrows it to some nodes. The last two go by the type of the first input."""
    max: Annotated[float, Meta(gt=0)] = 65504
    """The largest magnitude."""
    becomes: Beyond = "infinity"
    """What emulation makes of a larger output."""
    severity: Severity = "error"
    """The most that a finding can be. A value inside a kernel is not emulated, and gets this."""
    help: str = ""
    """The advice of the finding."""
    source: str
    """Where it was published."""
    off: bool = False
    """Turns an inherited limit off."""


class MaskRule(Struct, forbid_unknown_fields=True, rename="kebab", kw_only=True):
    """What the device does with the huge constant of an attention mask."""

    forms: list[Literal["product", "selection"]]
    severity: Severity
    consequence: str
    source: str


class Fp16Rules(Struct, forbid_unknown_fields=True, rename="kebab", kw_only=True):
    """How a device computes in FP16. Extend `generic-fp16`; `profiles/fp16/` has examples."""

    source: str
    """The source of every rule that names none of its own."""
    large_constants: Literal["infinity", "largest"] = "largest"
    """What a constant beyond FP16 becomes."""
    nan_is_zero: bool = False
    """Whether the device turns NaN into 0."""
    keeps_fp32: list[Pattern] = []
    """The groups of nodes that the toolchain keeps in FP32."""
    symptom: str = ""
    """What the device may log when it overflows."""
    masks: MaskRule | None = None
    """The finding for a mask beyond FP16, in the forms `product` and `selection`."""
    limits: dict[str, Fp16Limit] = {}
    """Lower limits for some ops, by name."""


class WeightClipping(Struct, forbid_unknown_fields=True, rename="kebab", kw_only=True):
    """How a toolchain clips a constant whose peak stands out from its other values."""

    above: Annotated[float, Meta(ge=0)] = 0
    """Smaller peaks are left alone. This is the figure at 8 bits."""
    times_median: Annotated[float, Meta(gt=0)] = 16
    """A peak above this many medians is clipped to about that."""
    stretches: bool = False
    """Whether a clipped constant that is no kernel is scaled up to its former range."""
    off: bool = False
    """Turns inherited clipping off."""


class Int8Rules(Struct, forbid_unknown_fields=True, rename="kebab", kw_only=True):
    """How a device computes in integers. `profiles/int8/_tidl.toml` is an example.

    A generic profile is taken to fuse elementwise ops to the layer before them.
    """

    source: str
    """Where the scheme was published."""
    bits: Literal[8, 16] = 8
    """The width of a tensor."""
    steps: Literal["exact", "power-of-two", "shifted"] = "exact"
    """`shifted` is the accumulator's step times a power of two, taken as 1.41 exact steps."""
    zero_points: bool = False
    """Whether activations are asymmetric."""
    without_zero_point: list[str] = []
    """The ops that neither read nor write one, and whose steps are `shifted`. A MatMul with
    weights is never among them. `BatchNormalization` stands for every scale or shift that is not
    folded into a Conv."""
    ranges: Literal["extremes", "mean", "trimmed-mean"] = "extremes"
    """A tensor's range is its extremes, or the mean over the samples of each one's extremes."""
    outliers: Annotated[float, Meta(ge=0, le=0.01)] = 0
    """The share of values that `trimmed-mean` first drops at each end."""
    recalibrations: Annotated[int, Meta(ge=0, le=8)] = 0
    """How often the ranges are taken anew from rounded runs."""
    input_ranges: dict[str, tuple[float, float]] = {}
    """By op, the range to which its input is narrowed for all readers, as `Sigmoid = [-6, 6]`."""
    fixed_softmax_step: bool = False
    """Whether a Softmax always spans 0..1."""
    wide_softmax_steps: Annotated[int, Meta(ge=0)] = 0
    """If set, such a Softmax at 16 bits has this many steps in an even share."""
    weight_scales: Literal["tensor", "channel"] = "tensor"
    """What has one step."""
    weight_clipping: WeightClipping | None = None
    """How a constant with an outlier is clipped."""
    narrow_bias: bool = False
    """Whether a Conv's bias has only twice the bits of its weights, whose step grows to fit it."""
    rounded_bias: bool = False
    """Whether a Conv's biases are rounded to the bits of its weights, with one step."""
    narrow_shifts: bool = False
    """The same for an unfolded shift. At 8 bits it also stops at 258 input steps times the gain."""
    clips_by_saturating: bool = False
    """Whether the bounds of a Conv's Clip widen where its sums are coarser than its output."""
    narrow_indices: list[str] = []
    """The ops whose index has only `bits` bits."""
    change_width: list[str] = []
    """The ops that can read one width and write another. Through all others, 16 bits spread."""
    wide_tensors_option: str = ""
    """The list option that gives 16 bits to a layer's output."""
    wide_weights_option: str = ""
    """The list option that gives 16 bits to a layer's weights."""
    deny_option: str = ""
    """The list option that keeps nodes on the CPU."""
    schemes: list[dict[str, int | str]] = []
    """Sets of options to try as cures."""
    last_resort: dict[str, int | str] = {}
    """The options that give 16 bits throughout."""
