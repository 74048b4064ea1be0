"""Finding plugins. Built-in ones come through the same entry points and hooks as anyone else's."""

import logging
import runpy
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import entry_points
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import pluggy

from latticebench.errors import InputError, describe, unknown
from latticebench.extension import Backend, Kernel, Task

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

    def add(self, plugin: object, name: str) -> None:
        """Take everything that a plugin offers or, if any of it is faulty, nothing."""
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
                for item in items:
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

    def add_file(self, path: Path) -> None:
        """Run a Python file, once, and take what it offers."""
        if (path := path.resolve()) not in self.files:
            self.add(SimpleNamespace(**runpy.run_path(str(path))), path.stem)
            self.files.append(path)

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
            found.add(point.load(), point.name)
        except (Exception, SystemExit) as error:
            found.failures.append((point.name, describe(error)))
            log.warning("Plugin %r failed to load: %s", *found.failures[-1])
    return found
