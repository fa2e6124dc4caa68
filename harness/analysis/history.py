"""Each cell over the runs of one machine, with the machine's drift taken out."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import geometric_mean

from harness.analysis.changes import Change, setup_changes, unchanged_cells
from harness.analysis.diff import NOTABLE, CellChange, cell_changes
from harness.analysis.grouping import grouped, timed
from harness.analysis.naming import namer
from harness.analysis.standings import undisturbed
from harness.analysis.wording import Statement, listed, times
from harness.model.key import same_but
from harness.model.results import FAILURES, Cell, Results
from harness.model.units import counted
from harness.stats.drift import Shift

LASTING = 2  # runs on either side, over which a step with no known cause must hold
MOST_SENTENCES = 6


@dataclass(frozen=True)
class Point:
    run: int
    cell: Cell
    level: float
    """Its time over that in its first run, had the machine stood still."""
    shift: Shift | None = None
    """From its point before."""
    moved: bool = False
    """Whether that is surely more than NOTABLE."""
    changed: bool = False
    """Whether it ran other code."""


@dataclass(frozen=True)
class Step:
    before: Point
    after: Point
    confirmed: bool


@dataclass(frozen=True)
class History:
    runs: Sequence[Results]
    names: Sequence[str]
    lines: dict[str, list[Point]]
    """By the cell's id. Cases timed on a busy machine are left out."""
    steps: list[Step]
    changes: dict[int, list[Change]]
    """By the first run to have them."""


def history(runs: Sequence[Results], names: Sequence[str]) -> History:
    """`runs` are oldest first."""
    quiet, lines = list(map(undisturbed, runs)), dict[str, list[Point]]()

    def last_run(cell: Cell) -> int:
        return lines[cell.id][-1].run if cell.id in lines else -1

    for number, run in enumerate(quiet):
        for last, cells in grouped(timed(run.cells), last_run).items():
            if last < 0:
                lines.update({cell.id: [Point(number, cell, 1.0)] for cell in cells})
                continue
            wanted = {cell.id for cell in cells}
            for change, ratio, moved, changed in _moves(quiet[last], run):
                if change.cell.id in wanted:
                    level = lines[change.cell.id][-1].level * ratio
                    point = Point(number, change.cell, level, change.shift, moved, changed)
                    lines[change.cell.id].append(point)
    steps = [step for line in lines.values() for step in _steps(line)]
    changes = {n: setup_changes(*pair) for n, pair in enumerate(pairwise(runs), start=1)}
    steps.sort(key=lambda step: -step.after.run)
    return History(runs, names, lines, steps, {n: own for n, own in changes.items() if own})


def _moves(old: Results, new: Results) -> Iterator[tuple[CellChange, float, bool, bool]]:
    """Each cell's change, its ratio without the drift, and whether it moved and ran other code."""
    same_code = unchanged_cells(old, new)
    both = [(c, c.pair.ratio, c.shift) for c in cell_changes(old, new) if c.pair and c.shift]
    alike = same_but("contender", "implementation")
    for own in grouped(both, lambda each: alike(each[0].cell)).values():
        moved = {
            change.cell.id
            for change, raw, shift in own
            if change.speed(NOTABLE) in ("slower", "faster")
            # When its only witness moves, an unchanged cell seems to, though its own time stays.
            and not (
                change.cell.id in same_code
                and shift.witnesses == 1
                and math.log(raw) / math.log(shift.ratio) < 0.5
            )
        }
        steady = {c.cell.id: raw for c, raw, _ in own if c.cell.id in same_code - moved}
        for change, raw, _ in own:
            key = change.cell.id
            # A mean, and not diff's median: over many runs its errors cancel and do not add up.
            drift = geometric_mean([ratio for k, ratio in steady.items() if k != key] or [1.0])
            ratio = raw / drift if old.timing == new.timing else 1.0
            yield change, ratio, key in moved, key not in same_code


def _steps(line: Sequence[Point]) -> Iterator[Step]:
    """Over many runs, some unchanged cell moves by chance and comes back. That is no step."""
    for place, point in enumerate(line):
        if point.moved and point.shift:
            sign = math.copysign(1, math.log(point.shift.ratio))
            before, after = line[max(place - LASTING, 0) : place], line[place : place + LASTING]
            least = min(sign * math.log(b.level / a.level) for a in before for b in after)
            if point.changed or least > abs(math.log(point.shift.ratio)) / 2:
                yield Step(line[place - 1], point, point.changed or len(after) == LASTING)


def causes(found: History, step: Step) -> str:
    """What changed in the set-up between its two runs, less other contenders' changes."""
    before, after = found.runs[step.before.run], found.runs[step.after.run]
    others = tuple(f"{c.label} " for c in after.contenders if c.label != step.after.cell.contender)
    own = (c for c in setup_changes(before, after) if not c.what.startswith(others))
    text = listed((f"{c.what} {c.old} → {c.new}" for c in own), 2)
    return text or "nothing that results record" + ", and no later run confirms it" * (
        not step.confirmed
    )


def direction(step: Step) -> str:
    assert step.after.shift
    ratio = step.after.shift.ratio
    return f"{times(ratio)} slower" if ratio > 1 else f"{times(1 / ratio)} faster"


def over_time(found: History) -> Iterator[Statement]:
    name = namer(line[0].cell for line in found.lines.values())
    *_, before, latest = found.runs
    ran = {cell.id for cell in timed(before.cells)}
    if broken := [cell for cell in latest.cells if cell.status in FAILURES and cell.id in ran]:
        places = listed((f"{name(cell)} at {cell.case}" for cell in broken), 4)
        yield Statement(f"Newly failing in {found.names[-1]}", f"{places}.", "bad")
    events = grouped(found.steps, lambda s: (s.after.run, name(s.after.cell), direction(s)[-6:]))
    for (run, who, side), steps in list(events.items())[:MOST_SENTENCES]:
        cases = listed((f"{direction(step)} at {step.after.cell.case}" for step in steps), 3)
        text = f"{who} became {cases}. What changed: {causes(found, steps[0])}."
        yield Statement(f"In {found.names[run]}", text, "warn" if side == "slower" else "good")
    span = f"{counted(len(found.runs), 'run')} from {found.names[0]} to {found.names[-1]}"
    if not any(line[1:] for line in found.lines.values()):
        text = f"No cell was timed twice on a quiet machine in the {span}."
    elif found.steps:
        text = f"{counted(len(found.steps), 'step')} more than noise, over {span}."
    else:
        text = f"No cell made a step that is more than noise, over {span}."
    blind = (p for line in found.lines.values() for p in line if p.shift and not p.shift.witnesses)
    if runs := listed((found.names[n] for n in sorted({point.run for point in blind})), 3):
        text += (
            f" In {runs}, some cells had no unchanged contender beside them, or too few rounds, "
            "so only a change of over 2× would show."
        )
    yield Statement("Over time", text)
