"""What the CUDA compiler makes of the kernels, with no GPU: python benchmarks/cuda_report.py"""

import re
import subprocess
import tempfile
from collections import Counter
from importlib.metadata import distribution
from pathlib import Path
from typing import NamedTuple

from cuda.bindings import nvrtc

from latticebench.cli.display import print_table
from latticebench_cupy.source import OPTIONS, source

# What CuPy 14 adds to a RawModule's options (cupy/cuda/compiler.py), besides include paths.
ADDED_BY_CUPY = ("-ftz=true", "--device-as-default-execution-space")
ARCHITECTURES = ("sm_80", "sm_90")


class Usage(NamedTuple):
    registers: int
    stack_bytes: int
    spilled_bytes: int


def compile_kernels(architecture: str, label_bits: int) -> tuple[bytes, str]:
    """Compile the source with NVRTC as CuPy would, and return the binary and the compiler's log."""
    options = [*OPTIONS, *ADDED_BY_CUPY, f"-arch={architecture}", "--ptxas-options=-v"]
    _, program = nvrtc.nvrtcCreateProgram(source(label_bits).encode(), b"kernels.cu", 0, [], [])
    (status,) = nvrtc.nvrtcCompileProgram(program, len(options), [option.encode() for option in options])
    log = bytearray(nvrtc.nvrtcGetProgramLogSize(program)[1])
    nvrtc.nvrtcGetProgramLog(program, log)
    if status != nvrtc.nvrtcResult.NVRTC_SUCCESS:
        raise RuntimeError(log.decode())
    binary = bytearray(nvrtc.nvrtcGetCUBINSize(program)[1])
    nvrtc.nvrtcGetCUBIN(program, binary)
    return bytes(binary), log.decode()


def usage(log: str) -> dict[str, Usage]:
    """Read from the compiler's log what each kernel uses."""
    pattern = r"entry function '(\w+)'.*?(\d+) bytes stack frame, (\d+) bytes spill.*?Used (\d+) reg"
    return {
        name: Usage(int(registers), int(stack), int(spills))
        for name, stack, spills, registers in re.findall(pattern, log, re.DOTALL)
    }


def disassemble(binary: bytes) -> str:
    tools = distribution("nvidia-cuda-nvdisasm").files or []
    (tool,) = (path.locate() for path in tools if path.stem == "nvdisasm")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "kernels.cubin"
        path.write_bytes(binary)
        return subprocess.run([str(tool), "-c", path], capture_output=True, text=True, check=True).stdout


def word_loop(assembly: str, kernel: str) -> tuple[Counter[str], Counter[str]]:
    """Count the opcodes of the loop that updates one word, and apart from them its tie-break loop's."""
    body = assembly.split(f"\n.text.{kernel}:")[1].split("\n//-----")[0]
    labels: dict[str, int] = {}
    opcodes: list[str] = []
    loops = []
    for line in body.splitlines():
        if label := re.match(r"(\.L_\w+):", line):
            labels[label[1]] = len(opcodes)
        elif instruction := re.match(r"\s+/\*\w+\*/\s+(?:@\S+ )?(\w+(?:\.WIDE)?)", line):
            opcodes.append(instruction[1])
            target = re.search(r"BRA.*`\((\.L_\w+)\)", line)
            if target and target[1] in labels:  # A branch backwards closes a loop.
                loops.append(Counter(opcodes[labels[target[1]] :]))
    # Of the loops that hold Philox's multiplications, the first to close is the innermost.
    ties, word, *_ = (loop for loop in loops if loop["IMAD.WIDE"] >= 12)
    return word - ties, ties


def main() -> None:
    print("NVRTC {}.{}\n".format(*nvrtc.nvrtcVersion()[1:]))
    resources, loops = [], []
    for architecture in ARCHITECTURES:
        binary, log = compile_kernels(architecture, 32)
        resources += [[architecture, name, *map(str, used)] for name, used in sorted(usage(log).items())]
        assembly = disassemble(binary)
        for kernel in "sweep_phase", "run_groups":
            word, ties = word_loop(assembly, kernel)
            common = ", ".join(f"{count} {opcode}" for opcode, count in word.most_common(7))
            loops.append([architecture, kernel, str(word.total()), str(ties.total()), common])
    print_table(["Target", "Kernel", "Registers", "Stack bytes", "Spilled bytes"], resources)
    print_table(["Target", "Kernel", "Instructions a word", "A tie-break", "Commonest"], loops)


if __name__ == "__main__":
    main()
