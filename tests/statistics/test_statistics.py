import numpy as np
import pyerrors
import pytest
from scipy import signal, stats

from latticebench.statistics.autocorrelation import Mean, Split
from latticebench.statistics.metric import with_error
from latticebench.statistics.significance import likelihood_ratio, student


def autoregressive(rho, chains, length, seed=0):
    noise = np.random.default_rng(seed).normal(size=(chains, length + 200))
    return signal.lfilter([np.sqrt(1 - rho**2)], [1, -rho], noise)[:, 200:]


def analyse(values):
    split = Split(values.size, len(values))
    memory = split.memory(values)
    return split, memory, split.mean(values, memory.window)


@pytest.mark.parametrize(("chains", "length"), [(1, 400_000), (4, 100_000), (2000, 1000)])
def test_an_ar1_series_has_4_4_times_the_naive_error(chains, length):
    _, memory, mean = analyse(autoregressive(0.9, chains, length))
    assert mean.error * np.sqrt(chains * length) == pytest.approx(np.sqrt(19), rel=0.06)
    assert memory.tau == pytest.approx(9.5, rel=0.1)


def test_errors_agree_with_pyerrors():
    values = autoregressive(0.8, 1, 50_000)
    other = pyerrors.Obs([values[0]], ["chain"])
    other.gamma_method(S=2.0)
    _, memory, mean = analyse(values)
    assert (mean.error, memory.tau) == pytest.approx((other.dvalue, other.e_tauint["chain"]), rel=0.01)


@pytest.mark.parametrize(("chains", "length"), [(1, 2000), (8, 100), (64, 5), (40, 1)])
def test_errors_match_the_scatter_over_repeats(chains, length):
    means = [analyse(autoregressive(0.7, chains, length, seed))[2] for seed in range(400)]
    assert 0.85 < np.sqrt(np.mean([(mean.value / mean.error) ** 2 for mean in means])) < 1.2


def test_records_past_the_end_of_a_short_chain_are_ignored():
    split, values = Split(1000, 64), autoregressive(0.5, 64, 16)
    before = split.mean(values, 3), split.memory(values)
    values[split.full_chains :, -1] = 1e9
    assert (split.mean(values, 3), split.memory(values)) == before
    assert len(split.rows(values)) == 1000
    assert before[0].value == pytest.approx(split.rows(values).mean())


def test_a_ramp_is_flagged():
    split, memory, _ = analyse(autoregressive(0, 1, 2000) + np.linspace(0, 5, 2000))
    assert not split.long_enough(memory.tau)
    values = autoregressive(0, 64, 50) + np.linspace(0, 1, 50)
    split, memory, _ = analyse(values)
    assert student(split.drift(values, memory.window)) < 1e-10


def test_a_frozen_series_has_no_memory_and_no_drift():
    values = np.full((3, 100), 0.1)
    split, memory, mean = analyse(values)
    assert (memory.tau, mean.value, mean.error, student(split.drift(values, 0))) == (0.5, 0.1, 0, 1)


@pytest.mark.parametrize("expected", [1e-4, 0.05, 1, 12, 300])
@pytest.mark.parametrize("level", [1e-2, 1e-4, 1e-6])
def test_rare_events_raise_no_more_false_alarms_than_stated(expected, level):
    samples, counts = 10_000, np.arange(600)
    chance = expected / samples
    values, probabilities = np.array([0.0, 1.0]), np.array([1 - chance, chance])
    p = np.array(
        [likelihood_ratio(values, probabilities, Mean(k / samples, 0, 1, 1e9), samples) for k in counts]
    )
    assert stats.binom.pmf(counts, samples, chance)[p < level].sum() <= level
    assert p[-1] < level


def test_the_likelihood_ratio_is_the_usual_test_on_a_gaussian():
    values = np.linspace(-9, 9, 1001)
    probabilities = stats.norm.pdf(values) / stats.norm.pdf(values).sum()
    p_value = likelihood_ratio(values, probabilities, Mean(-0.06, 0.02, 4, 1e9), 10_000)
    assert p_value == pytest.approx(2 * stats.norm.sf(3), rel=0.01)


@pytest.mark.parametrize(
    ("value", "error", "text"),
    [
        (-1.45312, 0.00041, "-1.4531(4)"),
        (0.9108, 0.0012, "0.9108(12)"),
        (0.5, 0.00097, "0.5000(10)"),
        (18.62, 1.3, "18.6(1.3)"),
        (18.62, 3, "19(3)"),
        (12345.0, 230, "1.23(2)e4"),
        (2.5e-9, 3e-10, "2.5(3)e-9"),
        (2.0, float("nan"), "2"),
    ],
)
def test_errors_print_in_the_last_digits(value, error, text):
    assert with_error(value, error) == text
