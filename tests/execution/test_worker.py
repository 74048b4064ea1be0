import os
import threading
import time
from contextlib import closing

import psutil
import pytest

from latticebench.execution.worker import Worker
from latticebench.plugins.watchdog import WATCHDOG
from tests.suites.tools import has_ended, wait_for


def start(**options):
    class Service:  # Local, so that it is sent whole.
        def run(self, call):
            return call()

    return closing(Worker(Service, {}, capture=True, **options))


def test_each_call_has_its_own_output_and_a_dead_process_is_replaced():
    with start() as worker:
        first = worker.call("run", lambda: print("one") or os.getpid())
        assert worker.call("run", lambda: print("two") or os.getpid())[:2] == (first.value, "two\n")
        assert "exited with code 7" in worker.call("run", lambda: os._exit(7)).death
        assert worker.call("run", os.getpid).value not in (first.value, None)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="it needs fork")
def test_a_crash_is_seen_though_a_fork_lives_on(tmp_path):
    (trap := tmp_path / "trap").touch()

    def fork_and_crash():
        if os.fork():
            os.abort()
        while trap.exists():
            time.sleep(0.02)
        os._exit(0)

    timer = threading.Timer(60, trap.unlink)
    timer.start()
    with start() as worker:
        assert "crashed (Aborted) in fork_and_crash" in worker.call("run", fork_and_crash).death
    timer.cancel()
    assert trap.exists()
    trap.unlink()


def test_a_long_call_has_not_hung_while_its_kernels_return():
    def busy():
        from latticebench.plugins.watchdog import WATCHDOG

        for _ in range(60):
            time.sleep(0.1)
            WATCHDOG.wind()
        return "done"

    with start(timeout=4) as worker:
        assert worker.call("run", busy).value == "done"
    assert WATCHDOG.restart_timer is None


def test_closing_ends_a_call_in_another_thread():
    with start() as worker:
        process = psutil.Process(worker.call("run", os.getpid).value)
        threading.Timer(0.2, worker.close).start()
        assert worker.call("run", lambda: time.sleep(1000)).death
        wait_for(lambda: has_ended(process))
        assert worker.call("run", os.getpid).death == "it was stopped"


def test_a_checkout_takes_the_place_of_the_installed_package(tmp_path):
    (tmp_path / "latticebench.py").write_text("LAYOUT = 'older'")
    (tmp_path / "sitecustomize.py").write_text("print('noise as Python starts')")
    with start(checkout=tmp_path, timeout=60) as worker:
        assert worker.call("run", lambda: __import__("latticebench").LAYOUT).value == "older"
