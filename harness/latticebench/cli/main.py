"""The entry point: it gathers the commands, and turns our errors into one message and an exit code."""

import logging
import sys
from typing import Annotated

import typer

import latticebench
from latticebench.cli import track
from latticebench.cli.authoring import PluginFiles, new_backend
from latticebench.cli.bench import bench
from latticebench.cli.display import Notices
from latticebench.cli.listing import list_plugins
from latticebench.cli.options import application
from latticebench.cli.report import report
from latticebench.cli.run import run
from latticebench.cli.suite import suite
from latticebench.cli.validate import validate
from latticebench.errors import LatticebenchError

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


app.command("list")(list_plugins)
# The options of `run` depend on the task, so it passes on whatever it does not know.
app.command(
    add_help_option=False, context_settings={"allow_extra_args": True, "ignore_unknown_options": True}
)(run)
app.command()(suite)
app.command()(report)
app.command()(validate)
app.command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True})(bench)
app.add_typer(track.app, name="track")
app.command()(new_backend)


def main() -> None:
    log = logging.getLogger("latticebench")
    log.addHandler(Notices())
    log.setLevel(logging.INFO)
    try:
        app(prog_name="latticebench")
    except LatticebenchError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(error.exit_code)
