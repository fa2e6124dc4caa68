"""Turning options into the cells of a run. Nothing here starts a process."""
