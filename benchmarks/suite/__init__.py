"""The asv suite (docs/benchmarks.md)."""
