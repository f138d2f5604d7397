"""The rules: one module each, named after the rule, whose docstring is its manual.

A rule's `check(context)` yields findings. A rule without one is reported through the reasons
that a profile or a vendor gives; see `causes`. `common` applies to every target, `fp16` to those
with FP16 rules, and the other folders to one vendor each.
"""

import ast
from functools import cache
from pathlib import Path


@cache
def rule_files() -> dict[str, Path]:
    """Modules whose names begin with `_` are helpers."""
    files = Path(__file__).parent.glob("*/[!_]*.py")
    return dict(sorted((file.stem.replace("_", "-"), file) for file in files))


def manual(rule: str) -> str:
    """Markdown whose first line is a summary. It is parsed, not imported, which would load onnx."""
    return ast.get_docstring(ast.parse(rule_files()[rule].read_bytes())) or ""
