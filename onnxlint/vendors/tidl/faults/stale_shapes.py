"""Follow the wrong shapes that TIDL believes in after a ReduceMean or a ReduceSum.

TIDL's first shape pass gives a reduction the shape of its input. A later pass corrects that, but
by then some layers have been rebuilt for the wrong sizes.
"""

import math
from collections.abc import Iterator
from contextlib import suppress

from onnxlint.errors import UnknownError
from onnxlint.model.graph import Node, Tensor
from onnxlint.model.op_sets import RESHAPES
from onnxlint.model.parameters import permutation
from onnxlint.vendors.tidl.faults.failures import sliced_axes
from onnxlint.vendors.tidl.faults.subgraph import Hit, Subgraph
from onnxlint.vendors.tidl.layer import ARITHMETIC, CHANNEL_AXIS, layer_for
from onnxlint.vendors.tidl.operands import variables

_RANK = 6
"""TIDL gives every tensor this many axes, by adding leading ones."""
_IMAGE_RANK = 4
"""A batch norm of any other rank gets a Reshape on each side, with the sizes believed then."""
_REDUCTIONS = ("ReduceMean", "ReduceSum")
_OWN_AXES = {
    "Conv": (-3,),
    "ConvTranspose": (-3,),
    "GlobalAveragePool": (-2, -1),
    "Gemm": (-1,),
    "MatMul": (-1,),
}
"""The axes whose output size an op does not take from its input."""

_Sizes = tuple[int, ...]


def readers_of_stale_shapes(subgraph: Subgraph) -> Iterator[Hit]:
    """Find the nodes that are built for a shape which a reduction has already changed."""
    stale: dict[Tensor, _Sizes] = {}
    for node in subgraph.nodes:
        is_reduction = node.op in _REDUCTIONS and subgraph.layer_of(node).role == "reduce"
        if not is_reduction and stale.keys().isdisjoint(node.inputs):
            continue
        with suppress(UnknownError):  # Where a size is unknown, the trail ends.
            data = variables(node)[0] if variables(node) else node.inputs[0]
            believed = stale.get(data) or _sizes(data)
            has_stale_channels = believed[CHANNEL_AXIS] != _sizes(data)[CHANNEL_AXIS]
            if is_reduction and data in stale:
                yield Hit("reduce-pair", [node])
            elif has_stale_channels and _has_channel_weights(node, subgraph):
                yield Hit("reduce-then-channels", [node])
            elif node.op == "BatchNormalization" and data in stale and data.rank != _IMAGE_RANK:
                yield Hit("reduce-then-norm", [node])
            for output in node.outputs:
                sizes = believed if is_reduction else _passed_on(node, data, output, stale)
                if sizes != _sizes(output):
                    stale[output] = sizes


def _sizes(tensor: Tensor) -> _Sizes:
    return ((1,) * _RANK + tensor.dims)[-_RANK:]


def _has_channel_weights(node: Node, subgraph: Subgraph) -> bool:
    if node.op in ARITHMETIC and subgraph.layer_of(node).role not in ("activation", "norm"):
        return layer_for(node).role == "affine"
    return node.op == "Conv"


def _passed_on(node: Node, data: Tensor, output: Tensor, stale: dict[Tensor, _Sizes]) -> _Sizes:
    """Give the shape that TIDL works out for an output, from what it believes of the inputs."""
    believed, true_output = stale.get(data) or _sizes(data), _sizes(output)
    if layer_for(node).role == "eltwise":
        inputs = [stale.get(tensor) or _sizes(tensor) for tensor in node.inputs]
        return tuple(map(max, zip(*inputs, strict=True)))
    if node.op in RESHAPES:
        return _reshaped(node, believed, true_output)
    if node.op == "Transpose":
        added = _RANK - data.rank
        return believed[:added] + tuple(believed[added + axis] for axis in permutation(node))
    own = sliced_axes(node) if node.op in ("Slice", "Split") else _OWN_AXES.get(node.op, ())
    # On any other axis the error carries over. Only whether it is zero matters.
    errors = [wrong - right for wrong, right in zip(believed, _sizes(data), strict=True)]
    for axis in own:
        errors[axis] = 0
    return tuple(size + error for size, error in zip(true_output, errors, strict=True))


def _reshaped(node: Node, believed: _Sizes, true_output: _Sizes) -> _Sizes:
    """A Reshape's given sizes are right. An axis that is left to it takes what remains."""
    free_axis = -1
    if node.op == "Reshape":
        shape = node.get("shape")
        if -1 not in shape:
            return true_output
        free_axis = shape.index(-1) - len(shape)
    elif node.op != "Flatten":
        return believed
    sizes = list(true_output)
    sizes[free_axis] = sizes[free_axis] * math.prod(believed) // max(math.prod(true_output), 1)
    return tuple(sizes)
