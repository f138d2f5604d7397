"""Define the graph that everything else works on: tensors, nodes, and the graph itself.

A graph is read-only once the function that builds it has returned it. Asking for something that
the graph cannot tell, such as a dynamic size, raises UnknownError.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import onnx
from msgspec import Struct, field, structs

from onnxlint.errors import UnknownError
from onnxlint.model import dtypes, weights
from onnxlint.model.limits import SMALL_ELEMENTS
from onnxlint.model.schemas import Schema, attribute_value
from onnxlint.model.weights import Array

Dim = int | str | None
"""A size, the name of a dynamic size, or a dynamic size without a name."""
Shape = tuple[Dim, ...]

_MOST_TYPES_SHOWN = 3
_LONGEST_SIZE_NAME = 24
_ONLY_NUMBERS = frozenset({int})


class Tensor(Struct, eq=False):
    """A value in the graph: an input, a weight, or the output of a node.

    Three flags say whether its value is settled before the model runs:

    - `constant`: the file gives the value.
    - `folds`: nodes compute it, but only from constants and static shapes.
    - `fixed`: either of those.

    Read the value through `value`. `stored`, `sparse` and `known` only say where it is kept.
    """

    name: str
    dtype: str | None = None
    """The element type as NumPy names it, such as float32, or None if it is unknown."""
    shape: Shape | None = None
    """It is None if even the rank is unknown."""
    static: bool = False
    """Whether every size in the shape is a number."""
    container: str = "tensor"
    """The sort of container: tensor, sequence, optional, map or sparse_tensor."""
    producer: Node | None = None
    consumers: list[Node] = field(default_factory=list)
    """The nodes that read it, in order and once each. A node also reads what its bodies read."""
    constant: bool = False
    """Whether it is an initializer, or the output of a Constant node."""
    overridable: bool = False
    """Whether a caller may replace this constant, as it is also an input (IR 4 and later)."""
    folds: bool = False
    """Whether constant folding could compute it. Only a resolved graph sets this."""
    is_input: bool = False
    is_output: bool = False
    stored: tuple[onnx.TensorProto, Path] | None = None
    """The protobuf of a dense constant, and the folder that holds its external data."""
    known: Array | None = None
    """A small value that is in memory, because it was read before or was computed by folding."""
    sparse: tuple[onnx.SparseTensorProto, Path] | None = None
    """What a sparse constant has in place of `stored`."""

    @property
    def fixed(self) -> bool:
        """Whether its value is the same in every run. The value may still be too large to know."""
        return self.constant or self.folds

    @property
    def rank(self) -> int:
        if self.shape is None:
            raise UnknownError(f"the rank of {self.name!r} is unknown")
        return len(self.shape)

    @property
    def dims(self) -> tuple[int, ...]:
        """The shape, which must be static."""
        if not self.static:
            raise UnknownError(f"the shape of {self.name!r} is not static")
        return self.shape  # type: ignore[return-value]

    def dim(self, axis: int) -> int:
        """Return the size of one axis, which must be static. The others need not be."""
        shape = self.shape or ()
        size = shape[axis] if -len(shape) <= axis < len(shape) else None
        if not isinstance(size, int):
            raise UnknownError(f"axis {axis} of {self.name!r} has no static size")
        return size

    @property
    def size(self) -> int:
        """The number of elements."""
        return math.prod(self.dims)

    @property
    def nbytes(self) -> int:
        """The bytes that it takes at the type which the model declares."""
        if self.dtype not in dtypes.BITS:
            raise UnknownError(f"the element size of {self.name!r} is unknown")
        return dtypes.bytes_for(self.size, self.dtype)

    @property
    def sized(self) -> bool:
        """Whether `nbytes` is known."""
        return self.static and self.dtype in dtypes.BITS

    @property
    def sole_consumer(self) -> Node | None:
        """The one node that reads it, unless it is also an output of the graph."""
        return self.consumers[0] if len(self.consumers) == 1 and not self.is_output else None

    @property
    def value(self) -> Array:
        """Its value. A large one is read from disk on each use, and is not kept."""
        if self.known is not None:
            return self.known
        if self.stored:
            value = weights.read(*self.stored)
        elif self.sparse:
            value = weights.read_sparse(*self.sparse)
        else:
            raise UnknownError(f"the value of {self.name!r} is not known before the model runs")
        if value.size <= SMALL_ELEMENTS:
            self.known = value
        return value

    @property
    def mapped_value(self) -> Array:
        """Its value, mapped and not read. Only a child process may use this; see `weights`."""
        if self.stored and self.stored[0].external_data:
            return weights.mapped(*self.stored)
        return self.value

    @property
    def type(self) -> str:
        """Its type and shape as a message shows them, such as `float32[batch,3,?,?]`."""
        if self.container != "tensor":
            return self.container
        sizes = ["..."] if self.shape is None else map(_size_text, self.shape)
        return f"{self.dtype or '?'}[{','.join(sizes)}]"

    def set_shape(self, shape: Shape | None) -> None:
        self.shape, self.static = shape, is_static(shape)

    def __repr__(self) -> str:
        return f"<{self.name}: {self.type}>"


class Node(Struct, eq=False):
    """One operation in the graph.

    ONNX lets a node omit an optional input or output, so each side comes in two forms.
    `operands` and `results` go by position, with None for an omitted one. `inputs` and `outputs`
    have only those that are present. Follow data through `reads`, which includes the bodies.
    """

    index: int
    """Its place in `Graph.nodes`."""
    name: str
    """Its own name, or that of its first output."""
    op: str
    """The op's name without its domain, such as `FusedConv`."""
    domain: str
    """It is empty for ONNX's own ops."""
    kind: str
    """The op with its domain, as profiles name it: `Conv`, or `com.microsoft::FusedConv`."""
    opset: int
    """The version that the model imports for this node's domain."""
    schema: Schema
    proto: onnx.NodeProto
    operands: tuple[Tensor | None, ...]
    """Its inputs by position, with None for an omitted one."""
    results: tuple[Tensor | None, ...]
    """Its outputs by position, with None for an omitted one."""
    inputs: tuple[Tensor, ...]
    """The operands that are present."""
    outputs: tuple[Tensor, ...]
    """The results that are present. There is at least one."""
    reads: tuple[Tensor, ...]
    """Its inputs, and then the tensors that its bodies take from the graphs around them."""
    bodies: dict[str, Graph]
    """The graphs inside an If, a Loop or a Scan, by the name of their attribute."""
    origins: tuple[str, ...] = ()
    """The names of its nodes in the user's file, if an optimiser fused or renamed it."""
    _attributes: dict[str, Any] | None = None

    @property
    def attributes(self) -> dict[str, Any]:
        """The attributes that the file gives, without ONNX's defaults."""
        if self._attributes is None:
            given = self.proto.attribute[:]
            self._attributes = {item.name: attribute_value(item) for item in given}
        return self._attributes

    def operand(self, which: int | str) -> Tensor | None:
        """Return an input by position or by its name in ONNX, or None if it is omitted."""
        index = self.schema.inputs.get(which) if isinstance(which, str) else which
        return self.operands[index] if index is not None and index < len(self.operands) else None

    def get(self, name: str, default: Any = None) -> Any:
        """Return a parameter, whether this opset makes it an attribute or an input.

        An omitted one gets ONNX's default, or else `default`. Lists come as flat tuples. An input
        whose value is not known raises UnknownError.
        """
        if name in self.attributes:
            return self.attributes[name]
        if tensor := self.operand(name):
            value = tensor.value
            return tuple(value.ravel().tolist()) if value.ndim else value.item()
        return self.schema.defaults.get(name, default)

    @property
    def names(self) -> tuple[str, ...]:
        """The names of the nodes in the user's file that this one stands for."""
        return self.origins or (self.name,)

    @property
    def producers(self) -> list[Node]:
        return list(dict.fromkeys(tensor.producer for tensor in self.reads if tensor.producer))

    @property
    def consumers(self) -> list[Node]:
        return list(dict.fromkeys(node for tensor in self.outputs for node in tensor.consumers))

    @property
    def nested(self) -> list[Node]:
        """The nodes in its bodies, at any depth."""
        return [node for body in self.bodies.values() for node in body.walk()]

    @property
    def signature(self) -> str:
        """The types of its variable inputs and its outputs."""
        inputs = [tensor for tensor in self.inputs if not tensor.constant] or self.inputs
        before = ", ".join(tensor.type for tensor in inputs[:_MOST_TYPES_SHOWN])
        after = ", ".join(tensor.type for tensor in self.outputs[:_MOST_TYPES_SHOWN])
        return f"{before} -> {after}"

    def relinked(self, twin: Callable[[Any], Any], bodies: dict[str, Graph]) -> Node:
        """Return a copy with other bodies, in which each tensor is replaced by its `twin`."""
        operands, results = tuple(map(twin, self.operands)), tuple(map(twin, self.results))
        inputs = operands if self.inputs is self.operands else tuple(map(twin, self.inputs))
        outputs = results if self.outputs is self.results else tuple(map(twin, self.outputs))
        reads = inputs if self.reads is self.inputs else tuple(map(twin, self.reads))
        return structs.replace(
            self,
            operands=operands,
            results=results,
            inputs=inputs,
            outputs=outputs,
            reads=reads,
            bodies=bodies,
        )

    def __repr__(self) -> str:
        return f"<{self.kind} {self.name}>"


