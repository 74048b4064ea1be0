"""A stack of RBMs as a renormalization group.

Mehta and Schwab, arXiv 1410.3831, as section 2 of Luo's essay reviews it.
"""

import math
from itertools import pairwise
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from latticebench import InputError
from latticebench.analysis import Analysis, Extent
from latticebench.checks import Check, Status
from latticebench.errors import NOT_SPINS
from latticebench.experiment import Context, Needs, Outcome, Rule
from latticebench.ising.model import count_unlike
from latticebench.rbm import RBM
from latticebench.sampling import bits
from latticebench.statistics.metric import Metric
from latticebench_tasks.rbm_rg.parameters import LEAST_SAMPLES, MOST_WEIGHTS, RbmRgParameters

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from latticebench import Result
    from latticebench.data.blocks import Block

MEASURES = ["locality", "radius", "coverage", "spacing", "majority_agreement", "pseudo_likelihood"]
COIN = -math.log(2)  # The pseudo-likelihood of tossing a coin for each unit.
DIVERGED = 1.01 * COIN  # A machine starts level with a coin, so one that ends below this has diverged.
LEARNED = 0.98 * COIN  # One that ends below this has learned next to nothing.
LOCAL = 0.8  # The least locality of a layer of block spins.
ORDERED = 0.8  # Above this order parameter, locality says little.


def largest_matrix(units: list[int]) -> int:
    """Return the number of entries in the largest matrix of weights, or of receptive fields."""
    return max(max(below, units[0]) * above for below, above in pairwise(units))


def require_trainable(params: RbmRgParameters, sizes: set[int], samples: int) -> None:
    if len(sizes) > 1:
        raise InputError(
            f"one stack fits one size of lattice, and there are {sorted(sizes)}: choose with --size"
        )
    if samples < LEAST_SAMPLES:
        raise InputError(f"training needs {LEAST_SAMPLES} samples or more, and there are {samples}")
    if largest_matrix(params.units(*sizes)) > MOST_WEIGHTS:
        raise InputError(f"a layer may have at most {MOST_WEIGHTS:,} weights. Ask for smaller --layers.")


def check_training(row: dict[str, Any]) -> Check:
    """Check that a layer's training has not diverged."""
    name = f"training, layer {row['layer']}"
    score = row["pseudo_likelihood"]
    detail = f"its held-out pseudo-likelihood is {score:.4f} a unit, and a coin's {COIN:.4f}"
    if score >= DIVERGED:
        return Check(name, Status.PASS, detail)
    return Check(name, Status.INCONCLUSIVE, f"{detail}. Try a lower --rate, a higher --l1 or more samples.")


def write_notes(
    size: int, order: float, rows: list[dict[str, Any]], control: list[dict[str, Any]]
) -> list[str]:
    """Warn of whatever makes the measures of the layers misleading."""
    notes = [
        f"Layer {row['layer']} has learned next to nothing, so its other numbers describe noise."
        for row in rows
        if DIVERGED <= row["pseudo_likelihood"] < LEARNED
    ]
    if order > ORDERED:
        notes.append(
            f"The data are ordered, with an order parameter of {order:.2f}. Units can then read the whole "
            "lattice, and side with any block's majority without being local."
        )
    elif size < 10:
        notes.append("A 5 x 5 window is much of this lattice, so locality says little.")
    elif control and control[0]["locality"] >= LOCAL:
        notes.append("The control is local too: its units watch single sites, so locality says little.")
    elif rows[0]["locality"] < LOCAL:
        notes.append("The first layer is not local. That depends on --l1, and takes some 2,000 updates.")
    return notes


