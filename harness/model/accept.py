"""`accept`: the user's own word on what is close enough."""

import math
from collections.abc import Mapping

from harness.wire.errors import InputError

ANY = "any"
FUNCTION = "the function "  # how one is recorded, before its name
COSINE, TOP1, LARGEST_DIFFERENCE = "cosine", "top1", "largest difference"
FORMS = '"cosine=0.99", "rtol=1e-3,atol=1e-5", "top1=0.99" or "any"'
RANGES = {COSINE: (-1, 1), TOP1: (0, 1), "rtol": (0, math.inf), "atol": (0, math.inf)}


def limits_of(text: str) -> dict[str, float]:
    """Return the limits that a rule sets, by name. `any` sets none."""
    limits: dict[str, float] = {}
    for pair in [] if text.strip() == ANY else text.split(","):
        name, _, number = (part.strip() for part in pair.partition("="))
        try:
            (low, high), limit = RANGES[name], float(number)
        except (KeyError, ValueError):
            raise InputError(f"takes {FORMS}, not {text!r}") from None
        if name in limits:
            raise InputError(f"gives {name} twice")
        if not (low <= limit <= high and math.isfinite(limit)):
            span = f"from {low} to {high}" if high < math.inf else f"from {low} up"
            raise InputError(f"takes a {name} {span}, not {number}")
        limits[name] = limit
    return limits


def distance_text(measured: Mapping[str, float]) -> str:
    """Return measured distances in a few words. A share is rounded down, so it claims no more."""
    words = []
    for name, value in measured.items():
        if name == LARGEST_DIFFERENCE:
            words.append(f"off by {value:.2g}")
        else:
            shown = math.floor(round(value * 1e5, 4)) / 1e5
            words.append(f"{name} {shown:.5g}")
    return ", ".join(words)
