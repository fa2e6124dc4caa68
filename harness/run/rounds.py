"""Sampling in shuffled rounds, for as long as a cell's samples can still change the answer.

A machine's speed moves from second to second, so times taken one after another cannot be compared.
In each *round*, every cell takes one *turn*, which gives one sample, in a newly shuffled order, and
cells are compared round by round. A cell sits rounds out once its ratios are known (`stopping.py`)
or its time is spent. Sampling ends when no cell is left.

A *cell* is one implementation run on one input. Cells that fit in memory together are timed as a
*group*, and the *baseline*, to which ratios are taken, is in every group. A turn is *warmed* if it
starts with untimed calls. A round is *stolen* if a hypervisor gave too much of its time to other
machines.
"""

import random
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from statistics import median

from harness.model.key import CellKey
from harness.model.results import Settings
from harness.run import turns
from harness.run.cell import Measurement, Step
from harness.run.core_use import core_wait
from harness.run.machine import Neighbours, stolen_s
from harness.run.stopping import DEFAULT_BUDGET_S, SLOW_BUDGET_S, STEADY_ROUNDS, open_pairs
from harness.stats.estimates import MIN_ROUNDS
from harness.stats.verdicts import MAX_CORE_WAIT, MAX_STOLEN
from harness.wire.messages import Renewal

# Sampling may be given up after BUSY_S, if other programs keep over BUSY_CORES busy.
BUSY_S = 1.0
BUSY_CORES = 0.3
# A call under this long is warmed. Unwarmed, a call of 10 ms read 2 to 3% slow, and one of 4 ms up
# to 30%.
WARMED_S = 0.008
CLOSE_RIVAL_FACTOR = 3  # a cell within this factor of a warmed fastest is warmed too


def sample_in_rounds(
    group: Sequence[Measurement],
    round_numbers: Iterator[int],
    settings: Settings,
    renewal: Renewal = "same",
) -> list[Measurement]:
    """Time a group of cells, of which the first is the baseline, and return them with their turns.

    `round_numbers` is a counter that a case's groups share, so that a number means one round.

    `renewal` says whether each call gets the "same" arguments, "unseen" values, or "copied" ones,
    which are unseen and safe to change. If one cell needs new ones, because it changes them or
    caches its results, all get them, so that all are timed alike.
    """
    if any(_changes_arguments(cell) for cell in group if not cell.failure):
        renewal = "copied"
    rounds = Rounds(group, settings, renewal)
    number = next(round_numbers)
    # The first processes may compile for a long while, which says nothing about the rounds. So they
    # start before the machine is watched.
    for key in rounds.cells:
        rounds.run_step(key, partial(turns.ensure_process, number))
    active = [key for key, cell in rounds.cells.items() if not cell.failure]
    neighbours = Neighbours(group[0].remote.run.pool.cpu_s)  # watches other programs' CPU use
    while active:
        rounds.play(number, active)
        if rounds.is_too_busy(neighbours):
            break
        active = rounds.still_wanted()
        if active:
            number = next(round_numbers)
    sampled = rounds.finish(neighbours.cores())

    if renewal == "same" and any(cell.remembering for cell in sampled):
        # A cell caches its results, so its samples timed the cache. All start again on new values.
        reset = [replace(cell, turns=rounds.earlier_turns[cell.remote.key]) for cell in sampled]
        return sample_in_rounds(reset, round_numbers, settings, "unseen")
    return sampled


def _changes_arguments(cell: Measurement) -> bool:
    return cell.first is not None and cell.first.traits.changes_arguments


def _choose_warmed(cells: Sequence[Measurement]) -> set[CellKey]:
    """Return the cells that make untimed calls at the start of each turn.

    That is decided for all of them together, so that close rivals are treated alike.
    """
    fastest_s = min((cell.call_s for cell in cells), default=0.0)
    if fastest_s >= WARMED_S:
        return set()
    longest_s = max(CLOSE_RIVAL_FACTOR * fastest_s, WARMED_S)
    return {cell.remote.key for cell in cells if cell.call_s < longest_s}


