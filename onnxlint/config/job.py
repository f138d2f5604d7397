"""All the layers of choices for one model, as the targets and settings to lint it with."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from onnxlint.config.choices import Choices, FailOn, layered, settings_of
from onnxlint.config.file import Config
from onnxlint.errors import UsageError, unknown_name
from onnxlint.results import Result
from onnxlint.settings import Settings
from onnxlint.targets.catalogue import built_in_targets, is_built_in
from onnxlint.targets.options import parse_option
from onnxlint.targets.schema import Option
from onnxlint.targets.target import Target, load_target

_loaded: dict[str, Target] = {}


class Task(Struct, frozen=True):
    """One target of a model, with the options, settings and gates that go with it."""

    spec: str
    options: dict[str, object]
    settings: Settings
    fail_on: FailOn
    baseline: str | None = None

    @property
    def target(self) -> Target:
        return _target(self.spec, self.options)

    def fails(self, result: Result) -> bool:
        """Tell whether this result makes the call exit with 1."""
        return self.fail_on != "never" and bool(result.failing(self.fail_on))


class Job(Struct, frozen=True):
    """A model and its tasks. It is small and picklable, for a worker."""

    path: str
    tasks: tuple[Task, ...]
    config: Config | None

    @property
    def targets(self) -> list[Target]:
        return [task.target for task in self.tasks]


def make_job(path: str, given: Choices, config: Config | None, *, layers: bool = True) -> Job:
    """Make a task for each target of a model. `layers` is `Settings.layers`.

    Options that a target lacks are left out; `check_options` finds the misspelt ones.
    """
    top, *overrides = config.layers(path) if config else [Choices()]
    tasks: dict[tuple[Path, str], Task] = {}
    for spec in _specs(given, top, overrides):
        target = _target(spec, {})
        choices = layered([top, *_overrides_for(target, overrides), given])
        options = _options(spec, choices, given, config)
        settings = replace(_settings(choices, given), layers=layers)
        task = Task(spec, options, settings, choices.fail_on or "error", choices.baseline)
        tasks.setdefault((task.target.path, task.target.release), task)
    return Job(path, tuple(tasks.values()), config)


def _specs(given: Choices, top: Choices, overrides: list[Choices]) -> tuple[str, ...]:
    """Choose the targets: those of the flags, or else the overrides', or else the top level's."""
    specs = top.targets
    if given.targets is not None:
        specs = given.targets
    elif any(override.targets is not None for override in overrides):
        specs = tuple(spec for override in overrides for spec in override.targets or ())
    if not specs:
        raise UsageError(
            "no target: pass --target NAME, or set `targets` in onnxlint.toml. "
            "`onnxlint targets` lists them"
        )
    return specs


def _overrides_for(target: Target, overrides: list[Choices]) -> list[Choices]:
    """Leave out the overrides that are written for other targets.

    `--target` may ask for a release or a target that no override names. It then gets those for
    the same chip, or else all of them, so that no gate is lost.
    """
    if sum(bool(override.targets) for override in overrides) < 2:
        return overrides
    named = [[_target(spec, {}) for spec in override.targets or ()] for override in overrides]
    same_chip = [other for targets in named for other in targets if other.path == target.path]
    own = [other for other in same_chip if other.release == target.release] or same_chip
    if not own:
        return overrides
    return [
        override
        for override, targets in zip(overrides, named, strict=True)
        if not targets or any(other in own for other in targets)
    ]


def _settings(choices: Choices, given: Choices) -> Settings:
    settings = settings_of(choices)
    for sample in settings.samples:
        if not Path(sample).is_file():
            raise UsageError(f"sample {sample}: no such file")
    flagged = {name: settings.dims[name] for name in given.dims}
    later_dims = dict.fromkeys(settings.shapes.keys() - given.shapes, flagged)
    return replace(settings, later_dims=later_dims)


def _options(
    spec: str, choices: Choices, given: Choices, config: Config | None
) -> dict[str, object]:
    declared = _options_of((spec,))
    our_name = {other: name for name, other in _target(spec, {}).profile.hand_off.spelled.items()}
    named = ((our_name.get(name, name), value) for name, value in choices.options.items())
    options: dict[str, object] = {name: value for name, value in named if name in declared}
    if config:
        own = {name: value for name, value in choices.options.items() if name not in given.options}
        options |= _options_from(config, own, spec, given)
    return options


def check_options(given: Choices, jobs: Iterable[Job]) -> None:
    """Raise UsageError for an option that no target of the call has."""
    targets = [target for job in jobs for target in job.targets]
    known = {name: None for target in targets for name in target.options}
    known |= {name: None for one in targets for name in one.profile.hand_off.spelled.values()}
    for name in given.options:
        if name not in known:
            raise unknown_name("option", name, known)


def _target(spec: str, options: dict[str, object]) -> Target:
    key = repr((spec, options))
    # One look-up, since another thread may forget the entry at any moment.
    if (target := _loaded.get(key)) is None:
        target = _loaded[key] = load_target(spec, options)
    return target


def forget_own_profiles() -> None:
    """Drop the cached targets that rest on a user's files, which may change between calls."""
    for key, target in _loaded.copy().items():
        if not is_built_in(target.path) or target.given:  # An option may name a file too.
            _loaded.pop(key, None)


def _options_of(specs: tuple[str, ...]) -> dict[str, Option]:
    targets = [_target(spec, {}) for spec in specs]
    return {name: option for target in targets for name, option in target.profile.options.items()}


def _options_from(
    config: Config, values: Mapping[str, object], spec: str, given: Choices
) -> dict[str, object]:
    """Check a file's options, so that an error names it, and make their paths relative to it."""
    declared, options = _options_of((spec,)), {}
    for name, value in values.items():
        try:
            if name in declared:
                is_path = declared[name].type == "path" and value != ""
                options[name] = str(config.path.parent / str(value)) if is_path else value
                parse_option(name, declared[name], value)
            elif not any(name in others for others in _other_options(config, given)):
                raise unknown_name("option", name, declared)
        except UsageError as error:
            raise UsageError(f"{config.path}: {error}") from None
    return options


def _other_options(config: Config, given: Choices) -> Iterator[dict[str, Option]]:
    """Yield the options of other targets, which a file may hold though this call has none."""
    yield from (_options_of(layer.targets) for layer in (given, *config.layers()) if layer.targets)
    yield from (_options_of((name,)) for name in built_in_targets())
