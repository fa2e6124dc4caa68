"""Which cell to use for each case and dtype, and how sure that choice is.

A *cell* is one measurement: one case (a workload at one size) run by one contender (a framework)
with one device, dtype, mode and thread count. Two cells' times are compared by a `Versus`, which
gives their ratio with a confidence interval. *Surely* means that the whole interval bears the claim
out. A *round* takes one sample of every cell of a case.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median
from typing import Literal

from harness.analysis.grouping import grouped, timed
from harness.model.results import Cell, Results, seconds
from harness.stats.estimates import MIN_ROUNDS
from harness.stats.verdicts import BESIDE_THREADS, OVER_THREADS, fastest_first, too_busy, versus

Outcome = Literal["winner", "close", "unsure", "alone"]
UNFAIR_DOUBTS = (OVER_THREADS, BESIDE_THREADS)  # two cells had unequal shares of the machine


@dataclass(frozen=True)
class Standing:
    """The recommendation for one case and dtype."""

    fastest: Cell
    """The cell with the least time."""
    outcome: Outcome
    """`winner` if every other cell is surely slower, and `close` if another may be as fast.
    `unsure` if a comparison was unfair or had too few rounds, and `alone` if there is no other."""
    within: float
    """The most by which `fastest` may really be slower than any other cell: 0.04 means 4%."""
    next_cell: Cell | None
    """The cell with the second least time, or None if `fastest` is alone."""
    doubt: str | None
    """The reason why the outcome is unsure, with its remedy, or else None."""


def undisturbed(results: Results) -> Results:
    """Return a copy of the results without the cases that were timed on a busy machine."""
    kept = []
    for cells in results.by_case().values():
        if not too_busy(cells):
            kept += cells
    return results.model_copy(update={"cells": kept})


def as_shown(results: Results) -> Results:
    """Return a copy of the results in which the cases timed on a busy machine claim nothing.

    A stored time is worked out from the cell's ratio to another, which a busy machine spoils. So
    each cell of such a case gets the median of its own samples. It also counts as disturbed, since
    it shared its rounds with one that was, and so gets no verdict against any other.
    """
    replacements = {}
    for cells in results.by_case().values():
        if not too_busy(cells):
            continue
        disturbance = {
            "core_wait": max(cell.core_wait or 0.0 for cell in cells),
            "stolen": max(cell.stolen or 0.0 for cell in cells),
        }
        for cell in timed(cells):
            own_s = median(cell.samples_s)
            gflops = cell.gflops and cell.gflops * seconds(cell) / own_s
            figures = {"median_s": own_s, "gflops": gflops, "rank": None}
            replacements[id(cell)] = cell.model_copy(update=figures | disturbance)
        for cell in cells:
            if cell.serving and cell.serving.unranked_s:
                serving = cell.serving.model_copy(update={"unranked_s": median(cell.samples_s)})
                replacements[id(cell)] = cell.model_copy(update={"serving": serving})
    shown = [replacements.get(id(cell), cell) for cell in results.cells]
    return results.model_copy(update={"cells": shown})


def standings(results: Results) -> list[Standing]:
    """Return the standing of each case and dtype that was timed on a quiet machine.

    Dtypes are kept apart because a win in float16 is no answer for those who need float32.
    """
    groups = grouped(timed(undisturbed(results).cells), lambda cell: (cell.case, cell.dtype))
    return [standing(cells) for cells in groups.values()]


def standing(cells: Sequence[Cell]) -> Standing:
    """Compare the fastest of these timed cells, all of one case, with each of the others."""
    # Cells that exceeded --threads are left out, unless that leaves nothing to compare.
    fair_cells = [cell for cell in cells if not cell.over_threads]
    fastest, *others = fastest_first(fair_cells if len(fair_cells) > 1 else cells)
    if not others:
        return Standing(
            fastest=fastest,
            outcome="alone",
            within=0.0,
            next_cell=None,
            doubt=None,
        )

    gaps = [versus(cell, fastest) for cell in others]
    unreliable = [gap for gap in gaps if gap.rounds < MIN_ROUNDS or gap.doubt in UNFAIR_DOUBTS]
    # The interval that reaches lowest belongs to the cell that could be the fastest in truth.
    lowest_gap = min(gaps, key=lambda gap: gap.low)
    # If that cell may take only `low` times as long, `fastest` may take 1 / `low` times as long.
    within = max(1 / lowest_gap.low - 1, 0.0)

    outcome: Outcome
    if unreliable:
        outcome = "unsure"
        doubt = unreliable[0].doubt
    else:
        outcome = "winner" if all(gap.verdict == "slower" for gap in gaps) else "close"
        doubt = None
    return Standing(
        fastest=fastest,
        outcome=outcome,
        within=within,
        next_cell=others[0],
        doubt=doubt,
    )
