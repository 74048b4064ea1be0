"""Run a script against this checkout, installed or not: python benchmarks/from_checkout.py SCRIPT

Plugins are found through package metadata, which this writes to a temporary folder.
"""

import runpy
import sys
import tempfile
import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def main() -> None:
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
    project, packages = (
        settings["project"],
        settings["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"],
    )
    with tempfile.TemporaryDirectory() as folder:
        (metadata := Path(folder) / f"latticebench-{project['version']}.dist-info").mkdir()
        (metadata / "METADATA").write_text(f"Name: latticebench\nVersion: {project['version']}\n")
        points = "".join(
            f"{name} = {module}\n" for name, module in project["entry-points"]["latticebench"].items()
        )
        (metadata / "entry_points.txt").write_text(f"[latticebench]\n{points}")
        sys.path[:0] = [folder, *{str((ROOT / package).parent) for package in packages}]
        runpy.run_path(sys.argv[1], run_name="__main__")


if __name__ == "__main__":
    main()
