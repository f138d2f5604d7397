"""Run a model, or a region of one, in ONNX Runtime's child process."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import onnx

from onnxlint.model import runtime
from onnxlint.model.walk import all_nodes
from onnxlint.model.weights import Array


def execute(
    model: onnx.ModelProto,
    folder: Path,
    feeds: Sequence[Mapping[str, Array]],
    *,
    seconds: float,
    optimised: bool = False,
) -> list[list[Any]]:
    """The outputs for each feed. Raises RuntimeFailedError."""
    return runtime.run(_run, model.SerializeToString(), folder, feeds, optimised, seconds=seconds)


def _run(
    data: bytes, folder: Path, feeds: Sequence[Mapping[str, Array]], optimised: bool
) -> list[list[Any]]:
    ort, model = runtime.onnxruntime(), onnx.load_model_from_string(data)
    model.ir_version = min(model.ir_version, runtime.IR_VERSION)
    for node in all_nodes(model.graph.node):  # It refuses names that repeat.
        node.ClearField("name")
    options = runtime.session_options(folder)
    options.intra_op_num_threads = 0  # As many as there are cores.
    if optimised:
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_ALL
    session = ort.InferenceSession(
        model.SerializeToString(), options, ["CPUExecutionProvider"], enable_fallback=0
    )
    names = [info.name for info in session.get_inputs()]
    return [session.run(None, {name: feed[name] for name in names}) for feed in feeds]
