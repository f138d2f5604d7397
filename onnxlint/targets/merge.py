"""Merge a profile's files, release deltas and conditional deltas into one table."""

from collections.abc import Iterator, Mapping
from typing import Any

from onnxlint.errors import UsageError, unknown_name
from onnxlint.targets.document import Document, kinds_of
from onnxlint.targets.options import parse_option
from onnxlint.targets.schema import Option

_STRUCTURE = (
    "format", "extends", "aliases", "default-release", "takes-any-release", "releases", "based-on",
    "when",
)  # fmt: skip


def deltas(lineage: list[Document], release: str) -> Iterator[Document]:
    """Yield each file and then its deltas up to the release, so that a later file prevails."""
    releases = release_table(lineage)
    chain: list[str] = []
    while release:
        if release in chain:
            raise UsageError(f"release {release} is based on itself")
        if release not in releases:
            raise unknown_name("release", release, releases)
        chain.insert(0, release)
        release = releases[release].get("based-on", "")
    for document in lineage:
        yield document
        own = document.get("releases", {})
        yield from (own[name] for name in chain if name in own)


def release_table(lineage: list[Document]) -> dict[str, Document]:
    """Collect the releases that any of the files names."""
    table: dict[str, Document] = {}
    for document in lineage:
        for name, delta in document.get("releases", {}).items():
            table[name] = table.get(name, {}) | delta
    return table


def merge(
    layers: list[Document], declared: Mapping[str, Option], values: Mapping[str, Any]
) -> Document:
    """Merge the layers in order, each with those of its `when` deltas that the options select."""
    merged: Document = {}
    for layer in layers:
        _apply(merged, layer)
        for condition, delta in layer.get("when", {}).items():
            terms = parse_condition(condition, declared)
            if all(values[name] in wanted for name, wanted in terms):
                _apply(merged, delta)
    return merged


def merge_all(layers: list[Document]) -> Document:
    """Merge deltas whatever their conditions, to learn all the names that they define."""
    merged: Document = {}
    for layer in layers:
        _apply(merged, layer)
    return merged


def parse_condition(condition: str, declared: Mapping[str, Option]) -> list[tuple[str, list[Any]]]:
    """Read `a=1|2,b=x` as each option with the values that it may have."""
    terms = []
    for term in condition.split(","):
        name, _, wanted = (part.strip() for part in term.partition("="))
        if name not in declared:
            raise unknown_name("option in `when`", name, declared)
        terms.append((name, [parse_option(name, declared[name], one) for one in wanted.split("|")]))
    return terms


def _apply(merged: Document, delta: Document) -> None:
    for key, value in delta.items():
        if key == "ops":
            for label, op in value.items():
                own = {field: item for field, item in op.items() if field != "names"}
                update(merged.setdefault(key, {}), dict.fromkeys(kinds_of(label, op), own))
        elif key == "gates":
            for name, gate in value.items():
                _apply(merged.setdefault(key, {}).setdefault(name, {}), gate)
        elif key not in _STRUCTURE:
            update(merged, {key: value})


def update(merged: Document, delta: Document) -> None:
    """Merge tables key by key, and replace anything else, including a limit's `where`.

    The tables inside `merged` may be those of a file, so each is copied before it is changed.
    """
    for key, value in delta.items():
        if isinstance(value, dict) and key != "where" and isinstance(merged.get(key), dict):
            merged[key] = dict(merged[key])
            update(merged[key], value)
        else:
            merged[key] = value
