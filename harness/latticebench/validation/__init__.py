"""Putting backends to every kernel's conformance cases: `latticebench validate`.

`running` chooses the cases, shares out the false-alarm rate and gathers the verdicts. `dispatch` runs the
cases, each backend in worker processes of its own. `junit` writes the verdicts for CI.
"""
