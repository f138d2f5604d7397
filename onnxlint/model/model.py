"""Read a model once, and derive from it the variants that targets and fixes need."""

import contextlib
import tempfile
from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar, cast

import onnx
from msgspec import Struct

from onnxlint.errors import ModelError
from onnxlint.model.build import opsets_of, type_facts
from onnxlint.model.data_files import check_stamps
from onnxlint.model.graph import Graph, Tensor
from onnxlint.model.ort.session import RuntimeFailedError
from onnxlint.model.read.form import FileForm, form_of
from onnxlint.model.read.functions import inline_functions
from onnxlint.model.read.imports import add_assumed_imports
from onnxlint.model.read.load import load
from onnxlint.model.read.validate import check_values, validate_and_sort
from onnxlint.model.shapes.freed_inputs import forget_traced_sizes, may_store_traced_sizes
from onnxlint.model.shapes.infer import Inference, StaleShape, infer, strict_error
from onnxlint.model.shapes.pin import Shapes, overridden, pin
from onnxlint.model.shapes.true_shapes import folded_graph_of, folded_twin_of, graph_of
from onnxlint.model.walk import copied
from onnxlint.settings import UNNAMED_ARRAY

T = TypeVar("T")
ModelProto = onnx.ModelProto


class _RuntimeFailure(Struct, frozen=True):
    message: str


@dataclass(eq=False, repr=False)
class Model:
    """A model's graph, with what was learnt about its file while reading it."""

    name: str
    """The path as the user gave it."""
    graph: Graph
    """It has the shapes of ONNX's plain inference. `graph.resolved` has the true ones."""
    source: ModelProto
    """The model before inference. It keeps the shapes that the file stores, if they are right."""
    external: frozenset[str]
    """The tensors that the file keeps as external data."""
    files: frozenset[Path]
    """The model's own file, and those of its external data."""
    pinned: bool
    """Whether `--shape` or `--dim` changed an input."""
    missing_data: list[str]
    """The data files that are absent or too short."""
    stale_shapes: list[StaleShape]
    mistyped: list[tuple[str, str, str]]
    """Each tensor whose stored element type is wrong, with that type and the right one."""
    input_names: frozenset[str]
    dim_names: frozenset[str]
    """The names of the inputs' dynamic sizes, before any was pinned."""
    form: FileForm = field(default_factory=FileForm)
    """How the file was written, which matters to a strict converter."""
    stale_source: ModelProto | None = None
    """`source` as it was with the file's wrong shapes, if the file has any."""
    faultless: ModelProto | None = None
    """The protobuf that ONNX's strictest inference has passed already, if any has."""
    _stamps: Mapping[Path, str] = field(default_factory=dict)
    _unpinned: ModelProto | None = None
    """The model before `--shape` or `--dim` changed it."""
    _compiled: dict[Hashable, bytes] = field(default_factory=dict)
    """The answers of ONNX Runtime's optimiser, by the bytes that it got. Copies share them."""
    _memo: dict[Hashable, Any] = field(default_factory=dict, init=False)
    """The results of `once`. A copy made by `dataclasses.replace` starts without any."""

    @property
    def ir_version(self) -> int:
        return self.graph.model.ir_version

    @property
    def opsets(self) -> dict[str, int]:
        return opsets_of(self.graph.model)

    @property
    def metadata(self) -> dict[str, str]:
        return {entry.key: entry.value for entry in self.graph.model.metadata_props}

    @property
    def dynamic_inputs(self) -> list[Tensor]:
        """The input tensors that some node reads, and whose shape is not static."""
        return [
            tensor
            for tensor in self.graph.inputs
            if tensor.container == "tensor" and tensor.consumers and not tensor.static
        ]

    @property
    def sample_names(self) -> frozenset[str]:
        """The names under which a sample's arrays can feed it."""
        names = frozenset(tensor.name for tensor in self.graph.inputs)
        return names | {UNNAMED_ARRAY} if len(names) == 1 else names

    @cached_property
    def stored_shapes(self) -> frozenset[str]:
        """The tensors whose static shape the file itself gives."""
        infos = (*self.source.graph.value_info, *self.source.graph.output)
        return frozenset(info.name for info in infos if type_facts(info.type).static)

    def as_stored(self) -> "Model":
        """Return the model as its file has it, without the sizes that the user gave."""
        if (unpinned := self._unpinned) is None:
            return self

        def compute() -> Model:
            _, inference = _pin_and_infer(copied(unpinned), self.graph.folder, {}, {})
            return replace(
                self,
                graph=graph_of(inference.proto, self.graph.folder),
                source=inference.source,
                pinned=False,
                stale_shapes=inference.stale,
                mistyped=inference.mistyped,
                stale_source=inference.stale_source,
                _unpinned=None,
            )

        return self.once("as stored", compute)

    def as_if_stored(self) -> "Model":
        """Return the model as it will be once the sizes that the user gave are in its file."""
        return self if self._unpinned is None else replace(self, _unpinned=None)

    def check_unchanged(self) -> None:
        """Raise ModelError if the model's file, or a data file, changed since it was opened.

        Weights are read on use, some by ONNX Runtime, so call this before trusting a result.
        """
        check_stamps(self._stamps)

    def defect(self) -> str | None:
        """Say what the strictest checks have against the model. Some runtimes take it anyway."""
        if conflicts := self.graph.resolved.conflicts:
            node, why = conflicts[0]
            return f"{node.op} {node.name!r}: {why}"
        return strict_error(self.source)

    def once(self, key: Hashable, compute: Callable[[], T]) -> T:
        """Compute something about this model once, and give the same result for `key` afterwards.

        If ONNX Runtime fails, that is remembered and raised again, since finding it out can take
        a whole time limit for each target. No other error is remembered.
        """
        if key not in self._memo:
            try:
                self._memo[key] = compute()
            except RuntimeFailedError as error:
                self._memo[key] = _RuntimeFailure(str(error))
                raise
        result = self._memo[key]
        if isinstance(result, _RuntimeFailure):
            raise RuntimeFailedError(result.message)
        return cast(T, result)

    def optimised(self, disabled: tuple[str, ...] = ()) -> Graph:
        """Return the graph after ONNX Runtime's basic optimiser. Raises RuntimeFailedError."""
        from onnxlint.model.ort.optimise import optimise

        return self.once(
            ("optimised", disabled),
            lambda: optimise(self.graph, disabled, self.source, self._compiled),
        )

    def changed(self, proto: ModelProto, folder: Path) -> "Model":
        """Return the model that a rewrite made of this one. Its external data is below `folder`."""
        validate_and_sort(proto)
        inference = infer(proto)
        graph = graph_of(inference.proto, folder)
        return replace(
            self,
            graph=graph,
            source=inference.source,
            stale_shapes=[],
            mistyped=[],
            form=FileForm(),
            stale_source=None,
            faultless=inference.faultless,
            _unpinned=None,
            _compiled={},
        )

    def pinned_and_folded(self, shapes: Shapes) -> "Model":
        """Return a copy that has these input shapes, and whose constants are folded."""

        def compute() -> Model:
            if not shapes:
                return replace(self, graph=folded_twin_of(self.graph))
            pinned = copied(self.source)
            pin(pinned, shapes, {})
            inference = infer(pinned)
            graph = folded_graph_of(inference.proto, self.graph)
            return replace(self, graph=graph, source=inference.source)

        return self.once(("folded", *shapes.items()), compute)


