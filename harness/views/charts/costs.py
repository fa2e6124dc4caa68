"""Each case's phases and memory, and its speed against its accuracy."""

from harness.analysis.grouping import grouped, present, timed
from harness.analysis.naming import Namer, namer
from harness.model.results import Cell, Results, seconds
from harness.model.units import duration, size
from harness.views.charts import plot
from harness.views.charts.plot import Gallery, Point, Spec
from harness.views.palette import Palette, way

_STEPS = ["import", "start-up", "first call", "upload", "compute", "download", "end to end"]


def phases(results: Results, colours: Palette) -> Gallery:
    name = namer(present(results))
    measured = (cell for cell in timed(results.cells) if cell.phases)
    sets = {}
    for case, cells in grouped(measured, lambda cell: cell.case).items():
        charts = [_steps(cells, name, colours), _memory(cells, name, colours)]
        sets[case] = [chart for chart in charts if chart["data"]]
    alone = all(cell.phases.import_alone for cell in results.cells if cell.phases)
    return Gallery("By case", "" if alone else "Imports ran side by side, which slows them.", sets)


def _steps(cells: list[Cell], name: Namer, colours: Palette) -> Spec:
    data, markers = [], colours.markers(cells)
    for index, cell in enumerate(cells):
        p = cell.phases
        assert p
        steps = [p.import_s, p.startup_s, p.first_call_s, p.upload_s, seconds(cell), p.download_s]
        points = [
            Point(time_s, row + plot.dodged(index, len(cells)), f"{step}: {duration(time_s)}")
            for row, (step, time_s) in enumerate(zip(_STEPS, [*steps, p.end_to_end_s], strict=True))
            if time_s > 0
        ]
        colour, shape = markers[index]
        data.append(plot.trace(name(cell), colour, points, symbol=shape))
    times_s = plot.log_axis((x for each in data for x in each["x"]), duration)
    rows, stripes = plot.rows_axis(_STEPS), plot.stripes(len(_STEPS))
    return plot.chart("Time of each phase", data, times_s, rows, shapes=stripes)


def _memory(cells: list[Cell], name: Namer, colours: Palette) -> Spec:
    bars = [
        (f"{name(cell)}{place}", peak, colours[way(cell)])
        for cell in cells
        for place, peak in (("", cell.host_peak_bytes), (" (device)", cell.device_peak_bytes))
        if peak is not None
    ]
    most = max((peak for _, peak, _ in bars), default=0)
    bar = {
        "type": "bar",
        "orientation": "h",
        "x": [peak for _, peak, _ in bars],
        "y": list(range(len(bars))),
        "text": [size(peak) for _, peak, _ in bars],
        "textposition": "outside",
        "hoverinfo": "text",
        "width": 0.5,
        "marker": {"color": [colour for _, _, colour in bars]},
    }
    rows = plot.rows_axis([label for label, _, _ in bars] or [""])
    amounts = {"visible": False, "range": [0, 1.25 * most]}
    return plot.chart("Peak memory", [bar] if most else [], amounts, rows)


def accuracy(results: Results, colours: Palette) -> Gallery:
    name = namer(present(results), dtype=False)
    sets = {}
    for case, cells in grouped(timed(results.cells), lambda cell: cell.case).items():
        errors = {c.id: c.agreement.error for c in cells if c.agreement and c.agreement.error}
        inexact = [cell for cell in cells if cell.id in errors]
        dtypes = list(dict.fromkeys(cell.dtype for cell in inexact))
        if len(dtypes) < 2:
            continue
        data, series = [], grouped(inexact, name)
        markers = colours.markers(own[0] for own in series.values())
        for index, (label, own) in enumerate(series.items()):
            texts = (f"{c.dtype}: {duration(seconds(c))}, {errors[c.id]:.2g}" for c in own)
            points = [Point(seconds(c), errors[c.id], t) for c, t in zip(own, texts, strict=True)]
            colour, shape = markers[index]
            spec = plot.trace(label, colour, points, mode="markers+text", symbol=shape)
            labels = [plot.plain(cell.dtype) for cell in own]
            place = "bottom center" if index % 2 else "top center"
            data.append(spec | {"text": labels, "textposition": place, "cliponaxis": False})
        x = plot.log_axis(map(seconds, inexact), duration, "time of one call")
        sets[case] = [
            plot.chart("Largest error", data, x, plot.log_axis(errors.values(), "{:.2g}".format))
        ]
    note = (
        "Down and to the left is better. The error leaves out the rounding of the inputs to each "
        "dtype, and an output with none has no place on this scale."
    )
    return Gallery("Speed against accuracy", note, sets)
