"""The picture at the top of the HTML report: each contender's speed relative to the baseline's.

A *contender* is a framework or a function that is compared, and the *baseline* is the first that
was timed. A *case* is one computation at one size, and a *cell* is one way in which it was run.

The picture has a row for each case, in the main dtype, and a dot in that row for each contender
other than the baseline. A dot's horizontal position is its *speed-up*, the baseline's time over the
contender's, on a log scale. So that dots do not cover each other, each contender keeps to its own
height within the rows.

This module computes the positions. The template draws them in plain HTML, so that the picture
prints, fits any width and needs no script.
"""

import math
from dataclasses import dataclass

from harness.analysis.contests import Contest, baseline_name, contests, gap_text
from harness.analysis.grouping import main_dtype, timed
from harness.analysis.naming import Names
from harness.model.results import Cell, Results, Versus
from harness.views.palette import Marker, Palette

_MAX_ROWS = 16  # about what a screen holds
_MIN_REACH = 1.3  # the axis reaches at least this factor on either side of "same"
# The factors that may get a tick on either side of "same", in order of preference.
_TICK_FACTORS = (1.1, 1.25, 1.5, 2, 3, 5, 10, 30, *(10**power for power in range(2, 13)))

# These are in percent of a row's width.
_AXIS_MARGIN = 5  # between each edge and the furthest that a dot can lie
_AXIS_WIDTH = 100 - 2 * _AXIS_MARGIN
_TICK_MARGIN = 3  # no tick is nearer than this to an edge
_MIN_TICK_SPACING = 13


@dataclass(frozen=True)
class Dot:
    """One contender's speed-up over the baseline, in one case and dtype."""

    left: float
    """The distance from the row's left edge, in percent of its width."""
    top: float
    """The distance from the row's top, in percent of its height."""
    marker: Marker
    sure: bool
    """Whether the contender is surely faster or surely slower. If not, the dot is hollow."""
    tooltip: str


@dataclass(frozen=True)
class Picture:
    """Everything that the template needs to draw the picture."""

    baseline: str
    """The baseline's name."""
    legend: dict[str, Marker]
    """Each contender's colour and shape, by its name."""
    ticks: dict[float, str]
    """Each tick's label, by its position in percent of the width. The first tick is "same"."""
    rows: dict[str, list[Dot]]
    """Each row's dots, by the row's label. A case that was timed on a busy machine has none."""


class _Axis:
    """A log scale that spans the given speed-ups."""

    def __init__(self, speed_ups: list[float]) -> None:
        self._log_low = math.log(min(*speed_ups, 1 / _MIN_REACH))
        self._log_span = math.log(max(*speed_ups, _MIN_REACH)) - self._log_low

    def position(self, speed_up: float) -> float:
        """Return where a speed-up lies, in percent of the row's width."""
        offset = _AXIS_WIDTH * (math.log(speed_up) - self._log_low) / self._log_span
        return round(_AXIS_MARGIN + offset, 1)

    def ticks(self) -> dict[float, str]:
        """Return labels by position: "same", and each round factor that there is room for."""
        labels = {self.position(1): "same"}
        for factor in _TICK_FACTORS:
            for speed_up in (factor**-1, factor):
                position = self.position(speed_up)
                in_view = _TICK_MARGIN <= position <= 100 - _TICK_MARGIN
                has_room = all(abs(position - other) > _MIN_TICK_SPACING for other in labels)
                if in_view and has_room:
                    labels[position] = f"{factor:,}×"
        return labels


def picture(results: Results, colours: Palette) -> Picture | None:
    """Lay out the picture, or return None if no contender can be compared with the baseline."""
    all_contests = contests(results)
    dtype = main_dtype(timed(results.cells))
    shown = [each for each in all_contests if each.cells[0].dtype == dtype and each.baseline]
    gaps = [_gaps(contest) for contest in shown]
    speed_ups = [1 / gap.ratio for by_side in gaps for gap in by_side.values()]
    if not speed_ups:
        return None

    cell_by_side: dict[str, Cell] = {}
    for contest in shown:
        for side, cell in contest.sides.items():
            cell_by_side.setdefault(side, cell)
    legend = dict(zip(cell_by_side, colours.markers(cell_by_side.values()), strict=True))
    heights = {side: 100 * lane / (len(legend) + 1) for lane, side in enumerate(legend, start=1)}
    axis, names = _Axis(speed_ups), Names.of(results)
    rows: dict[str, list[Dot]] = {}
    for contest, by_side in zip(shown, gaps, strict=True):
        first = contest.cells[0]
        # If a row for each case would make too many, all the cases of a workload share a row.
        label = names.place(first) if len(shown) <= _MAX_ROWS else f"{first.workload}, every case"
        if by_side or contest.busy:
            rows.setdefault(label, [])
        for side, gap in by_side.items():
            dot = Dot(
                left=axis.position(1 / gap.ratio),
                top=heights[side],
                marker=legend[side],
                sure=gap.verdict in ("faster", "slower"),
                tooltip=f"{side}, {names.place(first)}: {gap_text(gap)}",
            )
            rows[label].append(dot)
    rows = {label: _without_duplicates(dots) for label, dots in rows.items()}
    return Picture(baseline_name(results, all_contests), legend, axis.ticks(), rows)


def _gaps(contest: Contest) -> dict[str, Versus]:
    """Return each side's time over the baseline's, by its name. A busy machine gives none."""
    gaps = {side: contest.gap(cell) for side, cell in contest.sides.items()}
    return {side: gap for side, gap in gaps.items() if gap}


def _without_duplicates(dots: list[Dot]) -> list[Dot]:
    """Keep only the last of any dots that have the same position and look."""
    by_appearance = {(dot.left, dot.top, dot.sure): dot for dot in dots}
    return list(by_appearance.values())
