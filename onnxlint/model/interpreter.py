"""Run a graph one node at a time on ONNX Runtime's kernels, so that every tensor can be seen.

A tensor is dropped after its last reader and weights are mapped on use, so memory stays at the
live tensors and one weight. FP16 and bfloat16 are widened: the result is the FP32 reference.
"""

from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np
import onnx

from onnxlint.errors import UnknownError
from onnxlint.model import dtypes, runtime
from onnxlint.model.build import build_graph
from onnxlint.model.graph import Graph, Node
from onnxlint.model.resolve import RANDOM_OPS
from onnxlint.model.weights import Array

T = TypeVar("T")
Values = list[Any]
"""Arrays, or lists of arrays where the graph has sequences."""

_NARROW = ("float16", "bfloat16")


class Step(NamedTuple):
    node: Node
    operands: Values
    """The values of `node.reads`."""
    results: Values
    """The values of `node.outputs`; empty if the node, or one before it, failed."""
    failure: str = ""


class KernelError(Exception):
    """The message says why ONNX Runtime cannot compute one node."""


def interpret(
    graph: Graph, function: Callable[..., T], *args: object, seconds: float, memory: int
) -> T:
    """Call `function(interpreter, *args)` in the child process. Raises RuntimeFailedError."""
    model = graph.model.SerializeToString()
    call: Callable[..., T] = _call
    return runtime.run(call, model, graph.folder, function, args, seconds=seconds, memory=memory)


def _call(model: bytes, folder: Path, function: Callable[..., T], args: tuple[object, ...]) -> T:
    with np.errstate(all="ignore"):
        return function(_interpreter(model, folder), *args)


@lru_cache(maxsize=1)
def _interpreter(model: bytes, folder: Path) -> "Interpreter":
    return Interpreter(build_graph(onnx.ModelProto.FromString(model), folder))


class Interpreter:
    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self._options = runtime.session_options(graph.folder)
        self._options.enable_cpu_mem_arena = False  # Each session would keep its own.
        self._signatures = [_signature(node) for node in graph.nodes]
        self._sessions: dict[tuple[object, ...], Any] = {}
        self._order = _constants_just_in_time(graph)
        self._last_reader = {tensor: node for node in self._order for tensor in node.reads}

    def run(
        self, feed: Mapping[str, Array], compute: Callable[[Node, Values], Values] | None = None
    ) -> Iterator[Step]:
        """One step for each node. `compute` may wrap the method of that name."""
        compute = compute or self.compute
        live = {self.graph.tensors[name]: _widened(value) for name, value in feed.items()}
        for node in self._order:
            step = Step(node, [], [])
            if all(tensor.constant or tensor in live for tensor in node.reads):
                try:
                    operands = [_widened(t.value) if t.constant else live[t] for t in node.reads]
                    step = Step(node, operands, compute(node, operands))
                except (KernelError, UnknownError) as error:
                    step = Step(node, [], [], str(error))
            for tensor, value in zip(node.outputs, step.results, strict=False):
                if tensor.consumers:
                    live[tensor] = value
            for tensor in node.reads:
                if self._last_reader[tensor] is node:
                    live.pop(tensor, None)
            yield step

    def compute(self, node: Node, operands: Values) -> Values:
        if node.bodies:  # They run whole, at the types that they declare.
            pairs = zip(node.reads, operands, strict=True)
            operands = [v.astype(t.dtype) if t.dtype in _NARROW else v for t, v in pairs]
        key = (self._signatures[node.index], *map(_type_of, operands))
        try:
            if key not in self._sessions or node.op in RANDOM_OPS:  # A session keeps its generator.
                self._sessions[key] = self._session(node, operands)
            feed = dict(zip(_input_names(node), operands, strict=True))
            return [_widened(value) for value in self._sessions[key].run(None, feed)]
        except MemoryError:
            raise
        except Exception as error:  # ONNX Runtime's errors share no base class.
            if "alloc" in str(error):
                raise MemoryError from None
            raise KernelError(
                runtime.explain(error).rpartition(" was false. ")[2] or "a check failed"
            ) from None

    def _session(self, node: Node, operands: Values) -> Any:
        names = _input_names(node)
        inputs = {name: _declare(name, value) for name, value in zip(names, operands, strict=True)}
        outputs = [onnx.ValueInfoProto(name=tensor.name) for tensor in node.outputs]
        graph = onnx.helper.make_graph([_standalone(node)], "node", [*inputs.values()], outputs)
        opsets = list(self.graph.model.opset_import)
        if node.schema.since and not node.domain and not node.bodies:
            # The op may be older than the model's opset, which ONNX Runtime may not know yet.
            version = max(node.schema.since, min(node.opset, runtime.OLDEST_OPSET))
            opsets = [onnx.helper.make_opsetid("", version)]
        model = onnx.ModelProto(ir_version=runtime.IR_VERSION, opset_import=opsets, graph=graph)
        return runtime.onnxruntime().InferenceSession(
            model.SerializeToString(), self._options, ["CPUExecutionProvider"], enable_fallback=0
        )


