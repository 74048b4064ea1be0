"""The built-in tasks."""

from latticebench import Task, hookimpl

SUMMARIES = {
    "sample": "Sample the square-lattice Ising model, and check it against the exact solution.",
    "pca": "Find the phase transition from the principal components of configurations.",
    "reweight": "Reweight samples to other temperatures, and find Tc and exponents from several sizes.",
    "audit": "Test whether configurations are equilibrium Ising samples at their temperature.",
}


@hookimpl
def latticebench_tasks() -> list[Task]:
    return [
        Task(name, summary, f"latticebench_tasks.{name}.experiment:{name.capitalize()}")
        for name, summary in SUMMARIES.items()
    ]
