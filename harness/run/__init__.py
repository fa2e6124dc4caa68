"""The stages of a run, its worker processes and the folder that it writes to."""
