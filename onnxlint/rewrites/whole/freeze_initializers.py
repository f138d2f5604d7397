"""Initializers that are also inputs become plain constants."""

from pathlib import Path

import onnx

from onnxlint.results import Finding
from onnxlint.rewrites.patch import Edit
from onnxlint.rules.context import Context


def cures(context: Context, finding: Finding) -> bool:
    graph, names = context.model.graph, set(finding.nodes)
    if "constant" not in finding.message or not any(t.overridable for t in graph.tensors.values()):
        return False
    parameters = [node.inputs[1:] for node in graph.nodes if node.name in names]
    return all(
        any(t.overridable for t in own) and all(t.constant for t in own) for own in parameters
    )


def edit(context: Context) -> Edit | None:
    names = {name for name, t in context.model.graph.tensors.items() if t.overridable}

    def finish(proto: onnx.ModelProto, _folder: Path) -> None:
        inputs = [info for info in proto.graph.input if info.name not in names]
        proto.graph.ClearField("input")
        proto.graph.input.extend(inputs)

    return Edit(finish=finish) if names else None
