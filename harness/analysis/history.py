"""Each cell's speed over the runs of one machine, with the machine's drift taken out.

A *cell* is one framework's measurement on one case. *Drift* is a change in the speed of the whole
machine. It shows in a cell's *controls*: the cells of the same case and settings whose code did not
change between two runs.

A cell's *line* has a *point* for each run that timed it on a quiet machine. A *move* is the change
from one point to the next, measured as the `diff` command does it: against the cell's controls.
Multiplying the moves together gives each point's *level*, which starts at 1.

A *step* is a change that is worth reporting. It is a move that is surely more than NOTABLE (5%),
and that either comes with a change of code or lasts over the neighbouring runs. A line with no such
move may still have a *gradual* step, or creep, which shows when its two ends are compared.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import chain, pairwise, product
from statistics import geometric_mean
from typing import NamedTuple

from harness.analysis.changes import Change, changes_for, setup_changes, unchanged_cells
from harness.analysis.contests import change_text, speed_factor
from harness.analysis.diff import NOTABLE, cell_changes, drift_group
from harness.analysis.grouping import grouped, reportable_cells, timed
from harness.analysis.naming import Names
from harness.analysis.standings import undisturbed
from harness.analysis.wording import Statement, listed, times
from harness.model.results import FAILURES, Cell, Results
from harness.stats.drift import Shift

LASTING = 2  # the number of runs on either side over which a step with no known cause must hold
MOST_SENTENCES = 6  # about steps; the report's table lists them all


@dataclass(frozen=True)
class Point:
    """One cell in one run."""

    run: int
    """The run's index in the history."""
    cell: Cell
    level: float
    """The cell's time over its time in its first run, with the machine's drift taken out."""
    shift: Shift | None = None
    """The change from the line's previous point, or None for its first point."""
    moved: bool = False
    """Whether that change is surely more than NOTABLE."""
    changed: bool = False
    """Whether the cell ran other code than at the previous point."""


@dataclass(frozen=True)
class Step:
    """A change in a cell's speed that is more than noise. `after.shift` gives its size."""

    before: Point
    after: Point
    confirmed: bool
    """Whether a change of code or a later run bears the step out."""
    gradual: bool = False
    """Whether this is a creep from the cell's first run to its last, with no step on the way."""


@dataclass(frozen=True)
class History:
    """The runs of one machine, oldest first, with the lines and steps of their cells."""

    runs: Sequence[Results]
    names: Sequence[str]
    """The name of each run."""
    lines: dict[str, list[Point]]
    """Each cell's points, by its `line_key`. Cases timed on a busy machine are left out."""
    steps: list[Step]
    """The steps of all the lines, latest first."""
    changes: dict[int, list[Change]]
    """The changes of set-up, by the index of the first run to have them."""

    @property
    def runs_without_controls(self) -> list[str]:
        """The names of the runs in which some cell had no control by which to remove drift."""
        indices = set()
        for line in self.lines.values():
            for point in line:
                if point.shift and not point.shift.controls:
                    indices.add(point.run)
        return [self.names[index] for index in sorted(indices)]


@dataclass(frozen=True)
class _Move:
    """One cell's change in speed between two runs."""

    cell: Cell
    """The cell in the later run."""
    ratio: float
    """The new time over the old, with the mean drift taken out. Levels are built from this."""
    shift: Shift
    """The change as `diff` finds it, with its interval."""
    moved: bool
    """Whether the change is surely more than NOTABLE."""
    changed: bool
    """Whether the cell ran other code."""


def line_key(cell: Cell) -> str:
    """Return the key that joins a cell to the same cell in other runs: its id and its subject.

    The subject is a hash that tells one user's function, with its arguments, from another.
    """
    return f"{cell.id} {cell.subject}" if cell.subject else cell.id


