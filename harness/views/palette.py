"""A colour for each contender, and a shade and shape for each of its modes and implementations."""

from collections.abc import Iterable, Sequence
from itertools import cycle

from harness.analysis.grouping import grouped
from harness.model.results import Cell, Results

# Okabe and Ito's colour-blind-safe set, with an olive and a grey for its yellow and black, which
# vanish on a light or a dark page.
COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#999933", "#888888"]
_SHADES = [0, 0.45, -0.35, 0.25, -0.18, 0.6]  # the share of the way to white, or to black
SHAPES = [
    "circle",
    "square",
    "diamond",
    *(f"triangle-{side}" for side in ("up", "down", "right", "left")),
]


class Palette(dict[str, str]):
    """Colours, by a contender's label or a cell's `way`. They are the same in every view."""

    def __init__(self) -> None:
        self.places: dict[str, int] = {}

    def shape(self, key: str) -> str:
        return SHAPES[self.places[key] % len(SHAPES)]

    def markers(self, cells: Iterable[Cell]) -> list[tuple[str, int]]:
        """A colour and a shape for each series of a chart. Those of one way differ in shape."""
        ways = [way(cell) for cell in cells]
        return [(self[key], self.places[key] + ways[:n].count(key)) for n, key in enumerate(ways)]


def way(cell: Cell) -> str:
    return f"{cell.contender}/{cell.mode}/{cell.implementation or ''}"


def palette(runs: Sequence[Results]) -> Palette:
    cells = grouped((cell for run in runs for cell in run.cells), lambda cell: cell.contender)
    labels = [each.label for run in runs for each in run.contenders if not each.problem]
    labels += [*cells, *(pitfall.contender for run in runs for pitfall in run.ways)]
    found, place = Palette(), 0
    for label, colour in zip(dict.fromkeys(labels), cycle(COLOURS)):
        found[label], found.places[label] = colour, place
        # Those with a time come first, and so get the shades that are furthest apart.
        own = sorted(cells.get(label, []), key=lambda cell: cell.status != "ok")
        for key, shade in zip(dict.fromkeys(map(way, own)) or [label], cycle(_SHADES)):
            found[key], found.places[key] = _shaded(colour, shade), place
            place += 1
    return found


def _shaded(colour: str, shade: float) -> str:
    goal = 255 if shade > 0 else 0
    parts = bytes.fromhex(colour[1:])
    return f"#{bytes(round(part + (goal - part) * abs(shade)) for part in parts).hex()}"
