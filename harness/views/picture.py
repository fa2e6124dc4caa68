"""The whole run in one picture: each contender's speed over the baseline's, case by case.

It is drawn in plain HTML, so that it prints, fits any width and needs no script.
"""

import math
from dataclasses import dataclass

from harness.analysis.baseline import Duel, records
from harness.analysis.grouping import grouped
from harness.analysis.wording import times
from harness.model.results import Results
from harness.views.palette import COLOURS, Palette

MOST_ROWS = 16
STEPS = 1.5, 2, 3, 5, 10, 30, 100, 1000, 10**4, 10**6, 10**9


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
    legend = {
        each.name: colours.get(each.name) or COLOURS[(lane + 1) % len(COLOURS)]
        for lane, each in enumerate(rivals)
    }
    widest = max(duel.factor for _, duel in duels)
    reach = next((step for step in STEPS if step >= widest), widest)

    def left(speed: float) -> float:
        return round(50 + 46 * math.log(speed) / math.log(reach), 1)

    def dot(lane: int, duel: Duel) -> Dot:
        name, sure = rivals[lane].name, duel.gap.verdict in ("faster", "slower")
        said = f"{times(duel.factor)} {duel.gap.verdict}" if sure else "not told apart"
        top = 100 * (lane + 1) / (len(rivals) + 1)
        return Dot(
            left(1 / duel.gap.ratio), top, legend[name], sure, f"{name}, {duel.place}: {said}"
        )

    # Past what a screen holds, all the sizes of a workload share a row.
    together = len({duel.place for _, duel in duels}) > MOST_ROWS

    def row(pair: tuple[int, Duel]) -> str:
        cell, place = pair[1].cell, pair[1].place
        return place.replace(cell.case, f"{cell.workload}, every size", 1) if together else place

    order = {case: number for number, case in enumerate(results.by_case())}
    rows = {}
    for label, own in grouped(sorted(duels, key=lambda p: order[p[1].cell.case]), row).items():
        dots = (dot(*pair) for pair in own)
        rows[label] = list({(each.left, each.top, each.sure): each for each in dots}.values())
    half = min(STEPS, key=lambda step: abs(math.log(step * step / reach)))
    marks = [reach, half] if half < reach else [reach]
    ticks = {left(m**sign): f"{m:,g}×" for m in marks for sign in (-1, 1)} | {50.0: "same"}
    return Picture(baseline, legend, ticks, rows)
