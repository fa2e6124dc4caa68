"""The GPU's speed-up against size, and the pitfalls ladder."""

from harness.analysis.crossover import COUNTINGS, crossovers
from harness.analysis.grouping import present, seconds
from harness.analysis.ladder import ladders, projection, way_owner
from harness.analysis.naming import namer, series_name, shape_name
from harness.analysis.wording import times
from harness.results import Results
from harness.units import duration
from harness.views.charts import plot
from harness.views.charts.plot import Gallery, Point
from harness.views.charts.speed import sizes
from harness.views.palette import Palette
from harness.views.tables.pitfalls import projected


def crossover(results: Results, colours: Palette) -> Gallery:
    name = namer(present(results))
    sets = {}
    for each in crossovers(results):
        first = each.duels[0].gpu
        along, data = sizes([duel.gpu for duel in each.duels]), []
        for index, counting in enumerate(COUNTINGS):
            points = [
                Point(along.places[duel.gpu.case], gain, f"{shape_name(duel.gpu)}: {times(gain)}")
                for duel in each.duels
                if (gain := duel.speed_up(counting))
            ]
            colour, mode = colours[first.contender], "lines+markers"
            data.append(plot.trace(counting, colour, points, mode=mode, symbol=index, dash=index))
        gains = plot.log_axis([1, *(y for line in data for y in line["y"])], times)
        chart = plot.chart("Speed-up", data, along.axis, gains, shapes=plot.line_at_one())
        sets[f"{series_name(first)}, {name(first)}"] = [chart]
    return Gallery("The GPU's speed-up over the CPU", "Above the dotted line, the GPU leads.", sets)


def ladder(results: Results, colours: Palette) -> Gallery:
    sets = {}
    for each in ladders(results):
        name = namer(each.vectorised)
        rungs = [
            (
                f"{way.name}, {way_owner(way)}",
                way.contender,
                time_s,
                projected(way, time_s),
                "circle-open",
            )
            for way in each.ways
            if (time_s := projection(way))
        ] + [
            (f"vectorised, {name(c)}", c.contender, seconds(c), duration(seconds(c)), "circle")
            for c in each.vectorised
        ]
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
