"""Nodes that share a name get names of their own."""

from pathlib import Path

import onnx

from onnxlint.model.walk import all_graphs
from onnxlint.results import Finding
from onnxlint.rewrites.patch import Edit
from onnxlint.rules.context import Context


def cures(context: Context, finding: Finding) -> bool:
    return True


def edit(context: Context) -> Edit | None:
    return Edit(finish=_rename)


def _rename(model: onnx.ModelProto, _folder: Path) -> None:
    for graph in all_graphs(model.graph):
        taken, seen = {node.name for node in graph.node}, set()
        for index, node in enumerate(graph.node):
            if node.name in seen:
                while node.name in taken:
                    node.name += f"_{index}"
                taken.add(node.name)
            if node.name:
                seen.add(node.name)
