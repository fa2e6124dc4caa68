"""The parts that every chart is built from: axes, series, background shapes and galleries.

The dictionaries' keys are those of plotly.js, which calls one series of points a *trace*.
"""

import html
import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from harness.model.units import duration
from harness.views.palette import Marker
from harness.views.table import Formatter

Spec = dict[str, Any]
"""A chart, or a part of one, in the form that plotly.js takes."""

_DASHES = ["solid", "6px,3px", "2px,3px", "8px,3px,2px,3px", "12px,4px"]
_GUIDE_COLOUR = "#888"

# Lengths on a log axis are in decades: 1 is a factor of ten.
_LOG_MARGIN_SHARE = 0.06  # of the data's span, added at each end
_MIN_LOG_SPAN = 0.35  # an axis is at least this long, however close its values are
_MAX_SPAN_FOR_SIX_TICKS_A_DECADE = 0.9
_MAX_SPAN_FOR_THREE_TICKS_A_DECADE = 2.4
_MAX_SPAN_FOR_ONE_TICK_A_DECADE = 7

# Lengths on an axis of names are in steps: 1 is the distance from one name to the next.
# To *dodge* is to shift the series apart, so that their markers at one name do not overlap.
_MAX_DODGE_STEP = 0.12  # between one series and the next
_MAX_DODGE_WIDTH = 0.6  # for all the series together

_DAY_S, _HOUR_S, _MINUTE_S = 86400, 3600, 60


@dataclass(frozen=True)
class Gallery:
    """Several sets of charts under one title, of which the page shows one set at a time."""

    title: str
    note: str
    """Text that tells the reader how to read the charts, or "" for none."""
    sets: dict[str, list[Spec]]
    """Each set's charts, by the name that the reader picks it by. It is empty if there are none."""


@dataclass(frozen=True)
class Point:
    """One point of a trace."""

    x: float
    y: float
    tooltip: str
    interval: tuple[float, float] | None = None
    """The low and high ends of the error bar around `y`, or None for no bar."""
    hollow: bool = False
    """Whether the point is drawn hollow, to show that it is less sure than the others."""


def escape(text: str) -> str:
    """Escape the tags, entities and %{...} templates that Plotly reads in any text it draws."""
    zero_width_space = "\u200b"
    return html.escape(text, quote=False).replace("%{", "%" + zero_width_space + "{")


def chart(title: str, traces: list[Spec], x_axis: Spec, y_axis: Spec, **layout: object) -> Spec:
    """Return a whole chart. Any other keywords go into its Plotly layout."""
    return {"title": title, "data": traces, "layout": {"xaxis": x_axis, "yaxis": y_axis, **layout}}


def trace(
    name: str,
    marker: Marker,
    points: Sequence[Point],
    *,
    mode: str = "markers",
    dash_index: int = 0,
) -> Spec:
    """Return one series of a scatter or line chart.

    `mode` is Plotly's, such as "lines+markers". `dash_index` picks the line's dashes: 0 is solid.
    """
    dash = _DASHES[dash_index % len(_DASHES)]
    spec: Spec = {
        "name": escape(name),
        "mode": mode,
        "x": [point.x for point in points],
        "y": [point.y for point in points],
        "hovertext": [escape(f"{name}, {point.tooltip}") for point in points],
        "hoverinfo": "text",
        "marker": {"color": marker.colour, "size": 8, "symbol": marker.shape},
        "line": {"color": marker.colour, "width": 1.75, "dash": dash},
    }
    if any(point.hollow for point in points):
        # Plotly takes either one symbol for the whole trace, or a list with one for each point.
        hollow_shape = f"{marker.shape}-open"
        spec["marker"]["symbol"] = [hollow_shape if p.hollow else marker.shape for p in points]
    if any(point.interval for point in points):
        spec["error_y"] = _error_bars(points, marker.colour)
    return spec


def _error_bars(points: Sequence[Point], colour: str) -> Spec:
    """Return a trace's "error_y". Plotly takes the bars' lengths, and not their ends."""
    lengths_above = []
    lengths_below = []
    for point in points:
        low, high = point.interval or (point.y, point.y)
        lengths_above.append(high - point.y)
        lengths_below.append(point.y - low)
    return {
        "array": lengths_above,
        "arrayminus": lengths_below,
        "color": colour,
        "thickness": 1.25,
        "width": 3,
    }


def axis_title(text: str) -> Spec:
    """Return the value of an axis's "title" key."""
    return {"text": text, "font": {"size": 12}}


