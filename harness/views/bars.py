"""The bar charts of a notebook, and of a page on one case, with a bar for each timed cell.

The template draws them as plain SVG, because notebooks often run no scripts.

A *cell* is one implementation run on one *case*, which is a workload at one shape.
"""

from dataclasses import dataclass

from harness.analysis.grouping import grouped, reportable_cells, timed
from harness.analysis.naming import case_namer, distance, namer
from harness.analysis.search import recall
from harness.model.results import Cell, Results, seconds
from harness.model.units import duration
from harness.stats.verdicts import fastest_first, too_busy
from harness.views.palette import Palette, colour_key, palette


@dataclass(frozen=True)
class Bar:
    """One cell's time for a call, as a horizontal bar."""

    name: str
    share: float
    """The cell's time as a fraction of the longest time in its case."""
    caption: str
    """The text at the bar's end."""
    colour: str


def bars(results: Results, colours: Palette | None = None) -> dict[str, list[Bar]]:
    """Return each case's bars, fastest first, by the name of the case."""
    cell_name = namer(reportable_cells(results))
    case_name = case_namer(results.cells)
    colours = colours or palette([results])
    bars_by_case: dict[str, list[Bar]] = {}
    for case, cells in grouped(timed(results.cells), case_name).items():
        longest_s = max(seconds(cell) for cell in cells)
        bars_by_case[case] = []
        for cell in fastest_first(cells):
            share = seconds(cell) / longest_s
            bar = Bar(
                cell_name(cell), share, _caption(cell, too_busy(cells)), colours[colour_key(cell)]
            )
            bars_by_case[case].append(bar)
    return bars_by_case


def _caption(cell: Cell, busy: bool) -> str:
    """Return the cell's time, with any reason not to take it at its face value."""
    caption = duration(seconds(cell))
    if how_far_off := distance(cell):
        caption += f", {how_far_off}"
    if cell.approximate:
        caption += f", {recall(cell) or 0:.1%} recall"
    return f"{caption}, on a busy machine" if busy else caption
