"""Finding plugins. Built-in ones come through the same entry points and hooks as anyone else's."""

import hashlib
import logging
import sys
from collections.abc import Iterable
from contextlib import redirect_stdout
from dataclasses import dataclass, field, replace
from functools import cache
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType
from typing import Any

import pluggy

from latticebench.conformance import located
from latticebench.errors import InputError, describe, unknown
from latticebench.extension import API_VERSION, Backend, Kernel, Task

log = logging.getLogger("latticebench")
hookspec = pluggy.HookspecMarker("latticebench")


class Hooks:
    @hookspec
    def latticebench_backends(self) -> Iterable[Backend]:
        """The plugin's backends."""
        raise NotImplementedError

    @hookspec
    def latticebench_tasks(self) -> Iterable[Task]:
        """The plugin's tasks."""
        raise NotImplementedError

    @hookspec
    def latticebench_kernels(self) -> Iterable[Kernel]:
        """The plugin's kernel contracts."""
        raise NotImplementedError


@dataclass
class Registry:
    backends: dict[str, Backend] = field(default_factory=dict)
    tasks: dict[str, Task] = field(default_factory=dict)
    kernels: dict[str, Kernel] = field(default_factory=dict)
    failures: list[tuple[str, str]] = field(default_factory=list)
    """The name of each plugin that did not load, and why."""
    files: list[Path] = field(default_factory=list)
    """The plugins that were added from files, which another process must add too."""
    file_backends: list[str] = field(default_factory=list)
    loaded: list[Backend | Task | Kernel] = field(default_factory=list)
    """What came from entry points and from `files`, and so can be found by name in another process."""

    def add(self, plugin: object, name: str) -> list[Backend | Task | Kernel]:
        """Take everything that a plugin offers or, if any of it is faulty, nothing."""
        if (api := getattr(plugin, "latticebench_api", API_VERSION)) != API_VERSION:
            older = "latticebench" if isinstance(api, int) and api > API_VERSION else "the plugin"
            raise InputError(
                f"it is written for version {api!r} of the plugin API, and this latticebench has "
                f"version {API_VERSION}. Upgrade {older}."
            )
        # With a manager for each plugin, a faulty one cannot abort a hook call that others share.
        manager = pluggy.PluginManager("latticebench")
        manager.add_hookspecs(Hooks)
        manager.register(plugin, name)
        manager.check_pending()
        offers: list[tuple[dict[str, Any], dict[str, Any]]] = []
        sorts: list[tuple[Any, type[Backend | Task | Kernel], dict[str, Any]]] = [
            (manager.hook.latticebench_backends, Backend, self.backends),
            (manager.hook.latticebench_tasks, Task, self.tasks),
            (manager.hook.latticebench_kernels, Kernel, self.kernels),
        ]
        for hook, kind, known in sorts:
            offered: dict[str, Any] = {}
            for items in hook():
                for item in items if isinstance(items, Iterable) else [items]:
                    if not isinstance(item, kind):
                        raise InputError(
                            f"{hook.name} must return a list of {kind.__name__}, not of {item!r}"
                        )
                    if item.name in known or item.name in offered:
                        raise InputError(f"a {kind.__name__.lower()} named {item.name!r} exists already")
                    offered[item.name] = item
            offers.append((known, offered))
        if not any(offered for _, offered in offers):
            raise InputError("it offers nothing: mark its hooks with @latticebench.hookimpl")
        for known, offered in offers:
            known.update(offered)
        return [item for _, offered in offers for item in offered.values()]

    def add_file(self, path: Path) -> None:
        """Run a Python file, once, and take what it offers. It may import the modules beside it."""
        if (whole := Path(path).resolve()) in self.files:
            return
        try:
            source = whole.read_bytes()
        except OSError as error:
            raise InputError(f"cannot read the plugin {path}: {error.strerror}") from error
        module = ModuleType(f"latticebench_file_{hashlib.sha256(bytes(whole)).hexdigest()[:12]}")
        module.__file__, sys.modules[module.__name__] = str(whole), module
        sys.path.append(str(whole.parent))
        try:
            with redirect_stdout(sys.stderr):
                exec(compile(source, whole, "exec"), vars(module))
                items = self.add(module, whole.stem)
        except (Exception, SystemExit) as error:
            reason = describe(error) if isinstance(error, SyntaxError) else located(error)
            raise InputError(f"the plugin {path} failed to load: {reason}") from error
        self.files.append(whole)
        for item in items:
            if isinstance(item, Backend):
                # A file changes from run to run, and an edit must not reuse the results from before it.
                version = f"{item.version}+{hashlib.sha256(source).hexdigest()[:12]}".lstrip("+")
                item = self.backends[item.name] = replace(item, version=version)
                self.file_backends.append(item.name)
            self.loaded.append(item)

    def task(self, name: str) -> Task:
        if name not in self.tasks:
            raise InputError(unknown("task", name, self.tasks))
        return self.tasks[name]


@cache
def registry() -> Registry:
    found = Registry()
    points = entry_points(group="latticebench")
    # Built-in plugins go first, so that no other can take one of their names.
    for point in sorted(points, key=lambda p: (p.dist is None or p.dist.name != "latticebench", p.name)):
        try:
            with redirect_stdout(sys.stderr):  # Stdout is for results.
                found.loaded += found.add(point.load(), point.name)
        except (Exception, SystemExit) as error:
            found.failures.append((point.name, describe(error)))
            log.warning("Plugin %r failed to load: %s", *found.failures[-1])
    return found