def log_axis(values: Iterable[float], formatter: Formatter, title: str = "") -> Spec:
    """Return a log axis that spans the positive values, with ticks at round numbers.

    `formatter` writes the ticks' labels, so each can be in the unit that suits it.
    """
    low, high = _log_range(values)
    ticks = _log_ticks(low, high)
    if formatter is duration:
        # A round number of seconds is not a round number of minutes, hours or days.
        ticks = [_round_long_time(tick) for tick in ticks]
    return {
        "type": "log",
        "range": [low, high],
        "tickvals": ticks,
        "ticktext": [_strip_trailing_zeros(formatter(tick)) for tick in ticks],
        "title": axis_title(title),
    }


def _log_range(values: Iterable[float]) -> tuple[float, float]:
    """Return the base-10 logarithms of an axis's two ends, with a margin around the values."""
    positive = [value for value in values if value > 0] or [1.0]
    low = math.log10(min(positive))
    high = math.log10(max(positive))
    span = high - low
    margin = max(_LOG_MARGIN_SHARE * span, (_MIN_LOG_SPAN - span) / 2)
    return low - margin, high + margin


def _log_ticks(low: float, high: float) -> list[float]:
    """Return round values that cover 10**low to 10**high, more sparsely for a wider span."""
    span = high - low
    multiples: list[float]
    if span <= _MAX_SPAN_FOR_SIX_TICKS_A_DECADE:
        multiples = [1, 1.5, 2, 3, 5, 7]
    elif span <= _MAX_SPAN_FOR_THREE_TICKS_A_DECADE:
        multiples = [1, 2, 5]
    else:
        multiples = [1]
    decade_step = math.ceil(span / _MAX_SPAN_FOR_ONE_TICK_A_DECADE)
    ticks = []
    for power in range(math.floor(low), math.ceil(high) + 1, decade_step):
        ticks += [multiple * 10.0**power for multiple in multiples]
    return ticks


def _round_long_time(time_s: float) -> float:
    """Round a time of two minutes or more to one digit in its unit: 1,000 s becomes 20 min.

    The result is in seconds too.
    """
    for unit_s in (_DAY_S, _HOUR_S, _MINUTE_S):
        if time_s >= 2 * unit_s:
            return unit_s * float(f"{time_s / unit_s:.1g}")
    return time_s


def _strip_trailing_zeros(label: str) -> str:
    """Drop the zeros at the end of a decimal fraction: "1.00 ms" becomes "1 ms"."""
    return re.sub(r"(\.\d*?)0+(?!\d)", lambda match: match[1].rstrip("."), label)


def named_axis(names: Sequence[str]) -> Spec:
    """Return an axis with the names at positions 0, 1, 2 and so on.

    The "names" key is not Plotly's. charts.js, the report's script, reads it, and labels as many
    positions as it has room for.
    """
    return {
        "range": [-0.5, len(names) - 0.5],
        "names": [escape(name) for name in names],
        "showgrid": False,
        "title": axis_title(""),
    }


def rows_axis(names: Sequence[str]) -> Spec:
    """Return a vertical axis with a row for each name, from the top down.

    charts.js makes the chart tall enough to label every row.
    """
    return named_axis(names) | {"range": [len(names) - 0.5, -0.5]}


def dodge_offset(index: int, count: int) -> float:
    """Return how far to shift series `index` of `count` along an axis of names.

    The shifts are centred on zero, and keep the markers at one name from covering each other.
    """
    step = min(_MAX_DODGE_STEP, _MAX_DODGE_WIDTH / count)
    return (index - (count - 1) / 2) * step


def stripes(row_count: int) -> list[Spec]:
    """Return a grey band to go behind every second row of a `rows_axis`."""
    band = {
        "type": "rect",
        "xref": "paper",
        "x0": 0,
        "x1": 1,
        "layer": "below",
        "fillcolor": "rgba(136,136,136,0.1)",
        "line": {"width": 0},
    }
    return [{**band, "y0": row - 0.5, "y1": row + 0.5} for row in range(0, row_count, 2)]


def horizontal_line(y: float = 1) -> Spec:
    """Return a dotted line across the chart, by default where a ratio means "no difference"."""
    style = {"color": _GUIDE_COLOUR, "width": 1, "dash": "dot"}
    return {"type": "line", "xref": "paper", "x0": 0, "x1": 1, "y0": y, "y1": y, "line": style}


def vertical_line(x: float) -> Spec:
    """Return a dashed line from the bottom of the chart to its top, at `x`."""
    style = {"color": _GUIDE_COLOUR, "width": 1, "dash": "dash"}
    return {"type": "line", "yref": "paper", "y0": 0, "y1": 1, "x0": x, "x1": x, "line": style}
