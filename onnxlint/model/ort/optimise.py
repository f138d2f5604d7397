"""Get the graph that an execution provider receives after ONNX Runtime's basic optimiser.

A session's saved model is not that graph: by then the CPU provider has added Casts around float16
ops and merged the user's own. The compile API writes the model before that, and creates no kernels.
"""

from collections.abc import Hashable, Iterable
from pathlib import Path
from typing import Any

import onnx

from onnxlint.errors import ModelError
from onnxlint.model.build import node_name, opsets_of
from onnxlint.model.graph import Graph, Node, Tensor
from onnxlint.model.limits import SMALL_BYTES
from onnxlint.model.ort import installed, session
from onnxlint.model.ort.function_ops import rejoin_functions
from onnxlint.model.ort.origins import trace_origins
from onnxlint.model.read.validate import validate_and_sort
from onnxlint.model.schemas import schema_of
from onnxlint.model.shapes.infer import infer
from onnxlint.model.shapes.true_shapes import graph_of
from onnxlint.model.walk import all_nodes, all_tensors, copied
from onnxlint.util.format import size

SECONDS = 20
FOLDING_BYTES = 2 * 2**30
"""What constant folding may compute, beyond twice the size of the weights."""

CONV_TRANSPOSE_BN_FUSION = "ConvTransposeBNFusion"
"""Our name for the part of the pass ConvBNFusion that folds into a ConvTranspose."""

_NOWHERE = "."
"""The location of external data for a tensor whose value is not kept."""


def optimise(
    graph: Graph,
    disabled: tuple[str, ...],
    source: onnx.ModelProto,
    cache: dict[Hashable, bytes] | None = None,
) -> Graph:
    """Run the basic optimiser without the passes in `disabled`. Raises RuntimeFailedError.

    `source` is the model of `graph` with only the shapes that its file stores. Large constants
    that the optimiser computes get a type but no value. `cache` keeps its answers.
    """
    model = copied(source)
    named = _name_nodes(model, graph)
    shielded = _shield_conv_transposes(model, graph, disabled)
    shielded += _keep_constants_of_bodies(model, graph)
    disabled = tuple(name for name in disabled if name != CONV_TRANSPOSE_BN_FUSION)
    memory = _memory_for(graph)
    cache = {} if cache is None else cache
    data = model.SerializeToString()
    if (data, disabled) not in cache:
        cache[data, disabled] = session.ask(
            _compile, data, graph.folder, disabled, seconds=SECONDS, memory=memory
        )
    compiled = cache[data, disabled]
    try:
        written = onnx.load_model_from_string(compiled)
        for result in (written, model):
            del result.graph.output[len(result.graph.output) - shielded :]
        _restore_opsets(written, model)
        _restore_int64_fields(written, graph)
        proto = _with_shapes(written, _types_before(model, graph))
        rejoin_functions(proto.graph, model.graph)
        validate_and_sort(proto)
    except ModelError as error:  # The user's own model passed these checks.
        raise session.RuntimeFailedError(f"ONNX Runtime's optimiser gives an {error}") from None
    optimised = graph_of(proto, graph.folder)
    trace_origins(optimised, graph, named)
    return optimised


def _shield_conv_transposes(model: onnx.ModelProto, graph: Graph, disabled: tuple[str, ...]) -> int:
    """Keep BatchNormalization out of ConvTranspose if asked to, and count the outputs added for it.

    The pass can only be disabled together with that for Conv, but it spares a graph's outputs.
    """
    if CONV_TRANSPOSE_BN_FUSION not in disabled:
        return 0
    results = [node.outputs[0] for node in graph.nodes if node.kind == "ConvTranspose"]
    count = 0
    for tensor in results:
        reader = tensor.sole_consumer
        if reader and reader.kind == "BatchNormalization":
            model.graph.output.add(name=tensor.name)
            count += 1
    return count


def _keep_constants_of_bodies(model: onnx.ModelProto, graph: Graph) -> int:
    """Make outputs of the constants that bodies read from outside, and count them.

    Otherwise ONNX Runtime 1.23 leaves them out of the model that it writes, and then refuses that.
    Release 1.32 does not need this.
    """
    holders = [node for node in graph.nodes if node.bodies]
    if not holders or not installed.is_older_than("1.32"):
        return 0
    outer = (tensor for node in holders for tensor in node.reads if tensor not in node.inputs)
    resolved = graph.resolved.tensors
    names = dict.fromkeys(t.name for t in outer if resolved[t.name].fixed and not t.is_output)
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    return len(names)


def _restore_opsets(written: onnx.ModelProto, model: onnx.ModelProto) -> None:
    """Undo the lowering of opsets that an older ONNX Runtime needed."""
    declared = opsets_of(model)
    for entry in written.opset_import:
        entry.version = max(entry.version, declared.get(entry.domain, 0))


def _restore_int64_fields(written: onnx.ModelProto, graph: Graph) -> None:
    """Move values back to `int64_data` where the file has them there, since providers look at it.

    ONNX Runtime writes every tensor as raw data.
    """
    inputs = (tensor for node in graph.walk() for tensor in node.inputs if tensor.dtype == "int64")
    names = {tensor.name for tensor in inputs if tensor.stored and tensor.stored[0].int64_data}
    if not names:
        return
    for tensor in all_tensors(written):
        if tensor.name in names and tensor.raw_data:
            values = onnx.numpy_helper.to_array(tensor)
            if values.dtype == "int64":
                tensor.ClearField("raw_data")
                tensor.int64_data.extend(values.ravel().tolist())


