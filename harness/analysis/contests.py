"""The comparisons that a report opens with: one for each case and dtype.

A *cell* is one measurement: one case (a workload at one size) run by one contender (a framework)
with one device, dtype, mode and thread count.

A *contest* holds the timed cells of one case and dtype. Its *baseline* stands for what the user has
today: the first cell of the first contender that was timed. In training, where frameworks are
compared each at its best, it is that contender's fastest cell. The variants of a model make one
contest whatever their dtypes, and each is a side.

The other cells are gathered into *sides*, each shown by its fastest cell. Every other contender is
a side, and its approximate searches are another. Each further cell of the baseline's own contender
is a side too, so that a lone framework's functions or modes are set against its first.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from harness.analysis.grouping import answer_dtype, grouped, reportable_cells, timed
from harness.analysis.naming import Namer, contender_namer, namer
from harness.analysis.wording import times
from harness.model.results import Cell, Results, Versus
from harness.stats.verdicts import fastest_first, too_busy, versus

WIDE_GAP = 1.25  # an unproven gap beyond this factor is mentioned, lest it pass for a tie


@dataclass(frozen=True)
class Contest:
    """The timed cells of one case and dtype."""

    cells: list[Cell]
    """The cells, fastest first."""
    baseline: Cell | None
    """The cell that the others are set against, or None if its contender has no time here."""
    sides: dict[str, Cell]
    """Each side's fastest cell, by the side's name. The baseline is not among them."""
    busy: bool
    """Whether other programs disturbed the case, so that its times decide nothing."""

    def gap(self, cell: Cell) -> Versus | None:
        """Return a cell's time over the baseline's, or None if the two cannot be compared."""
        if self.busy or self.baseline is None or cell is self.baseline:
            return None
        return versus(cell, self.baseline)


def contests(results: Results) -> list[Contest]:
    """Return a contest for each case and dtype that has a timed cell, in the order of the run."""
    cells = timed(results.cells)
    if not cells:
        return []
    # An approximate search is the baseline only if nothing else was timed.
    first_contender = min(cells, key=lambda cell: cell.approximate).contender
    side_name = side_namer(results)
    found = []
    for case_cells in results.by_case().values():
        for group in grouped(timed(case_cells), answer_dtype).values():
            own_cells = [cell for cell in group if cell.contender == first_contender]
            baseline = _baseline(own_cells, side_name)
            sides = {}
            for name, members in grouped(group, side_name).items():
                if not any(cell is baseline for cell in members):
                    sides[name] = fastest_first(members)[0]
            found.append(Contest(fastest_first(group), baseline, sides, too_busy(case_cells)))
    return found


def _baseline(own_cells: list[Cell], side_name: Namer) -> Cell | None:
    """Return the fastest cell of the first side among the first contender's cells."""
    exact_first = sorted(own_cells, key=lambda cell: cell.approximate)
    for members in grouped(exact_first, side_name).values():
        return fastest_first(members)[0]
    return None


def side_namer(results: Results) -> Namer:
    """Return a function that names the side to which a cell belongs, whether timed or not."""
    cells = reportable_cells(results)
    cell_name = namer(cells, dtype=False)
    contender_name = contender_namer(cells)
    first = min(timed(cells), key=lambda cell: cell.approximate, default=None)
    several_contenders = len({cell.contender for cell in cells}) > 1

    def name(cell: Cell) -> str:
        each_at_its_best = bool(cell.texts) and several_contenders
        is_baselines_own = first and cell.contender == first.contender
        if cell.serving or (is_baselines_own and not each_at_its_best):
            side = cell_name(cell)
        else:
            side = contender_name(cell)
        return f"{side} (approximate)" if cell.approximate else side

    return name


def baseline_name(results: Results, all_contests: Sequence[Contest]) -> str:
    """Name the run's baseline: by its side, or by its contender if the side varies by case."""
    baselines = [contest.baseline for contest in all_contests if contest.baseline]
    names = set(map(side_namer(results), baselines))
    if len(names) == 1:
        return names.pop()
    return contender_namer(results.cells)(baselines[0]) if baselines else ""


def speed_factor(ratio: float) -> float:
    """Return the longer of two times over the shorter, given either one over the other."""
    return max(ratio, 1 / ratio)


def change_text(ratio: float) -> str:
    """Word one time over another as "1.4× slower" or "2.0× faster", with no claim to be sure."""
    return f"{times(speed_factor(ratio))} {'slower' if ratio > 1 else 'faster'}"


def gap_text(gap: Versus) -> str:
    """Word a cell's comparison with another, as every picture and table does."""
    if gap.verdict == "tie":
        return "same speed"
    if gap.verdict == "unsure":
        if speed_factor(gap.ratio) > WIDE_GAP:
            return f"maybe {change_text(gap.ratio)}"
        return "too close to tell"
    return change_text(gap.ratio)