def history(runs: Sequence[Results], names: Sequence[str]) -> History:
    """Build the history of one machine's runs, which must be given oldest first."""
    quiet_runs = [undisturbed(run) for run in runs]
    lines = _build_lines(quiet_runs)

    steps: list[Step] = []
    stepless_lines = []
    for line in lines.values():
        line_steps = list(_sudden_steps(line))
        steps += line_steps
        if not line_steps:
            stepless_lines.append(line)
    steps += _gradual_steps(quiet_runs, stepless_lines)
    steps.sort(key=lambda step: step.after.run, reverse=True)

    changes = {}
    for index, (previous, run) in enumerate(pairwise(runs), start=1):
        differences = setup_changes(previous, run)
        if differences:
            changes[index] = differences
    return History(runs, names, lines, steps, changes)


def _build_lines(runs: Sequence[Results]) -> dict[str, list[Point]]:
    """Return each cell's line, by its `line_key`."""
    lines: dict[str, list[Point]] = {}

    def last_timed_in(cell: Cell) -> int | None:
        line = lines.get(line_key(cell))
        return line[-1].run if line else None

    for index, run in enumerate(runs):
        # A cell may have missed some runs, so each is compared with the last run that timed it.
        for previous, cells in grouped(timed(run.cells), last_timed_in).items():
            if previous is None:
                for cell in cells:
                    lines[line_key(cell)] = [Point(index, cell, level=1.0)]
                continue
            cell_ids = {cell.id for cell in cells}
            for move in _moves(runs[previous], run):
                if move.cell.id in cell_ids:
                    line = lines[line_key(move.cell)]
                    level = line[-1].level * move.ratio
                    point = Point(index, move.cell, level, move.shift, move.moved, move.changed)
                    line.append(point)
    return lines


def _moves(old: Results, new: Results) -> Iterator[_Move]:
    """Yield the move of each cell that both runs timed on the same work."""
    unchanged_ids = unchanged_cells(old, new)
    moves = []  # their ratios still include the drift
    for change in cell_changes(old, new):
        # `pair.ratio` is the new time over the old as measured. `shift` has the drift taken out.
        pair, shift = change.pair, change.shift
        if not (pair and shift and pair.has_one_subject):
            continue
        changed = change.cell.id not in unchanged_ids
        moved = change.speed(NOTABLE) in ("slower", "faster")
        if moved and not changed and _only_its_control_moved(pair.ratio, shift):
            moved = False
        moves.append(_Move(change.cell, pair.ratio, shift, moved, changed))

    # A drift group's cells differ only in contender and implementation, so they drift together.
    for group in grouped(moves, lambda move: drift_group(move.cell)).values():
        steady = [move for move in group if not move.changed and not move.moved]
        for move in group:
            # Times taken by different timing methods are not comparable, so the level stays.
            if old.timing != new.timing:
                yield replace(move, ratio=1.0)
                continue
            # A mean, and not diff's median: over many runs its errors cancel and do not add up.
            other_ratios = [other.ratio for other in steady if other is not move]
            drift = geometric_mean(other_ratios) if other_ratios else 1.0
            yield replace(move, ratio=move.ratio / drift)


def _only_its_control_moved(raw_ratio: float, shift: Shift) -> bool:
    """Return whether a cell's shift is mostly due to a change in its one control.

    When its only control moves, an unchanged cell seems to move the other way. That is taken to
    be the case if its own time, `raw_ratio`, explains under half of the shift on a log scale.
    """
    return shift.controls == 1 and math.log(raw_ratio) / math.log(shift.ratio) < 0.5


def _sudden_steps(line: Sequence[Point]) -> Iterator[Step]:
    """Yield a step for each sure move of a line that comes with a change of code, or that lasts.

    Over many runs, some unchanged cell moves by chance and comes back. That is no step.
    """
    for index, point in enumerate(line):
        if not (point.moved and point.shift):
            continue
        before = line[max(index - LASTING, 0) : index]
        after = line[index : index + LASTING]
        if point.changed or _move_lasts(point.shift, before, after):
            confirmed = point.changed or len(after) == LASTING
            yield Step(line[index - 1], point, confirmed)


