"""The conformance cases of the `rbm` kernel (docs/validation.md). Only the first needs the stream."""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.stats import binom

from latticebench.checks import Check, Status
from latticebench.conformance import Case, Trial, combined, first_fault
from latticebench.plugins.guards import checked, unchanged
from latticebench.rbm import enumeration
from latticebench.rbm.contract import Machine, Rule, Training
from latticebench.rbm.training import machine_of
from latticebench.sampling import bits, stream

# Visible units, hidden units and rows of a batch, on both sides of every size of word, vector and tile.
SHAPES = {
    "brief": [(75, 37, 13)],
    "quick": [(1, 1, 1), (9, 4, 10), (64, 32, 16), (75, 37, 13), (130, 97, 51)],
}
SHAPES["full"] = [*SHAPES["quick"], (1600, 400, 100)]
SAMPLES = {"quick": 2**13, "full": 2**18}
SMALL = 4, 3  # The visible and hidden units of a machine whose states are enumerated.
COPIES = 11
MARGIN = 1e-4  # A field this near to changing a decision may be rounded either way.
EPSILON = float(np.finfo(np.float32).eps)
UPDATE = 2**32 + 5  # An update whose number needs more than 32 bits.

Spins = NDArray[np.int8]


def random_machine(generator: np.random.Generator, visible: int, hidden: int) -> Machine:
    weights = generator.uniform(-1, 1, (visible, hidden)) / math.sqrt(visible)
    biases = (generator.uniform(-0.5, 0.5, units) for units in (visible, hidden))
    return Machine(*(array.astype(np.float32) for array in (weights, *biases)))


