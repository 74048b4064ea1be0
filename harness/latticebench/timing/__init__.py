"""Timing backends side by side: `latticebench bench`."""
