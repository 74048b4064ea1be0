"""Every comparison with a peer, as one Markdown table: python benchmarks/peers/table.py [SCRIPT ...]

Each script runs in a process of its own, so that no peer's threads or memory disturb another's.
"""

import json
import math
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

from comparison import Row

from latticebench.results import provenance

SCRIPTS = ["ising", "analysis", "rbm", "phi4", "limits"]


def figure(value: float) -> str:
    return "not run" if math.isnan(value) else f"{float(f'{value:.3g}'):,.10g}"


def line(row: Row) -> str:
    ratio = f"**{figure(row.ratio)}**" if row.ratio < row.target else figure(row.ratio)
    return (
        f"| {row.work} | {figure(row.ours)} | {row.peer} | {figure(row.theirs)} | {ratio} | {row.target:g} |"
    )


def main() -> int:
    facts, failed = provenance.machine(), 0
    print(
        f"{facts['processor']}; Python {facts['python']}, NumPy {facts['numpy']}, Numba {version('numba')}\n"
    )
    print("| Work | latticebench | Peer | Its figure | Ratio | Target |\n|---|---|---|---|---|---|")
    for script in sys.argv[1:] or SCRIPTS:
        python = Path(sys.prefix, "lfox", "bin", "python") if script == "phi4" else Path(sys.executable)
        if not python.exists():
            print("| phi^4 | not run | lfox needs Python 3.12 or newer: give make LFOX_PYTHON | | | |")
            continue
        command = [python, Path(__file__).with_name(f"{script}.py")]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
            for text in process.stdout or ():
                print(line(Row(*json.loads(text))), flush=True)
        failed |= bool(process.returncode)
    return failed


if __name__ == "__main__":
    sys.exit(main())