class Rounds:
    """The rounds of one group of cells."""

    def __init__(self, group: Sequence[Measurement], settings: Settings, renewal: Renewal) -> None:
        self.cells = {cell.remote.key: cell for cell in group}
        """The latest measurement of each cell, which every step replaces."""
        self.settings = settings
        self.renewal = renewal
        self.earlier_turns = {key: cell.turns for key, cell in self.cells.items()}
        """The turns that each cell took in earlier groups. Only a baseline has any."""
        self.warmed = _choose_warmed([cell for cell in group if not cell.failure])
        self.shuffler = random.Random(settings.seed)
        self.stolen_shares: dict[int, float] = {}
        """The share of each round's time that a hypervisor took, by the round's number."""

    def run_step(self, key: CellKey, step: Step) -> None:
        """Run a step on one cell, unless that has failed."""
        self.cells[key] = self.cells[key].then(step)

    def play(self, number: int, active: list[CellKey]) -> None:
        """Run round `number`, in which each active cell takes a turn.

        Any new timing processes are started first, so that the turns lie close together in time.
        """
        budget_s = self.settings.budget or DEFAULT_BUDGET_S
        order = self.shuffler.sample(active, len(active))
        due = [key for key in order if turns.is_due_for_a_new_process(self.cells[key], budget_s)]
        start = time.perf_counter()
        stolen_before_s = stolen_s()
        for key in due:
            self.run_step(key, partial(turns.with_new_process, number))
        for key in order:
            warm = key in self.warmed
            self.run_step(key, partial(turns.take_turn, number, warm=warm, renewal=self.renewal))
        wall_s = time.perf_counter() - start
        self.stolen_shares[number] = (stolen_s() - stolen_before_s) / wall_s

    def still_wanted(self) -> list[CellKey]:
        """Return the cells of the next round.

        They are those of each pair whose ratio is not yet known, if both of them have time left.
        """
        wanted = set()
        for cell, other in open_pairs(self._good_cells(), self.settings):
            if self._has_time_left(cell.remote.key) and self._has_time_left(other.remote.key):
                wanted |= {cell.remote.key, other.remote.key}
        return [key for key in self.cells if key in wanted]

    def is_too_busy(self, neighbours: Neighbours) -> bool:
        """Return whether to give up: on a busy machine nothing is ranked, however many rounds."""
        if self.settings.budget or time.perf_counter() - neighbours.start <= BUSY_S:
            return False
        sampled = [cell for cell in self._good_cells() if len(cell.turns) >= MIN_ROUNDS]
        neighbour_cores = neighbours.cores()
        if neighbour_cores <= BUSY_CORES:
            return False
        return any(core_wait(cell, neighbour_cores) > MAX_CORE_WAIT for cell in sampled)

    def finish(self, neighbour_cores: float) -> list[Measurement]:
        """End the cells' timing, and return them with a record of what disturbed them.

        `neighbour_cores` is the mean number of cores that other programs kept busy. The rounds that
        a hypervisor spoilt are left out, unless too few would remain.
        """
        for key in self.cells:
            warm = key in self.warmed
            self.run_step(key, partial(turns.finish, warm=warm, renewal=self.renewal))
        finished = []
        for cell in self.cells.values():
            undisturbed = self._without_stolen_rounds(cell)
            if len(undisturbed.turns) >= MIN_ROUNDS:
                cell = undisturbed
            shares = [self.stolen_shares.get(number, 0.0) for number in cell.turns]
            stolen = median(shares) if shares else 0.0
            neighbours = max(cell.neighbours, neighbour_cores)
            finished.append(replace(cell, neighbours=neighbours, stolen=stolen))
        return finished

    def _has_time_left(self, key: CellKey) -> bool:
        """Return whether a cell may take another turn. A baseline's budget is new in each group."""
        cell = self.cells[key]
        earlier_count = len(self.earlier_turns[key])
        rounds_here = cell.rounds[earlier_count:]
        turns_here = [cell.turns[number] for number in rounds_here]
        spent_s = sum(turn.wall_s + turn.setup_s for turn in turns_here)
        # The time to start processes counts only after the MIN_ROUNDS that any verdict needs.
        spent_s += sum(cell.starts.get(number, 0.0) for number in rounds_here[MIN_ROUNDS:])
        if self.settings.budget:
            return spent_s < self.settings.budget
        if spent_s < DEFAULT_BUDGET_S:
            return True

        # A slow cell goes on until it has STEADY_ROUNDS undisturbed rounds, if they are in reach.
        undisturbed_count = len(self._without_stolen_rounds(cell).turns) - earlier_count
        is_affordable = spent_s / len(rounds_here) * STEADY_ROUNDS <= SLOW_BUDGET_S
        has_tries_left = len(rounds_here) < 2 * STEADY_ROUNDS
        return undisturbed_count < STEADY_ROUNDS and is_affordable and has_tries_left

    def _good_cells(self) -> list[Measurement]:
        """Return the cells that have not failed, each with only its undisturbed rounds."""
        good = [cell for cell in self.cells.values() if not cell.failure]
        return [self._without_stolen_rounds(cell) for cell in good]

    def _without_stolen_rounds(self, cell: Measurement) -> Measurement:
        """Return the cell without the rounds in which a hypervisor took too much of the cores."""
        kept = {
            number: turn
            for number, turn in cell.turns.items()
            if self.stolen_shares.get(number, 0.0) <= MAX_STOLEN
        }
        return replace(cell, turns=kept)
