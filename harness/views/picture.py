"""The whole run in one picture: each contender's speed over the baseline's, case by case.

It is drawn in plain HTML, so that it prints, fits any width and needs no script.
"""

import math
from dataclasses import dataclass
from itertools import cycle, product

from harness.analysis.baseline import Duel, records
from harness.analysis.grouping import grouped
from harness.analysis.wording import times
from harness.model.results import Results
from harness.views.palette import COLOURS, Palette

MOST_ROWS = 16
MARKS = 1.1, 1.25, 1.5, 2, 3, 5, 10, 30, *(10**power for power in range(2, 13))
LEAST_REACH, MARKS_APART = 1.3, 13


@dataclass(frozen=True)
class Dot:
    left: float
    top: float
    """Both in percent of the row."""
    colour: str
    sure: bool
    text: str


@dataclass(frozen=True)
class Picture:
    baseline: str
    legend: dict[str, str]
    ticks: dict[float, str]
    rows: dict[str, list[Dot]]


def picture(results: Results, colours: Palette) -> Picture | None:
    baseline, found = records(results)
    rivals = [each for each in found if each.duels]
    duels = [(lane, duel) for lane, each in enumerate(rivals) for duel in each.duels]
    if not duels:
        return None
    taken = [baseline, results.contenders[0].label, *(each.name for each in rivals)]
    spare = cycle([each for each in COLOURS if each not in map(colours.get, taken)] or COLOURS)
    legend = {each.name: colours.get(each.name) or next(spare) for each in rivals}
    speeds = [1 / duel.gap.ratio for _, duel in duels]
    low, high = math.log(min(*speeds, 1 / LEAST_REACH)), math.log(max(*speeds, LEAST_REACH))

    def left(speed: float) -> float:
        return round(5 + 90 * (math.log(speed) - low) / (high - low), 1)

    def dot(lane: int, duel: Duel) -> Dot:
        name, sure = rivals[lane].name, duel.gap.verdict in ("faster", "slower")
        said = f"{times(duel.factor)} {duel.gap.verdict}" if sure else duel.gap.verdict
        top = 100 * (lane + 1) / (len(rivals) + 1)
        return Dot(
            left(1 / duel.gap.ratio), top, legend[name], sure, f"{name}, {duel.place}: {said}"
        )

    # Past what a screen holds, all the sizes of a workload share a row.
    together = len({duel.place for _, duel in duels}) > MOST_ROWS

    def row(pair: tuple[int, Duel]) -> str:
        cell, place = pair[1].cell, pair[1].place
        return f"{cell.workload} in {cell.dtype}, every case" if together else place

    order = {case: number for number, case in enumerate(results.by_case())}
    rows = {}
    for label, own in grouped(sorted(duels, key=lambda p: order[p[1].cell.case]), row).items():
        dots = (dot(*pair) for pair in own)
        rows[label] = list({(each.left, each.top, each.sure): each for each in dots}.values())
    ticks = {left(1): "same"}
    for mark, sign in product(MARKS, (-1, 1)):
        if 3 <= (at := left(mark**sign)) <= 97 and all(abs(at - t) > MARKS_APART for t in ticks):
            ticks[at] = f"{mark:,}×"
    return Picture(baseline, legend, ticks, rows)
