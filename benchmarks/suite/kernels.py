"""Every kernel on every installed backend, in seconds for one update, multiplication or sample."""

from latticebench.tracking.suite import kernel_benchmarks

globals().update(kernel_benchmarks())
