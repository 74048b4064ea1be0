import re
import sys

import pytest

from latticebench_cupy.source import MAX_THREADS, source

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="NVRTC is installed on Linux only")


@pytest.mark.parametrize("architecture", ["sm_80", "sm_90"])
@pytest.mark.parametrize("label_bits", [32, 64])
def test_nvrtc_compiles_every_kernel_without_warnings_or_spills(architecture, label_bits):
    from benchmarks.cuda_report import compile_kernels, usage

    binary, log = compile_kernels(architecture, label_bits)
    assert binary.startswith(b"\x7fELF")
    assert "warning" not in log
    used = usage(log)
    assert set(used) == set(re.findall(r"^KERNEL (\w+)", source(label_bits), re.MULTILINE))
    assert all(kernel.registers * MAX_THREADS <= 2**16 for kernel in used.values())
    assert [name for name, kernel in used.items() if kernel.spilled_bytes or kernel.stack_bytes] == []
