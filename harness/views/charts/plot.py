"""What every chart is built from: axes, series and galleries."""

import html
import math
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from harness.model.units import duration
from harness.views.palette import SHAPES

Spec = dict[str, Any]

_DASHES = ["solid", "6px,3px", "2px,3px", "8px,3px,2px,3px", "12px,4px"]


@dataclass(frozen=True)
class Gallery:
    """Sets of charts under their names, shown one set at a time."""

    title: str
    note: str
    sets: dict[str, list[Spec]]


@dataclass(frozen=True)
class Point:
    x: float
    y: float
    text: str
    interval: tuple[float, float] | None = None


def plain(text: str) -> str:
    """Plotly reads tags, entities and %{...} in any text that it draws."""
    return html.escape(text, quote=False).replace("%{", "%\u200b{")


def chart(title: str, data: list[Spec], x: Spec, y: Spec, **layout: object) -> Spec:
    return {"title": title, "data": data, "layout": {"xaxis": x, "yaxis": y, **layout}}


def trace(
    name: str,
    colour: str,
    points: Sequence[Point],
    *,
    mode: str = "markers",
    symbol: int = 0,
    dash: int = 0,
) -> Spec:
    spec: Spec = {
        "name": plain(name),
        "mode": mode,
        "x": [point.x for point in points],
        "y": [point.y for point in points],
        "hovertext": [plain(f"{name}, {point.text}") for point in points],
        "hoverinfo": "text",
        "marker": {"color": colour, "size": 8, "symbol": SHAPES[symbol % len(SHAPES)]},
        "line": {"color": colour, "width": 1.75, "dash": _DASHES[dash % len(_DASHES)]},
    }
    if any(point.interval for point in points):
        ends = [(point.y, *(point.interval or (point.y, point.y))) for point in points]
        spec["error_y"] = {
            "array": [high - y for y, _, high in ends],
            "arrayminus": [y - low for y, low, _ in ends],
            "color": colour,
            "thickness": 1.25,
            "width": 3,
        }
    return spec


def log_axis(values: Iterable[float], written: Callable[[float], str], title: str = "") -> Spec:
    """Ticks at round values, each in the unit that suits it."""
    shown = [value for value in values if value > 0] or [1.0]
    low, high = math.log10(min(shown)), math.log10(max(shown))
    margin = max(0.06 * (high - low), (0.35 - (high - low)) / 2)
    low, high = low - margin, high + margin
    span = high - low
    steps = [1] if span > 2.4 else [1, 2, 5] if span > 0.9 else [1, 1.5, 2, 3, 5, 7]
    powers = range(math.floor(low), math.ceil(high) + 1, math.ceil(span / 7))
    ticks = [step * 10.0**power for power in powers for step in steps]
    if written is duration:
        ticks = [_round_time(tick) for tick in ticks]
    return {
        "type": "log",
        "range": [low, high],
        "tickvals": ticks,
        "ticktext": [_trimmed(written(tick)) for tick in ticks],
        "title": {"text": title, "font": {"size": 12}},
    }


def named_axis(names: Sequence[str], title: str = "") -> Spec:
    """Evenly spaced names, at 0, 1, 2... The page labels as many of them as it has room for."""
    return {
        "range": [-0.5, len(names) - 0.5],
        "names": [plain(name) for name in names],
        "showgrid": False,
        "title": {"text": title, "font": {"size": 12}},
    }


def rows_axis(names: Sequence[str]) -> Spec:
    """From the top down. The page makes the chart tall enough to label every row."""
    return named_axis(names) | {"range": [len(names) - 0.5, -0.5]}


def stripes(rows: int) -> list[Spec]:
    """A band behind every second row."""
    band = {"type": "rect", "xref": "paper", "x0": 0, "x1": 1, "layer": "below"}
    paint = {"fillcolor": "rgba(136,136,136,0.1)", "line": {"width": 0}}
    return [{**band, **paint, "y0": row - 0.5, "y1": row + 0.5} for row in range(0, rows, 2)]


def line_at_one() -> list[Spec]:
    line = {"color": "#888", "width": 1, "dash": "dot"}
    return [{"type": "line", "xref": "paper", "x0": 0, "x1": 1, "y0": 1, "y1": 1, "line": line}]


def dodged(index: int, count: int) -> float:
    """An offset that keeps the markers of several series at one name from covering each other."""
    return (index - (count - 1) / 2) * min(0.12, 0.6 / count)


def _round_time(seconds: float) -> float:
    """20 min, not 1,000 s."""
    unit = next((unit for unit in (86400, 3600, 60) if seconds >= 2 * unit), None)
    return unit * float(f"{seconds / unit:.1g}") if unit else seconds


def _trimmed(tick: str) -> str:
    """A round tick needs no trailing zeros: 1 ms, not 1.00 ms."""
    return re.sub(r"(\.\d*?)0+(?!\d)", lambda match: match[1].rstrip("."), tick)
