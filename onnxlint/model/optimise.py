"""The graph that an execution provider receives after ONNX Runtime's basic optimiser.

A session's saved model is not that graph: by then the CPU provider has added Casts around float16
ops and merged the user's own. The compile API writes the model before that, and creates no kernels.
"""

from pathlib import Path
from typing import Any

import onnx

from onnxlint.model import dtypes, runtime
from onnxlint.model.bounds import SMALL_BYTES
from onnxlint.model.build import build_graph, node_name
from onnxlint.model.graph import Graph, Node
from onnxlint.model.infer import infer
from onnxlint.model.rejoin import rejoin_functions
from onnxlint.model.trace import trace_origins
from onnxlint.model.validate import validate_and_sort
from onnxlint.model.walk import all_graphs, all_nodes

SECONDS = 20
FOLDING_BYTES = 4 * 2**30
"""What constant folding may take, beyond mapping and rewriting the weights."""

_NOWHERE = "."  # As the location of external data: a tensor whose value is not kept.


def optimise(graph: Graph, disabled: tuple[str, ...]) -> Graph:
    """Raises RuntimeFailedError. `disabled` names optimiser passes to leave out.

    Large constants that the optimiser computes have a type but no value.
    """
    source = onnx.ModelProto()
    source.CopyFrom(graph.model)
    named = _name_nodes(source, graph)
    _forget_invented_sizes(source)
    stored = (t for t in graph.tensors.values() if t.constant and t.dtype in dtypes.BITS)
    memory = FOLDING_BYTES + 3 * sum(tensor.nbytes for tensor in stored)
    compiled = runtime.run(
        _compile, source.SerializeToString(), graph.folder, disabled, seconds=SECONDS, memory=memory
    )
    proto = onnx.load_model_from_string(compiled)
    _keep_known_types(proto, source)
    proto = infer(proto).proto
    rejoin_functions(proto.graph, source.graph)
    validate_and_sort(proto)
    optimised = build_graph(proto, graph.folder)
    trace_origins(optimised, graph, named)
    return optimised


def _name_nodes(model: onnx.ModelProto, graph: Graph) -> dict[str, Node]:
    """Give each node a name of its own, and return the nodes of `graph` by those names."""
    by_output = {node.outputs[0].name: node for node in graph.walk()}
    named, taken = {}, set()
    for count, node in enumerate(all_nodes(model.graph.node)):
        name = node_name(node)
        node.name = f"{name}#{count}" if name in taken else name
        taken.add(node.name)
        if original := by_output.get(next(filter(None, node.output), "")):
            named[node.name] = original
    return named


def _forget_invented_sizes(model: onnx.ModelProto) -> None:
    """onnx names each unknown size. ONNX Runtime does not, and merges nodes by such names."""
    given = {dim.dim_param for info in model.graph.input for dim in info.type.tensor_type.shape.dim}
    for graph in all_graphs(model.graph):
        for info in (*graph.value_info, *graph.output):
            for dim in info.type.tensor_type.shape.dim:
                if dim.dim_param.startswith("unk__") and dim.dim_param not in given:
                    dim.Clear()


def _keep_known_types(optimised: onnx.ModelProto, source: onnx.ModelProto) -> None:
    """A tensor keeps the shape that it had before, but ONNX Runtime does not write that out."""
    graph = optimised.graph
    missing = {name for node in graph.node for name in node.output}
    missing.difference_update(info.name for info in (*graph.value_info, *graph.output))
    graph.value_info.extend(info for info in source.graph.value_info if info.name in missing)


def _compile(model: bytes, folder: Path, disabled: tuple[str, ...]) -> bytes:
    ort = runtime.onnxruntime()

    def locate(_name: str, value: Any, external: Any) -> Any:
        size = value.tensor_size_in_bytes() if value.data_type() != "tensor(string)" else 0
        if external is not None or size <= SMALL_BYTES:
            return external
        return ort.OrtExternalInitializerInfo(_NOWHERE, 0, size)

    options = runtime.session_options(folder)
    if disabled:
        options.add_session_config_entry(
            "optimization.disable_specified_optimizers", ";".join(disabled)
        )
    compiler = ort.ModelCompiler(
        options,
        model,
        graph_optimization_level=ort.GraphOptimizationLevel.ORT_ENABLE_BASIC,
        get_initializer_location_func=locate,
    )
    compiled: bytes = compiler.compile_to_bytes()
    return compiled
