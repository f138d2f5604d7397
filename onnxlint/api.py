"""`onnxlint.lint()`."""

import os
from collections.abc import Mapping, Sequence

from onnxlint.errors import ModelError, OnnxlintError, UsageError
from onnxlint.model.model import read_model
from onnxlint.pipeline import lint_model
from onnxlint.results import Finding, Result
from onnxlint.settings import Settings
from onnxlint.targets.target import load_target

__all__ = ["Finding", "ModelError", "OnnxlintError", "Result", "UsageError", "lint"]


def lint(
    model: str | os.PathLike[str],
    target: str,
    *,
    options: Mapping[str, object] = {},
    shapes: Mapping[str, Sequence[int]] = {},
    dims: Mapping[str, int] = {},
    static: bool = False,
) -> Result:
    settings = Settings({k: tuple(v) for k, v in shapes.items()}, dict(dims), static=static)
    loaded = read_model(os.fspath(model), settings.shapes, settings.dims)
    return lint_model(loaded, load_target(target, options), settings)
