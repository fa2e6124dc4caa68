"""What to use, for each case and dtype."""

from dataclasses import dataclass
from typing import Literal

from harness.analysis.grouping import grouped, timed
from harness.results import Cell, Results, Versus
from harness.verdicts import tiers, versus


@dataclass(frozen=True)
class Standing:
    leaders: list[Cell]
    """The fastest cell, then those that are not surely slower than it."""
    outcome: Literal["winner", "tie", "unsure", "alone"]
    next_cell: Cell | None
    gap: Versus | None
    """The next cell's time over the fastest's."""
    doubt: str | None

    @property
    def fastest(self) -> Cell:
        return self.leaders[0]


def standings(results: Results) -> list[Standing]:
    """One for each dtype, as a win in float16 is no answer for those who need float32."""
    groups = grouped(timed(results.cells), lambda cell: (cell.case, cell.dtype))
    return [_standing(cells) for cells in groups.values()]


def _standing(cells: list[Cell]) -> Standing:
    fastest, *others = (cell for tier in tiers(cells) for cell in tier)
    gaps = [(cell, versus(cell, fastest)) for cell in others]
    level = [(cell, gap) for cell, gap in gaps if gap.verdict != "slower"]
    next_cell, gap = next((pair for pair in gaps if pair[1].verdict == "slower"), (None, None))
    leaders = [fastest, *(cell for cell, _ in level)]
    if not level:
        return Standing(leaders, "winner" if others else "alone", next_cell, gap, None)
    if all(close.verdict == "tie" for _, close in level):
        return Standing(leaders, "tie", next_cell, gap, None)
    doubt = next((close.doubt for _, close in level if close.doubt), None)
    return Standing(leaders, "unsure", next_cell, gap, doubt)
