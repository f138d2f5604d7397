"""Find and read `onnxlint.toml`, or `[tool.onnxlint]` in `pyproject.toml`."""

import os
import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path, PurePath

import msgspec
from msgspec import Struct

from onnxlint.config import mistakes
from onnxlint.config.choices import Choices, anchored, settings_of
from onnxlint.errors import UsageError
from onnxlint.util import strict_toml

_NAMES = (".onnxlint.toml", "onnxlint.toml", "pyproject.toml")
_NOT_SEARCHED = (".git", "node_modules", "site-packages", "__pycache__")


class Override(Choices, kw_only=True):
    files: tuple[str, ...]
    optional: bool = False
    """Whether its files may be absent, as models that a build exports are."""

    @property
    def has_gate(self) -> bool:
        """Whether it can fail a model that would pass without it."""
        limits = self.min_offload, self.max_subgraphs, self.max_latency
        has_limit = any(limit is not None for limit in limits)
        is_stricter = self.fail_on not in (None, "never") or "error" in self.severities.values()
        return has_limit or is_stricter or bool(self.baseline)


class _Content(Choices, kw_only=True):
    exclude: tuple[str, ...] = ()
    overrides: tuple[Override, ...] = ()


class Config(Struct, frozen=True):
    path: Path
    content: _Content

    def layers(self, model: str | None = None) -> list[Choices]:
        """List the top level, then the overrides that match the model; without one, all."""
        overrides = self.content.overrides if model is None else self.overrides_for(model)
        return [anchored(layer, self.path.parent) for layer in (self.content, *overrides)]

    def overrides_for(self, model: str) -> list[Override]:
        return [one for one in self.content.overrides if self._matches(model, one.files)]

    def excludes(self, model: str) -> bool:
        return self._matches(model, self.content.exclude)

    def idle_patterns(self, models: Sequence[str]) -> Iterator[tuple[Override, str]]:
        """Yield the `files` patterns that match neither one of the models nor a file on disk."""
        for override in self.content.overrides:
            if override.optional:
                continue
            for pattern in override.files:
                is_used = any(self._matches(model, [pattern]) for model in models)
                if not is_used and not self._is_on_disk(pattern):
                    yield override, pattern

    def _matches(self, model: str, patterns: Sequence[str]) -> bool:
        folder = self.path.parent
        # A folder on the way may be a link, so try the path both as typed and as resolved.
        paths = {_absolute(model), Path(os.path.abspath(model))}  # noqa: PTH100
        inside = [path.relative_to(folder) for path in paths if path.is_relative_to(folder)]
        names = inside or [Path(Path(model).name)]
        return any(_pattern_matches(pattern, name) for pattern in patterns for name in names)

    def _is_on_disk(self, pattern: str) -> bool:
        folder = top = self.path.parent
        if _has_slash(pattern):  # Only the folder before its first wildcard need be searched.
            top = folder / re.split(r"[*?[]", _as_glob(pattern))[0].rpartition("/")[0]
        if not Path(os.path.normpath(top)).is_relative_to(folder):
            return False
        for parent, folders, files in os.walk(top):
            folders[:] = [name for name in folders if name not in _NOT_SEARCHED]
            below = PurePath(parent).relative_to(folder)
            if any(_pattern_matches(pattern, below / name) for name in (*folders, *files)):
                return True
        return False


def _pattern_matches(pattern: str, path: PurePath) -> bool:
    """Tell whether a pattern names a file or a folder above it: by path, or by name alone."""
    glob = _as_glob(pattern)
    for part in (path, *path.parents[:-1]):
        text = part.as_posix() if _has_slash(pattern) else part.name
        if fnmatchcase(text, glob) or fnmatchcase(text, glob.replace("**/", "")):
            return True
    return False


@cache
def _as_glob(pattern: str) -> str:
    return PurePath(pattern.replace("\\", "/")).as_posix()


def _has_slash(pattern: str) -> bool:
    return "/" in pattern or "\\" in pattern


def read_config(path: str | os.PathLike[str]) -> Config:
    if (config := _read(_absolute(path))) is None:
        raise UsageError(f"{path}: there is no [tool.onnxlint] table")
    return config


def find_config(model: str) -> Config | None:
    """Find the closest configuration above the model, or else above the working folder."""
    return _closest(_absolute(model).parent) or _closest(Path.cwd())


def possible_configs(model: str) -> list[Path]:
    """List every path at which `find_config` may look, without reading any."""
    starts = _absolute(model).parent, Path.cwd()
    folders = [folder for start in starts for folder in (start, *start.parents)]
    return [folder / name for folder in folders for name in _NAMES]


@cache
def _closest(folder: Path) -> Config | None:
    for name in _NAMES:
        if os.path.isfile(folder / name) and (config := _read(folder / name)):  # noqa: PTH113
            return config
    for path in mistakes.misspelt_files(folder):
        if os.path.isfile(path):  # noqa: PTH113
            raise UsageError(f"{path}: this file is not read; name it onnxlint.toml")
    return None if folder.parent == folder else _closest(folder.parent)


def _read(path: Path) -> Config | None:
    document = strict_toml.read(path)
    types = {field.encode_name: field.type for field in msgspec.structs.fields(_Content)}
    mistakes.check_table_names(document, types, path)
    if mistakes.has_our_table(document):
        document = document["tool"]["onnxlint"]
    elif path.name == "pyproject.toml":
        return None
    mistakes.check_misplaced_keys(document, types, path)
    config = Config(path, strict_toml.convert(document, _Content, path))
    try:
        for layer in config.layers():
            settings_of(layer)
    except UsageError as error:
        raise UsageError(f"{path}: {error}") from None
    return config


def _absolute(path: str | os.PathLike[str]) -> Path:
    """Make a path absolute. A model that is a link, as in DVC, belongs where the link is."""
    return Path(os.path.realpath(Path(path).parent), Path(path).name)
