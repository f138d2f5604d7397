"""The graph that an execution provider receives after ONNX Runtime's basic optimiser."""

import tempfile
from pathlib import Path

import onnx

from onnxlint.model import runtime, wire
from onnxlint.model.build import build_graph
from onnxlint.model.graph import Graph
from onnxlint.model.infer import infer
from onnxlint.model.validate import validate_and_sort

SECONDS = 20


def optimise(graph: Graph, disabled: tuple[str, ...]) -> Graph:
    """Raises RuntimeFailedError. `disabled` names optimiser passes to leave out."""
    with tempfile.TemporaryDirectory(prefix="onnxlint-") as scratch:
        saved = Path(scratch, "optimised.onnx")
        model = graph.model.SerializeToString()
        runtime.run(_save_optimised, model, graph.folder, disabled, saved, seconds=SECONDS)
        with saved.open("rb") as stream:
            proto: onnx.ModelProto = wire.read_without_weights(stream)
    validate_and_sort(proto)
    return build_graph(infer(proto).proto, graph.folder)


def _save_optimised(model: bytes, folder: Path, disabled: tuple[str, ...], saved: Path) -> None:
    ort = runtime.onnxruntime()
    options = runtime.session_options(folder)
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath = str(saved)
    ort.InferenceSession(
        model, options, ["CPUExecutionProvider"], disabled_optimizers=set(disabled)
    )
