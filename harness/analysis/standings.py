"""What to use, for each case and dtype."""

from dataclasses import dataclass
from typing import Literal

from harness.analysis.grouping import grouped, timed
from harness.model.results import Cell, Results, Versus
from harness.stats.verdicts import WINNING_MARGIN, tiers, versus

Outcome = Literal["winner", "tie", "unsure", "alone"]


@dataclass(frozen=True)
class Standing:
    leaders: list[Cell]
    """The fastest cell, then those whose intervals reach it."""
    outcome: Outcome
    doubted: list[Cell]
    """Those that look slower, on timings too disturbed or too few to be sure."""
    next_cell: Cell | None
    gap: Versus | None
    """The next cell's time over the fastest's."""
    doubts: list[str]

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
    level = [(cell, gap) for cell, gap in gaps if gap.low <= 1 + WINNING_MARGIN]
    behind = [(cell, gap) for cell, gap in gaps if gap.low > 1 + WINNING_MARGIN]
    doubted = [cell for cell, gap in behind if gap.verdict != "slower"]
    outcome: Outcome
    if level:
        outcome = "tie" if all(gap.verdict == "tie" for _, gap in level) else "unsure"
    else:
        outcome = "unsure" if doubted else "winner" if others else "alone"
    next_cell, gap = behind[0] if behind else (None, None)
    doubts = [gap.doubt for _, gap in gaps if gap.doubt]
    return Standing([fastest, *(c for c, _ in level)], outcome, doubted, next_cell, gap, doubts)
