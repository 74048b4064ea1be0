"""Choosing a backend, and the implementation of each kernel that a task needs."""

import logging
import sys
from collections.abc import Iterable
from contextlib import redirect_stdout
from functools import cache, partial
from typing import Any

from latticebench.checks import Status
from latticebench.conformance import Trial, judge
from latticebench.errors import BackendError, ContractError, InputError, blame, describe, unknown
from latticebench.plugins.records import Backend, resolve
from latticebench.plugins.registry import registry

REFERENCE = "numpy"
PREFERENCE = ("cupy", "numba", REFERENCE)
SELF_CHECKED = {"cupy"}  # Its code is compiled by whatever driver and toolkit the machine has.

log = logging.getLogger("latticebench")


def why_unavailable(backend: Backend) -> str | None:
    """Return the reason why a backend cannot run on this machine, or None if it can."""
    try:
        with redirect_stdout(sys.stderr):
            return backend.unavailable()
    except Exception as error:
        return describe(error)


def find_backend(given: str | Backend) -> Backend:
    """Return the backend with this name, or check the object itself, whether or not it can run here."""
    found = registry()
    if isinstance(given, Backend):
        if given.name in PREFERENCE and given is not found.backends.get(given.name):
            raise InputError(f"the name {given.name!r} belongs to a built-in backend. Choose another.")
        backend = given
    elif not isinstance(given, str):
        raise InputError(f"a backend is given by its name or as a latticebench.Backend, and not as {given!r}")
    elif given in found.backends:
        backend = found.backends[given]
    elif reason := dict(found.failures).get(given):
        raise BackendError(f"backend {given!r} is unavailable: {reason}")
    else:
        raise InputError(unknown("backend", given, found.backends))
    for kernel in backend.kernels:
        if kernel not in found.kernels:
            raise InputError(f"backend {backend.name!r} has an {unknown('kernel', kernel, found.kernels)}")
    return backend


def named_backend(given: str | Backend) -> Backend:
    """Return the backend that the user asked for, and refuse one that cannot run here."""
    backend = find_backend(given)
    if reason := why_unavailable(backend):
        raise BackendError(f"backend {backend.name!r} is unavailable: {reason}")
    return backend


def default_candidates() -> Iterable[Backend]:
    """Return the built-in backends that can run here, fastest first."""
    backends = registry().backends
    return (backends[name] for name in PREFERENCE if name in backends and not why_unavailable(backends[name]))


def default_backend() -> Backend:
    """Return the fastest built-in backend that works here."""
    for backend in default_candidates():
        fault = self_check(backend.name) if backend.name in SELF_CHECKED else None
        if not fault:
            return backend
        log.warning("Passing over backend %r, which failed its self-check: %s", backend.name, fault)
    raise BackendError("no built-in backend is available")


@cache
def self_check(name: str) -> str | None:
    """Return the first way, if any, in which a backend differs from the reference on the brief cases."""
    backend = registry().backends[name]
    for kernel in backend.kernels:
        for case in resolve(registry().kernels[kernel].cases)("brief"):
            check = judge(case, partial(trial, backend, kernel, seed=0, threads=1, alarm=0.0))
            if check.status != Status.PASS:
                return f"{check.name}: {check.detail}"
    return None


def implementation(backend: Backend, kernel: str) -> Any:
    """Load a backend's kernel, and check that it has the type that its contract asks for."""
    declared = registry().kernels[kernel].interface
    interfaces = tuple(map(resolve, declared if isinstance(declared, tuple) else [declared]))
    with blame(f"backend {backend.name!r}"):
        supplied = resolve(backend.kernels[kernel])
        if not isinstance(supplied, interfaces):
            wanted = " or ".join(f"{interface.__module__}.{interface.__name__}" for interface in interfaces)
            raise ContractError(f"its {kernel} kernel must be an instance of {wanted}, not {supplied!r}")
    return supplied


def trial(backend: Backend, kernel: str, seed: int, threads: int, alarm: float) -> Trial:
    """Set up a backend's kernel for a conformance case, with the reference if it promises the same bits."""
    reference = registry().backends[REFERENCE]
    comparable = backend.follows_stream and backend is not reference and kernel in reference.kernels
    expected = implementation(reference, kernel) if comparable else None
    return Trial(implementation(backend, kernel), expected, seed, threads, alarm)


def suppliers(backend: Backend, kernels: Iterable[str]) -> dict[str, Backend]:
    """Return the backend that will run each kernel: this one, or else the reference."""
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
