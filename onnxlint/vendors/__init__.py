"""What data cannot say about a toolchain: its patterns, its partitioner and its memory model."""

import importlib
from dataclasses import replace

from msgspec import structs

from onnxlint.errors import unknown_name
from onnxlint.model.model import Model
from onnxlint.targets.reason import Reason
from onnxlint.targets.target import Target
from onnxlint.vendors.contract import Vendor
from onnxlint.vendors.placement import Placement

VENDORS = ("tidl", "coreml", "openvino", "generic")
"""Each is a module of this package with a `VENDOR`. A lint imports only the one that it needs."""


def vendor_named(name: str) -> Vendor:
    """Import the vendor that a profile's `vendor` key names."""
    if name not in VENDORS:
        raise unknown_name("vendor", name, VENDORS)
    vendor: Vendor = importlib.import_module(f"{__name__}.{name}").VENDOR
    return vendor


def vendor_of(target: Target) -> Vendor:
    return vendor_named(target.profile.vendor)


def place(model: Model, target: Target) -> Placement:
    """Ask the target's vendor where each node of the model runs."""
    placement = vendor_of(target).place(model, target)
    placement.first_gate = target.profile.first_gate or target.profile.toolchain
    if not model.missing_data or model.dynamic_inputs:
        return placement

    def doubted(reason: Reason) -> Reason:
        """Doubt a dynamic shape, since the missing file may hold the operand that gives it."""
        return structs.replace(reason, certain=False) if reason.rule == "dynamic-shape" else reason

    reasons = {node: list(map(doubted, own)) for node, own in placement.reasons.items()}
    return replace(placement, reasons=reasons)
