"""Group nodes into fused layers, which are what a toolchain really runs.

A toolchain computes several nodes in one pass, such as a Conv and its Relu, and stores only the
last result. So time, memory and rounding all go by layers and not by nodes. `fuse` is the plain
walk that suits most devices. A vendor that knows more builds its own `Layers` with `merge`.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Generic, Literal, TypeVar

from msgspec import Struct

from onnxlint.model.graph import Node, Tensor
from onnxlint.model.op_sets import MOVES, RESHAPES

Kind = Literal["dense", "depthwise", "elementwise", "move", "reshape", "other"]
"""The work that a layer does. A `move` only copies data, and a `reshape` does not even that."""

CONVOLUTIONS = frozenset({"Conv", "ConvTranspose", "ConvInteger", "QLinearConv", "FusedConv"})
MATRIX_PRODUCTS = frozenset(
    {"Gemm", "MatMul", "MatMulInteger", "QLinearMatMul", "FusedGemm", "FusedMatMul"}
)
VIEWS = RESHAPES | {"Identity", "Dropout", "Cast"}
ELEMENTWISE = frozenset({
    "Abs", "Acos", "Acosh", "Add", "Asin", "Asinh", "Atan", "Atanh", "BatchNormalization", "Ceil",
    "Celu", "Clip", "Cos", "Cosh", "DequantizeLinear", "Div", "Elu", "Erf", "Exp", "Floor", "Gelu",
    "HardSigmoid", "HardSwish", "LeakyRelu", "Log", "Max", "Min", "Mish", "Mul", "Neg", "PRelu",
    "Pow", "QuantizeLinear", "Reciprocal", "Relu", "Round", "Selu", "Sigmoid", "Sign", "Sin",
    "Sinh", "Softplus", "Softsign", "Sqrt", "Sub", "Sum", "Swish", "Tan", "Tanh",
    "ThresholdedRelu",
})  # fmt: skip


@dataclass(eq=False, repr=False)
class FusedLayer:
    """Some nodes that a toolchain computes in one pass."""

    kind: Kind
    main: Node
    """The node that does the layer's work, such as its Conv."""
    nodes: list[Node]
    """All its nodes in running order, `main` among them."""
    count: int = 1
    """How many layers the toolchain runs for it: none for a view, and several if it is split."""

    def is_constant(self, tensor: Tensor) -> bool:
        """Tell whether the toolchain knows this tensor's value when it compiles."""
        return tensor.fixed

    @property
    def inputs(self) -> list[Tensor]:
        """The variable tensors that it takes from elsewhere, once each."""
        return [tensor for tensor in self._reads() if not self.is_constant(tensor)]

    @property
    def constants(self) -> list[Tensor]:
        """The constants that its nodes read, once each. Shapes and axes are among them."""
        return [tensor for tensor in self._reads() if self.is_constant(tensor)]

    @property
    def output(self) -> Tensor:
        """The first output of its last node."""
        return self.nodes[-1].outputs[0]

    @property
    def outputs(self) -> list[Tensor]:
        """The tensors that it must store, because the graph or another layer needs them."""
        own = set(self.nodes)
        return [
            tensor
            for node in self.nodes
            for tensor in node.outputs
            if tensor.is_output or not own.issuperset(tensor.consumers)
        ]

    def _reads(self) -> list[Tensor]:
        own = set(self.nodes)
        reads = (tensor for node in self.nodes for tensor in node.reads)
        return list(dict.fromkeys(tensor for tensor in reads if tensor.producer not in own))

    def __repr__(self) -> str:
        return f"<{self.kind} layer {'+'.join(node.op for node in self.nodes)} {self.main.name}>"


LayerT = TypeVar("LayerT", bound=FusedLayer, covariant=True)


