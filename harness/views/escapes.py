"""Escaping of control characters, which a terminal would obey if they were printed."""

import re

_ALL_BUT_NEWLINE = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")
# A carriage return counts as a line end only if a newline follows it.
_ALL_BUT_TAB_AND_LINE_END = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]|\r(?!\n)")


def escape_for_file(text: str) -> str:
    r"""Write control characters as escapes such as `\x1b`, except for tabs and line ends."""
    return _ALL_BUT_TAB_AND_LINE_END.sub(_python_escape, text)


def escape_for_terminal(text: str) -> str:
    r"""Write control characters as escapes such as `\x1b`, except for newlines."""
    return _ALL_BUT_NEWLINE.sub(_python_escape, text)


def _python_escape(match: re.Match[str]) -> str:
    """Return the matched character as `repr` writes it, without the quotes."""
    return repr(match[0])[1:-1]
