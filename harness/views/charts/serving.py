"""The picture of a run of models: each variant's accuracy against its time."""

from harness.analysis import serving
from harness.analysis.grouping import grouped, reportable_cells
from harness.analysis.naming import Names, namer
from harness.model.accept import LARGEST_DIFFERENCE
from harness.model.results import Cell, Results
from harness.model.units import duration
from harness.views.charts import plot
from harness.views.charts.plot import Gallery, Point, Spec
from harness.views.palette import Palette
from harness.views.tables.serving import MEASURE_TITLES, measure_text

_LEAST_SPAN = 0.001  # so that differences of rounding do not fill the axis


def accuracy_by_time(results: Results, colours: Palette) -> Gallery:
    """Chart each batch size. A variant that is not accurate enough is drawn hollow."""
    measure = serving.main_measure(results)
    limit = serving.limits_of(results).get(measure)
    names, cell_name = Names.of(results), namer(reportable_cells(results))
    drawn = [
        cell
        for cell in results.cells
        if serving.time_of(cell) and serving.figure_of(cell, measure) is not None
    ]
    # A variant has the same marker at every batch size.
    firsts = [cells[0] for cells in grouped(drawn, cell_name).values()]
    markers = dict(zip(map(cell_name, firsts), colours.markers(firsts), strict=True))

    charts = []
    for cells in grouped(drawn, lambda cell: cell.case).values():
        points = [_point(cell, measure) for cell in cells]
        traces = [
            plot.trace(cell_name(cell), markers[cell_name(cell)], [point])
            for cell, point in zip(cells, points, strict=True)
        ]
        x_axis = plot.log_axis([point.x for point in points], duration, "time of one call")
        y_axis = _accuracy_axis([point.y for point in points], measure, limit)
        shapes = [plot.horizontal_line(limit)] if limit else []
        charts.append(plot.chart(names.case(cells[0]), traces, x_axis, y_axis, shapes=shapes))

    closer = "down" if measure == LARGEST_DIFFERENCE else "up"
    note = f"Left is faster, and {closer} is closer to the original."
    if limit:
        note += f" The dotted line is the {limit:g} that you asked for."
    if any(cell.status != "ok" for cell in drawn):
        note += " A hollow point is not accurate enough."
    return Gallery("Accuracy against time", note, {"": charts} if charts else {})


def _point(cell: Cell, measure: str) -> Point:
    time_s, figure = serving.time_of(cell) or 0.0, serving.figure_of(cell, measure) or 0.0
    tooltip = f"{duration(time_s)}, {MEASURE_TITLES[measure]} {measure_text(measure, figure)}"
    return Point(time_s, figure, tooltip, hollow=cell.status != "ok")


def _accuracy_axis(figures: list[float], measure: str, limit: float | None) -> Spec:
    axis: Spec = {"title": plot.axis_title(MEASURE_TITLES[measure])}
    if measure == LARGEST_DIFFERENCE:
        return axis | {"rangemode": "tozero"}
    # It runs from the lowest figure found or allowed up to 1, and a tenth more at each end.
    span = max(1 - min(*figures, limit or 1), _LEAST_SPAN)
    return axis | {"range": [1 - 1.1 * span, 1 + 0.1 * span]}
