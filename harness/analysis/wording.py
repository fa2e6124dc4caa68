"""Statements about a run, and the phrases from which their sentences are built."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from harness.model.units import figure

Tone = Literal["plain", "good", "quiet", "warn", "bad"]

# A gap above this fraction is worded as a factor, since "within 97%" is read as "97% as fast".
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
    code: str = ""
    """Lines to copy, which views show after the text just as they are."""
    is_prose: bool = False
    """Whether the text is known to hold no command, so that it may be wrapped in any tone."""


def join_nonempty(separator: str, parts: Iterable[str | None]) -> str:
    """Join the parts that are neither None nor empty."""
    return separator.join(part for part in parts if part)


def listed(items: Iterable[str], most: int = 6, conjunction: str = "and") -> str:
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
    return join_nonempty(f" {conjunction} ", [", ".join(words[:-1]), words[-1]])


def capitalised(text: str) -> str:
    """Return the text with a capital first letter. `str.capitalize` would lower all the others."""
    return text[:1].upper() + text[1:]


def factor(ratio: float) -> str:
    """Format a ratio to two significant figures, or near 1 to three, so that 1.04 is not 1.0."""
    if 0.995 <= ratio < 1.095:
        return f"{ratio:.2f}"
    rounded = float(f"{ratio:.2g}")
    return f"{rounded:,.0f}" if rounded >= 10 else f"{rounded:#.2g}"


def precise_factor(ratio: float) -> str:
    """Format an end of a ratio's interval to about 1%, so that the interval's width shows."""
    if ratio >= 1:
        return figure(ratio)
    if ratio >= 0.1:
        return f"{ratio:.2f}"
    return f"{ratio:#.2g}"


def times(ratio: float) -> str:
    """Format a ratio with a multiplication sign: "1.4×"."""
    return f"{factor(ratio)}×"


def span(ratios: Sequence[float]) -> str:
    """Format the range of some ratios: "1.2× to 3.0×", or just "1.2×" if its ends read alike."""
    least, most = times(min(ratios)), times(max(ratios))
    return least if least == most else f"{least} to {most}"


def about(count: int, noun: str, plural: str = "") -> str:
    """Format an estimated count to two significant figures: "about 1,200 calls"."""
    if count == 1:
        return f"1 {noun}"
    return f"about {float(f'{count:.2g}'):,.0f} {plural or noun + 's'}"


def percent(share: float) -> str:
    """Format a fraction as a percentage: "12.5%" for 0.125."""
    return f"{share * 100:.3g}%"
