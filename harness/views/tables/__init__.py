"""The tables of a run, one subject a file. A table with nothing to say has no rows."""
