"""Whether two machines gave the same output, from the sketches that their cells keep."""

import math

from harness.model.results import Cell

SLACK = 3  # 16 sums make a distance out to be three times what it is less than once in 10²⁰
SAME_FUNCTION = 256 * 2.0**-23  # units of float32, as between two ports of a function
UNCHECKED_UNITS = 16  # of its own dtype, for an output whose error could not be measured


def _error(cell: Cell) -> float:
    assert cell.sketch and cell.agreement
    guessed = UNCHECKED_UNITS * cell.sketch.eps * cell.sketch.rms
    return (cell.agreement.error or 0.0) + guessed * bool(cell.agreement.unchecked)


def agree(one: Cell, other: Cell) -> bool:
    """Whether they are no further apart than their errors allow, if their truth is the same."""
    a, b = one.sketch, other.sketch
    assert a and b
    if (a.elements, a.not_finite) != (b.elements, b.not_finite):
        return False
    apart = math.dist(a.sums, b.sums) / math.sqrt(a.elements or 1)
    same_function = SAME_FUNCTION * max(a.rms, b.rms)
    return apart <= SLACK * (_error(one) + _error(other)) + same_function
