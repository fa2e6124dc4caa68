"""The failures that reach a user as one line."""


class InputError(ValueError):
    """Bad options or a bad file. The message names the cause and, if there is one, the remedy."""
