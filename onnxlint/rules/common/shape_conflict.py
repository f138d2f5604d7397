"""A node's inputs have shapes or types that it cannot work on.

## Why it matters
The model fails when it is loaded or first run, on any device. After `--shape`, it usually means
that the export has its original size built in, as a Reshape target or a position embedding, or
that the axes were given in another order. Mixed types follow from a partial conversion to float16.

## What to do
Export again at the size that you need.
"""

from collections.abc import Iterator

from onnxlint.results import Finding
from onnxlint.rules.context import Context, finding


def _help(problem: str, *, pinned: bool) -> str:
    if "mixes" in problem:
        return "cast the operands to one type"
    return "check the order of the sizes given, or " * pinned + "export again at the size you need"


def check(context: Context) -> Iterator[Finding]:
    # Only the first: later ones follow from it.
    for node, problem in context.model.graph.resolved.conflicts[:1]:
        context.fails()
        reported = (
            other and node.name in other.names and reason.effect == "fails" and reason.certain
            for other, reason in context.placement.all_reasons()
            if reason.rule in ("reshape-kernel-risk", "pooling-kernel-risk")
        )
        if not any(reported):
            yield finding(
                "reshape-kernel-risk" if node.op == "Reshape" else "shape-conflict",
                "error",
                f"{node.op} cannot run: {problem}",
                [node],
                help=_help(problem, pinned=context.model.pinned),
                cause="conflict",
            )
