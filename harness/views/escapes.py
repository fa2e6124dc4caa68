"""Control characters written out, since a terminal obeys them in whatever is printed."""

import re

_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]|\r(?!\n)")


def visible(text: str) -> str:
    """Tabs and line ends stay as they are."""
    return _CONTROL.sub(lambda match: repr(match[0])[1:-1], text)
