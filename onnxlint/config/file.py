"""Find and read `onnxlint.toml`, or `[tool.onnxlint]` in `pyproject.toml`."""

import os
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path, PurePath

from onnxlint import strict_toml
from onnxlint.config.choices import Choices, anchored, settings_of
from onnxlint.errors import UsageError

_NAMES = (".onnxlint.toml", "onnxlint.toml", "pyproject.toml")


class Override(Choices, kw_only=True):
    files: tuple[str, ...]


class _Content(Choices, kw_only=True):
    exclude: tuple[str, ...] = ()
    overrides: tuple[Override, ...] = ()


@dataclass(frozen=True)
class Config:
    path: Path
    content: _Content

    def layers(self, model: str | None = None) -> list[Choices]:
        """The top level, then the overrides that match the model; all of them without one."""
        overrides = [
            override
            for override in self.content.overrides
            if model is None or self._matches(model, override.files)
        ]
        return [anchored(layer, self.path.parent) for layer in (self.content, *overrides)]

    def excludes(self, model: str) -> bool:
        return self._matches(model, self.content.exclude)

    def _matches(self, model: str, patterns: tuple[str, ...]) -> bool:
        """A pattern names a file or a folder: by path from here or, without a slash, by name."""
        path, folder = _absolute(model), self.path.parent
        inside = path.relative_to(folder) if path.is_relative_to(folder) else PurePath(path.name)
        for pattern in patterns:
            glob = PurePath(pattern.replace("\\", "/")).as_posix()
            for part in (inside, *inside.parents[:-1]):
                text = part.as_posix() if "/" in pattern or "\\" in pattern else part.name
                if fnmatchcase(text, glob) or fnmatchcase(text, glob.replace("**/", "")):
                    return True
        return False


def read_config(path: str | os.PathLike[str]) -> Config:
    if (config := _read(_absolute(path))) is None:
        raise UsageError(f"{path}: there is no [tool.onnxlint] table")
    return config


def find_config(model: str) -> Config | None:
    """As ruff does: the closest above the file, or else the closest above the working folder."""
    return _closest(_absolute(model).parent) or _closest(Path.cwd())


@cache
def _closest(folder: Path) -> Config | None:
    for name in _NAMES:
        if os.path.isfile(folder / name) and (config := _read(folder / name)):  # noqa: PTH113
            return config
    return None if folder.parent == folder else _closest(folder.parent)


def _read(path: Path) -> Config | None:
    document = strict_toml.read(path)
    tools = document.get("tool")
    if isinstance(tools, dict) and "onnxlint" in tools:
        document = tools["onnxlint"]
    elif path.name == "pyproject.toml":
        return None
    config = Config(path, strict_toml.convert(document, _Content, path))
    try:
        for layer in config.layers():
            settings_of(layer)
    except UsageError as error:
        raise UsageError(f"{path}: {error}") from None
    return config


def _absolute(path: str | os.PathLike[str]) -> Path:
    """A model that is a link, as in DVC or a Hugging Face cache, belongs where the link is."""
    return Path(path).parent.resolve() / Path(path).name
