"""One cell's part in the rounds: its turns, and when it goes on in a fresh process."""

import time
from dataclasses import replace

from harness.run.cell import Measurement
from harness.stats.estimates import MIN_PROCESSES, has_long_turn
from harness.wire.messages import Renewal, TakeTurn, TestRemembering, TimeCollector
from harness.wire.tasks import StepTask

# Timed in each process, so that work done on every tenth call falls in one of them.
LEAST_CALLS = 10
# Until a cell has had MIN_PROCESSES, starting them may cost this much for each round.
START_S_A_ROUND = 0.06
MOST_BUDGET_SHARE = 0.25  # a process that takes more of the budget to start is not replaced
SUSPICIOUS = 1.5  # testing for remembered results takes 8 calls or more, so it needs this gain


def can_change_process(cell: Measurement, budget_s: float) -> bool:
    if not cell.starts:
        return False  # it is timed in place
    return cell.start_s <= MOST_BUDGET_SHARE * budget_s


def is_due_for_a_new_process(cell: Measurement, budget_s: float) -> bool:
    """Whether its process has taken enough turns to repay the start of the next."""
    if not can_change_process(cell, budget_s):
        return False
    turns = [turn for number, turn in cell.turns.items() if number >= max(cell.starts)]
    # What a function does every so often is missed by processes that all end before it does.
    least_calls = 3 * LEAST_CALLS if has_long_turn(cell.samples_s) else LEAST_CALLS
    if sum(turn.calls for turn in turns) < least_calls:
        return False
    if len(cell.starts) < MIN_PROCESSES and len(turns) * START_S_A_ROUND >= cell.start_s:
        return True
    return sum(turn.wall_s for turn in turns) >= cell.start_s


def with_new_process(number: int, cell: Measurement) -> Measurement:
    """Start the process that takes the cell's turns from round `number` on."""
    timing, start = cell.remote.timing, time.perf_counter()
    assert timing
    timing.keep_last_output(is_last=False)
    timing.end_process()
    ending_s = time.perf_counter() - start
    seconds = ending_s + timing.start(number, cell.keeps_memory)
    return replace(cell, starts=cell.starts | {number: seconds})


def with_a_process(number: int, cell: Measurement) -> Measurement:
    timing = cell.remote.timing
    return with_new_process(number, cell) if timing and not timing.running else cell


def take_turn(
    number: int, cell: Measurement, warm: bool = True, renewal: Renewal = "same"
) -> Measurement:
    cell = with_a_process(number, cell)
    request = TakeTurn(cell.remote.id, number, warm, renewal)
    turn = cell.remote.ask_timer(request, TakeTurn.MOST_CALLS)
    if card := cell.remote.worker.card:
        cell = replace(cell, readings=[*cell.readings, card.read_clocks()])
    return replace(cell, turns=cell.turns | {number: turn})


def finish(cell: Measurement, warm: bool, renewal: Renewal) -> Measurement:
    """Use the cell's last process for what would have disturbed its turns, and end it."""
    remote = cell.remote
    # With new values for every call, a turn is mostly loading, and so are its collections.
    is_plain = renewal == "same" and not cell.keeps_memory
    share = _collector_share(cell) if is_plain else None
    cell = replace(cell, collector_share=share, renewal=renewal)
    if remote.timing:
        remote.timing.keep_last_output(is_last=not cell.keeps_memory)
    if is_plain and _may_remember(cell, warm):
        gain = remote.ask_timer(TestRemembering(remote.id), TestRemembering.MOST_CALLS)
        cell = replace(cell, remembering=gain)
    if remote.timing:
        remote.timing.end_process()
    return cell


def _may_remember(cell: Measurement, warm: bool) -> bool:
    """Whether to test it: a quick cell always, and a slow one if a turn was suspiciously quick."""
    if isinstance(cell.remote.task, StepTask):  # no two steps have the same state
        return False
    return warm or SUSPICIOUS * min(cell.samples_s) < cell.believed_s


def _collector_share(cell: Measurement) -> float:
    """Return the garbage collector's share of the time, from one more turn if it ran at all."""
    if not any(turn.collected for turn in cell.turns.values()):
        return 0.0
    request = TimeCollector(cell.remote.id, TakeTurn(cell.remote.id, 0, warm=False))
    return cell.remote.ask_timer(request, TakeTurn.MOST_CALLS)
