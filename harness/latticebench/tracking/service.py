"""The service in a worker that runs the benchmarks of an asv suite.

The worker's latticebench may be any commit's, so this module imports none of it, and is sent there whole.
"""

import itertools
import math
import sys
import traceback
from importlib.machinery import PathFinder
from importlib.util import module_from_spec
from pathlib import Path
from typing import Any

from asv_runner.benchmarks.mark import SkipNotImplemented
from asv_runner.discovery import disc_benchmarks, get_benchmark_from_name

ONCE = {"repeat": 1, "warmup_time": 0, "min_run_count": 1, "number": 1}


def import_package(folder: Path) -> None:
    """Import a folder as the package of its name, without putting its neighbours on the path."""
    spec = PathFinder.find_spec(folder.name, [str(folder.parent)])
    if spec is None:
        raise ModuleNotFoundError(f"there is no suite in {folder}")
    module = module_from_spec(spec)
    sys.modules[folder.name] = module
    if spec.loader is not None:
        spec.loader.exec_module(module)


class SuiteService:
    """An asv suite. The benchmark that ran last stays set up, so that it can run again at once."""

    def __init__(self, suite: str) -> None:
        import_package(Path(suite))
        self.suite = suite
        self.found = list(disc_benchmarks(suite))
        self.address = ""
        self.benchmark: Any = None
        self.skipped = False

    def listing(self) -> dict[str, dict[str, str]]:
        """Return each benchmark's version, type and address, in which asv numbers its parameters."""
        listed = {}
        for benchmark in self.found:
            for number, values in enumerate(itertools.product(*benchmark.params)):
                name = f"{benchmark.name}({', '.join(values)})" if values else benchmark.name
                address = f"{benchmark.name}-{number}" if values else benchmark.name
                listed[name] = {"address": address, "version": benchmark.version, "type": benchmark.type}
        return listed

    def run(self, address: str) -> tuple[float, str]:
        """Run a benchmark once. Return its value, which is NaN if it was skipped, and any error."""
        try:
            if address != self.address:
                self.address = address
                self.benchmark = get_benchmark_from_name(self.suite, address, ONCE)
                self.skipped = self.benchmark.do_setup()
            value = math.nan if self.skipped else self.benchmark.do_run()
            return value["samples"][0] if isinstance(value, dict) else float(value), ""
        except SkipNotImplemented:
            return math.nan, ""
        except Exception:
            return math.nan, traceback.format_exc().strip().rpartition("\n")[2]
