"""Find what makes ONNX Runtime refuse a model, when it loads or first runs it. Nothing is run."""

import re
from collections.abc import Iterator
from typing import Literal

from msgspec import Struct

from onnxlint.model.constancy import certain_body
from onnxlint.model.graph import Graph, Node
from onnxlint.model.model import Model
from onnxlint.model.ort import installed, session
from onnxlint.model.shapes.conflicts import kernel_refusal, mixed_types
from onnxlint.model.shapes.infer import strict_error
from onnxlint.model.shapes.weight_checks import WEIGHT_CHECKS

SECONDS = 20
ConflictKind = Literal["shape", "type", "weights", "index", "load"]
_GRAPH_ERROR = re.compile(r"InferenceError\]|Type Error|This is an invalid model")


class Conflict(Struct, frozen=True):
    """One reason why a model cannot be loaded or run."""

    kind: ConflictKind
    message: str
    node: Node | None = None
    """It is None if ONNX Runtime's loader names no node."""

    @property
    def stops_any_runtime(self) -> bool:
        """Whether no runtime could run it. Some are lenient about weights, indices and loading."""
        return self.kind in ("shape", "type")


def certain_conflicts(model: Model) -> Iterator[Conflict]:
    """Find the nodes that are sure to run and cannot. Later ones may only follow from the first."""
    return _conflicts_of(model.graph.resolved)


def possible_conflicts(graph: Graph) -> Iterator[Conflict]:
    """Find the nodes that cannot run, in bodies that run only for some inputs."""
    for node in graph.nodes:
        certain = certain_body(node)
        bodies = [certain] if certain else list(node.bodies.values())
        for body in bodies:
            yield from _conflicts_of(body)
            yield from possible_conflicts(body)


def _conflicts_of(graph: Graph) -> Iterator[Conflict]:
    for node, message in graph.conflicts:
        kind: ConflictKind = "shape"
        if mixed_types(node):
            kind = "type"
        elif message == kernel_refusal(node):
            kind = "weights" if node.kind in WEIGHT_CHECKS else "index"
        yield Conflict(kind, message, node)


def load_conflict(model: Model) -> Conflict | None:
    """Ask ONNX Runtime to load the graph, if there is a reason to doubt that it can.

    Its loader infers every node, also in bodies that never run. Raises RuntimeFailedError.
    """
    return model.once("load conflict", lambda: _load_conflict(model))


def _load_conflict(model: Model) -> Conflict | None:
    nodes = list(model.graph.walk())
    has_bodies = any(node.bodies for node in nodes)
    source = model.source
    # The loader forgives most wrong shapes in a file, but not those of a body's inputs.
    if has_bodies and model.stale_shapes and model.stale_source:
        source = model.stale_source
    # ONNX's own inference cannot vouch for ops that it does not define.
    is_standard = all(node.schema.since is not None for node in nodes)
    if is_standard and (source is model.faultless or not strict_error(source)):
        return None
    error = session.ask(_load, source.SerializeToString(), seconds=SECONDS)
    if not _GRAPH_ERROR.search(error) or "external" in error.lower():
        return None
    if model.pinned and has_bodies and "ShapeInferenceError" in error:
        return None  # A branch for other sizes loads in the file itself, where they are dynamic.
    names = set(re.findall(r"[Nn]ode[ :,]+\(?([^\s,()]+)", error))
    named = [node for node in nodes if node.proto.name in names]
    detail = session.explain(RuntimeError(error))
    detail = re.sub(r"\[\w+Error\] |.*This is an invalid model\. ", "", detail).rstrip(". ")
    return Conflict("load", detail, named[-1] if named else None)


def _load(model: bytes) -> str:
    """Return the loader's error, if any. It creates no kernels and reads no weights."""
    ort = session.onnxruntime()
    # The public class would go on to create a CPU kernel for each node.
    native = ort.capi.onnxruntime_pybind11_state
    try:
        installed.at_known_versions(
            lambda data: native.InferenceSession(ort.SessionOptions(), data, False, False), model
        )
    except (native.Fail, native.InvalidGraph, native.InvalidArgument) as error:
        return str(error)
    return ""
