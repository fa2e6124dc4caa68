"""Quoting an element, a label or a name from a user's result in a message."""

from typing import Any

import numpy as np

from harness.wire.paths import without_home

MAX_QUOTE_LENGTH = 60  # characters


def quote(value: Any, start: int = 0) -> str:
    """Return a number or a text as a message shows it.

    Of a long text, only an excerpt is shown, which begins at the character `start`.
    """
    if not isinstance(value, str):
        return _quote_number(value)
    # A result's value that is neither a number nor a string, such as a date, is stored as a text in
    # ⟨brackets⟩. It is shown without them, and without quotation marks.
    if value.startswith("⟨") and value.endswith("⟩"):
        return repr(_excerpt(value[1:-1], start))[1:-1]
    return repr(_excerpt(value, start))


def _quote_number(value: Any) -> str:
    # `float` would round a large integer, and cannot take a complex number.
    is_real_float = np.asarray(value).dtype.kind not in "biuc"  # bool, int, unsigned, complex
    number = float(value) if is_real_float else value.item()
    return repr(number).replace("nan", "NaN")


def _excerpt(text: str, start: int) -> str:
    """Return a text without the user's home folder. A long one is cut, with … at each cut."""
    text = without_home(text)
    if len(text) <= MAX_QUOTE_LENGTH:
        return text
    end = start + MAX_QUOTE_LENGTH
    before = "…" if start else ""
    after = "…" if end < len(text) else ""
    return before + text[start:end] + after
