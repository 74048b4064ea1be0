"""The command `suite`."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.text import Text

from latticebench.checks import Check, Status, overall, tally
from latticebench.cli.authoring import PluginFiles
from latticebench.cli.display import print_json, print_problems, print_table, say, styled
from latticebench.cli.options import AsJson, Scheduler, Shard, Threads, Workers, resumable

if TYPE_CHECKING:
    from latticebench.suites.record import SuiteResult
    from latticebench.suites.running import SuiteRun


def print_dry_run(run: "SuiteRun", as_json: bool) -> None:
    """List the jobs that this process would run."""
    jobs = [
        {"job": name, "backend": job.backend.name, "finished": run.finished(job), "command": job.command}
        for name, job in run.mine
    ]
    if as_json:
        print_json({"file": str(run.plan.path), "out": str(run.out), "jobs": jobs})
        return
    rows = [
        [name, job.backend.name, "done" if run.finished(job) else "", job.command] for name, job in run.mine
    ]
    print_table(["Job", "Backend", "", "Command"], rows)
    say(f"Jobs: {len(jobs)}, from {run.plan.path}, into {run.out}. Nothing was run.")


def print_columns(columns: Mapping[str, Sequence[str | Text]]) -> None:
    print_table(list(columns), zip(*columns.values(), strict=True))


def print_claims(found: "SuiteResult") -> None:
    columns: dict[str, Sequence[str | Text]] = {"Claim": [row.claim for row in found.claims]}
    if found.has_several_backends:
        columns["Backend"] = [row.backend for row in found.claims]
    columns["Paper"] = [row.paper for row in found.claims]
    columns["Ours"] = [row.ours for row in found.claims]
    columns["Exact"] = [row.known for row in found.claims]
    columns["Verdict"] = [styled(row.status) for row in found.claims]
    print_columns(columns)


def print_jobs(found: "SuiteResult") -> None:
    """Print a row for each job and backend, with the verdicts of its checks, claims and comparison."""
    runs = [(row.job, row.backend) for row in found.jobs]
    columns: dict[str, Sequence[str | Text]] = {
        "Job": [row.job for row in found.jobs],
        "Backend": [row.backend for row in found.jobs],
        "Checks": [styled(row.status) for row in found.jobs],
    }
    if found.claims:
        claims: dict[tuple[str, str], list[Check]] = {}
        for row in found.claims:
            claims.setdefault((row.job, row.backend), []).append(Check(row.claim, row.status))
        columns["Claims"] = [styled(overall(claims[run])) if run in claims else "" for run in runs]
    if found.agreements:
        cells = {
            run: styled(row.status, f"{row.kind} ({row.baseline})")
            for run, row in found.agreement_by_run().items()
        }
        columns["Agreement"] = [cells.get(run, "") for run in runs]
    columns["Seconds"] = [f"{row.seconds:7.1f}" if row.has_result else "" for row in found.jobs]
    print_columns(columns)


def print_suite(found: "SuiteResult") -> None:
    if found.claims:
        print_claims(found)
    print_jobs(found)
    print_problems(found.checks)
    for name, reason in found.heading.unavailable.items():
        say(f"{name}: ", styled(Status.UNAVAILABLE), f" ({reason})")
    if found.finished:
        say(f"Suite {found.heading.name}: ", styled(found.status), f" ({tally(found.checks)}).")
        say(f"Report: {found.folder}/report.html")


def suite(
    name: Annotated[str, typer.Argument(metavar="NAME|FILE.toml", help="quick, papers, or your own file.")],
    backend: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME", help="A backend, or all the built-in ones; repeatable. Default: the suite's."
        ),
    ] = None,
    seed: Annotated[int | None, typer.Option(metavar="N", help="Default: the suite's, or 0.")] = None,
    threads: Threads = None,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Default: results/NAME-HASH.")] = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace the suite that DIR holds, keeping unchanged jobs.")
    ] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Check the file and list its jobs.")] = False,
    as_json: AsJson = False,
    workers: Workers = None,
    scheduler: Scheduler = None,
    shard: Shard = None,
    plugin: PluginFiles = None,
) -> None:
    """Run many jobs, compare the backends, and write a report."""
    from latticebench.execution.placement import Placement
    from latticebench.parameters import parse
    from latticebench.progress import showing_progress
    from latticebench.suites.plan import make_plan
    from latticebench.suites.running import SuiteRun

    if workers is None and scheduler is None:
        workers = 1  # In a process of its own, a job that crashes takes no other with it.
    placement = parse(Placement, {"workers": workers, "scheduler": scheduler, "shard": shard})
    plan = make_plan(name, backend or [], seed, threads)
    with resumable(), showing_progress(not dry_run) as progress:
        run = SuiteRun(plan, out or plan.default_folder, placement, progress)
        if dry_run:
            print_dry_run(run, as_json)
            return
        found = run.run(overwrite)
    if as_json:
        print_json(found.summary())
    elif found.jobs:
        print_suite(found)
    raise typer.Exit(found.exit_code if found.jobs else 0)  # A shard may have had no jobs to do.
