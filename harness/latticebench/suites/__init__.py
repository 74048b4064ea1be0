"""Suites: many jobs on one or more backends, compared with each other and with stated claims."""

import tomllib
from pathlib import Path


def built_in() -> dict[str, Path]:
    return {path.stem: path for path in sorted(Path(__file__).parent.glob("*.toml"))}


def listing() -> list[dict[str, str]]:
    return [
        {"name": name, "summary": tomllib.loads(path.read_text("utf-8"))["title"], "file": str(path)}
        for name, path in built_in().items()
    ]