def problems(level: str, trial: Trial) -> Iterator[tuple[Machine, Spins, int]]:
    """Yield for each shape a machine, data for two batches and part of a third, and the batch's size."""
    generator = np.random.default_rng(trial.seed)
    for visible, hidden, batch in SHAPES[level]:
        data = generator.choice(np.array([-1, 1], np.int8), (2 * batch + (batch + 2) // 3, visible))
        yield random_machine(generator, visible, hidden), data, batch


def chains_of(training: Training, batch: int, visible: int) -> Spins:
    """Fetch, check and unpack a kernel's chains."""
    packed = checked(training.chains(), "chains", (batch, bits.packed_size(visible)), np.uint8)
    return bits.unpack_rows(packed, visible)


def rounding(visible: int) -> float:
    """Bound the float32 error in a field or an update. A field is a sum of n terms below 1/sqrt(n)."""
    return 4 * EPSILON * (visible + 16)


def differences(found: Machine, expected: Machine, where: str) -> Iterator[str]:
    """Describe the worst entry of each array that differs by more than rounding."""
    for name, have, want in zip(Machine._fields, found, expected, strict=True):
        if not (np.abs(have - want) <= rounding(len(found.weights))).all():
            at = np.unravel_index(np.abs(have - want).argmax(), want.shape)
            yield f"{where}: {name}{list(map(int, at))} is {have[at]:.6g}, not {want[at]:.6g}"


def same_update(level: str, trial: Trial) -> Check:
    """Check that one update gives the reference's chains and weights.

    Rounding can flip a close decision, so a chain is left out if shifting the biases by MARGIN changes it.
    """
    if trial.reference is None:
        return Check("", Status.UNSUPPORTED, "it is the reference, or does not follow the stream")

    def update(kernel: Any, machine: Machine, data: Spins, rule: Rule, shift: float = 0.0) -> Training:
        shifted = Machine(machine.weights, machine.visible_bias + shift, machine.hidden_bias + shift)
        training = kernel.open(shifted, bits.pack_rows(data), rule, trial.threads)
        training.train(np.arange(len(data))[::-1][: rule.batch], 0.1, stream.derive_key(trial.seed), UPDATE)
        return training

    def faults() -> Iterator[str]:
        for machine, data, batch in problems(level, trial):
            for rule in Rule(batch, l1=0.1), Rule(batch, steps=3, persistent=True):
                where = f"{machine.weights.shape} with {rule}"
                runs = [update(trial.reference, machine, data, rule, n * MARGIN) for n in (-1, 1, 0)]
                runs.append(update(trial.kernel, machine, data, rule))
                low, high, expected, found = (chains_of(run, batch, data.shape[1]) for run in runs)
                clear = ((low == expected) & (high == expected)).all(axis=1, keepdims=True)
                for chain, unit in np.argwhere((found != expected) & clear):
                    yield f"{where}: unit {unit} of chain {chain} is {found[chain, unit]}, unlike numpy's"
                if np.array_equal(found, expected):
                    yield from differences(machine_of(runs[-1], machine), runs[-2].machine(), where)

    return first_fault(faults(), f"the same chains and weights on {len(SHAPES[level])} shapes")


def conditionals(level: str, trial: Trial) -> Check:
    """Check the fields against enumeration on a small machine, and against float64 on the rest."""

    def faults() -> Iterator[str]:
        small = random_machine(np.random.default_rng(trial.seed), 7, 5)
        wanted = []
        for machine in small, small.transposed():
            visible, hidden = map(enumeration.states, machine.weights.shape)
            wanted.append((machine, visible, np.arctanh(enumeration.conditional(machine) @ hidden)))
        for machine, data, _ in problems(level, trial):
            wanted.append((machine, data, machine.hidden_bias + data @ machine.weights.astype(np.float64)))
        for machine, data, expected in wanted:
            fields = trial.kernel.fields(machine, bits.pack_rows(data), trial.threads)
            error = np.abs(checked(fields, "fields", expected.shape, np.float32) - expected)
            for row, unit in np.argwhere(~(error <= rounding(data.shape[1]))):
                values = f"{fields[row, unit]:.7g}, not {expected[row, unit]:.7g}"
                yield f"{machine.weights.shape}: the field of unit {unit} in row {row} is {values}"

    return first_fault(faults(), "p(h | v) and p(v | h) are those of the joint distribution")


def gradients(machine: Machine, data: Spins, ends: Spins) -> list[Any]:
    """Return the gradients of W, c and b that `Rule` defines, without the L1 penalty."""

    def means(v: Spins) -> list[Any]:
        m = np.tanh(machine.hidden_bias + v @ machine.weights.astype(np.float64))
        return [v.T @ m / len(v), v.mean(axis=0), m.mean(axis=0)]

    return [positive - negative for positive, negative in zip(means(data), means(ends), strict=True)]


def update_rule(level: str, trial: Trial) -> Check:
    """Check each update against `Rule`. Once the chains' ends are known, nothing in it is random."""

    def faults() -> Iterator[str]:
        key = stream.derive_key(trial.seed)
        rate = 0.1
        for start, data, batch in problems(level, trial):
            order = np.random.default_rng(trial.seed).permutation(len(data))
            rule = Rule(batch, steps=2, momentum=0.5, l1=0.1)
            originals: dict[str, Any] = {**start._asdict(), "data": bits.pack_rows(data), "order": order}
            given = {name: array.copy() for name, array in originals.items()}
            copy = Machine(*(given[name] for name in Machine._fields))
            training = trial.kernel.open(copy, given["data"], rule, trial.threads)
            machine = start
            velocity = [0.0] * 3
            for number, first in enumerate(range(0, len(data), batch)):
                rows = given["order"][first : first + batch]
                training.train(rows, rate, key, number)
                ends = chains_of(training, batch, data.shape[1])[: len(rows)]
                slopes = gradients(machine, data[rows], ends)
                slopes[0] -= rule.l1 * np.sign(machine.weights)
                velocity = [
                    rule.momentum * old + rate * new for old, new in zip(velocity, slopes, strict=True)
                ]
                expected = Machine(*map(np.add, machine, velocity))
                machine = machine_of(training, start)
                yield from differences(machine, expected, f"update {number} on {len(rows)} rows")
            for name, original in originals.items():
                unchanged(given[name], original, name)

    return first_fault(faults(), "gradients, momentum and L1 are right to rounding")


def ragged_epoch(level: str, trial: Trial) -> Check:
    """Check that one call uses every batch once, the short one too.

    Strong visible biases fix where every chain ends, so that the whole call is predictable.
    """

    def faults() -> Iterator[str]:
        for start, data, batch in problems(level, trial):
            ends = np.broadcast_to(data[0], data.shape)
            expected = start = start._replace(visible_bias=np.float32(32) * data[0])
            order = np.random.default_rng(trial.seed).permutation(len(data))
            training = trial.kernel.open(start, bits.pack_rows(data), Rule(batch), trial.threads)
            training.train(order, 0.01, stream.derive_key(trial.seed), 0)
            for rows in np.split(order, [batch, 2 * batch]):
                slopes = gradients(expected, data[rows], ends[rows])
                expected = Machine(*(old + 0.01 * new for old, new in zip(expected, slopes, strict=True)))
            yield from differences(machine_of(training, start), expected, f"{len(data)} rows by {batch}")

    return first_fault(faults(), "every batch counts once, the short one too")


def repeatable(level: str, trial: Trial) -> Check:
    """Check that the same key gives the same chains."""

    def faults() -> Iterator[str]:
        for machine, data, batch in problems(level, trial):
            runs = [
                trial.kernel.open(machine, bits.pack_rows(data), Rule(batch), trial.threads) for _ in range(2)
            ]
            for run in runs:
                run.train(np.arange(batch), 0.1, stream.derive_key(trial.seed), 0)
            first, again = (chains_of(run, batch, data.shape[1]) for run in runs)
            for chain, unit in np.argwhere(first != again):
                yield f"a repeated key gives other chains, first at unit {unit} of chain {chain}"

    return first_fault(faults(), "the same key gives the same chains")


def frequencies(name: str, seen: NDArray[np.int64], chances: NDArray[Any], alarm: float) -> Check:
    """Test independent draws by each outcome's exact binomial tails, with Bonferroni's correction."""
    counts = np.bincount(seen.ravel(), minlength=len(chances))
    tails = np.minimum(binom.cdf(counts, seen.size, chances), binom.sf(counts - 1, seen.size, chances))
    worst = int(tails.argmin())
    p = min(1.0, 2 * len(chances) * float(tails.min()))
    detail = f"state {worst} came {counts[worst]} times, where {seen.size * chances[worst]:.1f} are expected"
    return Check(name, Status.FAIL if p < alarm else Status.PASS, detail, p)


def gibbs_chains(level: str, trial: Trial) -> Check:
    """Check where the chains end, singly and in pairs, against the exact transition matrix.

    The machine is unconnected copies of a small one, side by side, which reach past the first word and
    vector.
    """
    small = random_machine(np.random.default_rng(trial.seed), *SMALL)
    small = small._replace(weights=2 * small.weights)
    weights = np.kron(np.eye(COPIES, dtype=np.float32), small.weights)
    machine = Machine(weights, np.tile(small.visible_bias, COPIES), np.tile(small.hidden_bias, COPIES))
    start = trial.seed % 2 ** SMALL[0]
    count = SAMPLES[level]
    step = enumeration.gibbs_step(small)
    data = bits.pack_rows(np.tile(enumeration.states(SMALL[0])[start], (count, COPIES)))

    def ends(rule: Rule, updates: int, label: int) -> NDArray[np.int64]:
        """Update at a rate of zero, in up to two calls, and return the state of each [chain, copy]."""
        training = trial.kernel.open(machine, data, rule, trial.threads)
        for calls in np.array_split(np.arange(updates), min(updates, 2)):
            order = np.tile(np.arange(count), len(calls))
            training.train(order, 0.0, stream.derive_key(trial.seed, label), int(calls[0]))
        return enumeration.numbers(chains_of(training, count, len(weights)).reshape(count, COPIES, -1))

    once = ends(Rule(count), 2, 0)
    pairs = np.outer(step[start], step[start]).ravel()
    thrice = np.linalg.matrix_power(step, 3)[start]
    size = len(step)
    tests = {
        "CD-1": (once, step[start]),
        "CD-3": (ends(Rule(count, 3), 1, 1), thrice),
        "three persistent updates": (ends(Rule(count, persistent=True), 3, 2), thrice),
        "pairs of chains": (size * once[::2] + once[1::2], pairs),
        "pairs of units": (size * once[:, :-1:2] + once[:, 1::2], pairs),
        "pairs of keys": (size * once + ends(Rule(count), 2, 3), pairs),
    }
    return combined([frequencies(name, *test, trial.alarm / len(tests)) for name, test in tests.items()])


def likelihood_gradient(level: str, trial: Trial) -> Check:
    """Check that, with chains long enough to forget their start, an update is the exact gradient."""
    generator = np.random.default_rng(trial.seed)
    count = SAMPLES[level]
    machine = random_machine(generator, *SMALL)
    visible, hidden = map(enumeration.states, SMALL)
    rows = generator.choice(len(visible), count, p=generator.dirichlet(np.ones(len(visible))))
    training = trial.kernel.open(machine, bits.pack_rows(visible[rows]), Rule(count, 32), trial.threads)
    training.train(np.arange(count), 1.0, stream.derive_key(trial.seed), 0)
    found = np.concatenate([np.ravel(x) for x in map(np.subtract, machine_of(training, machine), machine)])
    means = enumeration.conditional(machine) @ hidden
    model = enumeration.joint(machine).sum(axis=1)
    # For each visible state, the terms v m, v and m whose means make the gradient.
    terms = np.hstack([(visible[:, :, None] * means[:, None]).reshape(len(visible), -1), visible, means])
    expected = terms[rows].mean(axis=0) - model @ terms
    variance = model @ (terms - model @ terms) ** 2
    # Bernstein's inequality, for terms that lie within 2 of their mean.
    excess = np.abs(found - expected)
    bounds = 2 * np.exp(-count * excess**2 / (2 * variance + 4 * excess / 3))
    worst = int(bounds.argmin())
    p = min(1.0, len(bounds) * float(np.nan_to_num(bounds[worst])))
    detail = f"parameter {worst} has the gradient {found[worst]:.4f}, and exactly {expected[worst]:.4f}"
    return Check("", Status.FAIL if p < trial.alarm else Status.PASS, detail, p)


def cases(level: str) -> list[Case]:
    listed = {
        "one update as numpy's": same_update,
        "conditionals against enumeration": conditionals,
        "the update rule": update_rule,
        "a short last batch": ragged_epoch,
    }
    if level != "brief":
        listed["a key repeats"] = repeatable
        listed["Gibbs chains against enumeration"] = gibbs_chains
        listed["gradient against enumeration"] = likelihood_gradient
    return [Case(f"rbm: {name}", partial(case, level)) for name, case in listed.items()]
