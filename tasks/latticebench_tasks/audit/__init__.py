"""The task `audit`."""
