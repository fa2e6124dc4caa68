"""The charts of speed: time, GFLOP/s and speed-up by size, recall by time, and the raw samples.

A *cell* is one implementation run on one *case*, which is a workload at one shape. In a *round*,
each cell of a case is timed once. A case's *baseline* is the cell that the others are compared
with. A *contender* is a framework in one Python interpreter.
"""

from collections.abc import Callable
from dataclasses import dataclass

from harness.analysis import search
from harness.analysis.contests import Contest, baseline_name, contests
from harness.analysis.grouping import grouped, reportable_cells, timed
from harness.analysis.naming import Namer, distance, namer, size_name
from harness.analysis.wording import percent, times
from harness.model.key import same_but
from harness.model.results import Cell, Results, seconds
from harness.model.units import duration, figure
from harness.stats.estimates import MIN_ROUNDS, median_ratio
from harness.stats.verdicts import waited_for_a_core
from harness.views.charts import plot
from harness.views.charts.plot import Gallery, Point, Spec
from harness.views.charts.size_axis import size_axis
from harness.views.palette import Palette
from harness.views.table import Formatter

_MAX_ROUND_TICKS = 10  # about the most ticks on the axis of rounds
_MIN_RECALL_SPAN = 0.001  # the recall axis reaches at least this far below 100%
_PERCENT_FORMAT = ".2~%"  # in plotly.js, a percentage with two decimals, less any trailing zeros


@dataclass(frozen=True)
class _Estimate:
    """A measured value with the two ends of its interval."""

    value: float
    low: float
    high: float


@dataclass(frozen=True)
class _Quantity:
    """What a chart by size has on its vertical axis."""

    title: str
    estimate: Callable[[Cell], _Estimate | None]
    """A function that returns the quantity for a cell, or None if the cell has no such figure."""
    formatter: Formatter


def speed_by_size(results: Results, colours: Palette) -> Gallery:
    """Chart time, GFLOP/s and speed-up across the cases, for each workload and dtype."""
    # A chart has one dtype, so its series' names leave that out.
    series_name = namer(reportable_cells(results), dtype=False)
    several_dtypes = len({cell.dtype for cell in results.cells}) > 1
    all_contests = contests(results)
    contest_of = {id(cell): contest for contest in all_contests for cell in contest.cells}
    timed_cells = timed(results.cells)

    sets = {}
    groups = grouped(timed_cells, lambda cell: (cell.workload, cell.dtype))
    for (workload, dtype), cells in groups.items():
        time = _Quantity("Time of one call", _time_of_call, duration)
        gflops = _Quantity("GFLOP/s", _gflops, figure)
        charts = [
            _chart_by_size(time, cells, series_name, colours),
            _chart_by_size(gflops, cells, series_name, colours),
        ]
        if any(contest_of[id(cell)].gap(cell) for cell in cells):
            title = f"Speed-up over {baseline_name(results, all_contests)}"
            speed_up = _Quantity(title, lambda cell: _speed_up(cell, contest_of[id(cell)]), times)
            speed_up_chart = _chart_by_size(speed_up, cells, series_name, colours)
            speed_up_chart["layout"]["shapes"] = [plot.horizontal_line()]
            charts.append(speed_up_chart)
        set_name = f"{workload} in {dtype}" if several_dtypes else workload
        sets[set_name] = [chart for chart in charts if chart["data"]]

    note = "Bars are 99% intervals of the median."
    if any(len(cell.samples_s) < MIN_ROUNDS for cell in timed_cells):
        note += f" Under {MIN_ROUNDS} rounds they are only the samples' range."
    if any(map(waited_for_a_core, timed_cells)):
        note += " Hollow points were timed on a busy machine, and decide nothing."
    return Gallery("Against size", note, sets)


def _chart_by_size(
    quantity: _Quantity, cells: list[Cell], series_name: Namer, colours: Palette
) -> Spec:
    """Chart one quantity across the cases. Cells with the same `series_name` form one series."""
    x_axis = size_axis(cells)
    mode = "lines+markers" if x_axis.continuous else "markers"
    cells_by_series = grouped(cells, series_name)
    markers = colours.markers(series_cells[0] for series_cells in cells_by_series.values())
    # A configuration is all that identifies a cell besides its case and contender, such as its
    # device and mode. Series with the same configuration have the same dashes.
    configuration = same_but("case", "contender")
    configurations = list(dict.fromkeys(configuration(cell) for cell in cells))

    traces = []
    interval_ends: list[float] = []
    for index, (name, series_cells) in enumerate(cells_by_series.items()):
        # On an axis of names, each series is shifted a little, so that markers do not overlap.
        offset = 0 if x_axis.continuous else plot.dodge_offset(index, len(cells_by_series))
        points = []
        for cell in sorted(series_cells, key=lambda cell: x_axis.positions[cell.case]):
            estimate = quantity.estimate(cell)
            if estimate is None:
                continue
            x = x_axis.positions[cell.case] + offset
            tooltip = _size_tooltip(cell, quantity.formatter(estimate.value))
            interval = estimate.low, estimate.high
            points.append(Point(x, estimate.value, tooltip, interval, waited_for_a_core(cell)))
            interval_ends += [estimate.low, estimate.high]
        if points:
            dash_index = configurations.index(configuration(series_cells[0]))
            trace = plot.trace(name, markers[index], points, mode=mode, dash_index=dash_index)
            traces.append(trace)
    y_axis = plot.log_axis(interval_ends, quantity.formatter)
    return plot.chart(quantity.title, traces, x_axis.spec, y_axis)


