"""Runs the benchmarks of an asv suite on request: python runner.py SUITE

It is a script, and imports nothing of latticebench, which may be any commit's. A request is a line
with a benchmark's name, and the answer a line of JSON. The first answer, unasked, lists the suite.
"""

import itertools
import json
import math
import os
import sys
import traceback
from collections.abc import Iterator
from typing import Any

from asv_runner._aux import update_sys_path
from asv_runner.benchmarks.mark import SkipNotImplemented
from asv_runner.discovery import disc_benchmarks, get_benchmark_from_name

ONCE = {"repeat": 1, "warmup_time": 0, "min_run_count": 1, "number": 1}


def listing(suite: str) -> Iterator[tuple[str, dict[str, str]]]:
    """asv names each combination of a benchmark's parameters by its number."""
    update_sys_path(suite)
    for benchmark in disc_benchmarks(suite):
        for n, values in enumerate(itertools.product(*benchmark.params)):
            name = benchmark.name + f"({', '.join(values)})" * bool(values)
            address = benchmark.name + f"-{n}" * bool(values)
            yield name, {"address": address, "version": benchmark.version, "type": benchmark.type}


def serve(suite: str) -> None:
    answers, current, skipped = os.fdopen(os.dup(1), "w"), "", False
    benchmark: Any = None
    os.dup2(2, 1)
    print(json.dumps(dict(listing(suite))), file=answers, flush=True)
    for address in sys.stdin:
        answer: dict[str, Any]
        try:
            if address != current:
                current, benchmark = address, get_benchmark_from_name(suite, address.strip(), ONCE)
                skipped = benchmark.do_setup()
            value = math.nan if skipped else benchmark.do_run()
            answer = {"value": value["samples"][0] if isinstance(value, dict) else float(value)}
        except SkipNotImplemented:
            answer = {"value": math.nan}
        except Exception:
            answer = {"error": traceback.format_exc().strip().rpartition("\n")[2]}
        print(json.dumps(answer), file=answers, flush=True)


if __name__ == "__main__":
    serve(sys.argv[1])
