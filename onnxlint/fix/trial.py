"""Find what a patch cures on a target, by placing the old nodes and the new ones alone."""

import contextlib
import math
from collections.abc import Hashable, Sequence, Set
from dataclasses import fields
from enum import IntEnum

import onnx

from onnxlint import vendors
from onnxlint.errors import NotApplicableError, UnknownError
from onnxlint.fix import region
from onnxlint.fix.patch import LOCAL, Patch, must_keep_name, renamed
from onnxlint.model import dtypes
from onnxlint.model.dtypes import NUMPY_FLOATS
from onnxlint.model.graph import Dim, Graph, Node, Tensor
from onnxlint.model.limits import SMALL_ELEMENTS
from onnxlint.model.model import Model
from onnxlint.model.shapes.true_shapes import graph_of
from onnxlint.rules.context import Context
from onnxlint.targets.reason import Key, Reason
from onnxlint.vendors.placement import Placement

_OUTSIDE = f"{LOCAL}outside"
"""Begins the names of the stand-ins for the rest of the model, whose problems do not count."""
_MOST_ELEMENTS = 2**63 - 1
"""Sizes are int64."""
_MOST_FLOAT_PARAMETERS = 16
"""The most that an op takes: the region of interest of a Resize at rank 8."""


class _RegionModel(Model):
    """A few nodes, presented to a vendor as a model with the header of the one they come from.

    It differs from any other model in one way: ONNX Runtime's optimiser is never run on it. A few
    nodes give the optimiser nothing to do, and it would cost a session for each trial.
    """

    @classmethod
    def within(cls, whole: Model, graph: Graph) -> "_RegionModel":
        header = {field.name: getattr(whole, field.name) for field in fields(whole) if field.init}
        return cls(**{**header, "graph": graph})

    def optimised(self, disabled: tuple[str, ...] = ()) -> Graph:
        return self.graph


class _Harm(IntEnum):
    """How bad a problem is, from the least to the worst."""

    RISK = 1
    REFUSED_BY_SECOND_GATE = 2
    REFUSED = 3
    STOPS_MODEL = 4


class Trial:
    """Tries patches on one placed model, each alone. `faults` judges what depends on neighbours."""

    def __init__(self, context: Context) -> None:
        self.context = context
        self._old: dict[tuple[Node, ...], dict[Key, _Harm]] = {}
        """The problems of the old nodes, which all their equivalents are compared with."""

    def cured_by(self, patch: Patch) -> set[Key]:
        """Return the problems that the old nodes have on the target and the new ones do not.

        A patch cures nothing if it brings a problem as bad as the worst that it removes.
        """
        context, graph, nodes = self.context, self.context.model.graph, tuple(patch.old)
        try:
            if nodes not in self._old:
                alone = region.before(graph, patch)
                self._old[nodes] = _problems(context, alone, patch.old_leaves, patch.outputs)
            old = self._old[nodes]
            new: dict[Key, _Harm] = {}
            if old and not patch.same_as:
                patched = region.after(graph, patch, SMALL_ELEMENTS)
                new = _problems(context, patched, patch.leaves, patch.outputs)
        except (NotApplicableError, UnknownError):
            return set()
        cured, brought = old.keys() - new.keys(), new.keys() - old.keys()
        worst_cured = max((old[key] for key in cured), default=0)
        return cured if all(new[key] < worst_cured for key in brought) else set()

    def is_offloaded_alone(self, patch: Patch) -> bool:
        """Tell whether the new nodes would be a subgraph. Those that only move data may not."""
        try:
            proto = region.after(self.context.model.graph, patch, SMALL_ELEMENTS)
            _hide_weights(proto.graph)
            placement = place_region(self.context, proto, patch.leaves, patch.outputs)
        except (NotApplicableError, UnknownError):
            return False
        return not all(map(is_stand_in, placement.offloaded))


