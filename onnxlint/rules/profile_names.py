"""Check the op and rule names in a user's profile, which a schema cannot know."""

import difflib
from pathlib import Path

from onnxlint.errors import UsageError, unknown_name
from onnxlint.model.schemas import op_names
from onnxlint.rules import rule_files
from onnxlint.targets import catalogue
from onnxlint.targets.target import Target


def check_names(target: Target) -> None:
    if catalogue.is_built_in(target.path) or __name__ in target.memo:
        return
    for path, document in catalogue.ancestry(target.path).items():
        if not catalogue.is_built_in(path):
            _check(document, path)
    target.memo[__name__] = True


def _check(table: catalogue.Document, path: Path) -> None:
    for key, value in table.items():
        if key == "rule" and isinstance(value, str) and value not in rule_files():
            raise UsageError(f"{path}: {unknown_name('rule', value, rule_files())}")
        if key == "ops" and isinstance(value, dict):
            for name in (name for label, op in value.items() for name in op.get("names", [label])):
                # Toolchains also take ops that ONNX has dropped, so only a near miss is an error.
                unknown = "::" not in name and name not in op_names()
                if unknown and difflib.get_close_matches(name, op_names(), 1, 0.75):
                    raise UsageError(f"{path}: {unknown_name('op', name, op_names())}")
        if isinstance(value, dict) and key not in ("where", "value"):
            _check(value, path)
