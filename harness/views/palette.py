"""The colours and marker shapes that tell contenders apart, the same in every chart and table.

A *contender* is a framework or a function that is compared, and a *cell* is one computation that it
ran in one way. Each contender has a colour. Each combination of mode (such as eager or compiled)
and implementation that it ran in has a shade of that colour and a marker shape.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import cycle

from harness.analysis.grouping import grouped
from harness.model.results import Cell, Results

# Okabe and Ito's colour-blind-safe set, with an olive and a grey for its yellow and black, which
# vanish on a light or a dark page.
COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#999933", "#888888"]
# How far each shade moves a colour towards white (above 0) or black (below 0), as a fraction.
_SHADES = [0, 0.45, -0.35, 0.25, -0.18, 0.6]
# The marker shapes as SVG paths, by Plotly's names for them, which the style sheet uses too.
OUTLINES = {
    "circle": "M-4 0a4 4 0 1 0 8 0a4 4 0 1 0-8 0",
    "square": "M-4-4H4V4H-4Z",
    "diamond": "M0-5 5 0 0 5-5 0Z",
    "triangle-up": "M0-5 5 3H-5Z",
    "triangle-down": "M0 5 5-3H-5Z",
    "triangle-right": "M5 0-3 5V-5Z",
    "triangle-left": "M-5 0 3 5V-5Z",
}
_SHAPES = list(OUTLINES)


@dataclass(frozen=True)
class Marker:
    """The look of the points of one series in a chart."""

    colour: str
    shape: str


class Palette(dict[str, str]):
    """Colours in the form #rrggbb. A key is a contender's label or a cell's `colour_key`."""

    def __init__(self) -> None:
        self._shape_indexes: dict[str, int] = {}

    def add(self, key: str, colour: str, shape_index: int) -> None:
        """Give a key its colour and its shape, which is `nth_shape(shape_index)`."""
        self[key] = colour
        self._shape_indexes[key] = shape_index

    def shape(self, key: str) -> str:
        """Return the name of the key's marker shape."""
        return nth_shape(self._shape_indexes[key])

    def markers(self, cells: Iterable[Cell]) -> list[Marker]:
        """Return a marker for each series of a chart, given one cell of each series.

        Cells that differ only in device, dtype or thread count have the same colour. So that they
        can be told apart, each one after the first takes the next shape.
        """
        uses: Counter[str] = Counter()
        markers = []
        for cell in cells:
            key = colour_key(cell)
            markers.append(Marker(self[key], nth_shape(self._shape_indexes[key] + uses[key])))
            uses[key] += 1
        return markers


def nth_shape(index: int) -> str:
    """Return the name of the marker shape at `index`, starting again when the shapes run out."""
    return _SHAPES[index % len(_SHAPES)]


def colour_key(cell: Cell) -> str:
    """Return the cell's key in a `Palette`, made of its contender, mode and implementation."""
    key = f"{cell.contender}/{cell.mode}/{cell.implementation or ''}"
    return f"{key}/{cell.dtype}" if cell.serving else key  # a model's dtypes share one chart


def palette(runs: Sequence[Results]) -> Palette:
    """Assign colours and shapes to all the contenders and cells of the runs."""
    cells: list[Cell] = []
    for run in runs:
        cells += run.cells
    cells_by_contender = grouped(cells, lambda cell: cell.contender)

    colours = Palette()
    shape_index = 0
    for label, colour in zip(_contender_labels(runs), cycle(COLOURS)):
        colours.add(label, colour, shape_index)
        keys = _colour_keys(cells_by_contender.get(label, []))
        for offset, (key, shade) in enumerate(zip(keys, cycle(_SHADES))):
            colours.add(key, _shaded(colour, shade), shape_index + offset)
        # A contender without cells, as in an audit, still uses up one shape.
        shape_index += max(len(keys), 1)
    return colours


def _contender_labels(runs: Sequence[Results]) -> list[str]:
    """Return the distinct labels of the contenders, starting with those that were able to run."""
    labels = []
    for run in runs:
        labels += [contender.label for contender in run.contenders if not contender.problem]
    for run in runs:
        labels += [cell.contender for cell in run.cells]
    for run in runs:  # `ways` are the deliberately slow loops that a run may also time
        labels += [pitfall.contender for pitfall in run.ways]
    return list(dict.fromkeys(labels))


def _colour_keys(cells: list[Cell]) -> list[str]:
    """Return the distinct keys of one contender's cells.

    The keys of timed cells come first, and so get the shades that are furthest apart.
    """
    timed_first = sorted(cells, key=lambda cell: cell.status != "ok")
    return list(dict.fromkeys(colour_key(cell) for cell in timed_first))


def _shaded(colour: str, shade: float) -> str:
    """Mix a #rrggbb colour with white if `shade` is positive, or with black if it is negative."""
    target = 255 if shade > 0 else 0
    channels = bytes.fromhex(colour.removeprefix("#"))
    mixed = [round(channel + (target - channel) * abs(shade)) for channel in channels]
    return f"#{bytes(mixed).hex()}"