class RbmRg(Analysis):
    parameters = RbmRgParameters
    kernels = (RBM,)
    headline: ClassVar = {"layers": ["layer", "units", *MEASURES]}
    captions: ClassVar = {
        "fields": "Some units' receptive fields, with the control's below: local ones are block spins.",
        "centres": "Where each unit sits on the lattice, with a circle round half of its squared weight.",
        "coarse_graining": "One held-out sample, its spins in each layer, and the sample rebuilt from those.",
        "training": "Held-out pseudo-likelihood, and a 3 x 3 machine on its way to an exact RG step.",
    }

    def agreement(self, params: Any, same_stream: bool) -> dict[str, Rule]:
        # The errors are those of one trained stack, and leave out the scatter between trainings.
        rules = super().agreement(params, same_stream)
        rules |= dict.fromkeys(["layers.*", "control*", "history.*"], "ignored")
        steady = ["locality", "layers.locality", "layers.majority_agreement", "layers.pseudo_likelihood"]
        return rules | dict.fromkeys(steady, 0.05)

    def inspect(self, params: RbmRgParameters, blocks: list["Block"]) -> None:
        if not all(block.site.discrete for block in blocks):
            raise InputError(NOT_SPINS)
        require_trainable(params, {block.size for block in blocks}, sum(block.samples for block in blocks))

    def needs(self, params: Any, context: Context) -> Needs:
        if params.data is None:
            require_trainable(params, set(params.sizes), params.samples * len(params.points))
        return super().needs(params, context)

    def memory(self, params: RbmRgParameters, extents: list[Extent]) -> int:
        ((_, sites, _, samples),) = extents
        units = params.units(math.isqrt(sites))
        rows = 2000 + min(params.batch, samples)
        return 64 * largest_matrix(units) + (32 * rows + samples) * max(units) + 32 * samples

    def analyse(self, params: RbmRgParameters, blocks: list["Block"], context: Context) -> Outcome:
        import pandas as pd

        from latticebench.rbm.stack import NAME
        from latticebench_tasks.rbm_rg import geometry, mapping
        from latticebench_tasks.rbm_rg.layers import Rows, hold_out, shuffle_sites, train_stack
        from latticebench_tasks.rbm_rg.tables import describe

        size = blocks[0].size
        units = params.units(size)
        data = hold_out(np.vstack([chunk for block in blocks for chunk in block.chunks()]))
        trained = train_stack("layer", data, units, params, context)
        layers = describe(trained.stack, trained.layers, size)
        history = [{"control": False, **row} for row in trained.curves]
        metrics = {"locality": Metric(layers[0]["locality"], layers[0]["locality_err"])}
        arrays = {NAME: trained.stack.arrays()}
        del trained  # It holds every layer's samples.

        held_out = bits.unpack(data.held_out, size, size)
        pattern = geometry.ground_state(held_out)
        order = float(np.abs((held_out * pattern).mean(axis=(1, 2))).mean())
        median_energy = np.argsort(count_unlike(held_out))[len(held_out) // 2]
        illustration: dict[str, Any] = {"sample": held_out[median_energy], "ground_state": pattern}

        control: list[dict[str, Any]] = []
        if not params.no_control:
            sites = np.random.default_rng(context.seed).permutation(size**2)
            shuffled = Rows(shuffle_sites(data.training, sites), shuffle_sites(data.held_out, sites))
            trained = train_stack("control", shuffled, units[:2], params, context)
            control = describe(trained.stack, trained.layers, size)
            history += [{"control": True, **row} for row in trained.curves]
            metrics["control_locality"] = Metric(control[0]["locality"], control[0]["locality_err"])
            illustration |= {"control_w1": trained.stack.machines[0].weights, "control_order": sites}

        context.progress.begin("Enumerating the mapping")
        mapping_tables, mapping_checks = mapping.examine(context)
        tables = {"layers": layers, "control": control, "history": history, **mapping_tables}
        return Outcome(
            {name: pd.DataFrame(rows) for name, rows in tables.items() if rows},
            [*map(check_training, layers), *mapping_checks],
            metrics,
            arrays=arrays | {"illustration": illustration},
            notes=write_notes(size, order, layers, control),
        )

    def draw(self, result: "Result") -> dict[str, "Figure"]:
        from latticebench_tasks.rbm_rg import figures

        return {
            "fields": figures.draw_fields(result),
            "centres": figures.draw_centres(result),
            "coarse_graining": figures.draw_coarse_graining(result),
            "training": figures.draw_training(result),
        }
