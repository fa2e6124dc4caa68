"""The bar charts that a notebook shows: one for each case, with a bar for each timed cell.

The template draws them as plain SVG, because notebooks often run no scripts.

A *cell* is one implementation run on one *case*, which is a workload at one shape.
"""

from dataclasses import dataclass

from harness.analysis.grouping import grouped, reportable_cells, timed
from harness.analysis.naming import distance, namer
from harness.model.results import Cell, Results, seconds
from harness.model.units import duration
from harness.stats.verdicts import fastest_first
from harness.views.palette import colour_key, palette


@dataclass(frozen=True)
class Bar:
    """One cell's time for a call, as a horizontal bar."""

    name: str
    share: float
    """The cell's time as a fraction of the longest time in its case."""
    caption: str
    """The text at the bar's end."""
    colour: str


def bars(results: Results) -> dict[str, list[Bar]]:
    """Return each case's bars, fastest first, by the name of the case."""
    cell_name = namer(reportable_cells(results))
    colours = palette([results])
    bars_by_case: dict[str, list[Bar]] = {}
    for case, cells in grouped(timed(results.cells), lambda cell: cell.case).items():
        longest_s = max(seconds(cell) for cell in cells)
        bars_by_case[case] = []
        for cell in fastest_first(cells):
            share = seconds(cell) / longest_s
            bar = Bar(cell_name(cell), share, _caption(cell), colours[colour_key(cell)])
            bars_by_case[case].append(bar)
    return bars_by_case


def _caption(cell: Cell) -> str:
    """Return the cell's time, and how far off its output is if an --accept rule judged it."""
    caption = duration(seconds(cell))
    if how_far_off := distance(cell):
        caption += f", {how_far_off}"
    return caption
