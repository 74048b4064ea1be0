"""The built-in tasks."""

from latticebench import Task, hookimpl


@hookimpl
def latticebench_tasks() -> list[Task]:
    return [
        Task(
            "sample",
            "Sample any model, and check it against exact answers.",
            "latticebench_tasks.sample.experiment:SampleScan",
        ),
        Task(
            "pca",
            "Find the phase transition from the principal components of configurations.",
            "latticebench_tasks.pca.experiment:Pca",
        ),
        Task(
            "reweight",
            "Reweight samples to other temperatures, and find Tc and exponents from several sizes.",
            "latticebench_tasks.reweight.experiment:Reweight",
        ),
        Task(
            "autoencoder",
            "Find the order parameter and Tc of the Ising model with a small autoencoder.",
            "latticebench_tasks.autoencoder.experiment:Autoencoder",
        ),
        Task(
            "audit",
            "Test whether configurations are equilibrium samples of the Ising or phi^4 model.",
            "latticebench_tasks.audit.experiment:Audit",
        ),
        Task(
            "rbm-rg",
            "Train a stack of RBMs, and measure how far it acts as a renormalization group.",
            "latticebench_tasks.rbm_rg.experiment:RbmRg",
        ),
        Task(
            "rg-flow",
            "Follow the couplings under blocking, and find the exponents by Monte Carlo RG.",
            "latticebench_tasks.rg_flow.experiment:RgFlow",
        ),
        Task(
            "phi4-sample",
            "Sample a phi^4 action with a coupling on every link and site.",
            "latticebench_tasks.phi4.sample.experiment:Phi4Sample",
        ),
        Task(
            "phi4-fit",
            "Fit an inhomogeneous phi^4 action to a target by the KL divergence.",
            "latticebench_tasks.phi4.fit.experiment:Phi4Fit",
        ),
        Task(
            "phi4-reweight",
            "Reweight a fitted phi^4 action to the complex action.",
            "latticebench_tasks.phi4.reweight.experiment:Phi4Reweight",
        ),
        Task(
            "phi4-learn",
            "Learn the couplings of a phi^4 action from samples or an image.",
            "latticebench_tasks.phi4.learn.experiment:Phi4Learn",
        ),
        Task(
            "phi4-net",
            "Train a phi^4 neural network on images, and show its features.",
            "latticebench_tasks.phi4.net.experiment:Phi4Net",
        ),
    ]
