"""Following speed through a repository's history with asv: `latticebench track`.

`suite` has the pieces from which a repository builds its asv suite, and `history` records that suite's times.
`gate` compares two commits. `checkouts` installs each of them and drives its suite, through a worker process
that holds a `service.SuiteService`.
"""
