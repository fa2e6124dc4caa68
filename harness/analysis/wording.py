"""The pieces that the findings' sentences are made of."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from harness.model.units import figure

Tone = Literal["plain", "good", "quiet", "warn", "bad"]
WIDEST_PERCENTAGE = 0.3


@dataclass(frozen=True)
class Statement:
    topic: str
    text: str
    tone: Tone = "plain"
    see: str = ""
    """The title of the report's section that has more."""


def listed(items: Iterable[str], most: int = 6) -> str:
    """The distinct items as prose: "a, b and c", or "a, b and 7 more"."""
    words = list(dict.fromkeys(items))
    if len(words) > most:
        words[most - 1 :] = [f"{len(words) - most + 1:,} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def factor(ratio: float) -> str:
    """To about 1%, which is as finely as two times can be told apart."""
    if ratio >= 1:
        return figure(ratio)
    return f"{ratio:.2f}" if ratio >= 0.1 else f"{ratio:#.2g}"


def times(ratio: float) -> str:
    return f"{factor(ratio)}×"


def percent(share: float) -> str:
    return f"{share * 100:.3g}%"


def closeness(share: float) -> str:
    """Rounded up, so that it still holds. "Within 97%" would be read as "97% as fast"."""
    if share > WIDEST_PERCENTAGE:
        return f"surely at most {math.ceil(10 + 10 * share) / 10:g}× as slow as the fastest"
    return f"surely within {max(math.ceil(share * 100), 1)}% of the fastest"
