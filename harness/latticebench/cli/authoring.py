"""What the authors of plugins use: `new-backend` and `--plugin`."""

from pathlib import Path
from typing import Annotated

import typer

from latticebench.cli.display import say
from latticebench.cli.scaffold import write_package
from latticebench.plugins.registry import registry


def load_plugins(paths: list[Path] | None) -> list[Path] | None:
    for path in paths or ():
        registry().add_file(path)
    return paths


PluginFiles = Annotated[
    list[Path] | None,
    typer.Option(
        "--plugin",
        metavar="FILE.py",
        help="A plugin that is not installed; repeatable.",
        callback=load_plugins,
    ),
]
"""An option that has loaded its files by the time the command runs."""


def new_backend(
    name: Annotated[str, typer.Argument(metavar="NAME", help="The backend's name.")],
    model: Annotated[str, typer.Option(metavar="NAME", help="The model that it samples.")] = "ising",
    plugin: PluginFiles = None,
) -> None:
    """Write a working plugin package in ./NAME."""
    files = write_package(name, Path(name), model)
    say("Wrote:", *(f"\n  {path}" for path in files))
    say(f"Next:\n  pip install --editable ./{name}\n  latticebench validate --backend {name}")
