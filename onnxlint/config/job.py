"""All the layers of choices for one model, as the targets and settings to lint it with."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Protocol

from msgspec.structs import replace

from onnxlint.config.choices import Choices, FailOn, layered, settings_of
from onnxlint.config.file import Config
from onnxlint.errors import UsageError, unknown_name
from onnxlint.settings import Settings
from onnxlint.targets.catalogue import built_in_targets, is_built_in
from onnxlint.targets.options import parse_option
from onnxlint.targets.schema import Option
from onnxlint.targets.target import Target, load_targets

_loaded: dict[str, list[Target]] = {}


@dataclass(frozen=True)
class Job:
    """Small and picklable, for a worker."""

    path: str
    specs: tuple[str, ...]
    options: dict[str, object]
    settings: Settings
    fail_on: FailOn
    config: Path | None

    @property
    def targets(self) -> list[Target]:
        return _targets(self.specs, self.options)


class Named(Protocol):
    """A model, or what a worker tells of one."""

    @property
    def input_names(self) -> frozenset[str]: ...
    @property
    def dim_names(self) -> frozenset[str]: ...


def make_job(path: str, given: Choices, config: Config | None) -> Job:
    """Options that its targets lack are left out; `check_options` finds the misspelt ones."""
    choices = layered([*(config.layers(path) if config else ()), given])
    if not choices.targets:
        raise UsageError(
            "no target: pass --target NAME, or set `targets` in onnxlint.toml. "
            "`onnxlint targets` lists them"
        )
    declared = _options_of(choices.targets) if choices.options else {}
    options: dict[str, object] = {k: v for k, v in choices.options.items() if k in declared}
    if config and choices.options:
        own = {name: value for name, value in choices.options.items() if name not in given.options}
        options |= _options_from(config, own, choices.targets)
    settings = settings_of(choices)
    flagged = {name: settings.dims[name] for name in given.dims}
    settings = replace(
        settings, later_dims=dict.fromkeys(settings.shapes.keys() - given.shapes, flagged)
    )
    for sample in settings.samples:
        if not Path(sample).is_file():
            raise UsageError(f"sample {sample}: no such file")
    _targets(choices.targets, options)
    fail_on = choices.fail_on or "error"
    return Job(path, choices.targets, options, settings, fail_on, config.path if config else None)


def check_options(given: Choices, jobs: Iterable[Job]) -> None:
    """An option is an error only if no target of the call has it."""
    known = {name: None for job in jobs for target in job.targets for name in target.options}
    for name in given.options:
        if name not in known:
            raise unknown_name("option", name, known)


def unknown_names(given: Choices, models: Iterable[Named]) -> Iterator[UsageError]:
    """An input or a dimension is an error only if no model of the call has it."""
    models = list(models)
    inputs = sorted({name for model in models for name in model.input_names})
    dims = sorted({name for model in models for name in model.dim_names})
    for name in {**given.shapes, **given.input_ranges}:
        if name not in inputs:
            yield unknown_name("input", name, inputs)
    for name in given.dims:
        if not dims:
            yield UsageError(
                f"unknown dimension {name!r}; no input has a named one, so use --shape"
            )
        elif name not in dims:
            yield unknown_name("dimension", name, dims)


def likely_typos(job: Job, model: Named, given: Choices) -> Iterator[str]:
    """A file serves many models, so a name that one lacks is suspect only if it nearly has it."""
    settings, flags = job.settings, {*given.shapes, *given.input_ranges, *given.dims}
    inputs, dims = model.input_names, model.dim_names
    tables = {*settings.shapes}, {*settings.input_ranges}, {*settings.dims}
    for names, known in zip(tables, (inputs, inputs, dims), strict=True):
        for name in sorted(names - known - flags):
            if near := get_close_matches(name, known - names, n=1, cutoff=0.8):
                yield f"{job.config}: {name!r} is not used for {job.path}, which has {near[0]!r}"


def _targets(specs: tuple[str, ...], options: dict[str, object]) -> list[Target]:
    if (key := repr((specs, options))) not in _loaded:
        _loaded[key] = load_targets(specs, options)
    return _loaded[key]


def forget_own_profiles() -> None:
    """A user's file may change between two calls in one process; the built-in ones do not."""
    for key, targets in list(_loaded.items()):
        own = any(not is_built_in(target.path) for target in targets)
        if own or any(target.given for target in targets):  # An option may name a file too.
            del _loaded[key]


def _options_of(specs: tuple[str, ...]) -> dict[str, Option]:
    targets = _targets(specs, {})
    return {name: option for target in targets for name, option in target.profile.options.items()}


def _options_from(
    config: Config, given: Mapping[str, object], specs: tuple[str, ...]
) -> dict[str, object]:
    """Checked here, so that an error names the file, and with paths made relative to it."""
    declared, options = _options_of(specs), {}
    for name, value in given.items():
        try:
            if name in declared:
                is_path = declared[name].type == "path"
                options[name] = str(config.path.parent / str(value)) if is_path else value
                parse_option(name, declared[name], value)
            elif not any(name in others for others in _other_options(config)):
                raise unknown_name("option", name, declared)
        except UsageError as error:
            raise UsageError(f"{config.path}: {error}") from None
    return options


def _other_options(config: Config) -> Iterator[dict[str, Option]]:
    """A file may hold options for targets that this call does not use."""
    yield from (_options_of(layer.targets) for layer in config.layers() if layer.targets)
    yield from (_options_of((name,)) for name in built_in_targets())
