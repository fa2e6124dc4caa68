"""The charts of what `--explain` found: the costly lines, and the roofline."""

from harness.analysis.causes import Explained, explained, shares_of_time, with_same_answer
from harness.analysis.grouping import grouped
from harness.model.explanation import Cost, Limit
from harness.model.results import Results, seconds
from harness.model.units import figure
from harness.views.charts import plot
from harness.views.charts.plot import Gallery, Point, Spec
from harness.views.palette import Marker, Palette

_LONGEST_LABEL = 44
_BAR_SHARE = 0.11  # of the chart's height
_ROOF_MARKER = Marker("#888", "circle")


def profiles(results: Results, colours: Palette) -> Gallery:
    """Chart where the time goes, by line, operation and kind of cost, once for each answer."""
    sets = {}
    for item, *_ in with_same_answer(results):
        (marker,) = colours.markers([item.cell])
        shares_by_title = {
            "By line": _labelled(item.explanation.lines),
            "By operation": _labelled(item.explanation.operations),
            "By kind of cost": shares_of_time(item.explanation),
        }
        sets[f"{item.name} at {item.cell.case}"] = [
            _bars(title, shares, marker.colour)
            for title, shares in shares_by_title.items()
            if shares
        ]
    return Gallery("Where a call's time goes", "", sets)


def _labelled(costs: list[Cost]) -> dict[str, float]:
    shares = {}
    for cost in costs:
        label = f"{cost.name.rpartition(':')[2]}: {cost.text}" if cost.text else cost.name
        shares[label if len(label) <= _LONGEST_LABEL else f"{label[:_LONGEST_LABEL]}…"] = cost.share
    return shares


def _bars(title: str, shares: dict[str, float], colour: str) -> Spec:
    bars = {
        "type": "bar",
        "orientation": "h",
        "x": list(shares.values()),
        "y": list(range(len(shares))),
        "hovertext": [plot.escape(f"{label}: {share:.0%}") for label, share in shares.items()],
        "hoverinfo": "text",
        "width": min(_BAR_SHARE * len(shares), 0.7),  # in rows, of which each is as tall as fits
        "marker": {"color": colour},
    }
    x_axis = {"range": [0, 1], "tickformat": ".0%", "title": plot.axis_title("share of the time")}
    return plot.chart(title, [bars], x_axis, plot.rows_axis(list(shares)))


def roofline(results: Results, colours: Palette) -> Gallery:
    """Chart the explained cells whose operations are counted, under the machine's two limits."""
    counted = [item for item in explained(results) if _limit(item)]
    sets = {}
    for dtype, items in grouped(counted, lambda item: item.cell.dtype).items():
        sets[dtype] = [_roofline_chart(items, colours)]
    note = (
        "The line is the most that this CPU was measured to do. Memory limits a case under its "
        "slope, and arithmetic one under its flat part. The further below, the more is lost."
    )
    return Gallery("Roofline", note, sets)


def _limit(item: Explained) -> Limit | None:
    """Return the cell's limit, if that has both of the counts that place it in the chart."""
    limit = item.explanation.limit
    return limit if limit and limit.operations and limit.bytes else None


def _point(item: Explained) -> Point:
    limit = _limit(item)
    assert limit and limit.operations
    gflops = limit.operations / seconds(item.cell) / 1e9
    tooltip = f"{item.cell.case}: {figure(gflops)} GFLOP/s"
    return Point(limit.operations / limit.bytes, gflops, tooltip)


def _roofline_chart(items: list[Explained], colours: Palette) -> Spec:
    by_name = grouped(items, lambda item: item.name)
    markers = colours.markers(same_name[0].cell for same_name in by_name.values())
    traces = []
    for (name, same_name), marker in zip(by_name.items(), markers, strict=True):
        traces.append(plot.trace(name, marker, [_point(item) for item in same_name]))

    limit, points = _limit(items[0]), [_point(item) for item in items]
    assert limit
    ridge = limit.peak_flops / limit.peak_bytes_s  # the intensity at which the two limits meet
    intensities = [ridge, *(point.x for point in points)]
    roof_x = [min(intensities) / 4, ridge, max(intensities) * 2]
    roof_y = [min(x * limit.peak_bytes_s, limit.peak_flops) / 1e9 for x in roof_x]
    corners = [Point(x, y, f"{figure(y)} GFLOP/s") for x, y in zip(roof_x, roof_y, strict=True)]
    roof = plot.trace("the machine's limit", _ROOF_MARKER, corners, mode="lines")
    x_axis = plot.log_axis(roof_x, figure, "operations for each byte of operands and result")
    y_axis = plot.log_axis([*roof_y, *(point.y for point in points)], figure, "GFLOP/s")
    return plot.chart("Speed against the machine's limit", [*traces, roof], x_axis, y_axis)