def _move_lasts(shift: Shift, before: Sequence[Point], after: Sequence[Point]) -> bool:
    """Return whether the levels stayed apart over the points on either side of a move.

    Every point of `after` must differ from every point of `before`, in the move's direction, by
    more than half of the move on a log scale.
    """
    log_move = math.log(shift.ratio)
    sign = math.copysign(1, log_move)
    gaps = [sign * math.log(late.level / early.level) for early, late in product(before, after)]
    return min(gaps) > abs(log_move) / 2


def _gradual_steps(runs: Sequence[Results], lines: Sequence[Sequence[Point]]) -> Iterator[Step]:
    """Yield a step for each line that surely moved from its first run to its last.

    It must also have moved the same way from its second run to its last but one, so that one odd
    run at either end is not taken for a creep.
    """

    @cache
    def sure_shifts(old_index: int, new_index: int) -> dict[str, Shift]:
        """Return, by cell id, the shifts between two runs that are surely more than NOTABLE."""
        moves = _moves(runs[old_index], runs[new_index])
        return {move.cell.id: move.shift for move in moves if move.moved}

    for line in lines:
        if len(line) < 2 * LASTING:
            continue
        cell_id = line[0].cell.id
        outer = sure_shifts(line[0].run, line[-1].run).get(cell_id)
        inner = sure_shifts(line[1].run, line[-2].run).get(cell_id)
        if outer and inner and (outer.ratio > 1) == (inner.ratio > 1):
            yield Step(line[0], replace(line[-1], shift=outer), confirmed=True, gradual=True)


def causes(past: History, step: Step) -> str:
    """Say what changed in the set-up between a step's two runs that can affect its cell."""
    old, new = past.runs[step.before.run], past.runs[step.after.run]
    changes = changes_for(step.after.cell, old, new)
    if changes:
        text = listed((f"{change.what} {change.old} → {change.new}" for change in changes), most=4)
        text = f"What changed: {text}."
        return text if step.confirmed else f"{text} No later run confirms the step yet."
    if step.confirmed:
        return "The code and versions are the same, but the change has lasted."
    return "The code and versions are the same, so this may be noise. The next run will tell."


def describe_when(past: History, step: Step) -> str:
    """Say in which run a step appeared, or over which runs if it was gradual."""
    first, last = past.names[step.before.run], past.names[step.after.run]
    return f"Little by little, from {first} to {last}" if step.gradual else f"In {last}"


def describe_step(step: Step) -> str:
    """Give a step's size and direction, such as "1.3× slower"."""
    return change_text(_step_ratio(step))


def _step_ratio(step: Step) -> float:
    """Return the cell's time after a step over its time before."""
    assert step.after.shift
    return step.after.shift.ratio


def history_headline(past: History) -> str:
    """Say whether anything fails or got slower, and otherwise that nothing did."""
    runs = f"the {len(past.runs)} runs from {past.names[0]} to {past.names[-1]}"
    names = _names(past)
    sentences = []
    failing = [cell for cell in past.runs[-1].cells if cell.status in FAILURES]
    if failing:
        sentences.append(f"{listed(map(names.cell, failing), most=3)} failed in the latest run.")
    slower = [step for step in past.steps if _step_ratio(step) > 1]
    shifts = [point.shift for line in past.lines.values() for point in line if point.shift]
    comparable = [shift for shift in shifts if not shift.doubt]
    if slower:
        sentences.append(_largest_step(past, slower, names))
        if len(slower) > 1:
            sentences.append(f"That is the largest of {len(slower)} slowdowns in {runs}.")
        else:
            sentences.append(f"Nothing else got clearly slower in {runs}.")
    elif comparable:
        hidden = max(shift.high for shift in comparable)
        text = f"Nothing got clearly slower in {runs}"
        if hidden > 1 + NOTABLE:
            text += f", but the noisiest times could hide a slowdown of up to {times(hidden)}"
        sentences.append(f"{text}.")
        if past.steps:
            sentences.append(_largest_step(past, past.steps, names))
    else:
        sentences.append(f"No times can be compared between {runs}.")
    return " ".join(sentences)


