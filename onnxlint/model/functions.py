"""Expand a model's local functions."""

import onnx

from onnxlint.errors import ModelError
from onnxlint.model.bounds import MAX_NESTING, MAX_NODES
from onnxlint.model.walk import all_nodes

_Key = tuple[str, str, str]


def inline_functions(model: onnx.ModelProto) -> onnx.ModelProto:
    if not model.functions:
        return model
    import onnx.inliner

    _check_expansion(model)
    try:
        inlined = onnx.inliner.inline_local_functions(model)
        if inlined.functions:  # Those on another opset than the model's are left at first.
            inlined = onnx.inliner.inline_local_functions(
                onnx.shape_inference.infer_shapes(inlined), convert_version=True
            )
    except Exception as error:  # onnx's C++ errors have no common base.
        detail = " ".join(str(error).split())[:200]
        raise ModelError(f"invalid model: its functions cannot be expanded: {detail}") from None
    imported = {entry.domain for entry in inlined.opset_import}
    needed = {
        entry.domain: entry for function in model.functions for entry in function.opset_import
    }
    inlined.opset_import.extend(entry for domain, entry in needed.items() if domain not in imported)
    return inlined


def _check_expansion(model: onnx.ModelProto) -> None:
    """Count first: a few kilobytes of functions that call each other twice never finish."""
    functions = {(item.domain, item.name, item.overload): item for item in model.functions}
    sizes: dict[_Key, int] = {}

    def size(node: onnx.NodeProto, depth: int) -> int:
        key = node.domain, node.op_type, node.overload
        if key not in functions:
            return 1
        if depth >= MAX_NESTING:
            raise ModelError(f"functions call themselves, or nest over the limit of {MAX_NESTING}")
        if key not in sizes:
            sizes[key] = 1 + sum(size(inner, depth + 1) for inner in all_nodes(functions[key].node))
        return sizes[key]

    if sum(size(node, 0) for node in all_nodes(model.graph.node)) > MAX_NODES:
        raise ModelError(f"its functions expand to over the limit of {MAX_NODES:,} nodes")
