"""The rules: one module each, named after the rule, whose docstring is its manual.

A rule's `check(context)` yields findings. A rule without one is reported through the reasons that
a profile or a vendor gives; see `diagnose.causes`. `common` applies to every target, `fp16` and
`int8` to those with that number format, and the other folders to one vendor each.

A module may set `SHAPES` to tell the search for root causes how its reasons relate to shapes:
"follows" if a bad shape elsewhere also gives them, and "apart" if they stay a finding of their own
even where pinning the inputs would cure them.
"""

import ast
import importlib
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Literal


@cache
def rule_files() -> dict[str, Path]:
    """Map each rule to its file. Modules whose names begin with `_` are helpers."""
    files = Path(__file__).parent.glob("*/[!_]*.py")
    return dict(sorted((file.stem.replace("_", "-"), file) for file in files))


@cache
def rule_module(rule: str) -> ModuleType:
    file = rule_files()[rule]
    return importlib.import_module(f"{__name__}.{file.parent.name}.{file.stem}")


@cache
def relation_to_shapes(rule: str) -> Literal["follows", "apart"] | None:
    return getattr(rule_module(rule), "SHAPES", None)


def manual(rule: str) -> str:
    """Return a rule's manual: Markdown whose first line is a summary.

    The file is parsed and not imported, which would load onnx.
    """
    return ast.get_docstring(ast.parse(rule_files()[rule].read_bytes())) or ""