def _names(past: History) -> Names:
    return Names([cell for run in past.runs for cell in reportable_cells(run)])


def _largest_step(past: History, steps: Sequence[Step], names: Names) -> str:
    step = max(steps, key=lambda step: speed_factor(_step_ratio(step)))
    cell = step.after.cell
    verb = "became" if step.confirmed else "seems to have become"
    change = f"{verb} {describe_step(step)} {names.where([cell], dtype=True)}"
    return f"{describe_when(past, step)}, {names.cell(cell)} {change}."


def history_statements(past: History) -> Iterator[Statement]:
    """Yield the statements on a history: what is failing, the latest steps, and its gaps."""
    yield from _current_failures(past)
    yield from _latest_steps(past)
    yield from _missing_contenders(past)
    yield from _drift_left_in(past)


def _current_failures(past: History) -> Iterator[Statement]:
    """Yield the cells that fail in the latest run, grouped by the run in which they began to."""
    failing_since: dict[str, int] = {}  # by cell id, the index of the run in which it began to fail
    for index, run in enumerate(past.runs):
        for cell in run.cells:
            if cell.status in FAILURES:
                failing_since.setdefault(cell.id, index)
            elif cell.status == "ok":
                failing_since.pop(cell.id, None)
    latest_cells = past.runs[-1].cells
    names = _names(past)
    failed = [cell for cell in latest_cells if cell.status in FAILURES]
    for index, cells in grouped(failed, lambda cell: failing_since[cell.id]).items():
        text = listed(
            (f"{names.cell_in_dtype(cell)} {names.where([cell])}" for cell in cells), most=4
        )
        yield Statement(f"Failing since {past.names[index]}", f"{text}.", "bad")


class _Event(NamedTuple):
    """What steps must have in common to be told in one sentence."""

    when: str
    who: str
    slower: bool
    causes: str


def _latest_steps(past: History) -> Iterator[Statement]:
    """Yield a statement for each of the latest events, with the cases in which it showed."""
    names = _names(past)

    def event_for(step: Step) -> _Event:
        slower = _step_ratio(step) > 1
        return _Event(
            describe_when(past, step),
            names.cell_in_dtype(step.after.cell),
            slower,
            causes(past, step),
        )

    steps_by_event = grouped(past.steps, event_for)
    for event, steps in list(steps_by_event.items())[:MOST_SENTENCES]:
        effects = listed(
            (f"{describe_step(step)} {names.where([step.after.cell])}" for step in steps), most=3
        )
        text = f"{event.who} became {effects}. {event.causes}"
        yield Statement(event.when, text, "warn" if event.slower else "good")


def _missing_contenders(past: History) -> Iterator[Statement]:
    """Yield one statement on the contenders that some of the runs did not time."""
    names = _names(past)
    timed_by_run = [dict.fromkeys(map(names.contender, timed(run.cells))) for run in past.runs]
    sentences = []
    for contender in dict.fromkeys(chain.from_iterable(timed_by_run)):
        runs = zip(past.names, timed_by_run, strict=True)
        if lacking := [name for name, contenders in runs if contender not in contenders]:
            sentences.append(f"{contender} was not timed in {listed(lacking, most=3)}.")
    if sentences:
        yield Statement("Not in every run", "\n".join(sentences), "warn")


def _drift_left_in(past: History) -> Iterator[Statement]:
    """Yield a warning that names the runs in which only a large step could show."""
    if runs := listed(past.runs_without_controls, most=3):
        text = (
            f"In {runs}, some times had no unchanged contender to be measured against, or too few "
            "rounds. The machine's own changes of speed stay in those, so only a change of over "
            "2× would show."
        )
        yield Statement("Only large changes show", text, "warn")
