"""Read a detector's prototxt, and find the post-processing that TIDL replaces by its own layer."""

import re
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct

from onnxlint.analysis.reach import downstream, upstream
from onnxlint.errors import UsageError
from onnxlint.model.graph import Graph, Node
from onnxlint.targets.reason import Reason
from onnxlint.targets.target import Target
from onnxlint.util.format import listing, plural

FILE = "object_detection:meta_layers_names_list"
TYPE = "object_detection:meta_arch_type"
_STRING = r""""[^"\n]*"|'[^'\n]*'"""
_TOKEN = re.compile(rf"{_STRING}|#.*|\w+|[{{}}<>]")
_HEADS = ("input", "box_input", "class_input", "dir_input", "reg_input")


class MetaArchitecture(Struct, frozen=True):
    """The tensors that a prototxt names."""

    heads: list[str]
    """The tensors that TIDL's detection layer reads."""
    outputs: list[str]


def meta_architecture(target: Target) -> MetaArchitecture | None:
    """Read the prototxt that the options name, if they name one."""
    if not (path := target.options[FILE]):
        return None
    if target.options[TYPE] in (None, -1):
        raise UsageError(f"option {FILE} also needs {TYPE}")
    try:
        text = Path(path).expanduser().read_text(encoding="utf-8-sig")
    except (OSError, ValueError) as error:
        detail = error.strerror if isinstance(error, OSError) else "it is not UTF-8 text"
        raise UsageError(f"option {FILE}: cannot read {path}: {detail}") from None
    fields = list(_string_fields(text))
    heads = [
        value
        for block, name, value in fields
        if name in _HEADS or (name == "name" and block in _HEADS)
    ]
    if not heads:
        raise UsageError(f"option {FILE}: {path} names no input tensor of a detection head")
    return MetaArchitecture(heads, [value for _, name, value in fields if name == "output"])


def _string_fields(text: str) -> Iterator[tuple[str, str, str]]:
    """Yield the enclosing block, the name and the value of each field that holds a string.

    Protobuf's own parser would need TI's schema.
    """
    blocks, name = [""], ""
    for token in _TOKEN.findall(text):
        if token[0] in "\"'":
            yield blocks[-1], name, token[1:-1]
        elif token in "{<":
            blocks.append(name)
        elif token in "}>":
            if len(blocks) > 1:  # A stray bracket closes nothing.
                blocks.pop()
        elif token[0] != "#":
            name = token


def post_processing(graph: Graph, meta: MetaArchitecture) -> set[Node]:
    """Find the nodes that TIDL's detection layer replaces.

    It keeps those that feed a head, or an output that does not depend on any head.
    """
    heads = {node for node in graph.nodes if node.outputs[0].name in meta.heads}
    last_nodes = {tensor.producer for tensor in graph.outputs if tensor.producer}
    independent = last_nodes - downstream(heads)
    return set(graph.nodes) - upstream(heads | independent)


def mismatches(graph: Graph, meta: MetaArchitecture, target: Target) -> Iterator[Reason]:
    """Yield a failure where the prototxt's heads or outputs are not the model's."""

    def failure(cause: str, message: str) -> Reason:
        help = "write the prototxt for this export; names change when a model is simplified"
        return Reason("detection-heads", cause, message, "fails", help, target.source("import"))

    made = {node.outputs[0].name for node in graph.nodes}
    if missing := [repr(name) for name in meta.heads if name not in made]:
        names = listing(missing, "or", 3)
        yield failure("heads", f"no node gives {names}, which the prototxt names as a head")
    outputs = [tensor.name for tensor in graph.outputs]
    if len(meta.outputs) != len(outputs) or meta.outputs[0] not in outputs:
        yield failure(
            "outputs",
            f"the prototxt names {plural(len(meta.outputs), 'output')} "
            f"({listing(meta.outputs, most=3)}), and the model has {listing(outputs, most=3)}",
        )
