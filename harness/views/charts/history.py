"""The charts of each cell's time over one machine's runs.

A *line* is one cell's series of points, one for each run that timed it. A point's `level` is the
cell's time relative to its first run, with the changes in the machine's own speed removed.

A *cell* is one implementation run on one *case*, which is a workload at one shape. Those changes of
speed are called *drift*, and are measured on *controls*: other cells whose code did not change.
"""

from harness.analysis.grouping import grouped
from harness.analysis.history import History
from harness.analysis.history import Point as HistoryPoint
from harness.analysis.naming import Namer, case_namer, namer
from harness.analysis.wording import times
from harness.model.results import seconds
from harness.model.units import duration
from harness.views.charts import plot
from harness.views.charts.plot import Gallery, Point, Spec
from harness.views.palette import Palette


def cells_over_time(history: History, colours: Palette) -> Gallery:
    """Chart, for each case, the cells that were timed in at least two runs."""
    lines = [line for line in history.lines.values() if len(line) > 1]
    cell_name = namer(line[0].cell for line in lines)
    case_name = case_namer(line[0].cell for line in lines)
    sets = {}
    for case, case_lines in grouped(lines, lambda line: case_name(line[0].cell)).items():
        sets[case] = [_case_chart(case_lines, history, cell_name, colours)]

    note = (
        "Up is slower. To take out the machine's own drift, each line is measured against the "
        "others whose version and code stayed the same. So one can rise because another got "
        "faster. A dashed line marks a change of versions or code."
    )
    if history.runs_without_controls:
        note += " A hollow point had no such contender to go by, so the drift is still in it."
    return Gallery("Time over the runs", note, sets)


def _case_chart(
    lines: list[list[HistoryPoint]], history: History, cell_name: Namer, colours: Palette
) -> Spec:
    """Return a chart with the runs along its x axis, and the level of each line on its y axis."""
    markers = colours.markers(line[0].cell for line in lines)
    traces = []
    levels = []
    for line, marker in zip(lines, markers, strict=True):
        points = [_chart_point(point, history.names[point.run]) for point in line]
        traces.append(plot.trace(cell_name(line[0].cell), marker, points, mode="lines+markers"))
        levels += [point.level for point in line]

    # Each change of versions or code is marked just before the first run that had it.
    change_marks = [plot.vertical_line(run_index - 0.5) for run_index in history.changes]
    x_axis = plot.named_axis(history.names)
    y_axis = plot.log_axis(levels, times)
    return plot.chart(
        "Time compared with the first run", traces, x_axis, y_axis, shapes=change_marks
    )


def _chart_point(point: HistoryPoint, run_name: str) -> Point:
    tooltip = f"{run_name}: {times(point.level)}, {duration(seconds(point.cell))}"
    has_drift = point.shift is not None and not point.shift.controls
    if has_drift:
        tooltip += ", with the machine's drift"
    return Point(point.run, point.level, tooltip, hollow=has_drift)
