"""Each cell's time over one machine's runs."""

from harness.analysis.grouping import grouped
from harness.analysis.history import History
from harness.analysis.naming import namer
from harness.analysis.wording import listed, times
from harness.model.results import seconds
from harness.model.units import duration
from harness.views.charts import plot
from harness.views.charts.plot import Gallery, Point
from harness.views.palette import Palette


def over_time(found: History, colours: Palette) -> Gallery:
    lines = [line for line in found.lines.values() if line[1:]]
    name, sets = namer(line[0].cell for line in lines), {}
    stroke = {"color": "#888", "width": 1, "dash": "dash"}
    marks = [
        {
            "type": "line",
            "yref": "paper",
            "y0": 0,
            "y1": 1,
            "x0": n - 0.5,
            "x1": n - 0.5,
            "line": stroke,
        }
        for n in found.changes
    ]
    for case, own in grouped(lines, lambda line: line[0].cell.case).items():
        data = []
        for line, (colour, shape) in zip(
            own, colours.markers(each[0].cell for each in own), strict=True
        ):
            points = [
                Point(
                    p.run,
                    p.level,
                    f"{found.names[p.run]}: {times(p.level)}, {duration(seconds(p.cell))}",
                )
                for p in line
            ]
            label = name(line[0].cell)
            data.append(plot.trace(label, colour, points, mode="lines+markers", symbol=shape))
        runs = plot.named_axis(found.names)
        levels = plot.log_axis((point.level for line in own for point in line), times)
        sets[case] = [plot.chart("Time over the first run's", data, runs, levels, shapes=marks)]
    note = (
        "Up is slower. Each time is taken relative to the contenders that had not changed, which "
        "removes the machine's drift. A dashed line marks a change of versions or code."
    )
    if runs_named := listed(found.unwitnessed, 3):
        note += f" In {runs_named}, some had none to go by, so the drift of that step stays in."
    return Gallery("Each cell over time", note, sets)
