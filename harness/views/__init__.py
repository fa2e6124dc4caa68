"""Views of a run. Each is a function of its Results alone."""
