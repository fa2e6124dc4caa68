"""Statements about a run, and the phrases from which their sentences are built."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from harness.model.units import figure

Tone = Literal["plain", "good", "quiet", "warn", "bad"]

# `closeness` words a slowdown above this fraction as a factor instead of a percentage,
# because "within 97%" would be read as "97% as fast".
WIDEST_PERCENTAGE = 0.3


@dataclass(frozen=True)
class Statement:
    """One or more sentences for the user, under a short heading."""

    topic: str
    """The heading."""
    text: str
    tone: Tone = "plain"
    """How views colour the statement."""
    see: str = ""
    """The title of the report's section that has more detail, or "" if none has."""


def join_nonempty(separator: str, parts: Iterable[str | None]) -> str:
    """Join the parts that are neither None nor empty."""
    return separator.join(part for part in parts if part)


def listed(items: Iterable[str], most: int = 6) -> str:
    """List the distinct items as prose: "a, b and c".

    The list has at most `most` entries. If there are more items, its last entry counts those that
    are left out: "a, b and 7 more".
    """
    words = list(dict.fromkeys(items))
    if not words:
        return ""
    if len(words) > most:
        shown = most - 1
        words[shown:] = [f"{len(words) - shown:,} more"]
    return join_nonempty(" and ", [", ".join(words[:-1]), words[-1]])


def factor(ratio: float) -> str:
    """Format a ratio to about 1%, which is as finely as two times can be told apart."""
    if ratio >= 1:
        return figure(ratio)
    if ratio >= 0.1:
        return f"{ratio:.2f}"
    return f"{ratio:#.2g}"


def times(ratio: float) -> str:
    """Format a ratio with a multiplication sign: "1.40×"."""
    return f"{factor(ratio)}×"


def percent(share: float) -> str:
    """Format a fraction as a percentage: "12.5%" for 0.125."""
    return f"{share * 100:.3g}%"


def closeness(share: float) -> str:
    """Say that something is at most `share` slower than the fastest, where 0.04 means 4%.

    The figure is rounded up, so that the claim still holds.
    """
    if share > WIDEST_PERCENTAGE:
        slowdown = math.ceil(10 + 10 * share) / 10  # 1 + share, rounded up to a tenth
        return f"surely at most {slowdown:g}× as slow as the fastest"
    percentage = max(math.ceil(share * 100), 1)
    return f"surely within {percentage}% of the fastest"
