"""The built-in tasks."""

from latticebench import Task, hookimpl


@hookimpl
def latticebench_tasks() -> list[Task]:
    return [
        Task(
            "sample",
            "Sample the square-lattice Ising model, and check it against the exact solution.",
            "latticebench_tasks.sample.experiment:Sample",
        )
    ]
