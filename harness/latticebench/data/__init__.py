"""Reading a user's configurations: one reader for every task (docs/data.md)."""
