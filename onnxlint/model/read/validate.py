"""Refuse a graph that breaks ONNX's rules, and sort one whose nodes are out of order."""

import heapq
from collections import defaultdict

import onnx

from onnxlint.errors import ModelError
from onnxlint.model.build import domain_of, node_name, opsets_of
from onnxlint.model.graph import Graph, Node
from onnxlint.model.limits import MAX_NESTING, MAX_NODES, MAX_RANK
from onnxlint.model.schemas import schema_of
from onnxlint.util.format import listing

_WINDOW_OPS = frozenset(
    {"Conv", "ConvInteger", "ConvTranspose", "QLinearConv", "AveragePool", "LpPool", "MaxPool"}
    | {"com.microsoft::FusedConv"}
)
_VALUES_PER_AXIS = {"kernel_shape": 1, "strides": 1, "dilations": 1, "output_padding": 1, "pads": 2}
_POSITIVE = ("kernel_shape", "strides", "dilations")
_LARGEST = 2**31 - 1
_NO_NODE = -1
"""It stands for the producer of an input or an initializer."""


def validate_and_sort(model: onnx.ModelProto) -> None:
    """Check a model's structure, and sort its nodes in place. Raises ModelError."""
    if not model.graph.output:
        raise ModelError("invalid model: its graph has no outputs")
    if (opset := opsets_of(model).get("", 1)) < 1:
        raise ModelError(f"invalid model: its opset is {opset}")
    if undefined := _Validator(model).graph(model.graph, depth=0):
        raise ModelError(f"invalid model: {undefined[0]!r} is read, but nothing produces it")


class _Validator:
    def __init__(self, model: onnx.ModelProto) -> None:
        self.opsets = opsets_of(model)
        self.count = 0

    def graph(self, graph: onnx.GraphProto, depth: int) -> list[str]:
        """Check and sort a graph. Return the names that it reads but does not define."""
        self.count += len(graph.node)
        if self.count > MAX_NODES:
            raise ModelError(f"it has over the limit of {MAX_NODES:,} nodes")
        if depth > MAX_NESTING:
            raise ModelError(f"its graphs nest over the limit of {MAX_NESTING} deep")
        for info in graph.input:
            if len(info.type.tensor_type.shape.dim) > MAX_RANK:
                raise ModelError(f"input {info.name!r} is over the limit of {MAX_RANK} dimensions")
        stored = [*graph.initializer, *(sparse.values for sparse in graph.sparse_initializer)]
        producers = {info.name: _NO_NODE for info in graph.input}
        producers |= {item.name: _NO_NODE for item in stored}
        reads: list[list[str]] = []
        read_too_early: dict[str, None] = {}
        for index, node in enumerate(graph.node):
            outputs = node.output[:]
            reads.append(self.node(node, outputs, depth))
            for name in reads[-1]:
                if name not in producers and name:
                    read_too_early[name] = None
            for name in outputs:
                if name and producers.setdefault(name, index) != index:
                    raise ModelError(f"invalid model: tensor {name!r} is defined twice")
        if not all(isinstance(name, str) for name in producers):
            raise ModelError("invalid model: a tensor's name is not UTF-8")
        if not producers.keys().isdisjoint(read_too_early):
            _sort(graph, reads, producers)
        needed = [*read_too_early, *(info.name for info in graph.output)]
        return [name for name in needed if name not in producers]

    def node(self, node: onnx.NodeProto, outputs: list[str], depth: int) -> list[str]:
        """Check a node. Return the names that it reads, through its bodies too."""
        op, domain, reads = node.op_type, domain_of(node.domain), node.input[:]
        # Protobuf gives bytes for a string that is not UTF-8.
        is_text = isinstance(op, str) and isinstance(domain, str) and isinstance(node.name, str)
        if not op or not is_text:
            raise ModelError("invalid model: a node has no type, or a name that is not UTF-8")
        schema = schema_of(domain, op, self.opsets.get(domain, 0))
        if len(reads) not in schema.input_counts or len(outputs) not in schema.output_counts:
            raise self.misfit(node, f"cannot have {len(reads)} inputs and {len(outputs)} outputs")
        if "" in reads and not all(reads[index] for index in schema.required_inputs):
            raise self.misfit(node, "omits an input that it needs")
        if "" in reads and schema.repeats_input:
            raise self.misfit(node, "has an input with an empty name")
        if not any(outputs):
            raise self.misfit(node, "has no output")
        missing = schema.required_attributes
        for attribute in node.attribute[:]:
            name, kind = attribute.name, attribute.type
            if missing:
                missing -= {name}
            has_right_type = kind and schema.attribute_types.get(name, kind) == kind
            if not has_right_type or attribute.ref_attr_name:
                raise self.misfit(node, f"has an attribute {name!r} of the wrong type")
            if kind == onnx.AttributeProto.GRAPH:
                reads += self.graph(attribute.g, depth + 1)
        if missing:
            raise self.misfit(node, f"lacks the attribute {min(missing)!r}")
        return reads

    def misfit(self, node: onnx.NodeProto, problem: str) -> ModelError:
        """Word the error for a node that does not fit the installed onnx's schema of its op."""
        what = f"{node.op_type} {node_name(node)!r} {problem}"
        opset, known = self.opsets.get("", 0), onnx.defs.onnx_opset_version()
        if opset > known and not domain_of(node.domain):
            return ModelError(
                f"the installed onnx {onnx.__version__} is too old to read opset {opset}: "
                f"at opset {known}, {what}"
            )
        return ModelError(f"invalid model: {what}")


