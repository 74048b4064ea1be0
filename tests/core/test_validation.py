import json

import numpy as np
import pytest

import latticebench
from latticebench import PlainSampler
from latticebench.checks import Check, Status, overall
from latticebench_numba.sampler import NumbaSampler
from latticebench_numpy.matrix import NumpyAlgebra, NumpyMatrix
from tests.samplers import heat_bath, local_sampler


def test_every_built_in_backend_passes_the_quick_level(cli):
    done = cli("validate", "--json", CUDA_VISIBLE_DEVICES="")
    report = json.loads(done.stdout)
    assert (done.returncode, report["backends"]) == (
        0,
        {"cupy": "unavailable", "numba": "pass", "numpy": "pass"},
    )
    assert {check["status"] for check in report["checks"] if check["backend"] == "numba"} == {"pass"}


def shared_numbers(spins, *rest):
    return np.concatenate([heat_bath(chain[None], *rest) for chain in spins])


@pytest.mark.parametrize(
    ("advance", "case"),
    [
        (
            local_sampler(lambda change: 1 / (1 + np.exp(1.01 * change))),
            "ising metropolis: Kaufman's solution",
        ),
        (local_sampler(lambda change: np.exp(-change)), "ising metropolis: no trapped states"),
        (lambda spins, *_: spins, "ising metropolis: enumeration"),
        (
            lambda spins, model, name, steps, _: heat_bath(spins, model, name, steps, 7),
            "ising: seeds and chains",
        ),
        (shared_numbers, "ising: seeds and chains"),
        (lambda *_: None, "ising: measurements"),
        (lambda spins, *_: spins * np.nan, "ising: measurements"),
        (lambda spins, *_: spins[:1], "ising: measurements"),
    ],
    ids=["too cold", "trapped", "idle", "ignores the seed", "shares numbers", "None", "NaN", "wrong shape"],
)
def test_a_wrong_sampler_fails_the_case_that_is_meant_for_it(advance, case):
    from latticebench.conformance import Trial, judge
    from latticebench.ising.cases import cases

    (chosen,) = (candidate for candidate in cases("quick") if candidate.name == case)
    assert judge(chosen, lambda: Trial(PlainSampler(advance), None, 0, 1, 1e-5)).status == Status.FAIL


def test_one_wrong_bit_is_traced_to_its_step_and_site(register):
    class OneBitOff(NumbaSampler):
        algorithms = ("wolff",)

        def open(self, batch, start, threads):
            chains = super().open(batch, start, threads)
            record = chains.record

            def spoilt(done, thin, count, configurations):
                records = record(done, thin, count, configurations)
                if configurations and done[0] == 1:
                    records.configurations[0, 2, 0, 0] ^= 0b100
                return records

            chains.record = spoilt
            return chains

    report = latticebench.validate(register(OneBitOff(), follows_stream=True))
    details = {check.name: check.detail for check in report.checks["trial"] if check.status == Status.FAIL}
    assert report.exit_code == 1
    assert details["ising wolff: identical to numpy"].endswith(
        "chain 2, after step 2: the first spin that differs is at row 1, column 2"
    )


def test_a_backend_that_raises_is_an_error_and_the_others_finish(register):
    report = latticebench.validate([register(PlainSampler(lambda *_: 1 / 0)), "numba"])
    assert (report.exit_code, report.verdicts) == (3, {"trial": "error", "numba": "pass"})


@pytest.mark.parametrize("statuses", [[], [Status.UNSUPPORTED, Status.UNAVAILABLE]])
def test_no_checks_is_no_pass(statuses):
    assert overall(Check("", status) for status in statuses) == Status.INCONCLUSIVE


@pytest.mark.parametrize(
    ("method", "spoil"),
    [
        ("gram", lambda g: g.astype(np.float16).clip(-6e4, 6e4).astype(np.int32)),
        ("project", np.float32),
        ("combine", np.negative),
    ],
)
@pytest.mark.filterwarnings("ignore:overflow")
def test_a_wrong_matrix_kernel_fails(register, monkeypatch, method, spoil):
    right = getattr(NumpyMatrix, method)
    monkeypatch.setattr(NumpyMatrix, method, lambda *arguments: spoil(right(*arguments)))
    assert latticebench.validate(register(None, NumpyAlgebra())).exit_code == 1
