"""Find the faults that arise where the plugin gives some tensors another type than others."""

from collections.abc import Iterator

from onnxlint.analysis.reach import needed_nodes, reach
from onnxlint.model import dtypes
from onnxlint.model.graph import Graph, Node
from onnxlint.targets.measures import Measure
from onnxlint.targets.reason import Reason
from onnxlint.targets.target import Target
from onnxlint.vendors.openvino.facts import OpenVinoFacts

_PERIODIC = ("Sin", "Cos")


def before_periodic(graph: Graph, target: Target) -> Iterator[tuple[Node, Reason]]:
    """Report each node that fails because a Sin or a Cos depends on it, at any distance.

    Its parameters then no longer reach the plugin as plain constants. The nodes still compute in
    FP16, as the compiled graph shows.
    """
    fragile = OpenVinoFacts.of(target).fail_before_periodic
    if fragile is None or target.options["precision"] != "f16":
        return
    periodic = (node for node in needed_nodes(graph) if node.kind in _PERIODIC)
    for node in sorted(reach(periodic, _float_producers), key=lambda node: node.index):
        result = node.outputs[0]
        if node.kind in fragile.value and result.dtype == "float32" and not result.folds:
            message = (
                f"a Sin or Cos depends on this {node.op}, and the {target.profile.device} plugin "
                "then cannot read its parameters"
            )
            help = "export in float16, or set INFERENCE_PRECISION_HINT to f32"
            cause = f"compile.{node.op}.before-periodic"
            reason = Reason(
                "op-limit", cause, message, "refused", help, fragile.source, gate="compile"
            )
            yield node, reason


def _float_producers(node: Node) -> Iterator[Node]:
    for tensor in node.inputs:
        if tensor.producer and tensor.dtype in dtypes.FLOATS:
            yield tensor.producer


def _gives_static_bool(node: Node) -> bool:
    """Tell whether a node makes a static bool output of the model from a dynamic tensor."""
    result = node.outputs[0]
    if not result.static or all(tensor.static or tensor.shape is None for tensor in node.inputs):
        return False
    while result.sole_consumer and result.sole_consumer.kind == "Identity":
        result = result.sole_consumer.outputs[0]
    if not result.is_output or node.outputs[0].dtype != "bool":
        return False
    # After a dynamic ConvTranspose, such an output was seen to run.
    return all(source.kind != "ConvTranspose" for source in reach([node], _dynamic_producers))


def _dynamic_producers(node: Node) -> Iterator[Node]:
    for tensor in node.inputs:
        if tensor.producer and not tensor.static:
            yield tensor.producer


def _is_cast_to_integers(node: Node) -> bool:
    """Tell whether all that reads a node's result is a conversion to integers."""
    result = node.outputs[0]
    if (reader := result.sole_consumer) is None:
        return False
    if reader.kind == "OneHot":  # It converts its indices.
        return reader.inputs[0] is result
    return reader.kind == "Cast" and reader.outputs[0].dtype in dtypes.INTEGERS


def _condition_is_one_branch(node: Node) -> bool:
    """Tell whether a Where also chooses its own condition, on just one side.

    The plugin changes the type of the condition, after which the two sides differ.
    """
    condition, first, second = node.inputs
    return first is not second and condition in (first, second)


MEASURES: dict[str, Measure] = {
    "cast-to-integers": _is_cast_to_integers,
    "condition-is-one-branch": _condition_is_one_branch,
    "gives-static-bool": _gives_static_bool,
}
