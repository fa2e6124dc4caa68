"""From options to the cells of a run. Nothing here starts a process."""
