"""Apple's Neural Engine: what reaches Core ML, and then what Core ML can place there."""

from onnxlint.model.model import Model
from onnxlint.targets.target import Target
from onnxlint.vendors.coreml import converter, provider
from onnxlint.vendors.coreml.memory import plan_memory
from onnxlint.vendors.placement import Placement

__all__ = ["place", "plan_memory"]


def place(model: Model, target: Target) -> Placement:
    route = converter if target.options["route"] == "onnx2coreml" else provider
    placement: Placement = route.place(model, target)
    return placement
