"""Plugins: what they hand over, how they are found, and which backend runs a kernel."""
