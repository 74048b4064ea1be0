"""Whether this machine can run the backend, found by asking the driver and without importing CuPy."""

import ctypes
import os
from importlib.metadata import distributions
from importlib.util import find_spec

NO_DEVICE = 100  # CUDA_ERROR_NO_DEVICE
MAJORS = (12, 13)


def _integer(call: "ctypes._NamedFuncPointer") -> int:
    value = ctypes.c_int(0)
    call(ctypes.byref(value))
    return value.value


def _install(major: int) -> str:
    return f'in the latticebench checkout, run pip install ".[cuda{major}]"'


def unavailable() -> str | None:
    has_cupy = find_spec("cupy") is not None
    try:
        driver = ctypes.CDLL("nvcuda.dll" if os.name == "nt" else "libcuda.so.1")
    except OSError:
        also = "" if has_cupy else f" CuPy is not installed either: {_install(13)}, or cuda12 for CUDA 12."
        return f"no NVIDIA driver was found: install one on a machine with an NVIDIA GPU.{also}"
    major = _integer(driver.cuDriverGetVersion) // 1000
    if major < MAJORS[0]:
        return f"the NVIDIA driver supports CUDA {major}: update it to one for CUDA {MAJORS[0]} or later."
    if not has_cupy:
        return f"CuPy is not installed: {_install(min(major, MAJORS[-1]))}."
    for newer in (f"cupy-cuda{built}x" for built in MAJORS if built > major):
        if any(distributions(name=newer)):
            return f"{newer} is too new for a CUDA {major} driver: uninstall it, and {_install(major)}."
    status = driver.cuInit(0)
    if status not in (0, NO_DEVICE):
        return f"the NVIDIA driver did not start (CUDA error {status}): see whether nvidia-smi works."
    if status == NO_DEVICE or not _integer(driver.cuDeviceGetCount):
        return "no CUDA device was found: check what nvidia-smi lists, and CUDA_VISIBLE_DEVICES."
    return None


def environment() -> dict[str, str]:
    import cupy

    runtime = cupy.cuda.runtime
    major, minor = divmod(runtime.driverGetVersion() // 10, 100)
    device = runtime.getDeviceProperties(cupy.cuda.Device().id)["name"].decode()
    return {"cupy": cupy.__version__, "device": device, "driver": f"CUDA {major}.{minor}"}
