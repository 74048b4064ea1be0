"""What a run leaves: results, tables, ensembles and the folders that hold them."""
