"""Timing backends side by side: `latticebench bench`.

A `stopwatch.Stopwatch` times one workload on one backend. `remote` keeps each backend's stopwatch in a worker
process, and `turns` has the backends take turns. `bench` validates them first, and makes the ranked
table, which `figures` draws.
"""
