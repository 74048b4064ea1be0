"""Start-up time."""

from latticebench.tracking.suite import command_benchmark

COMMANDS = {
    "help": "--help",
    "list": "list",
    "a task's help": "run sample --help",
    "a small run": "run sample --size 8 --temperature 2.3 --samples 1000 --backend numba --threads 1",
}

for title, arguments in COMMANDS.items():
    globals().update(command_benchmark(title, arguments))
