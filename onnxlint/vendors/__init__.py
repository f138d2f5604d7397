"""What data cannot say about a toolchain: its patterns, its partitioner and its memory model."""

import importlib
from dataclasses import replace
from typing import Protocol, cast

from onnxlint.model.model import Model
from onnxlint.targets.reason import Reason
from onnxlint.targets.target import Target
from onnxlint.vendors.placement import MemoryPlan, Placement


class Vendor(Protocol):
    """A package beside this file, named as a profile's `vendor`."""

    def place(self, model: Model, target: Target) -> Placement:
        """Also called for what-ifs on other releases and shapes, so it does no more than this."""

    def plan_memory(self, placement: Placement, target: Target) -> MemoryPlan: ...


def vendor_of(target: Target) -> Vendor:
    return cast(Vendor, importlib.import_module(f"{__name__}.{target.profile.vendor}"))


def place(model: Model, target: Target) -> Placement:
    placement = vendor_of(target).place(model, target)
    if not model.missing_data or model.dynamic_inputs:
        return placement

    def doubted(reason: Reason) -> Reason:
        """The missing file may hold the very operand that would give the shape."""
        return replace(reason, certain=False) if reason.rule == "dynamic-shape" else reason

    reasons = {node: list(map(doubted, own)) for node, own in placement.reasons.items()}
    return replace(placement, reasons=reasons)
