"""The --accept option, with which the user says how close to the reference an output must be.

Its value is either a rule, such as "rtol=1e-3,atol=1e-5", or (from Python) a function. A rule sets
any of these limits:

    cosine      the least cosine similarity that any row may have with the reference's same row
    top1        the least share of rows whose largest element must be where the reference's is
    rtol, atol  the most that an element may differ, relatively and absolutely
"""

import math
from collections.abc import Mapping

from harness.wire.errors import InputError

ANY = "any"  # the rule that sets no limit
FUNCTION = "the function "  # the results record a function as this prefix and its name
FORMS = '"cosine=0.99", "rtol=1e-3,atol=1e-5", "top1=0.99" or "any"'

# The names of the figures that can be measured between an output and the reference.
COSINE = "cosine"
TOP1 = "top1"
LARGEST_DIFFERENCE = "largest difference"

# The limits that a rule may set, each with its lowest and highest allowed value.
RANGES = {COSINE: (-1, 1), TOP1: (0, 1), "rtol": (0, math.inf), "atol": (0, math.inf)}


def parse_limits(text: str) -> dict[str, float]:
    """Parse a rule, and return the limits that it sets, by name. The rule `any` sets none.

    The message of an InputError is written to follow the option's name.
    """
    if text.strip() == ANY:
        return {}
    limits: dict[str, float] = {}
    for assignment in text.split(","):
        name, _, number = assignment.partition("=")
        name, number = name.strip(), number.strip()
        try:
            low, high = RANGES[name]
            limit = float(number)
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
    """Describe how far an output is from the reference, such as "cosine 0.9991, off by 0.02"."""
    parts = []
    for name, value in measured.items():
        if name == LARGEST_DIFFERENCE:
            parts.append(f"off by {value:.2g}")
        else:
            parts.append(f"{name} {rounded_down(value):.5g}")
    return ", ".join(parts)


def rounded_down(value: float) -> float:
    """Round down to five decimals, so as to claim no more than was measured."""
    # The inner round() keeps the product's own rounding error from costing the last digit.
    return math.floor(round(value * 1e5, 4)) / 1e5
