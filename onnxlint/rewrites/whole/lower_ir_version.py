"""The IR version drops to one that the toolchain loads."""

from pathlib import Path

import onnx

from onnxlint.model import dtypes
from onnxlint.model.walk import all_nodes
from onnxlint.results import Finding
from onnxlint.rewrites.patch import Edit
from onnxlint.rules.context import Context

# The IR version that each range of element type codes needs (ONNX's onnx.proto).
_TYPES_BEFORE = {9: 17, 10: 21, 11: 23, 12: 24, 13: 25, 14: 27}


def cures(context: Context, finding: Finding) -> bool:
    return finding.cause == "ir-version" and edit(context) is not None


def edit(context: Context) -> Edit | None:
    model, target = context.model, context.target
    if "max-ir-version" not in target.profile.facts:
        return None
    most = target.fact("max-ir-version")
    used = {t.dtype for node in model.graph.walk() for t in (*node.inputs, *node.outputs)}
    newest = max((dtypes.CODES[dtype] for dtype in used if dtype), default=0)
    if model.ir_version <= most or newest >= _TYPES_BEFORE.get(max(most + 1, 9), 0):
        return None

    def finish(proto: onnx.ModelProto, _folder: Path) -> None:
        proto.ir_version = most
        # An old ONNX Runtime refuses a new version even of a domain that no node uses.
        domains = {"", "ai.onnx", *(node.domain for node in all_nodes(proto.graph.node))}
        for entry in [entry for entry in proto.opset_import if entry.domain not in domains]:
            proto.opset_import.remove(entry)

    return Edit(finish=finish)
