import json
import os
import re
import shlex
import subprocess
import sys
import threading
from xml.etree import ElementTree

import pytest

import latticebench
from latticebench import Backend, PlainSampler, UnsupportedError
from latticebench.checks import Check, Status, overall
from latticebench.plugins import selection
from latticebench.plugins.registry import registry
from latticebench.validation import junit
from tests.samplers import heat_bath
from tests.wrong.catalogue import put_to_test
from tests.wrong.ising_sample import Resident, around, local, one_bit_off

UNRULY = """
import ctypes, os, sys
import latticebench as lb

print("loading")

def fine(spins, *rest):
    return -spins

def raises(*_):
    raise KeyError("\\x1b<no licence>")

def hangs(*_):
    ctypes.PyDLL(None).sleep(1000)  # With the GIL held.

def prints(spins, *_):
    print("\\x00from Python")
    ctypes.CDLL(None).puts(b"from C")
    return spins

def segfaults(*_):
    ctypes.string_at(0)

def exits(*_):
    sys.exit("no device")

def reads(*_):
    input()

@lb.hookimpl
def latticebench_backends():
    functions = fine, raises, hangs, prints, segfaults, exits, reads
    return [lb.Backend(f.__name__, {"ising-sample": lb.PlainSampler(f)}) for f in functions]
"""
WARM = """
import latticebench as lb
from tests.wrong.ising_sample import local

@lb.hookimpl
def latticebench_backends():
    return [lb.Backend("warm", {"ising-sample": local(warmer=0.005)})]
"""


def test_every_built_in_backend_passes_the_quick_level(cli):
    done = cli("validate", "--json", CUDA_VISIBLE_DEVICES="")
    report = json.loads(done.stdout)
    assert (done.returncode, report["backends"]) == (
        0,
        {"cupy": "unavailable", "numba": "pass", "numpy": "pass"},
    )
    assert {check["status"] for check in report["checks"] if check["backend"] == "numba"} == {"pass"}


@pytest.mark.skipif(sys.platform == "win32", reason="the faults are made through the C library")
def test_unruly_backends_are_reported_as_such_and_the_others_finish(cli, tmp_path):
    (tmp_path / "unruly.py").write_text(UNRULY)
    options = "--plugin unruly.py --kernel ising-sample --case measurements --timeout 10 --json"
    done = cli("validate", *options.split(), "--junit", "out/report.xml")
    found = {check["backend"]: check for check in json.loads(done.stdout)["checks"]}
    assert done.returncode == 3
    assert [name for name, check in found.items() if check["status"] != "error"] == ["fine", "prints"]
    assert (found["fine"]["status"], found["fine"]["printed"]) == ("pass", "")
    assert found["prints"]["printed"].startswith("\0from Python\nfrom C\n")
    for name, words in {
        "raises": "<no licence>', in raises (",
        "hangs": "it hung in hangs (",
        "segfaults": "crashed (Segmentation fault) in segfaults (",
        "exits": "exited with code 1, after: no device",
        "reads": "EOFError",
    }.items():
        assert words in found[name]["detail"]
    root = ElementTree.parse(tmp_path / "out" / "report.xml").getroot()
    assert [root.get(count) for count in ("tests", "failures", "errors")] == ["7", "0", "5"]
    assert "from Python" in root.findtext("testsuite[@name='prints']/testcase/system-out")


def test_a_crash_costs_one_case_and_a_hang_is_waited_for_once():
    def advance(spins, model, *rest):
        if model.rows == 21:
            os.abort()
        if model.temperature == 1000:
            threading.Event().wait()
        return heat_bath(spins, model, *rest)

    backend = Backend("mine", {"ising-sample": PlainSampler(advance)})
    cases = ["measurements", "ising: seeds", "metropolis: enumeration", "metropolis: Kaufman"]
    (checks,) = latticebench.validate(backend, kernel="ising-sample", case=cases, timeout=10).checks.values()
    assert [check.status for check in checks] == ["error", "pass", "error", "inconclusive"]
    assert checks[0].reproduce.startswith("latticebench.validate(backend, kernel='ising-sample', case=")


def test_a_failure_says_what_is_wrong_and_its_command_repeats_it(cli, tmp_path, pytestconfig):
    (tmp_path / "my plugin.py").write_text(WARM)
    done = cli(
        "validate",
        "--plugin",
        "my plugin.py",
        "--seed",
        3,
        "--junit",
        "a.xml",
        PYTHONPATH=pytestconfig.rootpath,
    )
    title, detail, command = done.stdout.split("fail: backend warm, ")[1].splitlines()[:3]
    assert (done.returncode, title) == (
        1,
        'kernel ising-sample, case "ising metropolis: Kaufman\'s solution"',
    )
    assert re.search(r"observed -0\.48\d+\(\d+\), expected -0\.48892826 .* \(p = \de-\d+\)", detail)
    assert command in ElementTree.parse(tmp_path / "a.xml").findtext(".//failure")
    again = cli(*shlex.split(command.partition("latticebench ")[2]), PYTHONPATH=pytestconfig.rootpath)
    assert (again.returncode, detail in again.stdout) == (1, True)


