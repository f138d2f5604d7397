"""The figures behind a profile's latency estimate. Their docstrings are their manual."""

from typing import Annotated

from msgspec import Meta, Struct

_Rate = Annotated[float, Meta(ge=1e-6)]
_Count = Annotated[int, Meta(gt=0)]
_Spread = Annotated[float, Meta(ge=1)]


class Chip(Struct, rename="kebab", forbid_unknown_fields=True, kw_only=True):
    """An accelerator's peak rates, and the shape of the work that reaches them."""

    name: str
    """What the result calls it."""
    timed: bool = False
    """Whether published times of this very chip stand behind `costs`."""
    ghz: _Rate
    """Its clock."""
    units: _Count = 1
    """The number of execution units. The option `execution_units` replaces it."""
    macs_per_cycle: _Rate
    """The peak of one unit."""
    depthwise_macs_per_cycle: _Rate | None = None
    """The peak of one unit on a depthwise convolution, if that is lower."""
    gigabytes_per_second: _Rate
    """The bandwidth of main memory."""
    element_bytes: _Rate
    """The size of one value."""
    input_block: _Count = 1
    """What a dense layer's input channels are padded to. Four or fewer are not padded."""
    output_block: _Count = 1
    """The same for its output channels."""
    position_block: _Count = 1
    """The same for its positions."""
    on_chip_bytes: Annotated[int, Meta(ge=0)] = 0
    """The largest tensor that stays out of main memory."""
    on_chip_budget: str = ""
    """In place of that, a `memory` table, of which a tensor may take half."""
    free_ops: list[str] = []
    """The ops that work in place, and so take no time."""
    fuses_residuals: bool = False
    """Whether a dense layer also adds or multiplies a second tensor of its output's shape."""


class Costs(Struct, rename="kebab", forbid_unknown_fields=True, kw_only=True):
    """The constants of the cost function. A factor of 2 is twice the time at the chip's peak."""

    call_ms: float = 0
    """The time of one call, whatever the model."""
    layer_ms: float = 0
    """The time of one fused layer, whatever its size."""
    dense: float = 1
    """The factor for multiply-accumulates."""
    depthwise: float = 1
    """The factor for those of a depthwise convolution."""
    memory: float = 1
    """The factor for weights, and for data that does not stay on the chip."""
    elementwise: float = 0
    """A further factor for the data of layers that have no multiply-accumulates."""
    spread: _Spread = 2
    """The range runs from the estimate divided by this to the estimate times this."""
    scaled_spread: _Spread = 3
    """The same for a chip, or a kind of model, of which no times were published."""
    untimed_ops: list[str] = []
    """The ops that the timed models had little or nothing of."""
    leaves_out: list[str] = []
    """Phrases that say what the estimate does not count."""
    no_estimate: str = ""
    """Why there is no estimate, under options at which these constants do not hold."""


class Cpu(Struct, rename="kebab", forbid_unknown_fields=True, kw_only=True):
    """The rates that the CPU really reaches, at four bytes an element."""

    name: str
    """What the result calls it."""
    ms_per_gmac: float
    """The time of a billion multiply-accumulates."""
    ms_per_megabyte: float
    """The time of a megabyte of a layer's input and output."""
    spread: _Spread = 2
    """The factor of its range."""
