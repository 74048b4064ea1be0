"""Whether a sampler keeps the Boltzmann distribution, and moves through all of it (docs/validation.md).

Chains start from exact draws. A correct update then leaves every record exactly distributed, however
slowly it mixes, so slowness can cost a test its power and never its validity.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from latticebench.checks import Check, Status
from latticebench.conformance import Trial
from latticebench.errors import UnsupportedError
from latticebench.ising import boltzmann
from latticebench.ising.chains import IsingChains
from latticebench.ising.contract import Batch, Point, Records, Update
from latticebench.ising.layout import Layout
from latticebench.ising.model import SquareIsing, count_unlike
from latticebench.ising.plain import Spins
from latticebench.ising.strategy import seeds
from latticebench.sampling import bits, stream
from latticebench.sampling.catalogue import model_at
from latticebench.statistics.autocorrelation import Split
from latticebench.statistics.metric import with_error
from latticebench.statistics.significance import likelihood_ratio, student

CHAINS = 512  # In most runs, since a compiled sampler may compile again for each new shape.
SPACINGS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 128, 256, 512)
REMEMBERED = 0.45  # The most correlation between one record and the next.
SLOW_SPACING = 4
MANY_FLIPS = 100  # If the spins that flip at all do so this often, one that never does is stuck.


def ising(rows: int, columns: int, temperature: float, coupling: float = 1.0) -> SquareIsing:
    return model_at("ising", (rows, columns), temperature=temperature, coupling=coupling)


class Effort(NamedTuple):
    chains: int
    records: int
    spacing: int | None = None
    """Steps between records. By default, as many as the sampler needs to forget."""


@dataclass(frozen=True)
class Subject:
    """One algorithm of the sampler on trial."""

    trial: Trial
    algorithm: str

    def open(self, models: Sequence[SquareIsing], starts: Sequence[Spins], purpose: str) -> IsingChains:
        """Open chains at these starts. Runs with different purposes have different random numbers."""
        layout = Layout.choose(models[0].rows, models[0].columns, len(starts[0]))
        points = tuple(
            Point(
                model,
                stream.derive_key(self.trial.seed, "validate", purpose, str(model)),
                Update.named(self.algorithm, seeds=seeds(model)),
            )
            for model in models
        )
        start = np.stack([layout.pack(spins) for spins in starts])
        return IsingChains(self.trial.kernel, Batch(layout, points), start, self.trial.threads)

    def begin(self, model: SquareIsing, start: Spins, purpose: object) -> Callable[[int], Spins]:
        chains = self.open([model], [start], str(purpose))

        def advance(steps: int) -> Spins:
            (records,) = chains.record(steps, 1, keep=True)
            return bits.unpack(records.configurations[0, :, 0], model.rows, model.columns)

        return advance

    def after(self, model: SquareIsing, start: Spins, steps: int, purpose: str) -> Spins:
        return self.begin(model, start, purpose)(steps)

    def declines(self, model: SquareIsing, chains: int) -> bool:
        try:
            self.after(model, np.ones((chains, model.rows, model.columns), np.int8), 1, "offer")
        except UnsupportedError:
            return True
        return False

    def forgetting(self, model: SquareIsing) -> int | None:
        """Find about how many steps make E and |m| forget their values, unless that is too many."""
        start = boltzmann.draw(model, CHAINS, self.trial.seed + 1)  # Not the draws that will be judged.

        def watch(spins: Spins) -> NDArray[np.int64]:
            return np.array([count_unlike(spins), np.abs(spins.sum(axis=(1, 2)))])

        before = watch(start)
        for steps in SPACINGS:
            after = watch(self.after(model, start, steps, "probe"))
            apart = ((after - before) ** 2).mean(axis=1) / (before.var(axis=1) + after.var(axis=1) + 1e-9)
            if apart.min() >= 1 - REMEMBERED:
                return steps
        return None


def flips(configurations: NDArray[np.uint8], sites: int) -> NDArray[np.int64]:
    """Count how often each site differs from one record to the next, early in packed[chain, record]."""
    early = configurations[:, :32]
    return np.unpackbits(early[:, 1:] ^ early[:, :-1], axis=-1, count=sites).sum(axis=(0, 1), dtype=np.int64)


def compare(model: SquareIsing, records: Records, spaced: bool, alarm: float) -> Iterator[Check]:
    """Test one model's records[chain, record]. Chains are independent, and only that is assumed."""
    exact = model.levels()
    assert exact is not None
    split = Split(records.up.size, len(records.up))
    series = model.series_of_counts(records.unlike, records.up)
    alarm /= len(exact.terms) + 1

    def verdict(name: str, detail: str, p_value: float) -> Check:
        return Check(f"{name}, {model}", Status.PASS if p_value >= alarm else Status.FAIL, detail, p_value)

    for name, term in exact.moments.terms(series["energy"], np.abs(series["magnetization"])):
        mean, expected = split.mean(term, 0), exact.values[name]
        detail = f"observed {with_error(mean.value, mean.error)}, expected {expected:.8g} from {exact.source}"
        if not spaced:  # Slow chains may hide long excursions, so each counts as a single sample.
            mean = mean._replace(inflation=split.length)
        elif exact.source == "enumeration":
            # Rare, long excursions dominate a small lattice. A run that missed them understates its memory.
            mean = mean._replace(inflation=min(2 * mean.inflation, split.length))
        yield verdict(
            name, detail, likelihood_ratio(exact.terms[name], exact.probabilities, mean, split.samples)
        )
    mean = split.mean(series["magnetization"], 0)
    detail = f"observed {with_error(mean.value, mean.error)}, expected 0 by symmetry"
    yield verdict("magnetization", detail, student(mean))
    counts = flips(records.configurations, model.sites)
    usual = counts.sum() / max(1, np.count_nonzero(counts))
    if not counts.all() and usual > MANY_FLIPS:
        place = "row {}, column {}".format(*divmod(counts.argmin(), model.columns))
        detail = f"the spin at {place} never flipped, and others did about {usual:.0f} times"
        yield Check(f"flips, {model}", Status.FAIL, detail)


