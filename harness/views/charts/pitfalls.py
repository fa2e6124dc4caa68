"""The chart of the pitfalls ladder.

A *pitfall* is a slow way to compute the cosine of all pairs of rows, such as one call for each
pair. Its time is projected from a sample of the pairs. The *ladder* lists the pitfalls and then the
vectorised cells, each from the slowest to the fastest. A *vectorised cell* is a framework's
ordinary way, which computes all the pairs in one call, and whose time is measured.
"""

from dataclasses import dataclass

from harness.analysis.ladder import Ladder, ladders, projection
from harness.analysis.naming import Names, namer
from harness.model.results import Results, seconds
from harness.model.units import duration
from harness.views.charts import plot
from harness.views.charts.plot import Gallery, Spec
from harness.views.palette import Palette, colour_key
from harness.views.tables.pitfalls import format_projection

_ROW_HEIGHT_PX = 28
_AXIS_HEIGHT_PX = 60  # the part of the chart's height that is not rows


@dataclass(frozen=True)
class _Row:
    """One pitfall or vectorised cell, drawn as a dot at its time."""

    label: str
    colour: str
    time_s: float
    time_text: str
    projected: bool
    """Whether the time was projected instead of measured, which makes the dot hollow."""


def ladder(results: Results, colours: Palette) -> Gallery:
    """Chart the ladder of each case and dtype."""
    sets = {}
    for case_ladder in ladders(results):
        rows = _rows(case_ladder, Names.of(results), colours)
        if rows:
            sets[f"{case_ladder.case} in {case_ladder.dtype}"] = [_ladder_chart(rows)]
    return Gallery("From slowest to fastest", "Hollow dots are projected, not measured.", sets)


def _rows(case_ladder: Ladder, names: Names, colours: Palette) -> list[_Row]:
    """Return a row for each pitfall that has a projected time, and for each vectorised cell."""
    rows = []
    for pitfall in case_ladder.pitfalls:
        time_s = projection(pitfall)
        if time_s:
            label = f"{pitfall.name}, {names.on_device(pitfall)}"
            time_text = format_projection(pitfall, time_s)
            rows.append(_Row(label, colours[pitfall.contender], time_s, time_text, projected=True))
    cell_name = namer(case_ladder.vectorised)
    for cell in case_ladder.vectorised:
        label = f"vectorised, {cell_name(cell)}"
        colour = colours[colour_key(cell)]
        rows.append(_Row(label, colour, seconds(cell), duration(seconds(cell)), projected=False))
    return rows


def _ladder_chart(rows: list[_Row]) -> Spec:
    times_s = [row.time_s for row in rows]
    # Each dot's text goes on the side towards the middle of the log axis, where there is room.
    middle_s = (min(times_s) * max(times_s)) ** 0.5  # the geometric mean
    text_positions = ["middle left" if time_s > middle_s else "middle right" for time_s in times_s]
    trace = {
        "mode": "markers+text",
        "x": times_s,
        "y": list(range(len(rows))),
        "text": [row.time_text for row in rows],
        "textposition": text_positions,
        "hoverinfo": "text",
        "marker": {
            "color": [row.colour for row in rows],
            "symbol": ["circle-open" if row.projected else "circle" for row in rows],
            "size": 11,
            "line": {"width": [2 if row.projected else 0 for row in rows]},
        },
    }
    return plot.chart(
        "All pairs",
        [trace],
        x_axis=plot.log_axis(times_s, duration),
        y_axis=plot.rows_axis([row.label for row in rows]),
        height=_AXIS_HEIGHT_PX + _ROW_HEIGHT_PX * len(rows),
        shapes=plot.stripes(len(rows)),
    )
