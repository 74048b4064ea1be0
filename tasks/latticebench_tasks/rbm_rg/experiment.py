"""A stack of RBMs as a renormalization group.

Mehta and Schwab, arXiv 1410.3831, as section 2 of Luo's essay reviews it.
"""

import math
from itertools import pairwise
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from latticebench import InputError
from latticebench.checks import Check, Status
from latticebench.errors import NOT_SPINS
from latticebench.experiment import Context, Needs, Outcome, Rule
from latticebench.ising.model import count_unlike
from latticebench.rbm import RBM
from latticebench.sampling import bits
from latticebench.statistics.metric import Metric
from latticebench_tasks.rbm_rg.parameters import LEAST_SAMPLES, MOST_WEIGHTS, RbmRgParameters
from latticebench_tasks.shared.source import Analysis, Extent

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from latticebench import Result
    from latticebench.data.blocks import Block

MEASURES = ["locality", "radius", "coverage", "spacing", "majority_agreement", "pseudo_likelihood"]
COIN = -math.log(2)
LOCAL = 0.8
ORDERED = 0.8


def largest_matrix(units: list[int]) -> int:
    """Of weights, or of receptive fields."""
    return max(max(below, units[0]) * above for below, above in pairwise(units))


def refuse_unfit(params: RbmRgParameters, sizes: set[int], samples: int) -> None:
    if len(sizes) > 1:
        raise InputError(
            f"one stack fits one size of lattice, and there are {sorted(sizes)}: choose with --size"
        )
    if samples < LEAST_SAMPLES:
        raise InputError(f"training needs {LEAST_SAMPLES} samples or more, and there are {samples}")
    if largest_matrix(params.units(*sizes)) > MOST_WEIGHTS:
        raise InputError(f"a layer may have at most {MOST_WEIGHTS:,} weights. Ask for smaller --layers.")


def learning(row: dict[str, Any]) -> Check:
    """A machine starts level with tossing a coin, so one that ends well below that has gone astray."""
    score = row["pseudo_likelihood"]
    detail = f"its held-out pseudo-likelihood is {score:.4f} a unit, and a coin's {COIN:.4f}"
    if score >= 1.01 * COIN:
        return Check(f"training, layer {row['layer']}", Status.PASS, detail)
    advice = "Try a lower --rate, a higher --l1 or more samples."
    return Check(f"training, layer {row['layer']}", Status.INCONCLUSIVE, f"{detail}. {advice}")


def remarks(size: int, order: float, rows: list[dict[str, Any]], control: list[dict[str, Any]]) -> list[str]:
    notes = [
        f"Layer {row['layer']} has learned next to nothing, so its other numbers describe noise."
        for row in rows
        if 1.01 * COIN <= row["pseudo_likelihood"] < 0.98 * COIN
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
        if not all(block.spins for block in blocks):
            raise InputError(NOT_SPINS)
        refuse_unfit(params, {block.size for block in blocks}, sum(block.samples for block in blocks))

    def needs(self, params: Any, context: Context) -> Needs:
        if params.data is None:
            scan = params.sampling()
            refuse_unfit(params, set(scan.size), scan.samples * len(scan.temperature))
        return super().needs(params, context)

    def memory(self, params: RbmRgParameters, extents: list[Extent]) -> int:
        ((sites, _, samples),) = extents
        units = params.units(math.isqrt(sites))
        rows = 2000 + min(params.batch, samples)
        return 64 * largest_matrix(units) + (32 * rows + samples) * max(units) + 32 * samples

    def analyse(self, params: RbmRgParameters, blocks: list["Block"], context: Context) -> Outcome:
        import pandas as pd

        from latticebench.rbm.stack import NAME, RbmStack
        from latticebench_tasks.rbm_rg import geometry, mapping
        from latticebench_tasks.rbm_rg.layers import Layer, Rows, hold_out, shuffle_sites
        from latticebench_tasks.rbm_rg.tables import describe

        size = blocks[0].size
        history: list[dict[str, Any]] = []
        data = hold_out(np.vstack([chunk for block in blocks for chunk in block.chunks()]))

        def grow(name: str, rows: Rows, units: list[int]) -> tuple[RbmStack, list[dict[str, Any]]]:
            layers: list[Layer] = []
            machines: list[Any] = []
            for number, shape in enumerate(pairwise(units), 1):
                below = layers[-1].sample_above(machines[-1]) if layers else rows
                layers.append(Layer(f"{name} {number}", shape, below, context))
                machine, curve = layers[-1].train(params)
                machines.append(machine)
                history.extend({"control": name == "control", "layer": number, **row} for row in curve)
            stack = RbmStack(tuple(machines))
            return stack, describe(stack, layers, size)

        stack, measured = grow("layer", data, params.units(size))
        held_out = bits.unpack(data.held_out, size, size)
        pattern, typical = (
            geometry.ground_state(held_out),
            np.argsort(count_unlike(held_out))[len(held_out) // 2],
        )
        order = float(np.abs((held_out * pattern).mean(axis=(1, 2))).mean())
        pictures: dict[str, Any] = {"sample": held_out[typical], "ground_state": pattern}
        control: list[dict[str, Any]] = []
        if not params.no_control:
            sites = np.random.default_rng(context.seed).permutation(size**2)
            shuffled = Rows(*(shuffle_sites(packed, sites) for packed in data))
            other, control = grow("control", shuffled, stack.units[:2])
            pictures |= {"control_w1": other.machines[0].weights, "control_order": sites}
        context.progress.begin("Enumerating the mapping")
        enumerated, checks = mapping.examine(context)
        tables = {"layers": measured, "control": control, "history": history, **enumerated}
        firsts = {"locality": measured[0]} | ({"control_locality": control[0]} if control else {})
        return Outcome(
            {name: pd.DataFrame(rows) for name, rows in tables.items() if rows},
            [*map(learning, measured), *checks],
            {name: Metric(row["locality"], row["locality_err"]) for name, row in firsts.items()},
            arrays={NAME: stack.arrays(), "illustration": pictures},
            notes=remarks(size, order, measured, control),
        )

    def draw(self, result: "Result") -> dict[str, "Figure"]:
        from latticebench_tasks.rbm_rg import figures

        return {name: getattr(figures, f"draw_{name}")(result) for name in self.captions}