class Layers(Generic[LayerT]):
    """The layers of one subgraph. Iterating gives them in the order of their `main` nodes."""

    def __init__(self, layers: Iterable[LayerT]) -> None:
        self._layers = dict.fromkeys(layers)
        self._layer_of = {node: layer for layer in self._layers for node in layer.nodes}

    def __iter__(self) -> Iterator[LayerT]:
        """Yield the layers. It is safe to merge them meanwhile; one that is gone is left out."""
        return (layer for layer in list(self._layers) if layer in self._layers)

    @property
    def count(self) -> int:
        """How many layers the toolchain runs for the subgraph."""
        return sum(layer.count for layer in self._layers)

    def holding(self, node: Node | None) -> LayerT | None:
        """Return the layer of a node, or None if the node is elsewhere or only makes a constant."""
        return self._layer_of.get(node) if node else None

    def making(self, tensor: Tensor) -> LayerT | None:
        """Return the layer that computes a tensor, or None if it comes from outside."""
        return self.holding(tensor.producer)

    def reading(self, tensor: Tensor) -> list[LayerT]:
        """List the layers that read a tensor, other than the one that computes it."""
        readers = dict.fromkeys(self.holding(node) for node in tensor.consumers)
        maker = self.making(tensor)
        return [layer for layer in readers if layer and layer is not maker]

    def leaves(self, tensor: Tensor) -> bool:
        """Tell whether a tensor is needed outside the subgraph."""
        return tensor.is_output or any(node not in self._layer_of for node in tensor.consumers)

    def merge(self, kept: Node, other: Node, *, before: bool = False) -> None:
        """Move the layer of `other` into that of `kept`, after its nodes or else before them."""
        layer, gone = self._layer_of[kept], self._layer_of[other]
        if before:
            layer.nodes[:0] = gone.nodes
        else:
            layer.nodes += gone.nodes
        self._layer_of.update(dict.fromkeys(gone.nodes, layer))
        del self._layers[gone]


def kind_of(node: Node) -> Kind:
    """Name the work of a layer whose main node this is."""
    if node.op in CONVOLUTIONS:
        return "depthwise" if _is_depthwise(node) else "dense"
    if node.op in MATRIX_PRODUCTS:
        return "dense"
    if node.op in VIEWS:
        return "reshape"
    if node.op in MOVES or node.op in ("DepthToSpace", "SpaceToDepth"):
        return "move"
    return "elementwise" if node.op in ELEMENTWISE else "other"


def _is_depthwise(convolution: Node) -> bool:
    """Tell whether a convolution has several groups, with one input channel in each."""
    groups: int = convolution.attributes.get("group", 1)
    shape = convolution.inputs[0].shape or ()
    return groups > 1 and len(shape) > 1 and shape[1] == groups


class Fusions(Struct, frozen=True):
    """The ops that a toolchain runs as part of the layer before them."""

    free: frozenset[str] = VIEWS
    """These cost nothing. One that follows no layer is a layer with a `count` of 0."""
    elementwise: frozenset[str] = ELEMENTWISE
    """These join a layer that computes all their variable inputs, if they keep the size."""


PLAIN = Fusions()


def fuse(nodes: Iterable[Node], fusions: Fusions = PLAIN) -> Layers[FusedLayer]:
    """Group nodes of a resolved graph, given in running order. Those that fold are left out.

    So SiLU and GELU join the Conv before them, while a residual Add is a layer of its own.
    """
    running = [node for node in nodes if not node.outputs[0].folds]
    layers = Layers(
        FusedLayer(kind_of(node), node, [node], count=0 if node.op in fusions.free else 1)
        for node in running
    )
    for node in running:
        if host := _host(node, layers, fusions):
            layers.merge(host.main, node)
    return layers


def _host(node: Node, layers: Layers[FusedLayer], fusions: Fusions) -> FusedLayer | None:
    """Find the layer that a node joins, if it joins one."""
    variables = [tensor for tensor in node.inputs if not tensor.fixed]
    makers = {layers.making(tensor) for tensor in variables}
    maker = makers.pop() if len(makers) == 1 else None
    if maker is None or node.op in fusions.free:
        return maker
    if node.op not in fusions.elementwise or maker.count == 0:
        return None
    output = node.outputs[0]
    keeps_size = all(_have_one_size(tensor, output) for tensor in variables)
    return maker if keeps_size else None


def _have_one_size(first: Tensor, second: Tensor) -> bool:
    if first.static and second.static:
        return first.size == second.size
    return first.shape == second.shape
