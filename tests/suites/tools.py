import json
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import h5py
import psutil

TOY = Path(__file__).with_name("toy.py")


def findings(folder):
    """Everything in a run's folder, but for times and the machine."""
    summary = json.loads((folder / "result.json").read_text())
    found = {name: value for name, value in summary.items() if name not in ("timing", "environment")}
    found |= {path.name: path.read_bytes() for path in folder.glob("*.[cp][sn][vg]")}
    found["listing"] = sorted(path.name for path in folder.iterdir() if path.name != ".lock")

    def visit(name, item):
        found[name] = {key: str(value) for key, value in item.attrs.items()}
        if isinstance(item, h5py.Dataset):
            found[name] = found[name], item.dtype, item.shape, item[()].tobytes()

    with h5py.File(folder / "ensemble.h5") as file:
        visit("/", file)
        file.visititems(visit)
    return found


def suite_findings(folder):
    claims = (folder / "claims.csv").read_bytes()
    return claims, {job.name: findings(job) for job in (folder / "jobs").iterdir()}


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (answer := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return answer


def sprung(trap):
    """The process that has stalled at the trap, and its parent."""
    wait_for(trap.with_suffix(".sprung").exists)
    return [psutil.Process(int(pid)) for pid in trap.with_suffix(".sprung").read_text().split()]


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@contextmanager
def started(*arguments, **options):
    with subprocess.Popen([sys.executable, *map(str, arguments)], text=True, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def diary_lines(path):
    """Each with the seed, the point, the threads, the process and the folder."""
    return [line.split(maxsplit=4) for line in path.read_text().splitlines()]
