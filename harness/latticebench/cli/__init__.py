"""The `latticebench` command.

`main` gathers the commands, and each command has a module of its name. `options` has the options that
several share, and `display` what they print with. Heavy modules are imported inside the commands, so that
`--help` and `list` answer at once.
"""
