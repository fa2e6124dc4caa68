"""The GPU's speed-up against size, and the pitfalls ladder."""

from harness.analysis.crossover import COUNTINGS, curves
from harness.analysis.grouping import present
from harness.analysis.ladder import ladders, projection
from harness.analysis.naming import namer, owner, series_name, shape_name
from harness.analysis.wording import times
from harness.model.results import Results, seconds
from harness.model.units import duration
from harness.views.charts import plot
from harness.views.charts.plot import Gallery, Point
from harness.views.charts.speed import sizes
from harness.views.palette import Palette, way
from harness.views.tables.pitfalls import projected


def crossover(results: Results, colours: Palette) -> Gallery:
    name = namer(present(results))
    sets = {}
    for each in curves(results):
        first = each.pairs[0].gpu
        along, data = sizes([pair.gpu for pair in each.pairs]), []
        for index, counting in enumerate(COUNTINGS):
            points, hollow = [], []
            for pair in each.pairs:
                if gain := pair.speed_up(counting):
                    text = f"{shape_name(pair.gpu)}: {times(gain)}" + " projected" * pair.projected
                    points.append(Point(along.places[pair.gpu.case], gain, text))
                    hollow.append(pair.projected)
            colour, mode = colours[first.contender], "lines+markers"
            line = plot.trace(counting, colour, points, mode=mode, symbol=index, dash=index)
            if any(hollow):
                shape = line["marker"]["symbol"]
                line["marker"]["symbol"] = [shape + "-open" * projected for projected in hollow]
            data.append(line)
        gains = plot.log_axis([1, *(y for line in data for y in line["y"])], times)
        chart = plot.chart("Speed-up", data, along.axis, gains, shapes=plot.line_at_one())
        sets[f"{series_name(first)}, {each.name(name)}"] = [chart]
    note = "Above the dotted line, the GPU leads."
    if any(pair.projected for each in curves(results) for pair in each.pairs):
        note += " Hollow dots rest on a projected time."
    return Gallery("The GPU's speed-up over the CPU", note, sets)


def ladder(results: Results, colours: Palette) -> Gallery:
    sets = {}
    for each in ladders(results):
        name = namer(each.vectorised)
        rungs = []
        for pitfall in each.pitfalls:
            if time_s := projection(pitfall):
                label = f"{pitfall.name}, {owner(pitfall)}"
                rungs.append(
                    (label, pitfall.contender, time_s, projected(pitfall, time_s), "circle-open")
                )
        for cell in each.vectorised:
            label, time_s = f"vectorised, {name(cell)}", seconds(cell)
            rungs.append((label, way(cell), time_s, duration(time_s), "circle"))
        if not rungs:
            continue
        labels, owners, times_s, texts, symbols = zip(*rungs, strict=True)
        middle = (min(times_s) * max(times_s)) ** 0.5
        dots = {
            "mode": "markers+text",
            "x": times_s,
            "y": list(range(len(rungs))),
            "text": texts,
            "textposition": [
                "middle left" if time_s > middle else "middle right" for time_s in times_s
            ],
            "hoverinfo": "text",
            "marker": {
                "color": [colours[owner] for owner in owners],
                "symbol": symbols,
                "size": 11,
                "line": {"width": [2 if symbol == "circle-open" else 0 for symbol in symbols]},
            },
        }
        x, y = plot.log_axis(times_s, duration), plot.rows_axis(labels)
        chart = plot.chart(
            "All pairs", [dots], x, y, height=60 + 28 * len(rungs), shapes=plot.stripes(len(rungs))
        )
        sets[f"{each.case} in {each.dtype}"] = [chart]
    return Gallery("From slowest to fastest", "Hollow dots are projected, not measured.", sets)
