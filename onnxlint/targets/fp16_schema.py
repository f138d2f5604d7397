"""The `[fp16]` table of a profile; docs/fp16.md is its manual."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from onnxlint.results import Severity

Measure = Literal[
    "output", "square", "sum-of-squares", "partial-sum", "sum-of-exponentials", "whole-number-sum"
]
"""All but `output` lie inside a kernel, where emulation cannot follow."""
Condition = Literal["always", "several-taps", "offset-on-last-axis", "feeds-softmax", "squares"]
Pattern = Literal["written-out-norm", "guarded-division", "summed-exp", "range"]
Beyond = Literal["infinity", "largest", "zero"]
"""What a value past a limit becomes."""


class _Strict(Struct, forbid_unknown_fields=True, rename="kebab", kw_only=True):
    pass


class Fp16Limit(_Strict, kw_only=True):
    ops: list[str] = []
    on: Measure = "output"
    only: Condition = "always"
    max: Annotated[float, Meta(gt=0)] = 65504
    becomes: Beyond = "infinity"
    severity: Severity = "error"
    """The most that a finding can be."""
    help: str = ""
    source: str
    off: bool = False


class MaskRule(_Strict, kw_only=True):
    forms: list[Literal["product", "selection"]]
    severity: Severity
    consequence: str
    source: str


class Fp16Rules(_Strict, kw_only=True):
    source: str
    large_constants: Literal["infinity", "largest"] = "largest"
    nan_is_zero: bool = False
    keeps_fp32: list[Pattern] = []
    symptom: str = ""
    """What the device may log when it overflows."""
    masks: MaskRule | None = None
    limits: dict[str, Fp16Limit] = {}