def _constants_just_in_time(graph: Graph) -> list[Node]:
    """Exporters dequantise or cast all weights first, which would hold them all at once."""
    variable = set(graph.inputs)
    for node in graph.nodes:
        if not variable.isdisjoint(node.reads):
            variable.update(node.outputs)
    due: dict[Node, int] = {}
    for node in reversed(graph.nodes):
        readers = [due[user] for user in node.consumers if node.outputs[0] not in variable]
        due[node] = min(readers, default=node.index)
    return sorted(graph.nodes, key=due.__getitem__)


def _signature(node: Node) -> tuple[object, ...]:
    """Nodes that agree in this, and in their operands' types, share a session."""
    if node.bodies:
        return (node.index,)
    present = [tensor is not None for tensor in (*node.operands, *node.results)]
    return (node.kind, *present, *[item.SerializeToString() for item in node.proto.attribute])


def _input_names(node: Node) -> list[str]:
    if node.bodies:  # They find outer tensors by name.
        return [tensor.name for tensor in node.reads]
    return [f"\t{position}" for position, tensor in enumerate(node.operands) if tensor]


def _standalone(node: Node) -> onnx.NodeProto:
    proto = onnx.NodeProto(op_type=node.op, domain=node.domain, output=node.proto.output)
    names = iter(_input_names(node))
    proto.input.extend(next(names) if tensor else "" for tensor in node.operands)
    proto.attribute.extend(node.proto.attribute)
    for attribute in proto.attribute:
        if attribute.name in ("to", "dtype") and dtypes.NAMES.get(attribute.i) in _NARROW:
            attribute.i = onnx.TensorProto.FLOAT
    if node.op in RANDOM_OPS and "seed" not in node.attributes:
        proto.attribute.append(onnx.helper.make_attribute("seed", float(node.index)))
    return proto


def _declare(name: str, value: Any) -> onnx.ValueInfoProto:
    is_sequence, dtype = _type_of(value)
    code = onnx.helper.np_dtype_to_tensor_dtype(dtype)
    if is_sequence:
        return onnx.helper.make_tensor_sequence_value_info(name, code, None)
    return onnx.helper.make_tensor_value_info(name, code, None)


def _type_of(value: Any) -> tuple[bool, np.dtype[Any]]:
    if isinstance(value, list):
        return True, _type_of(value[0])[1] if value else np.dtype(np.float32)
    if not isinstance(value, np.ndarray):
        raise KernelError("an operand is neither a tensor nor a sequence")
    return False, value.dtype


def _widened(value: Any) -> Any:
    is_narrow = isinstance(value, np.ndarray) and value.dtype.itemsize == 2
    return value.astype(np.float32) if is_narrow and value.dtype.name in _NARROW else value
