"""Hashing the source files behind a run, because code is edited far more often than its version is raised.

A digest depends on the files' contents and on their names within a package, and never on where they are
installed. So the same code gives the same digest on every machine.
"""

import ast
import hashlib
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cache, partial
from importlib.metadata import EntryPoint
from importlib.util import find_spec
from pathlib import Path

from latticebench.plugins.records import Backend, Model, Task
from latticebench.plugins.registry import Record, registry

SUFFIXES = (".py", ".so", ".pyd", ".dll", ".dylib", ".c", ".cpp", ".cu", ".cuh", ".h")

first_digests: dict[str, str] = {}
"""The digest that each package and plugin file had when this process first hashed it."""


def top_package(name: str) -> str:
    """Return "package" for "package.module:attribute"."""
    return name.replace(":", ".").partition(".")[0]


def named_packages(record: Record) -> set[str]:
    """Return the packages in which a record names its code as "module:attribute"."""
    code: Iterable[object]
    if isinstance(record, Backend):
        code = record.kernels.values()
    elif isinstance(record, Task):
        code = [record.experiment]
    elif isinstance(record, Model):
        code = [record.definition]
    else:
        code = [record.interface, record.chains]
    return {top_package(item) for item in code if isinstance(item, str)}


def sources_under(folder: str, prefix: str) -> Iterator[tuple[str, str]]:
    """Yield the name and path of each source file in a folder, at any depth.

    It visits hundreds of files for every job, so it uses strings, which are much faster than paths.
    """
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.name.startswith(".") or entry.name == "__pycache__":
                continue
            if entry.is_dir(follow_symlinks=False):
                yield from sources_under(entry.path, f"{prefix}/{entry.name}")
            elif entry.name.endswith(SUFFIXES) and entry.is_file():
                yield f"{prefix}/{entry.name}", entry.path


def package_sources(package: str) -> list[tuple[str, str]]:
    """Return the name and path of each source file of a top-level package or module, without importing it."""
    if package == "__main__" or not package.isidentifier():
        return []
    try:
        spec = find_spec(package)
    except ValueError:  # It was made by hand, and has no files.
        return []
    if spec is None:
        return []
    if spec.submodule_search_locations:
        folders = filter(os.path.isdir, spec.submodule_search_locations)
        return [source for folder in folders for source in sources_under(folder, package)]
    if spec.has_location and Path(str(spec.origin)).is_file():
        return [(package, str(spec.origin))]
    return []


@cache
def imported_names(source: bytes) -> list[str]:
    """Return the dotted name of everything that Python source imports, anywhere in it."""
    names: list[str] = []
    with suppress(SyntaxError, ValueError):
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Import):
                names += [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom) and node.module:
                names += [node.module, *(f"{node.module}.{alias.name}" for alias in node.names)]
    return names


def plugin_file_sources(file: Path) -> list[tuple[str, str]]:
    """Return the name and path of a plugin file, and of each neighbour that it imports, directly or not."""
    found: set[Path] = set()
    waiting = [file]
    while waiting:
        path = waiting.pop()
        if path in found or not path.is_file():
            continue
        found.add(path)
        if path.suffix != ".py":
            continue
        for name in imported_names(path.read_bytes()):
            waiting.append(file.parent.joinpath(*name.split(".")).with_suffix(".py"))
            package = file.parent / top_package(name)
            if (package / "__init__.py").exists():
                waiting += [Path(source) for _, source in sources_under(str(package), package.name)]
    return [(path.relative_to(file.parent).as_posix(), str(path)) for path in found]


@cache
def content_digest(path: str, stamp: tuple[int, int, int]) -> str:
    """Hash a file. The stamp is its times and size, so that only a changed file is read again."""
    with open(path, "rb", buffering=0) as file:  # noqa: PTH123
        return hashlib.sha256(file.read()).hexdigest()


def digest_of(sources: Iterable[tuple[str, str]]) -> str:
    """Hash the names and contents of source files, in whatever order they come."""
    lines = []
    for name, path in sources:
        facts = os.stat(path)  # noqa: PTH116
        stamp = facts.st_mtime_ns, facts.st_ctime_ns, facts.st_size
        lines.append(f"{name} {content_digest(path, stamp)}")
    return hashlib.sha256(os.fsencode("\n".join(sorted(lines)))).hexdigest()


def then_and_now(key: str, list_sources: Callable[[], list[tuple[str, str]]], recheck: bool) -> str:
    """Return the digest of some files as this process first found them, and as they are now.

    After an edit, the process may be running either text. Without `recheck`, no edit is looked for.
    """
    known = key in first_digests and not recheck
    now = first_digests[key] if known else digest_of(list_sources())
    return f"{first_digests.setdefault(key, now)} {now}"


@cache
def distribution_version(point: EntryPoint) -> str:
    return point.dist.version if point.dist else ""


def digests(records: Iterable[Record], recheck: bool) -> list[str]:
    """Return the digests and versions that mark a change in the core, or in the plugins behind these records.

    A record that was made in memory has no files, and adds nothing.
    """
    packages = {"latticebench"}
    marks = set()
    files: list[Path] = []
    for record in filter(registry().is_loaded, records):
        packages |= named_packages(record)
        point = registry().origins.get((type(record), record.name))
        if point is None:
            files = registry().files
        else:
            packages.add(top_package(point.module))
            marks.add(f"{point.name} {distribution_version(point)}")
    marks |= {then_and_now(package, partial(package_sources, package), recheck) for package in packages}
    marks |= {then_and_now(str(file), partial(plugin_file_sources, file), recheck) for file in files}
    return sorted(marks)
