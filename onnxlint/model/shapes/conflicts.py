"""Find inputs that a node cannot work on, and that ONNX's shape inference lets through."""

from operator import attrgetter

from onnxlint.errors import UnknownError
from onnxlint.model import parameters
from onnxlint.model.graph import Node
from onnxlint.model.shapes.index_checks import INDEX_CHECKS
from onnxlint.model.shapes.weight_checks import WEIGHT_CHECKS

_RUNTIME_OPS = ("FusedConv", "LayerNormalization", "SimplifiedLayerNormalization")
"""ONNX may have no schema for these, but their checks need only the first two inputs."""
_DTYPE = attrgetter("dtype")


def conflict(node: Node) -> str | None:
    """Say why the node cannot run, if it cannot."""
    return mixed_types(node) or _misfit(node) or kernel_refusal(node)


def kernel_refusal(node: Node) -> str | None:
    """Say why ONNX Runtime's kernel refuses the node's weights or indices, if it does."""
    check = WEIGHT_CHECKS.get(node.kind) or INDEX_CHECKS.get(node.kind)
    if check is None:
        return None
    if node.schema.since is None and not (node.op in _RUNTIME_OPS and len(node.inputs) > 1):
        return None  # Nothing has checked that the node has the operands which the checks read.
    # Kernels return early on an empty tensor. Resize takes empty ones for omitted operands.
    data = node.inputs[:1] if node.kind == "Resize" else node.inputs
    for tensor in data:
        if tensor.shape and 0 in tensor.shape:
            return None
    for tensor in node.inputs[1:]:
        if tensor.dtype == "string":
            return None
    try:
        return next(check(node), None)
    except UnknownError:
        return None


def _misfit(node: Node) -> str | None:
    """Say which sizes no runtime can reconcile, if there are any."""
    try:
        return check(node) if (check := _CHECKS.get(node.kind)) else None
    except UnknownError:
        return None


def mixed_types(node: Node) -> str | None:
    """Name two types among operands that must have the same one, if there are two."""
    variables = node.schema.type_variables
    if not variables or len(set(map(_DTYPE, node.inputs))) < 2:
        return None
    bound: dict[str, str] = {}
    for position, tensor in enumerate(node.operands):
        # An op with any number of inputs repeats its last variable.
        variable = variables[min(position, len(variables) - 1)]
        if variable and tensor and tensor.dtype:
            first = bound.setdefault(variable, tensor.dtype)
            if first != tensor.dtype:
                return f"it mixes {first} and {tensor.dtype}"
    return None


def _reshape(node: Node) -> str | None:
    before, after = node.inputs[0], node.outputs[0]
    if parameters.element_counts(before.dims, after.dims, allow_zero=True).can_match:
        return None
    return f"{before.type} has {before.size:,} elements, and {after.type} has {after.size:,}"


def _channels(node: Node, wanted: int) -> str | None:
    data = node.inputs[0]
    if data.dim(1) == wanted:
        return None
    return f"its weights are for {wanted} channels, and {data.type} has {data.dim(1)}"


def _conv(node: Node) -> str | None:
    data, weights = node.inputs[:2]
    if problem := _channels(node, weights.dim(1) * node.attributes.get("group", 1)):
        return problem
    for window in parameters.windows(node):
        length = data.dim(window.axis)
        if length > 0 and not window.fits(length):
            return f"its kernel spans {window.span}, which is more than {data.type} and its padding"
    return None


def _normalisation(node: Node) -> str | None:
    scale = node.inputs[1]
    return _channels(node, scale.size) if scale.rank == 1 and node.inputs[0].rank > 2 else None


def _einsum(node: Node) -> str | None:
    """Check that each letter of the equation stands for one size, apart from sizes of 1."""
    terms = node.get("equation").replace(" ", "").partition("->")[0].split(",")
    sizes: dict[str, int] = {}
    for term, tensor in zip(terms, node.inputs, strict=False):
        before, _, after = term.partition("...")
        shape = tensor.shape or ()
        leading = zip(before, shape, strict=False)
        trailing = zip(reversed(after), reversed(shape), strict=False)
        for letter, size in (*leading, *trailing):
            if isinstance(size, int) and size != 1 and sizes.setdefault(letter, size) != size:
                return f"its index {letter!r} has both the sizes {sizes[letter]} and {size}"
    return None


_CHECKS = {
    "BatchNormalization": _normalisation,
    "Conv": _conv,
    "ConvTranspose": lambda node: _channels(node, node.inputs[1].dim(0)),
    "Einsum": _einsum,
    "InstanceNormalization": _normalisation,
    "Reshape": _reshape,
}
