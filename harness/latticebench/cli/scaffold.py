"""A new plugin package, copied from the folder `template`."""

import re
import shlex
from importlib.util import find_spec
from pathlib import Path

from latticebench.errors import InputError
from latticebench.plugins.records import API_VERSION
from latticebench.plugins.registry import registry

TEMPLATE = Path(__file__).parent / "template"
SAMPLERS = Path(__file__).parent / "samplers"
"""A working sampler for each sampling kernel, under the kernel's name."""
SUFFIX = ".in"  # On every file of the template, so that no tool takes one for part of this package.
NAME = re.compile(r"[A-Za-z]([A-Za-z0-9_-]{0,62}[A-Za-z0-9])?")


def write_package(name: str, folder: Path, model: str) -> list[Path]:
    """Write a backend that samples this model. Words such as @NAME@ are filled in, in paths and in text."""
    from latticebench.sampling.catalogue import find_model

    if not NAME.fullmatch(name):
        raise InputError(
            f"invalid name {name!r}: use up to 64 letters, digits, - and _, "
            "from a letter to a letter or digit, as in my-sampler"
        )
    kernel = find_model(model).kernel
    sampler = SAMPLERS / f"{kernel}.py{SUFFIX}"
    if not sampler.exists():
        raise InputError(f"there is no template for the kernel {kernel}, which samples {model}")
    module = f"latticebench_{name.lower().replace('-', '_')}"
    values = {
        "NAME": name,
        "MODULE": module,
        "API": str(API_VERSION),
        "KERNEL": kernel,
        "MODEL": shlex.quote(model),
    }

    def fill(text: str) -> str:
        return re.sub(f"@({'|'.join(values)})@", lambda match: values[match[1]], text)

    sources = {folder / module / "sampler.py": sampler}
    for source in TEMPLATE.rglob(f"*{SUFFIX}"):
        sources[folder / fill(str(source.relative_to(TEMPLATE)).removesuffix(SUFFIX))] = source
    try:
        if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
            raise InputError(f"{folder} exists already. Choose another name, or move it away.")
        if name in registry().backends or find_spec(module):
            raise InputError(f"the name {name!r} is taken by an installed plugin. Choose another.")
        for path, source in sources.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(fill(source.read_text(encoding="utf-8")), encoding="utf-8")
    except OSError as error:
        raise InputError(f"cannot write to {folder}: {error.strerror}") from error
    return sorted(sources)
