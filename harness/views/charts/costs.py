"""The charts of what a computation costs: the time of each phase, peak memory, and accuracy.

A *cell* is one implementation run on one *case*, which is a workload at one shape. A `Spec` is a
dictionary for plotly.js, and a `Gallery` holds named sets of charts, of which the page shows one at
a time.
"""

from dataclasses import dataclass

from harness.analysis.grouping import grouped, reportable_cells, timed
from harness.analysis.naming import Namer, namer
from harness.model.results import Cell, Results, seconds
from harness.model.units import duration, size
from harness.views.charts import plot
from harness.views.charts.plot import Gallery, Point, Spec
from harness.views.palette import Palette, colour_key

_MEMORY_AXIS_HEADROOM = 1.25  # times the longest bar, to leave room for the label at its end


@dataclass(frozen=True)
class _MemoryBar:
    """One cell's peak memory, on the host or on its device."""

    label: str
    peak_bytes: int
    colour: str


def phases_and_memory(results: Results, colours: Palette) -> Gallery:
    """Chart the time of each phase, from import to download, and the peak memory, for each case."""
    cell_name = namer(reportable_cells(results))
    cells_with_phases = [cell for cell in timed(results.cells) if cell.phases]
    sets = {}
    for case, cells in grouped(cells_with_phases, lambda cell: cell.case).items():
        charts = [
            _phases_chart(cells, cell_name, colours),
            _memory_chart(cells, cell_name, colours),
        ]
        sets[case] = [chart for chart in charts if chart["data"]]
    note = ""
    if any(cell.phases and not cell.phases.import_alone for cell in results.cells):
        note = "Imports ran side by side, which slows them."
    return Gallery("By case", note, sets)


def _seconds_by_phase(cell: Cell) -> dict[str, float]:
    """Return the time of each phase, by the label of its row. The cell must have phases."""
    assert cell.phases
    return {
        "import": cell.phases.import_s,
        "start-up": cell.phases.startup_s,
        "first call": cell.phases.first_call_s,
        "upload": cell.phases.upload_s,
        "compute": seconds(cell),
        "download": cell.phases.download_s,
        "end to end": cell.phases.end_to_end_s,
    }


def _phases_chart(cells: list[Cell], cell_name: Namer, colours: Palette) -> Spec:
    """Return a chart with a row for each phase, and in each row a dot for each cell."""
    markers = colours.markers(cells)
    traces = []
    all_times_s = []
    for index, cell in enumerate(cells):
        # Each cell's dots are shifted a little within the rows, so that they do not overlap.
        offset = plot.dodge_offset(index, len(cells))
        points = []
        for row, (phase, time_s) in enumerate(_seconds_by_phase(cell).items()):
            if time_s > 0:  # a log scale has no zero
                points.append(Point(time_s, row + offset, f"{phase}: {duration(time_s)}"))
                all_times_s.append(time_s)
        traces.append(plot.trace(cell_name(cell), markers[index], points))

    phase_names = list(_seconds_by_phase(cells[0]))
    x_axis = plot.log_axis(all_times_s, duration)
    y_axis = plot.rows_axis(phase_names)
    stripes = plot.stripes(len(phase_names))
    return plot.chart("Time of each phase", traces, x_axis, y_axis, shapes=stripes)


def _memory_chart(cells: list[Cell], cell_name: Namer, colours: Palette) -> Spec:
    """Return a bar chart of the cells' peak memory. It has no data if no peak is above zero."""
    # Training is judged by the whole process's memory, so the chart must show the same figure.
    is_training = any(cell.process_bytes for cell in cells)
    bars = []
    for cell in cells:
        name = cell_name(cell)
        colour = colours[colour_key(cell)]
        host_bytes = cell.process_bytes if is_training else cell.host_peak_bytes
        if host_bytes is not None:
            bars.append(_MemoryBar(name, host_bytes, colour))
        if cell.device_peak_bytes is not None:
            bars.append(_MemoryBar(f"{name} (device)", cell.device_peak_bytes, colour))

    trace = {
        "type": "bar",
        "orientation": "h",
        "x": [bar.peak_bytes for bar in bars],
        "y": list(range(len(bars))),
        "text": [size(bar.peak_bytes) for bar in bars],
        "textposition": "outside",
        "hoverinfo": "text",
        "width": 0.5,
        "marker": {"color": [bar.colour for bar in bars]},
    }
    largest_bytes = max((bar.peak_bytes for bar in bars), default=0)
    traces = [trace] if largest_bytes else []
    x_axis = {"visible": False, "range": [0, _MEMORY_AXIS_HEADROOM * largest_bytes]}
    y_axis = plot.rows_axis([bar.label for bar in bars])
    title = "Peak memory of the whole process" if is_training else "Peak memory of one call"
    return plot.chart(title, traces, x_axis, y_axis)


def error_by_time(results: Results, colours: Palette) -> Gallery:
    """Chart each cell's error against its time, for each case with errors in two or more dtypes."""
    # The name leaves the dtype out, so that cells which differ only in dtype form one series.
    series_name = namer(reportable_cells(results), dtype=False)
    sets = {}
    for case, cells in grouped(timed(results.cells), lambda cell: cell.case).items():
        inexact_cells = [cell for cell in cells if _error(cell)]
        if len({cell.dtype for cell in inexact_cells}) > 1:
            sets[case] = [_error_chart(inexact_cells, series_name, colours)]
    note = (
        "Down and to the left is better. The error leaves out the rounding of the inputs to each "
        "dtype, and an output with none has no place on this scale."
    )
    return Gallery("Speed against accuracy", note, sets)


def _error(cell: Cell) -> float:
    """Return the output's largest difference from the reference, or 0 if none was measured."""
    if cell.agreement is None or cell.agreement.error is None:
        return 0.0
    return cell.agreement.error


def _error_chart(cells: list[Cell], series_name: Namer, colours: Palette) -> Spec:
    """Return a scatter chart in which each series has a labelled point for each dtype."""
    cells_by_series = grouped(cells, series_name)
    markers = colours.markers(series_cells[0] for series_cells in cells_by_series.values())
    traces = []
    for index, (name, series_cells) in enumerate(cells_by_series.items()):
        points = []
        for cell in series_cells:
            tooltip = f"{cell.dtype}: {duration(seconds(cell))}, {_error(cell):.2g}"
            points.append(Point(seconds(cell), _error(cell), tooltip))
        trace = plot.trace(name, markers[index], points, mode="markers+text")
        trace["text"] = [plot.escape(cell.dtype) for cell in series_cells]
        # Labels go above and below the points by turns, so that fewer of them collide.
        trace["textposition"] = "top center" if index % 2 == 0 else "bottom center"
        trace["cliponaxis"] = False
        traces.append(trace)
    x_axis = plot.log_axis(map(seconds, cells), duration, "time of one call")
    y_axis = plot.log_axis(map(_error, cells), "{:.2g}".format)
    return plot.chart("Largest error", traces, x_axis, y_axis)
