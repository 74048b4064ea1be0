"""The built-in tasks."""

from latticebench import Task, hookimpl

SUMMARIES = {
    "sample": "Sample any model, and check it against exact answers.",
    "pca": "Find the phase transition from the principal components of configurations.",
    "reweight": "Reweight samples to other temperatures, and find Tc and exponents from several sizes.",
    "autoencoder": "Find the order parameter and Tc of the Ising model with a small autoencoder.",
    "audit": "Test whether configurations are equilibrium samples of the Ising or phi^4 model.",
    "rbm-rg": "Train a stack of RBMs, and measure how far it acts as a renormalization group.",
    "rg-flow": "Follow the couplings under blocking, and find the exponents by Monte Carlo RG.",
    "phi4-sample": "Sample a phi^4 action with a coupling on every link and site.",
    "phi4-fit": "Fit an inhomogeneous phi^4 action to a target by the KL divergence.",
    "phi4-reweight": "Reweight a fitted phi^4 action to the complex action.",
    "phi4-learn": "Learn the couplings of a phi^4 action from samples or an image.",
    "phi4-net": "Train a phi^4 neural network on images, and show its features.",
}


def experiment_of(name: str) -> str:
    """Name a task's class: that of phi4-fit is Phi4Fit, in the module phi4.fit.experiment."""
    package = name.replace("phi4-", "phi4.").replace("-", "_")
    return f"latticebench_tasks.{package}.experiment:{name.title().replace('-', '')}"


@hookimpl
def latticebench_tasks() -> list[Task]:
    return [Task(name, summary, experiment_of(name)) for name, summary in SUMMARIES.items()]
