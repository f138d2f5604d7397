"""An attention mask uses -1e4 in place of a value beyond FP16."""

import numpy as np

from onnxlint.analysis.fp16.hazards import large_masks
from onnxlint.analysis.fp16.masks import SMALLEST_MASK
from onnxlint.model.weights import Array
from onnxlint.results import Finding
from onnxlint.rewrites.expression import Value, derived, like, op
from onnxlint.rewrites.patch import Edit, patch_of
from onnxlint.rules.context import Context
from onnxlint.rules.fp16._survey import survey_of


def cures(context: Context, finding: Finding) -> bool:
    return edit(context) is not None


def edit(context: Context) -> Edit | None:
    found = survey_of(context)
    masks = large_masks(found.anatomy, found.numerics) if found else ()
    patches = []
    for node, operand in {mask.node: mask.operand for mask in masks}.items():
        softer: Value = op("Clip", operand, min=-SMALLEST_MASK, max=SMALLEST_MASK)
        if operand.stored or operand.known is not None:
            softer = derived(operand, operand.dims, _clipped)
        operands = [softer if tensor is operand else tensor for tensor in node.operands]
        patch = patch_of([node], {node.outputs[0]: like(node, *operands)}, operand.dtype)
        patches.append(patch)
    return Edit(patches) if patches else None


def _clipped(value: Array) -> Array:
    return np.asarray(value.clip(-SMALLEST_MASK, SMALLEST_MASK))
