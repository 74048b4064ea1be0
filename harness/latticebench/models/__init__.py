"""The built-in models, which register through the same hook as anyone else's.

Each module is the only place that knows its model's physics. Nothing else in the core imports them.
"""

from latticebench.plugins.records import Model, hookimpl


@hookimpl
def latticebench_models() -> list[Model]:
    return [
        Model("ising", "The Ising model on the square lattice.", f"{__name__}.ising:Ising"),
        Model(
            "triangular", "The Ising model on the triangular lattice.", f"{__name__}.triangular:Triangular"
        ),
        Model(
            "blume-capel", "Spins of -1, 0 and +1 in a crystal field.", f"{__name__}.blume_capel:BlumeCapel"
        ),
        Model("biquadratic", "Spins of -1, 0 and +1 that repel.", f"{__name__}.biquadratic:Biquadratic"),
        Model("xy", "Unit vectors in the plane.", f"{__name__}.xy:XY"),
        Model("phi4", "The real scalar field with a quartic interaction.", f"{__name__}.phi4:Phi4"),
    ]
