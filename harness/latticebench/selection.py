"""Choosing a backend, and the implementation of each kernel that a task needs."""

import logging
from collections.abc import Iterable
from functools import cache
from typing import Any

from latticebench.checks import Status
from latticebench.conformance import Trial, judge
from latticebench.errors import BackendError, ContractError, InputError, blame, describe, unknown
from latticebench.extension import Backend, resolve
from latticebench.plugins import registry

REFERENCE = "numpy"
PREFERENCE = ("cupy", "numba", REFERENCE)
SELF_CHECKED = {"cupy"}  # Its code is compiled by whatever driver and toolkit the machine has.

log = logging.getLogger("latticebench")


def why_unavailable(backend: Backend) -> str | None:
    try:
        return backend.unavailable()
    except Exception as error:
        return describe(error)


def named_backend(name: str) -> Backend:
    found = registry()
    if not isinstance(name, str):
        raise InputError(f"a backend is given by its name, and not as {name!r}")
    if name in found.backends:
        reason = why_unavailable(found.backends[name])
    elif (reason := dict(found.failures).get(name)) is None:
        raise InputError(unknown("backend", name, found.backends))
    if reason:
        raise BackendError(f"backend {name!r} is unavailable: {reason}")
    return found.backends[name]


def default_candidates() -> Iterable[Backend]:
    backends = registry().backends
    return (backends[name] for name in PREFERENCE if name in backends and not why_unavailable(backends[name]))


def default_backend() -> Backend:
    for backend in default_candidates():
        if backend.name in SELF_CHECKED and (fault := self_check(backend.name)):
            log.warning("Passing over backend %r, which failed its self-check: %s", backend.name, fault)
        else:
            return backend
    raise BackendError("no built-in backend is available")


@cache
def self_check(name: str) -> str | None:
    """The first way, if any, in which a backend differs from the reference on the brief cases."""
    backend = registry().backends[name]
    for kernel in backend.kernels:
        for case in resolve(registry().kernels[kernel].cases)("brief"):
            check = judge(case, lambda: trial(backend, kernel, seed=0, threads=1, alarm=0.0))  # noqa: B023
            if check.status != Status.PASS:
                return f"{check.name}: {check.detail}"
    return None


def implementation(backend: Backend, kernel: str) -> Any:
    interface = resolve(registry().kernels[kernel].interface)
    with blame(f"backend {backend.name!r}"):
        supplied = resolve(backend.kernels[kernel])
        if not isinstance(supplied, interface):
            raise ContractError(f"its {kernel} kernel must be a {interface.__name__}, not {supplied!r}")
    return supplied


def trial(backend: Backend, kernel: str, seed: int, threads: int, alarm: float) -> Trial:
    reference = registry().backends[REFERENCE]
    comparable = backend.follows_stream and backend is not reference and kernel in reference.kernels
    expected = implementation(reference, kernel) if comparable else None
    return Trial(implementation(backend, kernel), expected, seed, threads, alarm)


def suppliers(backend: Backend, kernels: Iterable[str]) -> dict[str, Backend]:
    """The backend that will run each kernel: this one, or else the reference."""
    reference = registry().backends[REFERENCE]
    chosen = {kernel: backend if kernel in backend.kernels else reference for kernel in kernels}
    for kernel, supplier in chosen.items():
        if kernel not in supplier.kernels:
            raise BackendError(f"neither backend {backend.name!r} nor the reference has the kernel {kernel}")
        if supplier is not backend:
            log.warning(
                "Backend %r has no %s kernel, so it borrows that of %r.", backend.name, kernel, REFERENCE
            )
    return chosen
