"""A profile at one release, with its options set."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from onnxlint.errors import UsageError, unknown_name
from onnxlint.results import CONFIDENCES, Source
from onnxlint.targets import catalogue, merge
from onnxlint.targets.document import Document, sources_cited
from onnxlint.targets.options import option_values
from onnxlint.targets.schema import Gate, Option, Profile
from onnxlint.util import strict_toml
from onnxlint.util.format import listing


@dataclass(eq=False)
class Target:
    """What a model is checked against: a profile, one of its releases, and option values."""

    name: str
    release: str
    """The chosen release, or empty for a profile that has none."""
    releases: list[str]
    """All the releases of the profile, oldest first."""
    profile: Profile
    options: dict[str, Any]
    """Every option of the profile, typed. Each budget is one too, as `memory:NAME`."""
    given: dict[str, object]
    """The options that the user set."""
    path: Path
    asked_release: str = ""
    """The release that the user named, if it has no data and `release` stands in for it."""
    memo: dict[object, Any] = field(default_factory=dict)
    """A cache of what is derived from the profile once and used for many models."""

    @property
    def toolchain(self) -> str:
        """The toolchain with its release, as `TIDL 11.2.4`."""
        return f"{self.profile.toolchain} {self.release}".strip()

    @property
    def label(self) -> str:
        """What an error calls the profile: a built-in target's name, or the user's file."""
        return _label(self.path)

    def source(self, name: str) -> Source:
        """Look up a source, with its confidence capped by that of the profile."""
        source = self.profile.sources[name]
        lower = min(source.confidence, self.profile.confidence, key=CONFIDENCES.index)
        return replace(source, confidence=lower)

    def budget(self, name: str) -> int:
        """Return the size of a memory in bytes, after any override by the user."""
        if name not in self.profile.memory:
            raise UsageError(f"{self.name}: a {self.profile.vendor} profile needs memory.{name}")
        return int(self.options[f"memory:{name}"])

    def varied(self, *, release: str | None = None, **options: object) -> "Target":
        """Return the same target at another release, or with other options."""
        key = "varied", release, *options.items()
        if key not in self.memo:
            wanted = release or self.asked_release or self.release
            self.memo[key] = _resolve(self.path, wanted, self.given | options)
        other: Target = self.memo[key]
        return other


def load_targets(specs: Iterable[str], options: Mapping[str, object] = {}) -> list[Target]:
    """Load a target for each spec, which is `NAME[@RELEASE]` or `FILE.toml[@RELEASE]`.

    An option applies to the targets that have it, and is an error only if none does.
    """
    targets = []
    for spec in dict.fromkeys(spec.strip() for spec in specs):
        name, at, release = spec.rpartition("@")
        if not at or spec.lower().endswith(".toml"):
            name, release = spec, ""
        targets.append(_resolve(catalogue.find(name), release, options))
    targets = list({(target.path, target.release): target for target in targets}.values())
    known = {name: None for target in targets for name in target.options}
    for name in options:
        if name not in known:
            raise unknown_name("option", name, known)
    return targets


def load_target(spec: str, options: Mapping[str, object] = {}) -> Target:
    return load_targets([spec], options)[0]


def releases_of(lineage: list[Document]) -> list[str]:
    return sorted(merge.release_table(lineage), key=version_key)


def version_key(release: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d{1,9}", release)]


def _label(path: Path) -> str:
    return path.stem if catalogue.is_built_in(path) else str(path)


def _resolve(path: Path, wanted: str, given: Mapping[str, object]) -> Target:
    lineage = catalogue.lineage(path)
    where = _label(path)
    release, asked = _release(lineage, wanted), ""
    if release is None:
        release, asked = _nearest_earlier(lineage, wanted, path.stem), wanted
    try:
        layers = list(merge.deltas(lineage, release))
    except UsageError as error:
        raise UsageError(f"{where}: releases: {error}") from None
    declared = declared_options(layers, where)
    _check_defaults(declared, given, where)
    values = option_values(declared, given)
    try:
        merged = merge.merge(layers, declared, values)
    except UsageError as error:
        raise UsageError(f"{where}: when: {error}") from None
    check_complete(merged, where)
    profile = strict_toml.convert(merged, Profile, where)
    for name, budget in profile.memory.items():
        profile.options[f"memory:{name}"] = Option(
            help=budget.title, type="size", default=budget.size
        )
    _check_sources(profile, merged, where)
    _check_defaults(profile.options, given, where)
    values = option_values(profile.options, given)
    own = {name: value for name, value in given.items() if name in values}
    return Target(path.stem, release, releases_of(lineage), profile, values, own, path, asked)


def _release(lineage: list[Document], wanted: str) -> str | None:
    """Find the release that the user means, or the default one. It is None if there is none."""
    releases = releases_of(lineage)
    if not wanted:
        defaults = [file["default-release"] for file in lineage if "default-release" in file]
        if defaults:
            return str(defaults[-1])
        return releases[-1] if releases else ""
    for release, delta in merge.release_table(lineage).items():
        spellings = [release, *delta.get("aliases", [])]
        if version_key(wanted) in map(version_key, spellings):  # So 11_02_04 is 11.2.4.
            return release
    # A patch release, such as 1.22.1, has its minor release's rules.
    for release in releases:
        if (key := version_key(release)) and version_key(wanted)[: len(key)] == key:
            return release
    return None


def _nearest_earlier(lineage: list[Document], wanted: str, name: str) -> str:
    """Find the release that stands in for one without data, or raise if the profile has none."""
    releases = releases_of(lineage)
    choices = [file["takes-any-release"] for file in lineage if "takes-any-release" in file]
    if choices and choices[-1] and re.match(r"\d+\.\d", wanted):
        earlier = [release for release in releases if version_key(release) < version_key(wanted)]
        if earlier:
            return earlier[-1]
    known = f"it has {listing(releases)}" if releases else "it has no releases"
    raise UsageError(f"{name} has no release {wanted!r}; {known}")


def declared_options(layers: list[Document], where: str) -> dict[str, Option]:
    """Merge the options that the layers declare."""
    options: Document = {}
    for layer in layers:
        merge.update(options, layer.get("options", {}))
    check_complete({"options": options}, where)
    return strict_toml.convert(options, dict[str, Option], f"{where}: options")


def check_complete(merged: Document, where: str) -> None:
    """Raise for an entry that seems to change an inherited one, but misspells its name.

    Such an entry lacks a key that every whole entry has. The schema would report only that.
    """
    tables = (
        ("facts", "fact", "source", merged.get("facts", {})),
        ("gates", "gate", "source", merged.get("gates", {})),
        ("memory", "budget", "title", merged.get("memory", {})),
        ("options", "option", "help", merged.get("options", {})),
        ("sources", "source", "title", merged.get("sources", {})),
        ("fp16.limits", "limit", "source", merged.get("fp16", {}).get("limits", {})),
    )
    for key, kind, required, entries in tables:
        whole = [name for name, entry in entries.items() if required in entry]
        for name, entry in entries.items():
            if whole and required not in entry and entry.get("unlisted") != "accepted":
                problem = unknown_name(kind, name, whole)
                raise UsageError(f"{where}: {key}: {problem} (A new one needs `{required}`.)")


def _check_defaults(
    declared: Mapping[str, Option], given: Mapping[str, object], where: str
) -> None:
    """Blame the file, rather than the command line, for a default that its option does not take."""
    try:
        option_values({name: one for name, one in declared.items() if name not in given}, {})
    except UsageError as error:
        raise UsageError(f"{where}: {error}") from None


def _check_sources(profile: Profile, merged: Document, where: str) -> None:
    for key, name in sources_cited(merged):
        if name not in profile.sources:
            raise UsageError(f"{where}: {key}: {unknown_name('source', name, profile.sources)}")
    gates: dict[str, Gate] = {"": profile, **{f"gates.{k}.": v for k, v in profile.gates.items()}}
    for prefix, gate in gates.items():
        if not gate.source and (gate.ops or gate.every_op or gate.unlisted != "accepted"):
            raise UsageError(f"{where}: {prefix}source is missing; limits say where they are from")
