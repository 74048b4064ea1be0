"""Putting backends to every kernel's conformance cases."""