def _size_tooltip(cell: Cell, value_text: str) -> str:
    """Give the size and the value, and how far off the output is if an --accept rule judged it."""
    tooltip = f"{size_name(cell)}: {value_text}"
    if how_far_off := distance(cell):
        tooltip += f", {how_far_off}"
    return tooltip


def _time_of_call(cell: Cell) -> _Estimate:
    """Return the time of one call in seconds, with the interval of the samples' median."""
    time_s = seconds(cell)
    interval = median_ratio(cell.samples_s)  # this gives the median of any positive values
    # The time has the drift between rounds removed, so it may lie outside the raw interval.
    return _Estimate(time_s, min(interval.low, time_s), max(interval.high, time_s))


def _gflops(cell: Cell) -> _Estimate | None:
    """Return the rate in GFLOP/s, or None if the workload's operations are not counted."""
    if not cell.gflops:
        return None
    time = _time_of_call(cell)
    giga_operations = cell.gflops * time.value
    return _Estimate(cell.gflops, giga_operations / time.high, giga_operations / time.low)


def _speed_up(cell: Cell, contest: Contest) -> _Estimate | None:
    """Return the baseline's time over the cell's, or None if the two cannot be compared."""
    if cell is contest.baseline and not contest.busy:
        return _Estimate(1, 1, 1)
    gap = contest.gap(cell)
    return _Estimate(1 / gap.ratio, 1 / gap.high, 1 / gap.low) if gap else None


def samples(results: Results, colours: Palette) -> Gallery:
    """Chart every cell's samples, round by round, for each case."""
    cell_name = namer(reportable_cells(results))
    sets = {}
    for case, cells in grouped(timed(results.cells), lambda cell: cell.case).items():
        sets[case] = [_samples_chart(cells, cell_name, colours)]
    note = "Each round times every cell once, so a disturbance shows in all the lines together."
    return Gallery("Samples", note, sets)


def _samples_chart(cells: list[Cell], cell_name: Namer, colours: Palette) -> Spec:
    traces = []
    all_samples_s: list[float] = []
    for cell, marker in zip(cells, colours.markers(cells), strict=True):
        points = []
        for round_number, time_s in zip(cell.rounds, cell.samples_s, strict=True):
            points.append(Point(round_number, time_s, duration(time_s)))
        trace = plot.trace(cell_name(cell), marker, points, mode="lines+markers")
        trace["marker"]["size"] = 5
        trace["line"]["width"] = 1
        traces.append(trace)
        all_samples_s += cell.samples_s

    last_round = max(cell.rounds[-1] for cell in cells)
    x_axis = {"title": plot.axis_title("round"), "dtick": 1 + last_round // _MAX_ROUND_TICKS}
    return plot.chart("Time of one call", traces, x_axis, plot.log_axis(all_samples_s, duration))


def recall_by_time(results: Results, colours: Palette) -> Gallery:
    """Chart each search's recall (the share of true neighbours that it found) against its time.

    A case in which every recall is 100% gets no chart, unless the run had --min-recall.
    """
    cell_name = namer(reportable_cells(results))
    min_recall = results.settings.min_recall
    searches = [cell for cell in timed(results.cells) if search.recall(cell) is not None]
    sets = {}
    for case, cells in grouped(searches, lambda cell: cell.case).items():
        if min_recall or any(search.recall(cell) != 1 for cell in cells):
            sets[case] = [_recall_chart(cells, min_recall, cell_name, colours)]
    note = "Recall is the share of the true neighbours found. Up and to the left is better."
    if min_recall:
        note += f" The dotted line is the {percent(min_recall)} that you asked for."
    return Gallery("Recall against time", note, sets)


def _recall_chart(
    cells: list[Cell], min_recall: float | None, cell_name: Namer, colours: Palette
) -> Spec:
    recalls = [search.recall(cell) or 0.0 for cell in cells]
    traces = []
    for cell, recall, marker in zip(cells, recalls, colours.markers(cells), strict=True):
        tooltip = f"{duration(seconds(cell))}, {recall:.2%}"
        if cell.tuned:  # the setting chosen for an approximate search, such as "efSearch=32"
            tooltip = f"{cell.tuned}, {tooltip}"
        point = Point(seconds(cell), recall, tooltip, hollow=waited_for_a_core(cell))
        traces.append(plot.trace(cell_name(cell), marker, [point]))

    # The axis runs from the lowest recall found or allowed up to 1, and a tenth more at each end.
    lowest_recall = min(*recalls, min_recall or 1)
    span = max(1 - lowest_recall, _MIN_RECALL_SPAN)
    y_axis = {"range": [1 - 1.1 * span, 1 + 0.1 * span], "tickformat": _PERCENT_FORMAT}
    x_axis = plot.log_axis(map(seconds, cells), duration, "time of one call")
    target = [plot.horizontal_line(min_recall)] if min_recall else []
    return plot.chart("Recall", traces, x_axis, y_axis, shapes=target)
