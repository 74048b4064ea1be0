"""The command `suite`."""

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


def print_jobs(run: "SuiteRun", as_json: bool) -> None:
    rows = [
        {"job": name, "backend": job.backend.name, "finished": run.finished(job), "command": job.command}
        for name, job in run.mine
    ]
    if as_json:
        print_json({"file": str(run.plan.path), "out": str(run.out), "jobs": rows})
        return
    cells = [[name, job.backend.name, "done" * run.finished(job), job.command] for name, job in run.mine]
    print_table(["Job", "Backend", "", "Command"], cells)
    say(f"Jobs: {len(rows)}, from {run.plan.path}, into {run.out}. Nothing was run.")


def print_suite(found: "SuiteResult") -> None:
    several = len({row.backend for row in found.jobs}) > 1
    if found.claims:
        print_table(
            ["Claim", *["Backend"] * several, "Paper", "Ours", "Exact", "Verdict"],
            [
                [r.claim, *[r.backend] * several, r.paper, r.ours, r.known, styled(r.status)]
                for r in found.claims
            ],
        )
    agreements = {(row.job, row.backend): row for row in found.agreements}
    claims: dict[tuple[str, str], list[Check]] = {}
    for claim in found.claims:
        claims.setdefault((claim.job, claim.backend), []).append(Check("", claim.status))
    rows = []
    for row in found.jobs:
        cells: list[str | Text] = [row.job, row.backend, styled(row.status)]
        if found.claims:
            own = claims.get((row.job, row.backend))
            cells.append(styled(overall(own)) if own else "")
        if found.agreements:
            match = agreements.get((row.job, row.backend))
            cells.append(
                Text(f"{match.kind} ({match.baseline})", styled(match.status).style) if match else ""
            )
        rows.append([*cells, "" if row.seconds is None else f"{row.seconds:7.1f}"])
    optional = ["Claims"] * bool(found.claims) + ["Agreement"] * bool(found.agreements)
    print_table(["Job", "Backend", "Checks", *optional, "Seconds"], rows)
    print_problems(("", check) for check in found.checks)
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
    spread = parse(Placement, {"workers": workers, "scheduler": scheduler, "shard": shard})
    plan = make_plan(name, backend or [], seed, threads)
    with resumable(), showing_progress(not dry_run) as progress:
        run = SuiteRun(plan, out or plan.default_folder, spread, progress)
        if dry_run:
            print_jobs(run, as_json)
            return
        found = run.run(overwrite)
    if as_json:
        print_json(found.summary())
    elif found.jobs:
        print_suite(found)
    raise typer.Exit(found.exit_code if found.jobs else 0)
