"""The models. A further one with spins of -1, 0 and +1 is one more entry here (docs/models.md)."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from latticebench.spins.model import Model

Offset = tuple[int, int]
Tile = list[list[int]]

NEAREST = ((0, 1), (1, 0))
DIAGONAL = ((1, 1), (1, -1))
REMOTE = 20  # A phase whose free energy is so many times T above another's is never seen.


class Term(NamedTuple):
    """Part of H: a parameter times a sum of integers, over some links or, with none, over the sites."""

    parameter: str
    offsets: tuple[Offset, ...]
    """Rows down and columns right, each at most 1. A model has up to four links in all."""
    value: Callable[..., Any]
    """Of the two spins of a link, in either order, or of the spin of a site."""


class Wave(NamedTuple):
    """An order that can be slow to change: turns for each row and each column, of s or of a power of it."""

    down: float
    right: float
    power: int = 1


@dataclass(frozen=True)
class Description:
    title: str
    spins: tuple[int, ...]
    """Empty for unit vectors in the plane."""
    terms: tuple[Term, ...]
    defaults: dict[str, float]
    """Every parameter of H."""
    scan: dict[str, str]
    """What to sample if nothing is said."""
    phases: tuple[Tile, ...] = ()
    """Patterns from which chains start, besides a random one: each phase that could be the stable one."""
    waves: tuple[Wave, ...] = ()
    clusters: Callable[["Model"], bool] = lambda model: True
    """Whether reversing clusters is worth its cost."""
    freezing: Callable[["Model"], float] = lambda model: 0.0
    """The temperature below which chains need tempering."""
    rivalry: Callable[["Model"], float] = lambda model: math.inf
    """Near a first-order line, the least that the phases' free energies can differ by, over T."""
    jumps: bool = False
    """Whether exchanging occupied and vacant sites leads from one of those phases to the other."""
    shifts: bool = False
    """Whether order can settle on either of two sublattices, so that samples are shifted at random."""


def frustrated(model: "Model") -> bool:
    return model.coupling < 0 and bool(model.rows % 2 or model.columns % 2)


def vacancy_rivalry(model: "Model") -> float:
    """Lone spins and lone vacancies put the line at D = 2|J| - T exp(-2|J|/T). Pairs and larger groups
    widen that shift. The line ends at T = 0.608|J|."""
    scale, temperature = abs(model.coupling), model.temperature
    if temperature >= 0.8 * scale:
        return math.inf
    shift = temperature * math.exp(-2 * scale / temperature)
    line = 2 * scale - shift * (1 + 2.3 * math.exp(-scale / temperature))
    distance = abs(model.crystal_field - line) - 0.1 * shift
    wall = 2 * scale * (model.rows + model.columns) * frustrated(model)
    least = max(0.0, (model.sites * distance - wall) / temperature - math.log(2))
    return least if least < REMOTE or model.crystal_field > 1.8 * scale else math.inf


def filling_rivalry(model: "Model") -> float:
    """The full lattice and the checkerboard have the same energy at K = |J| / 2."""
    scale = abs(model.coupling)
    if not (model.temperature < 2 * scale and 0.25 * scale < model.biquadratic < scale):
        return math.inf
    thermal = 2 * model.temperature * math.exp(-2 * scale / model.temperature)
    return max(0.0, model.sites * (abs(2 * model.biquadratic - scale) - thermal) / model.temperature - 1)


MODELS = {
    "triangular": Description(
        "Triangular Ising model",
        spins=(-1, 1),
        terms=(Term("coupling", (*NEAREST, (1, 1)), lambda s, t: -s * t),),
        defaults={"coupling": -1.0},
        scan={"size": "12,18", "temperature": "0.25:2:0.25"},
        phases=([[1]], [[1, -1]], [[1, 1, -1], [1, -1, 1], [-1, 1, 1]]),
        waves=(Wave(1 / 3, 1 / 3), Wave(0, 1 / 2)),
        clusters=lambda model: model.coupling > 0,
        freezing=lambda model: -0.75 * model.coupling,
    ),
    "blume-capel": Description(
        "Blume-Capel model",
        spins=(-1, 0, 1),
        terms=(Term("coupling", NEAREST, lambda s, t: -s * t), Term("crystal_field", (), lambda s: s * s)),
        defaults={"coupling": 1.0, "crystal_field": 0.0},
        scan={"size": "12,24", "temperature": "1", "crystal_field": "1.62:1.84:0.02"},
        phases=([[1]], [[0]], [[1, -1], [-1, 1]]),
        waves=(Wave(0, 0, 2), Wave(1 / 2, 1 / 2)),
        freezing=lambda model: 0.7 * abs(model.coupling) * frustrated(model),
        rivalry=vacancy_rivalry,
        jumps=True,
    ),
    "biquadratic": Description(
        "Biquadratic model",
        spins=(-1, 0, 1),
        terms=(
            Term("coupling", DIAGONAL, lambda s, t: -s * t),
            Term("biquadratic", NEAREST, lambda s, t: s * s * t * t),
        ),
        defaults={"coupling": 0.1, "biquadratic": 1.0},
        scan={"size": "16,24", "temperature": "0.2:0.6:0.05"},
        phases=([[1]], [[1, 0], [0, 1]], [[1, 0], [0, -1]]),
        waves=(Wave(0, 0, 2), Wave(1 / 2, 1 / 2, 2), Wave(1 / 2, 0)),
        freezing=lambda model: 1.7 * abs(model.coupling) * (model.biquadratic > 0 or frustrated(model)),
        rivalry=filling_rivalry,
        shifts=True,
    ),
    "xy": Description(
        "XY model",
        spins=(),
        terms=(),
        defaults={"coupling": 1.0},
        scan={"size": "12,16", "temperature": "0.4:1.6:0.15"},
        waves=(Wave(1 / 2, 1 / 2),),
    ),
}