class Graph(Struct, eq=False, dict=True):
    """The nodes and tensors of a model, or of one body in it."""

    model: onnx.ModelProto
    folder: Path
    """The folder that the locations of external data are relative to."""
    nodes: list[Node]
    """They keep the file's order, unless that needed sorting. A Constant node becomes a tensor."""
    inputs: list[Tensor]
    """The inputs that a caller must feed, which leaves out initializers."""
    outputs: list[Tensor]
    tensors: dict[str, Tensor]
    """The tensors that this graph defines. Those of a body are in the body's own graph."""
    resolver: Callable[[Graph], Graph]
    """The function that computes `resolved`. Importing it here would make a circle."""
    conflicts: list[tuple[Node, str]] = field(default_factory=list)
    """The nodes that cannot work on their inputs, and why. Only a resolved graph has any."""

    @cached_property
    def resolved(self) -> Graph:
        """The same nodes, at the same indices, with true shapes.

        Shape arithmetic is evaluated, and a size that depends on the inputs' values is unknown.
        """
        return self.resolver(self)

    def walk(self) -> Iterator[Node]:
        """Yield every node, including those inside If, Loop and Scan."""
        for node in self.nodes:
            yield node
            for body in node.bodies.values():
                yield from body.walk()

    def __repr__(self) -> str:
        return f"<graph of {len(self.nodes)} nodes>"


def is_static(shape: Shape | None) -> bool:
    return shape is not None and _ONLY_NUMBERS.issuperset(map(type, shape))


def _size_text(size: Dim) -> str:
    """Show a size. Exporters' formulas and inference's `unk__7` mean nothing to a reader."""
    text = str(size)
    is_made_up = text.startswith("unk__") or "(" in text or len(text) > _LONGEST_SIZE_NAME
    return "?" if size is None or is_made_up else text
