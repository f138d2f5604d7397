"""The graph that TIDL's ONNX Runtime hands to the importer."""

from onnxlint.model.graph import Graph
from onnxlint.model.model import Model
from onnxlint.targets.target import Target


def handed_over(model: Model, target: Target) -> Graph:
    """Raises RuntimeFailedError."""
    if target.options["graph_optimization"] == "disabled":
        return model.graph
    disabled = tuple(target.fact("absent-optimisers"))
    # Later, ReshapeFusion also joins static Reshapes. With static inputs, folding does the rest.
    if disabled and not model.dynamic_inputs:
        disabled += ("ReshapeFusion",)
    return model.optimised(disabled)
