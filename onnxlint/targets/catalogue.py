"""Find profile files, and read one with all that it extends."""

from functools import cache
from pathlib import Path

from onnxlint.errors import UsageError, unknown_name
from onnxlint.targets.document import Document, deltas_in, limits_in
from onnxlint.targets.schema import FORMAT, ProfileFile
from onnxlint.util import strict_toml

_PACKAGE = Path(__file__).resolve().parent.parent
# A wheel carries the profiles inside the package; a checkout has them beside it.
BUILT_IN = (
    _PACKAGE / "profiles" if (_PACKAGE / "profiles").is_dir() else _PACKAGE.parent / "profiles"
)
_MAX_FILES = 64


@cache
def built_in_targets() -> dict[str, Path]:
    """Find the built-in targets. Files whose names begin with `_` are only there to be extended."""
    return {path.stem: path for path in sorted(BUILT_IN.glob("*/[!_]*.toml"))}


def aliases_of(path: Path) -> list[str]:
    return list(document(path).get("aliases", []))


def find(name: str, relative_to: Path = Path()) -> Path:
    """Find the file of a built-in target, of an alias, or of a path that ends in `.toml`."""
    if name.lower().endswith(".toml"):
        return (relative_to / name).resolve()
    targets = built_in_targets()
    if name.lower() not in targets:
        targets = targets | {alias: path for path in targets.values() for alias in aliases_of(path)}
    if name.lower() not in targets:
        problem = str(unknown_name("target", name, targets))
        stop = "" if problem.endswith("?") else "."
        raise UsageError(f"{problem}{stop} See `onnxlint targets`.")
    return targets[name.lower()]


def lineage(path: Path) -> list[Document]:
    return list(ancestry(path).values())


def ancestry(path: Path) -> dict[Path, Document]:
    """Read the file and all that it extends, each once and the most basic first."""
    done: dict[Path, Document] = {}

    def visit(file: Path, descendants: tuple[Path, ...]) -> None:
        if file in descendants or len(descendants) > _MAX_FILES:
            raise UsageError(f"{path}: `extends` leads in a circle, or over {_MAX_FILES} deep")
        if file not in done:
            content = document(file)
            parents = content.get("extends", [])
            if isinstance(parents, str):
                parents = [parents]
            for parent in parents:
                if "@" in parent and not parent.endswith(".toml"):
                    raise UsageError(f"{file}: `extends` takes no release; set `default-release`")
                visit(find(parent, file.parent), (*descendants, file))
            done[file] = content

    visit(path, ())
    return done


def is_built_in(path: Path) -> bool:
    return BUILT_IN in path.parents


def document(path: Path) -> Document:
    """Read one file. The tests validate the built-in ones, so that users need not wait for that."""
    if is_built_in(path):
        return _built_in(path)
    content = validated(path)
    # An inherited message would describe the test that this limit replaces.
    for _, delta in deltas_in(content):
        for limit in limits_in(delta):
            if any(key in limit.table for key in ("on", "check", "because")):
                limit.table.setdefault("message", "")
            if "help" in limit.table:  # Inherited cures would hide it.
                limit.table.setdefault("cures", [])
    return content


def validated(path: Path) -> Document:
    """Read one file, and check its keys and their types against the schema."""
    content = strict_toml.read(path)
    if isinstance(version := content.get("format"), int) and version > FORMAT:
        raise UsageError(f"{path}: format {version} needs a newer onnxlint; this reads {FORMAT}")
    strict_toml.check(content, ProfileFile, path, partial=True)
    return content


_built_in = cache(strict_toml.read)