def is_well_formed(model: Model, node: Node) -> bool:
    """Tell whether the node has data and passes ONNX's strict inference, as rewrites assume."""
    return model.once(("well formed", node), lambda: _is_well_formed(model.graph, node))


def _is_well_formed(graph: Graph, node: Node) -> bool:
    for tensor in (node.inputs[0], *node.outputs):
        sizes = [size for size in tensor.shape or () if isinstance(size, int)]
        if min(sizes, default=1) < 1 or math.prod(sizes) > _MOST_ELEMENTS:
            return False
    patch = Patch([node], list(node.outputs))
    try:
        _inferred(region.before(graph, patch))
    except NotApplicableError:
        return False
    return True


def _inferred(model: onnx.ModelProto) -> onnx.ModelProto:
    try:
        return onnx.shape_inference.infer_shapes(model, check_type=True, strict_mode=True)
    except (onnx.shape_inference.InferenceError, onnx.checker.ValidationError, ValueError) as error:
        raise NotApplicableError(str(error)) from None


def _hide_weights(graph: onnx.GraphProto) -> None:
    """Remove the values of weights, so that layers that differ only in those fare the same."""
    for tensor in graph.initializer:
        dtype, shape = dtypes.NAMES[tensor.data_type], tuple(tensor.dims)
        if _is_weights(dtype, math.prod(shape)):
            tensor.CopyFrom(region.without_data(tensor.name, Tensor("", dtype, shape, static=True)))


def _harm(reason: Reason, *, at_second_gate: bool) -> _Harm:
    if reason.effect == "refused":
        return _Harm.REFUSED_BY_SECOND_GATE if at_second_gate else _Harm.REFUSED
    return _Harm.RISK if reason.effect == "risk" else _Harm.STOPS_MODEL


def _problems(
    context: Context, proto: onnx.ModelProto, leaves: list[Tensor], outputs: list[Tensor]
) -> dict[Key, _Harm]:
    """Place a region on the target, and return what it holds against the nodes, faults aside."""
    _hide_weights(proto.graph)
    placement = place_region(context, proto, leaves, outputs)
    found = {}
    for at_second_gate, table in ((True, placement.eligibility or {}), (False, placement.reasons)):
        for node, reasons in table.items():
            for reason in reasons:
                if reason.effect != "note" and not reason.after_partition and not is_stand_in(node):
                    found[reason.key] = _harm(reason, at_second_gate=at_second_gate)
    return found


def place_region(
    context: Context, proto: onnx.ModelProto, leaves: list[Tensor], outputs: list[Tensor]
) -> Placement:
    """Place a region as a part of the model. Each of its nodes is named after its position."""
    _surround(proto.graph, leaves, outputs)
    if _is_dynamic(context.model):  # A compiler may then take another path for every node.
        _add_dynamic_branch(proto.graph)

    def place() -> Placement:
        graph = graph_of(_inferred(proto), context.model.graph.folder)
        return vendors.place(_RegionModel.within(context.model, graph), context.target)

    # `fix` searches a model twice: for what to apply, and for what a lint of it offers.
    return context.model.once(("region", context.target, proto.SerializeToString()), place)


def is_stand_in(node: Node) -> bool:
    """Tell whether a node of a placed region only stands for the rest of the model."""
    return node.name.startswith(_OUTSIDE)


def _add_dynamic_branch(graph: onnx.GraphProto) -> None:
    """Make the graph dynamic, with a separate Identity on a tensor of unknown size."""
    source, result = f"{_OUTSIDE} in", f"{_OUTSIDE} out"
    graph.node.append(_link(source, result))
    graph.input.append(region.value_info(Tensor(source, "float32", (None,))))
    graph.output.append(region.value_info(Tensor(result, "float32", (None,))))


def _is_dynamic(model: Model) -> bool:
    tensors = model.graph.resolved.tensors.values()
    return model.once("has dynamic shapes", lambda: not all(t.static for t in tensors))


