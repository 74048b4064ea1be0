"""The tasks that follow Bachtis, "Machine learning with quantum field theories"."""