def _sort(graph: onnx.GraphProto, reads: list[list[str]], producers: dict[str, int]) -> None:
    """Put the nodes in the topological order that is closest to the file's."""
    needs = [{producers.get(name, _NO_NODE) for name in names} - {_NO_NODE} for names in reads]
    readers = defaultdict(list)
    for index, sources in enumerate(needs):
        for source in sources:
            readers[source].append(index)
    ready = [index for index, sources in enumerate(needs) if not sources]
    order = []
    while ready:
        done = heapq.heappop(ready)
        order.append(done)
        for reader in readers[done]:
            needs[reader].remove(done)
            if not needs[reader]:
                heapq.heappush(ready, reader)
    if len(order) < len(needs):
        import networkx

        edges = [(source, index) for index, sources in enumerate(needs) for source in sources]
        cycle = networkx.find_cycle(networkx.DiGraph(edges))
        names = listing((repr(node_name(graph.node[edge[0]])) for edge in cycle), most=5)
        raise ModelError(f"invalid model: its graph has a cycle through {names}")
    nodes = [graph.node[index] for index in order]
    graph.ClearField("node")
    graph.node.extend(nodes)


def check_values(graph: Graph) -> None:
    """Refuse attributes and operand types that no runtime could make sense of."""
    for node in graph.walk():
        if problem := _problem(node):
            raise ModelError(f"invalid model: {node.op} {node.name!r} {problem}")


def _problem(node: Node) -> str | None:
    for index in node.schema.index_inputs:
        tensor = node.operand(index)
        if tensor and tensor.dtype and "int" not in tensor.dtype:
            return f"needs integers as input {index}, not {tensor.dtype}"
    if node.kind in _WINDOW_OPS:
        return _window_problem(node)
    if node.kind == "Transpose":
        perm = node.attributes.get("perm", ())
        if sorted(perm) != list(range(len(perm))):
            return f"has the perm {list(perm)[:12]}, which is no permutation"
    return None


def _window_problem(node: Node) -> str | None:
    given = node.attributes
    if given.get("group", 1) < 1:
        return f"has the group {given['group']}"
    axis_counts: set[int] = set()  # The numbers of spatial axes that the node's parts imply.
    if "Conv" in node.op:
        weights = node.operand(3 if node.op == "QLinearConv" else 1)
        if weights is None or (weights.static and max(weights.dims, default=0) > _LARGEST):
            return "has no valid weights"
        axis_counts.update(t.rank - 2 for t in (node.inputs[0], weights) if t.shape is not None)
    for name, per_axis in _VALUES_PER_AXIS.items():
        if values := given.get(name):
            least = 1 if name in _POSITIVE else -_LARGEST
            if min(values) < least or max(values) > _LARGEST:
                return f"has the {name} {list(values)[:12]}"
            axis_counts.add(len(values) // per_axis)
    has_odd_pads = len(given.get("pads") or ()) % 2 == 1
    if len(axis_counts) > 1 or has_odd_pads:
        return "has weights, an input or window attributes whose numbers of axes do not agree"
    return None
