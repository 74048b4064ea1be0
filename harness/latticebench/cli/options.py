"""A task's command, built from its parameter model."""

import inspect
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, get_args, get_origin

import typer

from latticebench.cli import display
from latticebench.errors import InputError, blame
from latticebench.plugins.records import Task, resolve

if TYPE_CHECKING:
    from pydantic.fields import FieldInfo

Seed = Annotated[int, typer.Option(metavar="N", help="The seed of the random stream.")]
Threads = Annotated[int | None, typer.Option(metavar="N", help="CPU threads. Default: every core.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
Workers = Annotated[
    int | None, typer.Option(metavar="N", help="Share the work, and the threads, among N processes.")
]
Scheduler = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Send the work to a Dask scheduler.")]
Shard = Annotated[
    str | None, typer.Option(metavar="I/N", help="Do share I of N, from 1, over a shared folder.")
]


def application(**settings: Any) -> typer.Typer:
    return typer.Typer(
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
        **settings,
    )


@contextmanager
def resumable() -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        print("Interrupted. The same command takes up the unfinished work.", file=sys.stderr)
        raise typer.Exit(130) from None


def metavar(field: "FieldInfo") -> str:
    if isinstance(field.json_schema_extra, dict):
        return str(field.json_schema_extra["metavar"])
    if get_origin(field.annotation) is Literal:
        return "|".join(get_args(field.annotation))
    if get_origin(field.annotation) is list:
        return "LIST"
    return "N" if int in (field.annotation, *get_args(field.annotation)) else "VALUE"


def option(name: str, field: "FieldInfo") -> inspect.Parameter:
    """Values stay text here. The model parses them, so the command and Python agree on every rule."""
    flag, text = "--" + name.replace("_", "-"), field.description or ""
    annotation: Any
    if field.annotation is bool:
        annotation = Annotated[bool | None, typer.Option(flag, help=text)]
    else:
        default = "" if field.default is None or field.is_required() else f"  [default: {field.default}]"
        annotation = Annotated[
            list[str] | None, typer.Option(flag, metavar=metavar(field), help=text + default)
        ]
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)


def task_command(task: Task) -> typer.Typer:
    with blame(f"task {task.name!r}"):
        experiment = resolve(task.experiment)

    def command(
        *,
        context: typer.Context,
        backend: Annotated[
            str | None, typer.Option(metavar="NAME", help="Default: the fastest available.")
        ] = None,
        seed: Seed = 0,
        threads: Threads = None,
        out: Annotated[Path | None, typer.Option(metavar="DIR", help="Default: results/TASK-HASH.")] = None,
        overwrite: Annotated[
            bool, typer.Option("--overwrite", help="Replace the run that DIR holds.")
        ] = False,
        as_json: AsJson = False,
        workers: Workers = None,
        scheduler: Scheduler = None,
        shard: Shard = None,
        **given: Any,
    ) -> None:
        from latticebench.execution.job import Job
        from latticebench.execution.placement import Placement
        from latticebench.parameters import parse
        from latticebench.progress import showing_progress

        if context.args and not given.get("data"):
            raise InputError(f"unexpected argument {context.args[0]!r}")
        if context.args:  # As a shell expands --data *.npy.
            given["data"] = [*given["data"], *context.args]
        params = {
            name: v[0] if isinstance(v, list | tuple) and len(v) == 1 else v for name, v in given.items() if v
        }
        spread = parse(Placement, {"workers": workers, "scheduler": scheduler, "shard": shard})
        job = Job(task.name, params, backend, seed, threads)
        with resumable(), showing_progress(True) as progress:
            start = job.run_shard if spread.shard else job.run
            result = start(out or job.default_folder, overwrite, progress, spread)
        if result is None:
            if as_json:
                display.print_json({"task": task.name, "shard": shard, "finished": False})
            return
        if as_json:
            display.print_json(result.summary())
        else:
            display.print_result(result, experiment.headline)
        raise typer.Exit(result.exit_code)

    own = [
        option(name, field) for name, field in experiment.parameters.options().items() if not field.exclude
    ]
    *common, _ = inspect.signature(command).parameters.values()
    command.__signature__ = inspect.Signature([*own, *common])  # type: ignore[attr-defined]
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in [*own, *common]}
    app = application()
    app.command(
        help=task.summary,
        context_settings={"allow_extra_args": True},
        epilog="A LIST is 20,30,40 or, with both ends, 2.0:2.8:0.02.",
    )(command)
    return app
