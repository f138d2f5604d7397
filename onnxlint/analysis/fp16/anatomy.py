"""What the FP16 checks know of a model on any target, with nothing executed."""

from dataclasses import dataclass

import numpy as np

from onnxlint.analysis.fp16.constants import Constants, read_constants
from onnxlint.analysis.fp16.divisions import Division, find_divisions
from onnxlint.analysis.fp16.flow import live_tensors
from onnxlint.analysis.fp16.masks import Masks, find_masks
from onnxlint.model.graph import Graph, Tensor
from onnxlint.model.model import Model


@dataclass
class Anatomy:
    graph: Graph
    """The user's own, resolved."""
    live: set[Tensor]
    constants: Constants
    masks: Masks
    divisions: list[Division]


def anatomy_of(model: Model) -> Anatomy:
    def dissect() -> Anatomy:
        graph = model.graph.resolved
        live = live_tensors(graph)
        with np.errstate(all="ignore"):
            constants = read_constants(graph, live)
        masks = find_masks(graph, live, constants.extents)
        return Anatomy(graph, live, constants, masks, list(find_divisions(graph, live)))

    return model.once("fp16 anatomy", dissect)