def checks(subject: Subject, models: Sequence[SquareIsing], effort: Effort, alarm: float) -> Iterator[Check]:
    """A correct sampler fails any of them with a chance below `alarm`. Models of one shape share a batch."""
    for _, group in groupby(models, lambda model: model.shape):
        batch = list(group)
        spacings = [effort.spacing or subject.forgetting(model) for model in batch]
        starts = [boltzmann.draw(model, effort.chains, subject.trial.seed) for model in batch]
        thin = np.array([spacing or SLOW_SPACING for spacing in spacings])
        blocks = list(subject.open(batch, starts, "run").record(thin, effort.records, keep=True))
        records = [np.concatenate(arrays, axis=2) for arrays in zip(*blocks, strict=True)]
        for p, model in enumerate(batch):
            own = Records(*(array[p] for array in records))
            yield from compare(model, own, spacings[p] is not None, alarm / len(models))
            if spacings[p] is None:
                detail = f"after {SPACINGS[-1]} steps, the chains still remember their energy or |m|"
                yield Check(f"too slow to judge, {model}", Status.INCONCLUSIVE, detail)


def trapped_states(subject: Subject) -> Check:
    """Start from every state of a small lattice, and follow those whose energy does not change."""
    model, tries = ising(4, 4, 2.5), 64
    spacing = subject.forgetting(model)
    if spacing is None:
        return Check("", Status.INCONCLUSIVE, f"it mixes too slowly on {model} to tell a trap from a wait")
    # The other half are these, reversed.
    suspects = bits.unpack(np.arange(2**15, dtype=">u2").view(np.uint8).reshape(-1, 2), 4, 4)
    for attempt in range(tries):
        # Late attempts wait longer, and have odd and even lengths, in case the energy goes round a cycle.
        steps = spacing * (1 + attempt // 4) + attempt % 2
        chains = next(count for count in (CHAINS, 2**12, 2**15) if count >= len(suspects))
        padded = np.resize(suspects, (chains, 4, 4))
        later = subject.after(model, padded, steps, f"trap {attempt}")[: len(suspects)]
        suspects = suspects[count_unlike(later) == count_unlike(suspects)]
        if not len(suspects):
            return Check("", Status.PASS, f"it leaves every state of {model}")
    picture = " ".join("".join("-+"[int(spin > 0)] for spin in row) for row in suspects[0])
    detail = (
        f"on {model}, {len(suspects)} states keep their energy in all of {tries} runs, while others soon "
        f"forget theirs. One has the rows {picture}. A sweep in fixed order that accepts every free flip "
        "cycles for ever: accept those with a chance below 1, or use the heat bath"
    )
    return Check("", Status.FAIL, detail)
