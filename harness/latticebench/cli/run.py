"""The command `run`. It builds a command for the named task from that task's parameter model."""

import inspect
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from latticebench.checks import tally
from latticebench.cli.authoring import PluginFiles
from latticebench.cli.display import print_json, print_problems, print_table, say
from latticebench.cli.options import AsJson, Scheduler, Seed, Shard, Threads, Workers, application, resumable
from latticebench.errors import InputError, blame
from latticebench.plugins.records import Task, resolve
from latticebench.plugins.registry import registry
from latticebench.results.tables import excerpts
from latticebench.statistics.metric import with_error

if TYPE_CHECKING:
    from latticebench.parameters import Option
    from latticebench.results.result import Result


def print_result(result: "Result") -> None:
    """Print the headline tables, the metrics that those do not repeat, the notes and the verdict."""
    shown_already = set()
    for table in excerpts(result.tables, result.headline):
        if table.stride > 1:
            say(f"One row in {table.stride} of {table.name}.csv:")
        print_table(table.header, table.rows, numeric=True)
        if len(table.rows) == 1:
            shown_already.update(table.header)
    for name, metric in result.metrics.items():
        if name not in shown_already:
            say(f"{name} = {with_error(*metric)}")
    for note in result.notes:
        say(note)
    print_problems(result.checks)
    say(f"Checks: {tally(result.checks)}.")
    say(f"Ran {result.task} on {result.backend} with seed {result.seed} in {result.timing['seconds']:.1f} s.")
    say(f"Results in {result.folder}: {', '.join(['result.json', *result.files])}")


def typer_parameters(options: list["Option"]) -> list[inspect.Parameter]:
    """Declare a task's options to Typer, which reads them from a function's signature.

    Values stay text, so that the task's model alone has the rules. The function's parameters are numbered,
    because a field's name may be a keyword of Python, or a name that the function has another use for.
    """
    annotations: dict[str, Any] = {}
    for number, option in enumerate(options):
        text = option.field.description or ""
        if option.field.is_required():
            text += "  [required]"
        elif option.default_text:
            text += f"  [default: {option.default_text}]"
        if option.is_switch:
            flags = f"{option.flag}/{option.off_flag}" if option.off_flag else option.flag
            annotations[f"value_{number}"] = Annotated[bool | None, typer.Option(flags, help=text)]
        else:
            declared = typer.Option(option.flag, metavar=option.metavar, help=text)
            annotations[f"value_{number}"] = Annotated[list[str] | None, declared]
        if option.unset_flag:
            declared = typer.Option(option.unset_flag, help=f"Give {option.flag} no value.")
            annotations[f"unset_{number}"] = Annotated[bool | None, declared]
    return [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
        for name, annotation in annotations.items()
    ]


def given_values(options: list["Option"], parsed: Mapping[str, Any], leftover: list[str]) -> dict[str, Any]:
    """Return what the user gave, by option, from the arguments that `typer_parameters` declared."""
    given: dict[str, Any] = {}
    for number, option in enumerate(options):
        value = parsed[f"value_{number}"]
        if parsed.get(f"unset_{number}"):
            if value is not None:
                raise InputError(f"choose one of {option.flag} and {option.unset_flag}")
            given[option.name] = None
        elif option.is_switch:
            if value is not None:
                given[option.name] = value
        elif value:
            if option.name == "data":  # A shell turns --data *.npy into one value and some arguments.
                value = [*value, *leftover]
                leftover = []
            given[option.name] = option.read(value)
    if leftover:
        raise InputError(f"unexpected argument {leftover[0]!r}")
    return given


def task_command(task: Task) -> typer.Typer:
    """Build the command that runs a task. It has the task's own options, and then those of every run."""
    from latticebench.parameters import parse, task_options

    with blame(f"task {task.name!r}"):
        options = task_options(task.name, resolve(task.experiment).parameters)
        own_parameters = typer_parameters(options)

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
        **parsed: Any,
    ) -> None:
        from latticebench.execution.job import Job
        from latticebench.execution.placement import Placement
        from latticebench.progress import showing_progress

        given = given_values(options, parsed, context.args)
        placement = parse(Placement, {"workers": workers, "scheduler": scheduler, "shard": shard})
        job = Job(task.name, given, backend, seed, threads)
        with resumable(), showing_progress(True) as progress:
            start = job.run_shard if placement.shard else job.run
            result = start(out or job.default_folder, overwrite, progress, placement)
        if result is None:
            if as_json:
                print_json({"task": task.name, "shard": shard, "finished": False})
            return
        if as_json:
            print_json(result.summary())
        else:
            print_result(result)
        raise typer.Exit(result.exit_code)

    # In the signature that Typer sees, the task's options take the place of **parsed.
    *shared_parameters, _ = inspect.signature(command).parameters.values()
    parameters = [*own_parameters, *shared_parameters]
    command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    app = application()
    app.command(
        help=task.summary,
        context_settings={"allow_extra_args": True},
        epilog="A LIST is 20,30,40 or, with both ends, 2.0:2.8:0.02.",
    )(command)
    return app


def run(context: typer.Context, plugin: PluginFiles = None) -> None:
    """Run one task. `run TASK --help` shows its options."""
    tasks = ", ".join(registry().tasks)
    if context.args in (["--help"], ["-h"]):
        print("Usage: latticebench run TASK [--plugin FILE.py] [OPTIONS]")
        print(f"\n  {run.__doc__}\n\nTasks: {tasks}")
        return
    if not context.args or context.args[0].startswith("-"):
        raise InputError(f"name a task first, as in `latticebench run TASK [OPTIONS]`. Choose from: {tasks}.")
    name, *arguments = context.args
    task_command(registry().task(name))(arguments, prog_name=f"latticebench run {name}")
