"""Rewrites that make a model load: its opset, its IR version and the names of its nodes."""

import re
from collections.abc import Hashable
from dataclasses import replace
from itertools import chain
from pathlib import Path

import onnx
import onnx.inliner
import onnx.version_converter
from msgspec import structs
from onnx.helper import make_node

from onnxlint.errors import NotApplicableError, UnknownError
from onnxlint.fix import region
from onnxlint.fix.patch import LOCAL, Edit, Patch, patch_for, rename_in_body, renamed
from onnxlint.fix.rewrites import elementwise
from onnxlint.model import dtypes
from onnxlint.model.build import domain_of, node_name
from onnxlint.model.graph import Graph, Node
from onnxlint.model.schemas import schema_of
from onnxlint.model.walk import all_graphs, all_nodes
from onnxlint.results import Finding
from onnxlint.rules.context import Context
from onnxlint.targets.facts import Facts

# Values that ONNX's converter passes over: the opset that brought each, and its older spelling.
_NEW_VALUES = {
    ("GridSample", "linear"): (20, "bilinear"),
    ("GridSample", "cubic"): (20, "bicubic"),
    ("Pad", "wrap"): (19, None),
    ("Resize", "half_pixel_symmetric"): (19, None),
}
_ONNX_REFUSALS = (
    RuntimeError,
    onnx.checker.ValidationError,
    onnx.shape_inference.InferenceError,
    onnx.version_converter.ConvertError,
)
"""How ONNX's own code says that it cannot convert a node."""
# The first element type code that each IR version brought, from ONNX's onnx.proto.
_FIRST_NEW_TYPE = {9: 17, 10: 21, 11: 23, 12: 24, 13: 25, 14: 27}
_LONG_NAME = "name"
"""The cause of a finding on the length of a name."""
_SHORT_NAME = 200


def name_nodes(context: Context) -> Edit | None:
    """Nodes get names of their own.

    That is done where several share a name. Before `--auto` writes a deny list, it also names the
    nodes that have none, and takes commas and spaces out of names.
    """
    return Edit(finish=_number_duplicates)


def name_nodes_cures(context: Context, finding: Finding) -> bool:
    return True


def shorten_names(context: Context) -> Edit | None:
    """A name that is too long for the toolchain keeps only its last 200 characters.

    The names of the model's outputs stay.
    """
    nodes = _with_long_names(context)
    if not nodes:
        return None
    node_names = {node.name for node in nodes}
    results = [node.outputs[0] for node in nodes]
    inner = [y.name for y in results if len(y.name) > _SHORT_NAME and not y.is_output]
    tensor_names = {name: f"{index}/{name[-_SHORT_NAME:]}" for index, name in enumerate(inner)}

    def finish(model: onnx.ModelProto, folder: Path) -> None:
        for node in model.graph.node:
            if node.name in node_names:
                node.name = node.name[-_SHORT_NAME:]
        rename_in_body(model.graph, tensor_names)
        _number_duplicates(model, folder)

    return Edit(finish=finish)


def shorten_names_cures(context: Context, finding: Finding) -> bool:
    if finding.cause != _LONG_NAME:
        return False
    results = (node.outputs[0] for node in _with_long_names(context))
    return not any(y.is_output and len(y.name) > _SHORT_NAME for y in results)


def _with_long_names(context: Context) -> list[Node]:
    reasons = context.placement.all_reasons()
    return [node for node, reason in reasons if node and reason.cause == _LONG_NAME]


def name_for_lists(context: Context) -> Edit | None:
    """Return the edit after which an option can list any node, or None if it can already."""
    nodes = context.model.graph.model.graph.node
    names = {node.name for node in nodes}
    if len(names) == len(nodes) and all(node.name == _listable_name(node) for node in nodes):
        return None
    return Edit(finish=_give_listable_names)


def _listable_name(node: onnx.NodeProto) -> str:
    return re.sub(r"[,\s]", "_", node_name(node))


def _give_listable_names(model: onnx.ModelProto, folder: Path) -> None:
    for node in model.graph.node:
        node.name = _listable_name(node)
    _number_duplicates(model, folder)


def _number_duplicates(model: onnx.ModelProto, _folder: Path) -> None:
    for graph in all_graphs(model.graph):
        taken, seen = {node.name for node in graph.node}, set()
        for index, node in enumerate(graph.node):
            if node.name in seen:
                while node.name in taken:
                    node.name += f"_{index}"
                taken.add(node.name)
            if node.name:
                seen.add(node.name)


def lower_opset(context: Context) -> Edit | None:
    """The opset drops to one that the toolchain loads; newer ops become their definitions.

    ONNX's converter does the work. Examples of newer ops are Gelu and Attention.
    """
    newest = Facts.of(context.target).max_opset
    if newest is None or context.model.opsets.get("", 0) <= newest.value:
        return None
    graph, opset = context.model.graph.resolved, newest.value
    patches, unchanged = [], set()
    for node in graph.walk():
        if node.domain or node.bodies or (node.schema.since or 0) <= opset:
            continue
        if (key := _conversion_key(node)) not in unchanged:
            try:
                patch = _lowered(graph, node, opset)
            except (NotApplicableError, UnknownError):
                return None
            if patch:
                patches.append(patch)
            else:
                unchanged.add(key)

    def finish(proto: onnx.ModelProto, _folder: Path) -> None:
        for entry in proto.opset_import:
            if domain_of(entry.domain) == "":
                entry.version = opset

    return Edit(patches, finish)


