"""Following speed through a repository's history with asv: `latticebench track`."""
