"""The pitfalls ladder: the slow ways to write all-pairs cosine, beside the vectorised one.

A *pitfall*, or *slow way*, is a loop that computes the cosines one pair of rows at a time. It is
not run to the end, so its time is projected from a sample. `results.ways` holds the pitfalls. A
*cell* is one framework's ordinary, vectorised measurement of the same case.
"""

from dataclasses import dataclass

from harness.analysis.claims import Claim
from harness.analysis.grouping import grouped, timed
from harness.model.results import Cell, Pitfall, Results, seconds
from harness.stats.verdicts import fastest_first


@dataclass(frozen=True)
class Ladder:
    """Every way in which one case was computed in one dtype, from the slowest to the fastest."""

    case: str
    dtype: str
    pitfalls: list[Pitfall]
    """The slow ways, slowest first. Those with no projected time come last."""
    vectorised: list[Cell]
    """The case's ordinary timed cells, slowest first."""

    @property
    def best_s(self) -> float | None:
        """The time of the fastest vectorised cell, or None if none was timed."""
        return seconds(self.vectorised[-1]) if self.vectorised else None


def ladders(results: Results) -> list[Ladder]:
    """Return a ladder for each case and dtype in which slow ways were tried."""
    all_ladders = []
    groups = grouped(results.ways, lambda pitfall: (pitfall.case, pitfall.dtype))
    for (case, dtype), pitfalls in groups.items():
        cells = [cell for cell in timed(results.cells) if (cell.case, cell.dtype) == (case, dtype)]
        pitfalls.sort(key=lambda pitfall: projection(pitfall) or 0, reverse=True)
        slowest_first = fastest_first(cells)[::-1]
        all_ladders.append(Ladder(case, dtype, pitfalls, slowest_first))
    return all_ladders


def projection(pitfall: Pitfall) -> float | None:
    """Return a slow way's projected seconds, or None if it did not run or gave wrong answers."""
    return pitfall.projected_s if pitfall.status == "ok" else None


@dataclass(frozen=True)
class LoopCost(Claim):
    """The slowest loop of a ladder takes `loop_s`, where `vectorised` is its fastest cell."""

    loop: Pitfall
    loop_s: float
    vectorised: Cell


def loop_costs(results: Results) -> list[LoopCost]:
    """Return a claim for each ladder that has a projected loop and a timed cell."""
    claims = []
    for ladder in ladders(results):
        slowest = ladder.pitfalls[0]
        loop_s = projection(slowest)
        if loop_s and ladder.vectorised:
            claims.append(LoopCost(slowest, loop_s, ladder.vectorised[-1]))
    return claims
