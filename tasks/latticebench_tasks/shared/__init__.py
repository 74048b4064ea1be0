"""The code that several tasks use. No task imports another."""
