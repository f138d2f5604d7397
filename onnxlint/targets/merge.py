"""Merge a profile's files, release deltas and conditional deltas into one table."""

from collections.abc import Iterator, Mapping
from typing import Any

from onnxlint.errors import UsageError, unknown_name
from onnxlint.targets.catalogue import Document
from onnxlint.targets.options import parse_option
from onnxlint.targets.schema import Option

_STRUCTURE = ("format", "extends", "aliases", "default-release", "releases", "based-on", "when")


def deltas(lineage: list[Document], release: str) -> Iterator[Document]:
    """Each file, then its own deltas up to the release, so that a later file has the last word."""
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
    table: dict[str, Document] = {}
    for document in lineage:
        for name, delta in document.get("releases", {}).items():
            table[name] = table.get(name, {}) | delta
    return table


def merge(
    layers: list[Document], declared: Mapping[str, Option], values: Mapping[str, Any]
) -> Document:
    merged: Document = {}
    for layer in layers:
        _apply(merged, layer)
        for condition, delta in layer.get("when", {}).items():
            if all(_holds(term, declared, values) for term in condition.split(",")):
                _apply(merged, delta)
    return merged


def _holds(term: str, declared: Mapping[str, Option], values: Mapping[str, Any]) -> bool:
    name, _, wanted = (part.strip() for part in term.partition("="))
    if name not in declared:
        raise unknown_name("option in `when`", name, declared)
    return any(parse_option(name, declared[name], one) == values[name] for one in wanted.split("|"))


def _apply(merged: Document, delta: Document) -> None:
    for key, value in delta.items():
        if key == "ops":
            for label, op in value.items():
                own = {field: item for field, item in op.items() if field != "names"}
                update(merged.setdefault(key, {}), dict.fromkeys(op.get("names", [label]), own))
        elif key == "gates":
            for name, gate in value.items():
                _apply(merged.setdefault(key, {}).setdefault(name, {}), gate)
        elif key not in _STRUCTURE:
            update(merged, {key: value})


def update(merged: Document, delta: Document) -> None:
    """Tables merge key by key; anything else, and a limit's `where`, is replaced."""
    for key, value in delta.items():
        if isinstance(value, dict) and key != "where":
            if not isinstance(merged.get(key), dict):
                merged[key] = {}
            update(merged[key], value)
        else:
            merged[key] = value