def lower_opset_cures(context: Context, finding: Finding) -> bool:
    return finding.cause == "opset" and lower_opset(context) is not None


def _conversion_key(node: Node) -> Hashable:
    """Return all that decides whether a node must change for an older opset."""
    types = [tensor and tensor.dtype for tensor in (*node.operands, *node.results)]
    return node.op, *types, *[item.SerializeToString() for item in node.proto.attribute]


def _lowered(graph: Graph, node: Node, opset: int) -> Patch | None:
    """Return the patch that expresses a node in an older opset, or None if it needs no change."""
    is_new = schema_of("", node.op, opset).since is None
    if is_new:
        # These are plainer than ONNX's definitions, and in the forms that toolchains look for.
        for form in chain(elementwise.spell_activation(node), elementwise.spell_norm(node)):
            if spelled := patch_for(structs.replace(node, opset=opset), form):
                return replace(spelled, old=[node])
    patch = Patch([node], list(node.outputs), list(dict.fromkeys(node.inputs)))
    model = region.before(graph, patch)
    model.graph.value_info.extend(region.value_info(t) for t in patch.leaves if t.fixed)
    _respell(model.graph.node[0], opset)
    if node.op == "GridSample" and not is_new and node.inputs[0].rank == 4:  # It has no adapter.
        converted = model
    else:
        converted = _converted(_with_definition(model) if is_new else model, opset)
    given = {tensor.name for tensor in patch.leaves}
    added = [item for item in converted.graph.initializer if item.name not in given]
    nodes = [make_node("Constant", [], [item.name], value=item) for item in added]
    nodes += converted.graph.node
    if len(nodes) == 1 and _comparable(nodes[0]) == _comparable(node.proto):
        return None
    inner = {name for one in nodes for name in one.output} - {"", *node.proto.output}
    patch.nodes = list(renamed(nodes, {name: LOCAL + name for name in inner}))
    for one in patch.nodes:
        one.ClearField("name")
    return patch


def _converted(model: onnx.ModelProto, opset: int) -> onnx.ModelProto:
    try:
        return onnx.version_converter.convert_version(model, opset)
    except _ONNX_REFUSALS as error:
        raise NotApplicableError(str(error)) from None


def _with_definition(model: onnx.ModelProto) -> onnx.ModelProto:
    """Replace a model's one node by ONNX's definition of its op.

    The CastLikes in that become Casts, since few toolchains take them.
    """
    functions = [("", model.graph.node[0].op_type)]
    try:
        model = onnx.inliner.inline_selected_functions(
            model, functions, inline_schema_functions=True
        )
        graph = onnx.shape_inference.infer_shapes(model).graph
    except _ONNX_REFUSALS as error:
        raise NotApplicableError(str(error)) from None
    types = {i.name: i.type.tensor_type.elem_type for i in (*graph.input, *graph.value_info)}
    for node in model.graph.node:
        if node.op_type == "CastLike" and (to := types.get(node.input[1])):
            node.CopyFrom(make_node("Cast", node.input[:1], node.output, to=to))
    return model


def _respell(node: onnx.NodeProto, opset: int) -> None:
    """Give a node's string attributes the spelling that they had in an older opset."""
    for item in node.attribute:
        since, older = _NEW_VALUES.get((node.op_type, item.s.decode(errors="replace")), (0, None))
        if since > opset:
            if older is None:
                raise NotApplicableError(f"opset {opset} cannot express it")
            item.s = older.encode()


def _comparable(node: onnx.NodeProto) -> object:
    attributes = {item.name: onnx.helper.get_attribute_value(item) for item in node.attribute}
    return node.op_type, list(node.input), attributes


def lower_ir_version(context: Context) -> Edit | None:
    """The IR version drops to one that the toolchain loads.

    The model must use no element type that the older version lacks.
    """
    if (limit := Facts.of(context.target).max_ir_version) is None:
        return None
    model, most = context.model, limit.value
    used = {t.dtype for node in model.graph.walk() for t in (*node.inputs, *node.outputs)}
    newest = max((dtypes.CODES[dtype] for dtype in used if dtype), default=0)
    first_missing_type = _FIRST_NEW_TYPE.get(max(most + 1, min(_FIRST_NEW_TYPE)), 0)
    if model.ir_version <= most or newest >= first_missing_type:
        return None

    def finish(proto: onnx.ModelProto, _folder: Path) -> None:
        proto.ir_version = most
        # An old ONNX Runtime refuses a new version even of a domain that no node uses.
        domains = {"", "ai.onnx", *(node.domain for node in all_nodes(proto.graph.node))}
        for entry in [entry for entry in proto.opset_import if entry.domain not in domains]:
            proto.opset_import.remove(entry)

    return Edit(finish=finish)


def lower_ir_version_cures(context: Context, finding: Finding) -> bool:
    return finding.cause == "ir-version" and lower_ir_version(context) is not None