def read_model(
    path: str,
    shapes: Mapping[str, tuple[int, ...]] = {},
    dims: Mapping[str, int] = {},
    later_dims: Mapping[str, Mapping[str, int]] = {},
) -> Model:
    """Read and check a model's file, and pin its inputs. Raises ModelError or UsageError.

    `shapes` gives whole shapes by input, and `dims` gives sizes by their name. `later_dims` has,
    for an input in `shapes`, the named sizes that take precedence over its shape there.
    """
    file = load(Path(path))
    form = form_of(file.proto)
    proto = inline_functions(file.proto)
    add_assumed_imports(proto)
    validate_and_sort(proto)
    inputs = proto.graph.input
    names = frozenset(info.name for info in inputs)
    sizes = (size for info in inputs for size in type_facts(info.type).shape or ())
    dim_names = frozenset(size for size in sizes if isinstance(size, str))
    unpinned = copied(proto) if shapes or dims else None
    shapes = overridden(proto, shapes, later_dims)
    pinned, inference = _pin_and_infer(proto, file.storage.folder, shapes, dims)
    graph = graph_of(inference.proto, file.storage.folder)
    check_values(graph)
    return Model(
        name=path,
        graph=graph,
        source=inference.source,
        external=file.storage.external,
        files=file.storage.files,
        pinned=pinned,
        missing_data=file.storage.missing,
        stale_shapes=inference.stale,
        mistyped=inference.mistyped,
        input_names=names,
        dim_names=dim_names,
        form=form,
        stale_source=inference.stale_source,
        faultless=inference.faultless,
        _stamps=file.storage.stamps,
        _unpinned=unpinned if pinned else None,
    )


def _pin_and_infer(
    proto: ModelProto, folder: Path, shapes: Shapes, dims: Mapping[str, int]
) -> tuple[bool, Inference]:
    """Pin a model in place. Return whether an input changed, and the shapes that follow."""
    is_suspect = may_store_traced_sizes(proto)
    pinned = pin(proto, shapes, dims)
    traced = forget_traced_sizes(proto, folder) if is_suspect else []
    inference = infer(proto)
    inference.stale = traced if pinned else traced + inference.stale
    return pinned, inference


@contextlib.contextmanager
def as_file(proto: ModelProto) -> Iterator[str]:
    """Write a model that is in memory to a temporary file, so that it is read like any other."""
    with tempfile.TemporaryDirectory(prefix="onnxlint-") as folder:
        path = Path(folder, "model.onnx")
        try:
            path.write_bytes(proto.SerializeToString())
        except OSError as error:
            raise ModelError(f"cannot write a temporary copy: {error.strerror}") from None
        except Exception:  # Protobuf's backends disagree on the type.
            raise ModelError("a model over 2 GB must be saved, and linted by its path") from None
        yield str(path)