def _surround(graph: onnx.GraphProto, leaves: list[Tensor], outputs: list[Tensor]) -> None:
    """Give the nodes neighbours where they have some in the model.

    A few limits apply only to a node that reads a model's input, or writes its output.
    """
    by_name = {tensor.name: tensor for tensor in leaves}
    inner: dict[str, str] = {}
    first, last = [], []
    for info in list(graph.input):
        tensor = by_name[info.name]
        if tensor.fixed and tensor.static and tensor.dtype:
            graph.input.remove(info)
            graph.initializer.append(region.without_data(tensor.name, tensor))
        elif tensor.producer:
            inner[tensor.name] = f"{_OUTSIDE} {tensor.name}"
            first.append(_link(tensor.name, inner[tensor.name]))
    for tensor in outputs:
        if not tensor.is_output:
            inner[tensor.name] = f"{_OUTSIDE} {tensor.name}"
            last.append(_link(inner[tensor.name], tensor.name))
    nodes = list(renamed(graph.node, inner))
    for index, node in enumerate(nodes):
        node.name = str(index)
    graph.ClearField("node")
    graph.node.extend([*first, *nodes, *last])


def _link(source: str, result: str) -> onnx.NodeProto:
    return onnx.helper.make_node("Identity", [source], [result], f"{_OUTSIDE} to {result}")


def _is_weights(dtype: str | None, size: int) -> bool:
    """Tell whether a constant counts as weights, whose values a trial is not shown."""
    if dtype in ("int32", "int64"):  # Indices may be of any length.
        return False
    return size > (_MOST_FLOAT_PARAMETERS if dtype in NUMPY_FLOATS else SMALL_ELEMENTS)


def signature(nodes: Sequence[Node], overridable: Set[Tensor]) -> Hashable:
    """Return all that a rewrite or a trial can see of these nodes: everything but names."""
    tensors: dict[Tensor, int] = {}
    parts: list[Hashable] = []

    def number(tensor: Tensor | None) -> int | None:
        return None if tensor is None else tensors.setdefault(tensor, len(tensors))

    for node in nodes:
        wiring = tuple(map(number, node.operands)), tuple(map(number, node.results))
        # A body reads tensors by name, so its node is like no other.
        attributes = node if node.bodies else _attributes(node)
        parts.append((node.kind, node.opset, attributes, wiring))
    symbols: dict[Dim, str] = {}
    for tensor in tensors:
        shape = tensor.shape and tuple(
            symbols.setdefault(size, str(len(symbols))) if isinstance(size, str) else size
            for size in tensor.shape
        )
        kind = tensor.container, tensor.dtype, shape, tensor in overridable
        parts.append((kind, _origin(tensor), _uses(tensor), _digest(tensor)))
    return tuple(parts)


def _attributes(node: Node) -> Hashable:
    return tuple(attribute.SerializeToString() for attribute in node.proto.attribute)


def _origin(tensor: Tensor) -> Hashable:
    is_computed = tensor.producer is not None
    is_stored = tensor.stored is not None
    has_value = is_stored or tensor.known is not None
    return tensor.is_input, tensor.constant, tensor.folds, is_computed, is_stored, has_value


def _uses(tensor: Tensor) -> Hashable:
    """Describe who reads a tensor. Rewrites only ask whether it has no, one or more readers."""
    readers = tensor.consumers
    if tensor.constant:  # One may have thousands of readers, and no rewrite asks for them.
        return tensor.is_output
    data_readers = sum(reader.op != "Shape" for reader in readers)
    return tensor.is_output, must_keep_name(tensor), min(len(readers), 2), min(data_readers, 2)


def _digest(tensor: Tensor) -> int | None:
    """Hash the value of a constant that is a parameter of an op, such as its indices."""
    if tensor.fixed and tensor.static and not _is_weights(tensor.dtype, tensor.size):
        with contextlib.suppress(UnknownError):
            return hash(tensor.value.tobytes())
    return None