def _memory_for(graph: Graph) -> int:
    """Return the bytes that the optimiser may take, or refuse if folding would need too many.

    A few kilobytes of ConstantOfShape can fold into any size.
    """
    sized = [tensor for tensor in graph.resolved.tensors.values() if tensor.sized]
    weights = sum(tensor.nbytes for tensor in sized if tensor.stored)
    folded = sum(tensor.nbytes for tensor in sized if _becomes_a_weight(tensor))
    most = FOLDING_BYTES + 2 * weights
    if folded > most:
        raise session.RuntimeFailedError(
            f"ONNX Runtime was not run: it would fold {size(folded)} of constants, "
            f"over the limit of {size(most)}"
        )
    return 2 * most + weights


def _becomes_a_weight(tensor: Tensor) -> bool:
    """Tell whether the optimiser computes a tensor and keeps it."""
    if not tensor.fixed or tensor.stored:
        return False
    if tensor.producer and tensor.producer.op == "DequantizeLinear":  # It never folds these.
        return False
    # It frees what only further folding reads.
    return any(not node.outputs[0].folds for node in tensor.consumers)


def _name_nodes(model: onnx.ModelProto, graph: Graph) -> dict[str, Node]:
    """Give each node a name of its own, and return the nodes of `graph` by those names."""
    names = [node.name for node in all_nodes(model.graph.node)]
    if all(names) and len(set(names)) == len(names):
        return {node.name: node for node in graph.walk()}
    by_output = {node.outputs[0].name: node for node in graph.walk()}
    named, taken = {}, set()
    for count, node in enumerate(all_nodes(model.graph.node)):
        name = node_name(node)
        node.name = f"{name}#{count}" if name in taken else name
        taken.add(node.name)
        if original := by_output.get(next(filter(None, node.output[:]), "")):
            named[node.name] = original
    return named


def _types_before(model: onnx.ModelProto, graph: Graph) -> Iterable[onnx.ValueInfoProto]:
    """Return the types that ONNX Runtime gives the model's tensors when it loads the model.

    It writes out only the types of outputs, so it gets a copy in which every tensor is one.
    """
    if not any(_inferred_differently(node) for node in graph.nodes):
        return graph.model.graph.value_info
    probe = copied(model)
    stored = {info.name: info for info in probe.graph.value_info}
    inner = (t.name for node in graph.nodes for t in node.outputs if not t.is_output)
    probe.graph.output.extend(stored.get(name, onnx.ValueInfoProto(name=name)) for name in inner)
    typed = session.ask(_compile, probe.SerializeToString(), graph.folder, None, seconds=SECONDS)
    return onnx.load_model_from_string(typed).graph.output


def _inferred_differently(node: Node) -> bool:
    """Tell whether ONNX Runtime and onnx may give a node's outputs different shapes."""
    if node.domain == "com.microsoft":
        return any(tensor.shape is None for tensor in node.outputs)
    # onnx then infers the op's function body, as of GreaterOrEqual before opset 16.
    return node.schema.lacks_inference


def _with_shapes(model: onnx.ModelProto, before: Iterable[onnx.ValueInfoProto]) -> onnx.ModelProto:
    """Give each tensor the type that it had before the optimiser, and then infer again."""
    graph, opset = model.graph, opsets_of(model).get("", 0)
    nodes = graph.node[:]
    missing = {name for node in nodes for name in node.output[:]}
    missing.difference_update(info.name for info in (*graph.value_info, *graph.output))
    graph.value_info.extend(info for info in before if info.name in missing)
    hidden = {
        index: node.op_type
        for index, node in enumerate(nodes)
        if not node.domain and schema_of("", node.op_type, opset).lacks_inference
    }
    for index in hidden:  # Under another name, onnx knows as little of them as ONNX Runtime does.
        nodes[index].op_type = "Opaque"
    inferred = infer(model).proto
    for index, op in hidden.items():
        inferred.graph.node[index].op_type = op
    return inferred


def _compile(model: bytes, folder: Path, disabled: tuple[str, ...] | None) -> bytes:
    """Optimise a model, inside `session.ask`. If `disabled` is None, only load and write it."""
    ort = session.onnxruntime()
    levels = ort.GraphOptimizationLevel

    def locate(_name: str, value: Any, external: Any) -> Any:
        """Say where a weight goes: where it was, nowhere, or into the model if this is None."""
        length = value.tensor_size_in_bytes() if value.data_type() != "tensor(string)" else 0
        try:
            _ = external and external.filepath
        except UnicodeDecodeError:  # ONNX Runtime cannot name that file, so it embeds the value.
            return None
        if external is not None or length <= SMALL_BYTES:
            return external
        return ort.OrtExternalInitializerInfo(_NOWHERE, 0, length)

    options = session.session_options(folder)
    if disabled:
        options.add_session_config_entry(
            "optimization.disable_specified_optimizers", ";".join(disabled)
        )
    level = levels.ORT_DISABLE_ALL if disabled is None else levels.ORT_ENABLE_BASIC

    def compile_to_bytes(data: bytes) -> bytes:
        compiler = ort.ModelCompiler(
            options, data, graph_optimization_level=level, get_initializer_location_func=locate
        )
        compiled: bytes = compiler.compile_to_bytes()
        return compiled

    return installed.at_known_versions(compile_to_bytes, model)
