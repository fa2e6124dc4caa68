"""The picture at the top of the HTML report: each contender's speed relative to the baseline's.

A *contender* is a framework or a function that is compared, and the *baseline* is the first that
was timed. A *case* is one computation at one size, and a *cell* is one way in which it was run.

The picture has a row for each case and dtype, and a dot in that row for each contender other than
the baseline. A dot's horizontal position is its *speed-up*, the baseline's time over the
contender's, on a log scale. So that dots do not cover each other, each contender keeps to its own
height within the rows.

This module computes the positions. The template draws them in plain HTML, so that the picture
prints, fits any width and needs no script.
"""

import math
from dataclasses import dataclass
from itertools import cycle

from harness.analysis.baseline import Duel, records_of_rivals
from harness.analysis.grouping import grouped
from harness.analysis.wording import times
from harness.model.results import Results
from harness.views.palette import COLOURS, Palette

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
    colour: str
    sure: bool
    """Whether the contender is surely faster or surely slower. If not, the dot is hollow."""
    tooltip: str


@dataclass(frozen=True)
class Picture:
    """Everything that the template needs to draw the picture."""

    baseline: str
    """The baseline's name."""
    legend: dict[str, str]
    """Each contender's colour, by its name."""
    ticks: dict[float, str]
    """Each tick's label, by its position in percent of the width. The first tick is "same"."""
    rows: dict[str, list[Dot]]
    """Each row's dots, by the row's label."""


@dataclass(frozen=True)
class _Comparison:
    """One contender's result against the baseline, before it is given a row and a position."""

    name: str
    top: float
    """The contender's height within a row, as in `Dot.top`."""
    duel: Duel
    """The contender's and the baseline's fastest cells in one case and dtype."""

    @property
    def speed_up(self) -> float:
        return 1 / self.duel.gap.ratio  # `gap` is the contender's time over the baseline's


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
    baseline, contender_records = records_of_rivals(results)
    contenders = [record for record in contender_records if record.duels]
    if not contenders:
        return None

    comparisons = []
    for number, contender in enumerate(contenders, start=1):
        top = 100 * number / (len(contenders) + 1)
        comparisons += [_Comparison(contender.name, top, duel) for duel in contender.duels]

    names = [contender.name for contender in contenders]
    legend = _legend(names, colours, reserved=[baseline, results.contenders[0].label])
    axis = _Axis([comparison.speed_up for comparison in comparisons])
    rows = {}
    for label, in_row in _group_into_rows(comparisons, results).items():
        dots = [_dot(comparison, axis, legend[comparison.name]) for comparison in in_row]
        rows[label] = _without_duplicates(dots)
    return Picture(baseline, legend, axis.ticks(), rows)


def _legend(names: list[str], colours: Palette, reserved: list[str]) -> dict[str, str]:
    """Return a colour for each name: its own in the palette, or else a spare one.

    An implementation or an approximate search is compared under a name that the palette lacks. Its
    colour is, if possible, one that none of `names` and none of the `reserved` names has.
    """
    used = {colours.get(name) for name in [*reserved, *names]}
    unused = [colour for colour in COLOURS if colour not in used]
    spare_colours = cycle(unused or COLOURS)
    return {name: colours.get(name) or next(spare_colours) for name in names}


def _group_into_rows(
    comparisons: list[_Comparison], results: Results
) -> dict[str, list[_Comparison]]:
    """Group the comparisons by the label of their row, in the order in which the cases ran.

    If a row for each case and dtype would make too many, all the cases of a workload share a row.
    """
    case_order = {case: index for index, case in enumerate(results.by_case())}
    ordered = sorted(comparisons, key=lambda comparison: case_order[comparison.duel.cell.case])
    # A duel's `place` is the name of its case, with the dtype if the run has several.
    by_case_and_dtype = grouped(ordered, lambda comparison: comparison.duel.place)
    if len(by_case_and_dtype) <= _MAX_ROWS:
        return by_case_and_dtype

    def shared_label(comparison: _Comparison) -> str:
        cell = comparison.duel.cell
        return f"{cell.workload} in {cell.dtype}, every case"

    return grouped(ordered, shared_label)


def _dot(comparison: _Comparison, axis: _Axis, colour: str) -> Dot:
    """Place a comparison on the axis, with a tooltip that says how it came out."""
    duel = comparison.duel
    verdict = duel.gap.verdict
    is_sure = verdict in ("faster", "slower")
    outcome = f"{times(duel.factor)} {verdict}" if is_sure else verdict
    return Dot(
        left=axis.position(comparison.speed_up),
        top=comparison.top,
        colour=colour,
        sure=is_sure,
        tooltip=f"{comparison.name}, {duel.place}: {outcome}",
    )


def _without_duplicates(dots: list[Dot]) -> list[Dot]:
    """Keep only the last of any dots that have the same position and look."""
    by_appearance = {(dot.left, dot.top, dot.sure): dot for dot in dots}
    return list(by_appearance.values())