def test_an_object_from_a_script_with_no_main_guard_gets_its_own_process(tmp_path):
    (script := tmp_path / "script.py").write_text(
        "import os, latticebench as lb\n"
        "print('once')\n"
        "PARENT = os.getpid()\n"
        "def advance(spins, *_):\n"
        "    return None if os.getpid() == PARENT else spins\n"
        "backend = lb.Backend('mine', {'ising-sample': lb.PlainSampler(advance)})\n"
        "print(lb.validate(backend, case='measurements').status)\n"
    )
    assert subprocess.run([sys.executable, script], capture_output=True, text=True).stdout == "once\npass\n"


def test_an_object_that_cannot_be_pickled_can_be_checked_in_this_process():
    lock = threading.Lock()
    backend = Backend("mine", {"ising-sample": PlainSampler(lambda spins, *_: lock and spins)})
    with pytest.raises(latticebench.InputError, match="isolate=False"):
        latticebench.validate(backend)
    assert latticebench.validate(backend, case="measurements", isolate=False).status == "pass"


def test_choosing_a_case_changes_neither_its_share_of_the_false_alarm_rate_nor_its_result(monkeypatch):
    alarms = []
    trial = selection.trial
    monkeypatch.setattr(selection, "trial", lambda *given: alarms.append(given[-1]) or trial(*given))
    whole, one = (put_to_test("ising-sample", local(), case=case) for case in (None, "metropolis: larger"))
    assert len(set(alarms)) == 1
    assert alarms[0] * len(whole.checks["suspect"]) == pytest.approx(1e-3)
    assert one.checks["suspect"][0].p_value in [
        check.p_value for check in whole.checks["suspect"] if check.p_value
    ]


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ({"kernel": "ising"}, "unknown kernel 'ising'"),
        ({"case": "ising: measurments"}, "Did you mean 'ising: measurements'"),
        ({"timeout": 0}, "invalid timeout"),
        ({"backend": [Backend("a", {}), Backend("a", {})]}, "two backends are named 'a'"),
    ],
)
def test_a_bad_request_is_refused(option, message):
    with pytest.raises(latticebench.InputError, match=message):
        latticebench.validate(**option)


def test_one_wrong_bit_is_traced_to_its_step_and_site():
    report = put_to_test("ising-sample", Resident(after=one_bit_off), True, case="wolff: identical")
    assert report.checks["suspect"][0].detail.endswith(
        "chain 2, after step 2: the first spin that differs is at row 1, column 2"
    )


def test_a_backend_on_which_nothing_was_checked_does_not_pass_beside_one_that_does():
    report = latticebench.validate([Backend("empty", {}), "numpy"], kernel="spin-matrix", isolate=False)
    assert (report.exit_code, report.verdicts) == (4, {"empty": "inconclusive", "numpy": "pass"})
    assert ElementTree.fromstring(junit.document(report)).get("failures") == "1"


@pytest.mark.parametrize(("largest", "verdict"), [(0, "inconclusive"), (4, "inconclusive"), (16, "pass")])
def test_a_sampler_may_decline_lattices_but_not_all_of_a_case(largest, verdict):
    def choosy(advance, spins, model, *rest):
        if model.rows != model.columns or model.rows % 2 or model.rows > largest:
            raise UnsupportedError("small even squares only")
        return advance(spins, model, *rest)

    assert put_to_test("ising-sample", around(choosy)).status == verdict
    with pytest.raises(latticebench.InputError, match="even squares only"):
        latticebench.run("sample", size=5, backend=Backend("mine", {"ising-sample": around(choosy)}))


def test_junit_replaces_no_other_kind_of_file(tmp_path):
    (path := tmp_path / "plugin.py").write_text("precious")
    with pytest.raises(latticebench.InputError, match="not a JUnit file"):
        junit.write(path, None)
    with pytest.raises(latticebench.InputError, match="cannot write"):
        junit.write(tmp_path, None)
    assert path.read_text() == "precious"


@pytest.mark.parametrize("statuses", [[], [Status.UNSUPPORTED, Status.UNAVAILABLE]])
def test_no_checks_is_no_pass(statuses):
    assert overall(Check("", status) for status in statuses) == Status.INCONCLUSIVE


def test_an_environment_that_raises_is_an_error_of_that_backend():
    kernels = registry().backends["numpy"].kernels
    backend = latticebench.Backend("mine", kernels, environment=lambda: 1 / 0)
    (check,) = latticebench.validate(backend, case="xy: lengths", isolate=False).checks["mine"]
    assert (check.status, "ZeroDivisionError" in check.detail) == ("error", True)
