"""Whether this machine can run the backend, found by asking the driver and without importing CuPy."""

import ctypes
import os
import sys
from importlib.metadata import distributions
from importlib.util import find_spec

NO_DEVICE = 100  # CUDA_ERROR_NO_DEVICE
CAPABILITY = (75, 76)  # CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR and _MINOR


def _integer(call: "ctypes._NamedFuncPointer", *arguments: int) -> int:
    """Call a function of the driver that answers through a pointer to an integer."""
    value = ctypes.c_int(0)
    call(ctypes.byref(value), *arguments)
    return value.value


def _install(major: int) -> str:
    return f'in the latticebench checkout, run pip install ".[cuda{major}]"'


def unavailable() -> str | None:
    """Say what is missing and how to get it, or return None if the backend can run."""
    has_cupy = find_spec("cupy") is not None
    try:
        driver = ctypes.CDLL("nvcuda.dll" if os.name == "nt" else "libcuda.so.1")
    except OSError:
        also = "" if has_cupy else f" CuPy is not installed either: {_install(13)}, or cuda12 for CUDA 12."
        return f"no NVIDIA driver was found: install one on a machine with an NVIDIA GPU.{also}"
    major = _integer(driver.cuDriverGetVersion) // 1000
    if major < 12:
        return f"the NVIDIA driver supports CUDA {major}: update it to one for CUDA 12 or later."
    if not has_cupy:  # Answered before cuInit, which is slow and would keep forked processes from using CUDA.
        older = ", or cuda12 for a GPU older than Turing" if major > 12 else ""
        return f"CuPy is not installed for {sys.executable}: {_install(min(major, 13))}{older}."
    status = driver.cuInit(0)
    if status not in (0, NO_DEVICE):
        return f"the NVIDIA driver did not start (CUDA error {status}): see whether nvidia-smi works."
    if status == NO_DEVICE or not _integer(driver.cuDeviceGetCount):
        return "no CUDA device was found: check what nvidia-smi lists, and CUDA_VISIBLE_DEVICES."
    device = _integer(driver.cuDeviceGet, 0)
    capability = tuple(_integer(driver.cuDeviceGetAttribute, attribute, device) for attribute in CAPABILITY)
    # CUDA 13 dropped the GPUs before Turing.
    if (major < 13 or capability < (7, 5)) and any(distributions(name="cupy-cuda13x")):
        return f"cupy-cuda13x is too new for this driver or GPU: uninstall it, and {_install(12)}."
    return None


def environment() -> dict[str, str]:
    import cupy

    runtime = cupy.cuda.runtime
    major, minor = divmod(runtime.driverGetVersion() // 10, 100)
    device = runtime.getDeviceProperties(cupy.cuda.Device().id)["name"].decode()
    return {"cupy": cupy.__version__, "device": device, "driver": f"CUDA {major}.{minor}"}


def synchronize() -> None:
    import cupy

    cupy.cuda.Device().synchronize()
