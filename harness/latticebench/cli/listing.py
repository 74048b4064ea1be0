"""The command `list`."""

from typing import Any

from latticebench import suites
from latticebench.cli.authoring import PluginFiles
from latticebench.cli.display import print_json, print_table
from latticebench.cli.options import AsJson
from latticebench.plugins.registry import registry


def describe_backends() -> list[dict[str, Any]]:
    from latticebench.plugins.selection import default_candidates, why_unavailable

    default = next(iter(default_candidates()), None)
    rows = []
    for backend in registry().backends.values():
        reason = why_unavailable(backend)
        rows.append(
            {
                "name": backend.name,
                "summary": backend.summary,
                "available": not reason,
                "reason": reason,
                "default": backend is default,
                "kernels": list(backend.kernels),
            }
        )
    return rows


def print_listing(listing: dict[str, Any]) -> None:
    for title, key in ("Task", "tasks"), ("Model", "models"), ("Suite", "suites"):
        if listing[key]:
            print_table([title, ""], [[row["name"], row["summary"]] for row in listing[key]])
    rows = []
    for backend in listing["backends"]:
        state = "available" if backend["available"] else "unavailable"
        if backend["default"]:
            state = "default"
        rows.append([backend["name"], state, backend["reason"] or backend["summary"]])
    print_table(["Backend", "", ""], rows)


def list_plugins(plugin: PluginFiles = None, as_json: AsJson = False) -> None:
    """Show the tasks, models, suites and backends, and why a backend is unavailable."""
    offered = registry()
    listing = {
        "tasks": [{"name": task.name, "summary": task.summary} for task in offered.tasks.values()],
        "models": [{"name": model.name, "summary": model.summary} for model in offered.models.values()],
        "suites": suites.listing(),
        "backends": describe_backends(),
        "failed_plugins": [{"name": name, "reason": reason} for name, reason in offered.failures],
    }
    if as_json:
        print_json(listing)
    else:
        print_listing(listing)
