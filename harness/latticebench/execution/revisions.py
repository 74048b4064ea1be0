"""Telling one state of a plugin from the next, since its author edits it far more often than its version."""

import ast
import hashlib
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cache, partial
from importlib.metadata import entry_points
from importlib.util import find_spec
from numbers import Number
from pathlib import Path, PurePath
from types import CodeType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from latticebench.plugins.registry import registry

SOURCES = {".py", ".so", ".pyd", ".dll", ".dylib", ".c", ".cpp", ".cu", ".cuh", ".h"}
PLAIN = (str, bytes, Number, np.generic, PurePath, range, type(None))

first_seen: dict[Path, str] = {}


@cache
def distributions() -> dict[str, Any]:
    """For each installed plugin's top-level package, its distribution."""
    return {p.module.partition(".")[0]: p.dist for p in entry_points(group="latticebench") if p.dist}


@cache
def built_in() -> set[str]:
    return {package for package, found in distributions().items() if found.name == "latticebench"}


def package_of(item: Any) -> str:
    name = item.__name__ if isinstance(item, ModuleType) else getattr(item, "__module__", "")
    return str(item if isinstance(item, str) else name).replace(":", ".").partition(".")[0]


def is_library(package: str) -> bool:
    file = Path(getattr(sys.modules.get(package), "__file__", None) or "")
    installed = not {"site-packages", "dist-packages"}.isdisjoint(file.parts)
    return package != "__main__" and (installed or package in sys.stdlib_module_names | built_in())


def names_in(code: CodeType) -> set[str]:
    return set(code.co_names).union(*(names_in(c) for c in code.co_consts if isinstance(c, CodeType)))


def uses(function: FunctionType) -> list[Any]:
    """Its code, its defaults, and what it takes from its surroundings."""
    names = sorted(names_in(function.__code__))
    found = [function.__globals__[name] for name in names if name in function.__globals__]
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # An empty one.
            found.append(cell.cell_contents)
    modules = [vars(m) for m in found if isinstance(m, ModuleType) and not is_library(package_of(m))]
    found += [module[name] for module in modules for name in names if name in module]
    return [function.__code__, function.__defaults__, function.__kwdefaults__, *found]


def members(item: Any) -> list[Any]:
    """What decides how it behaves. A library's functions, classes and objects are not looked into."""
    if isinstance(item, (*PLAIN, ModuleType)):
        return []
    if isinstance(item, dict):
        return [*item, *item.values()]
    if isinstance(item, set | frozenset):
        return sorted(item, key=repr)
    if isinstance(item, list | tuple):
        return list(item)
    if isinstance(item, CodeType):
        return [item.co_code, item.co_names, item.co_consts]
    if isinstance(item, partial):
        return [item.func, item.args, item.keywords]
    if isinstance(item, MethodType):
        return [item.__func__, item.__self__]
    if isinstance(item, staticmethod | classmethod):
        return [item.__func__]
    if isinstance(item, property):
        return [item.fget]
    own, state = not is_library(package_of(item)), getattr(item, "__dict__", {})
    if isinstance(item, type):
        kept = {n: v for n, v in state.items() if callable(v) or not n.startswith("__")}
        return [item.__bases__, kept] if own else []
    wrapped = [state.get("__wrapped__"), state.get("func")]  # By Numba, or another decorator.
    if isinstance(item, FunctionType):
        return wrapped + (uses(item) if own else [])
    adapter = package_of(item) in built_in() or isinstance(item, SimpleNamespace)
    return [type(item), state] if own or adapter else wrapped


def walk(code: Iterable[Any]) -> Iterator[Any]:
    waiting, seen = list(code), {}
    while waiting:
        yield (item := waiting.pop())
        # Whether two equal tuples are one object is an accident, so each is entered.
        if isinstance(item, tuple) or id(item) not in seen:
            seen[id(item)] = item
            waiting += members(item)


def in_memory(kernels: Mapping[str, Any]) -> str:
    """A digest of kernels that have no file to go by, such as a notebook's: their code and their values."""
    digest = hashlib.sha256()
    for item in walk([dict(kernels)]):
        if isinstance(item, np.ndarray):
            digest.update(f"{item.dtype} {item.shape}".encode())
            digest.update(b"" if item.dtype.hasobject else item.tobytes())
        else:
            named = isinstance(item, type | FunctionType | np.ufunc)
            text = repr(item) if isinstance(item, PLAIN) else (item if named else type(item)).__name__
            digest.update(f"{text},".encode())
    return digest.hexdigest()


def sources(place: Path) -> list[Path]:
    return [path for path in place.rglob("*") if path.suffix in SOURCES] if place.is_dir() else [place]


def installed_sources(package: str) -> list[Path]:
    if package == "__main__" or not package.isidentifier():
        return []
    with suppress(ValueError):  # A module that was made by hand.
        if spec := find_spec(package):
            places = spec.submodule_search_locations or [str(spec.origin)] * spec.has_location
            return [path for place in places for path in sources(Path(place))]
    return []


@cache
def imports(source: bytes) -> list[str]:
    names: list[str] = []
    with suppress(SyntaxError, ValueError):
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Import):
                names += [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom) and node.module:
                names += [node.module, *(f"{node.module}.{alias.name}" for alias in node.names)]
    return names


def with_neighbours(file: Path) -> set[Path]:
    """A plugin file, and the modules beside it that it imports, directly or not."""
    found, waiting = set(), [file]
    while waiting:
        if (path := waiting.pop()) not in found and path.is_file():
            found.add(path)
            for name in imports(path.read_bytes()) if path.suffix == ".py" else ():
                waiting.append(file.parent.joinpath(*name.split(".")).with_suffix(".py"))
                if ((package := file.parent / name.partition(".")[0]) / "__init__.py").exists():
                    waiting += sources(package)
    return found


@cache
def file_digest(path: Path, *_stamps: int) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def on_disk(code: Iterable[Any]) -> list[str]:
    """What marks a change in these classes, kernels or "module:attribute" names.

    That is their distributions' versions and, for all but the built-in ones, the contents of their files.
    """
    code = list(code)
    named = {package_of(item) for item in code if isinstance(item, str)}
    # A plugin's kernel may be one of the core's adapters, round a function of its own.
    reached = {package_of(item) for item in walk(code) if not isinstance(item, PLAIN)}
    packages = named | (reached & distributions().keys() - built_in())
    files = {path for package in packages - built_in() for path in installed_sources(package)}
    if not all(isinstance(item, str) for item in code) or named - distributions().keys():
        files = files.union(*map(with_neighbours, registry().files))
    digests = set()
    for path in files:
        now = file_digest(path, (facts := path.stat()).st_mtime_ns, facts.st_ctime_ns, facts.st_size)
        # After an edit, this process may be running either the old text or the new.
        digests |= {now, first_seen.setdefault(path, now)}
    versions = [f"{name} {distributions()[name].version}" for name in packages & distributions().keys()]
    return sorted([*versions, *digests])
