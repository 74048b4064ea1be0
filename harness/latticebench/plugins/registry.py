"""Finding plugins. Built-in ones come through the same entry points and hooks as anyone else's."""

import hashlib
import logging
import sys
from collections.abc import Iterable
from contextlib import redirect_stdout
from dataclasses import dataclass, field, replace
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from types import ModuleType
from typing import Any

import pluggy

from latticebench.conformance import located
from latticebench.errors import InputError, describe, unknown
from latticebench.plugins.records import API_VERSION, Backend, Kernel, Model, Task

log = logging.getLogger("latticebench")
hookspec = pluggy.HookspecMarker("latticebench")

Record = Backend | Task | Kernel | Model


class Hooks:
    @hookspec
    def latticebench_models(self) -> Iterable[Model]:
        """Return the plugin's models."""
        raise NotImplementedError

    @hookspec
    def latticebench_backends(self) -> Iterable[Backend]:
        """Return the plugin's backends."""
        raise NotImplementedError

    @hookspec
    def latticebench_tasks(self) -> Iterable[Task]:
        """Return the plugin's tasks."""
        raise NotImplementedError

    @hookspec
    def latticebench_kernels(self) -> Iterable[Kernel]:
        """Return the plugin's kernel contracts."""
        raise NotImplementedError


def require_api(plugin: object) -> None:
    api = getattr(plugin, "latticebench_api", API_VERSION)
    if api != API_VERSION:
        older = "latticebench" if isinstance(api, int) and api > API_VERSION else "the plugin"
        raise InputError(
            f"it is written for version {api!r} of the plugin API, and this latticebench has "
            f"version {API_VERSION}. Upgrade {older}."
        )


def collect(hook: pluggy.HookCaller, kind: type[Record], taken: Iterable[str]) -> dict[str, Any]:
    """Call one hook, and return its records by name. None may have a name that is taken."""
    offered: dict[str, Any] = {}
    for returned in hook():
        for record in returned if isinstance(returned, Iterable) else [returned]:
            if not isinstance(record, kind):
                raise InputError(f"{hook.name} must return a list of {kind.__name__}, not of {record!r}")
            if record.name in taken or record.name in offered:
                raise InputError(f"a {kind.__name__.lower()} named {record.name!r} exists already")
            offered[record.name] = record
    return offered


@dataclass
class Registry:
    """Everything that the plugins offer, by name."""

    models: dict[str, Model] = field(default_factory=dict)
    backends: dict[str, Backend] = field(default_factory=dict)
    tasks: dict[str, Task] = field(default_factory=dict)
    kernels: dict[str, Kernel] = field(default_factory=dict)
    failures: list[tuple[str, str]] = field(default_factory=list)
    """The name of each plugin that did not load, and why."""
    files: list[Path] = field(default_factory=list)
    """The plugins that were added from files, which another process must add too."""
    file_backends: list[str] = field(default_factory=list)
    """The names of the backends that those files offer."""
    loaded: list[Record] = field(default_factory=list)
    """The records that came from entry points and from `files`."""
    origins: dict[tuple[type, str], EntryPoint] = field(default_factory=dict)
    """The entry point that offers each installed record, by the record's type and name."""

    def add(self, plugin: object, name: str) -> list[Record]:
        """Take everything that a plugin offers or, if any of it is faulty, nothing."""
        require_api(plugin)
        # With a manager for each plugin, a faulty one cannot abort a hook call that others share.
        manager = pluggy.PluginManager("latticebench")
        manager.add_hookspecs(Hooks)
        manager.register(plugin, name)
        manager.check_pending()
        models = collect(manager.hook.latticebench_models, Model, self.models)
        backends = collect(manager.hook.latticebench_backends, Backend, self.backends)
        tasks = collect(manager.hook.latticebench_tasks, Task, self.tasks)
        kernels = collect(manager.hook.latticebench_kernels, Kernel, self.kernels)
        records = [*models.values(), *backends.values(), *tasks.values(), *kernels.values()]
        if not records:
            raise InputError("it offers nothing: mark its hooks with @latticebench.hookimpl")
        self.models.update(models)
        self.backends.update(backends)
        self.tasks.update(tasks)
        self.kernels.update(kernels)
        return records

    def add_file(self, path: Path) -> None:
        """Run a Python file, once, and take what it offers. It may import the modules beside it."""
        whole = Path(path).resolve()
        if whole in self.files:
            return
        try:
            source = whole.read_bytes()
        except OSError as error:
            raise InputError(f"cannot read the plugin {path}: {error.strerror}") from error
        module = ModuleType(f"latticebench_file_{hashlib.sha256(bytes(whole)).hexdigest()[:12]}")
        module.__file__ = str(whole)
        sys.modules[module.__name__] = module
        sys.path.append(str(whole.parent))
        try:
            with redirect_stdout(sys.stderr):
                exec(compile(source, whole, "exec"), vars(module))
                records = self.add(module, whole.stem)
        except (Exception, SystemExit) as error:
            reason = describe(error) if isinstance(error, SyntaxError) else located(error)
            raise InputError(f"the plugin {path} failed to load: {reason}") from error
        self.files.append(whole)
        for record in records:
            if isinstance(record, Backend):
                # A file has no releases, so results name the text of it that made them.
                version = f"{record.version}+{hashlib.sha256(source).hexdigest()[:12]}".lstrip("+")
                record = replace(record, version=version)
                self.backends[record.name] = record
                self.file_backends.append(record.name)
            self.loaded.append(record)

    def is_loaded(self, record: Record) -> bool:
        """Whether a record came from a plugin, so that another process can find it by its name."""
        return any(record is loaded for loaded in self.loaded)

    def task(self, name: str) -> Task:
        if name not in self.tasks:
            raise InputError(unknown("task", name, self.tasks))
        return self.tasks[name]


def built_in_first(point: EntryPoint) -> tuple[bool, str]:
    """Order the entry points so that no other plugin can take the name of something built in."""
    return point.dist is None or point.dist.name != "latticebench", point.name


@cache
def registry() -> Registry:
    """Load every installed plugin, once. One that fails is reported, and stops no other."""
    found = Registry()
    for point in sorted(entry_points(group="latticebench"), key=built_in_first):
        try:
            with redirect_stdout(sys.stderr):  # Stdout is for results.
                records = found.add(point.load(), point.name)
            found.loaded += records
            found.origins |= {(type(record), record.name): point for record in records}
        except (Exception, SystemExit) as error:
            found.failures.append((point.name, describe(error)))
            log.warning("Plugin %r failed to load: %s", *found.failures[-1])
    return found
