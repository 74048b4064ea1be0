"""The commands. Heavy modules are imported inside them, so that `--help` and `list` answer at once."""

import logging
import sys
from typing import Annotated

import typer

import latticebench
from latticebench import suites
from latticebench.cli import display, track
from latticebench.cli.authoring import PluginFiles, new_backend
from latticebench.cli.bench import bench
from latticebench.cli.options import AsJson, application, task_command
from latticebench.cli.report import report
from latticebench.cli.suite import suite
from latticebench.cli.validate import validate
from latticebench.errors import InputError, LatticebenchError
from latticebench.plugins.registry import registry

app = application(no_args_is_help=True)


def show_version(wanted: bool) -> None:
    if wanted:
        print(latticebench.__version__)
        raise typer.Exit


@app.callback()
def commands(
    version: Annotated[
        bool, typer.Option("--version", help="Show the version.", callback=show_version)
    ] = False,
    plugin: PluginFiles = None,
) -> None:
    """Fast, cross-validated experiments for machine learning on lattice physics."""


@app.command("list")
def list_plugins(plugin: PluginFiles = None, as_json: AsJson = False) -> None:
    """Show the tasks, suites and backends, and why a backend is unavailable."""
    from latticebench.plugins.selection import default_candidates, why_unavailable

    found, default = registry(), next(iter(default_candidates()), None)
    reasons = {name: why_unavailable(backend) for name, backend in found.backends.items()}
    listing = {
        "tasks": [{"name": task.name, "summary": task.summary} for task in found.tasks.values()],
        "suites": suites.listing(),
        "backends": [
            {
                "name": name,
                "summary": backend.summary,
                "available": not reasons[name],
                "reason": reasons[name],
                "default": backend is default,
                "kernels": list(backend.kernels),
            }
            for name, backend in found.backends.items()
        ],
        "failed_plugins": [{"name": name, "reason": reason} for name, reason in found.failures],
    }
    (display.print_json if as_json else display.print_listing)(listing)


@app.command(
    add_help_option=False, context_settings={"allow_extra_args": True, "ignore_unknown_options": True}
)
def run(context: typer.Context, plugin: PluginFiles = None) -> None:
    """Run one task. `run TASK --help` shows its options."""
    tasks = ", ".join(registry().tasks)
    if context.args in (["--help"], ["-h"]):
        print(
            f"Usage: latticebench run TASK [--plugin FILE.py] [OPTIONS]\n\n  {run.__doc__}\n\nTasks: {tasks}"
        )
        return
    if not context.args or context.args[0].startswith("-"):
        raise InputError(f"name a task first, as in `latticebench run TASK [OPTIONS]`. Choose from: {tasks}.")
    task = registry().task(context.args[0])
    task_command(task)(context.args[1:], prog_name=f"latticebench run {task.name}")


app.command()(suite)
app.command()(report)
app.command()(validate)
app.command()(bench)
app.add_typer(track.app, name="track")
app.command()(new_backend)


def main() -> None:
    log = logging.getLogger("latticebench")
    log.addHandler(display.Notices())
    log.setLevel(logging.INFO)
    try:
        app(prog_name="latticebench")
    except LatticebenchError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(error.exit_code)
