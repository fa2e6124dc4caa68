"""The charts of the GPU's speed-up over the CPU at each size.

A *cell* is one implementation run at one size on one device. A *counting* is a way of counting its
time: with the data already on the device, with the copies, or as a one-off script.
"""

from harness.analysis.crossover import COUNTINGS, Counting, Crossover, curves
from harness.analysis.grouping import reportable_cells
from harness.analysis.naming import namer, series_name, shape_name
from harness.analysis.wording import times
from harness.model.results import Results
from harness.views.charts import plot
from harness.views.charts.plot import Gallery, Point, Spec
from harness.views.charts.size_axis import SizeAxis, size_axis
from harness.views.palette import Marker, Palette, nth_shape


def crossover(results: Results, colours: Palette) -> Gallery:
    """Chart each curve: a series of sizes at which a GPU cell is paired with a CPU cell."""
    cell_name = namer(reportable_cells(results))
    sets = {}
    any_projected = False
    for curve in curves(results):
        first_gpu_cell = curve.pairs[0].gpu
        set_name = f"{series_name(first_gpu_cell)}, {curve.name(cell_name)}"
        sets[set_name] = [_speed_up_chart(curve, colours[first_gpu_cell.contender])]
        if any(pair.projected for pair in curve.pairs):
            any_projected = True
    note = "Above the dotted line, the GPU leads."
    if any_projected:
        note += " Hollow dots rest on a projected time."
    return Gallery("The GPU's speed-up over the CPU", note, sets)


def _speed_up_chart(curve: Crossover, colour: str) -> Spec:
    """Return a chart with a line for each way of counting the time, such as "with copies"."""
    x_axis = size_axis([pair.gpu for pair in curve.pairs])
    traces = [_speed_up_trace(curve, counting, x_axis, colour) for counting in COUNTINGS]
    y_values = [1]  # the line at which the GPU and the CPU are level must be in view
    for trace in traces:
        y_values += trace["y"]
    y_axis = plot.log_axis(y_values, times)
    return plot.chart("Speed-up", traces, x_axis.spec, y_axis, shapes=[plot.horizontal_line()])


def _speed_up_trace(curve: Crossover, counting: Counting, x_axis: SizeAxis, colour: str) -> Spec:
    """Return the line for one way of counting.

    A point is hollow if one of its two times was projected from a smaller size, not measured.
    """
    # The lines share the contender's colour, so their shapes and dashes tell them apart.
    style_index = COUNTINGS.index(counting)
    marker = Marker(colour, nth_shape(style_index))
    points = []
    for pair in curve.pairs:
        speed_up = pair.speed_up(counting)
        if not speed_up:
            continue
        tooltip = f"{shape_name(pair.gpu)}: {times(speed_up)}"
        if pair.projected:
            tooltip += " projected"
        points.append(
            Point(x_axis.positions[pair.gpu.case], speed_up, tooltip, hollow=pair.projected)
        )
    return plot.trace(counting, marker, points, mode="lines+markers", dash_index=style_index)
