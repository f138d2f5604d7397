"""Initializers that are also inputs become plain constants."""

from pathlib import Path

import onnx

from onnxlint.rewrites.patch import Edit
from onnxlint.rules.context import Context


def edit(context: Context) -> Edit | None:
    names = {name for name, t in context.model.graph.tensors.items() if t.overridable}

    def finish(proto: onnx.ModelProto, _folder: Path) -> None:
        inputs = [info for info in proto.graph.input if info.name not in names]
        proto.graph.ClearField("input")
        proto.graph.input.extend(inputs)

    return Edit(finish=finish) if names else None
