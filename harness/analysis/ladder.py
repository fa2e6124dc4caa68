"""The pitfalls ladder: the slow ways to write all-pairs cosine, beside the vectorised one."""

from dataclasses import dataclass

from harness.analysis.grouping import grouped, timed
from harness.model.results import Cell, Pitfall, Results, seconds
from harness.stats.verdicts import fastest_first


@dataclass(frozen=True)
class Ladder:
    case: str
    dtype: str
    pitfalls: list[Pitfall]
    """Slowest first, then those with no projection."""
    vectorised: list[Cell]
    """Slowest first."""

    @property
    def best_s(self) -> float | None:
        return seconds(self.vectorised[-1]) if self.vectorised else None


def ladders(results: Results) -> list[Ladder]:
    found = []
    for (case, dtype), pitfalls in grouped(results.ways, lambda p: (p.case, p.dtype)).items():
        cells = [c for c in timed(results.cells) if (c.case, c.dtype) == (case, dtype)]
        pitfalls.sort(key=lambda pitfall: -(projection(pitfall) or 0))
        found.append(Ladder(case, dtype, pitfalls, fastest_first(cells)[::-1]))
    return found


def projection(pitfall: Pitfall) -> float | None:
    """A way that gave wrong answers gets no time."""
    return pitfall.projected_s if pitfall.status == "ok" else None
