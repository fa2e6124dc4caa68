"""One cell's part in the rounds: its turns, and when it goes on in a fresh process.

A *turn* is one timed sample of one cell. One process may be quicker than the next by luck, so a
cell's turns are spread over several, as far as the cost of starting them allows.

A *cell* is one implementation run on one input, and in a *round* every cell takes one turn. A cell
is checked in its *worker*, a long-lived process of its framework. Some cells, such as those on a
GPU, are timed there too: their `remote.timing` is None.
"""

import time
from dataclasses import replace

from harness.run.cell import Measurement
from harness.stats.estimates import MIN_PROCESSES, has_long_turn
from harness.wire.messages import Renewal, TakeTurn, TestRemembering, TimeCollector
from harness.wire.tasks import StepTask

# A process times at least this many calls, so that work done on every tenth call is among them.
LEAST_CALLS = 10
# Until a cell has had MIN_PROCESSES, each turn earns it this many seconds for starting the next.
START_S_PER_ROUND = 0.06
MOST_BUDGET_SHARE = 0.25  # a process that takes more of the budget to start is not replaced
# Testing for cached results takes 8 calls or more. So a slow cell is tested only if a turn was this
# many times as fast as its calls on new values.
SUSPICIOUS_SPEEDUP = 1.5


def can_change_process(cell: Measurement, budget_s: float) -> bool:
    """Return whether the cell is timed in fresh processes, and can afford to start another."""
    if not cell.starts:
        return False  # it is timed in its worker
    return cell.start_s <= MOST_BUDGET_SHARE * budget_s


def is_due_for_a_new_process(cell: Measurement, budget_s: float) -> bool:
    """Return whether its current process has taken enough turns to repay the start of the next.

    As a rule, that is when those turns have taken as long as a start does (`cell.start_s`).
    """
    if not can_change_process(cell, budget_s):
        return False
    first_round = max(cell.starts)  # `starts` is keyed by each process's first round
    turns = [turn for number, turn in cell.turns.items() if number >= first_round]
    # What a function does every so often is missed by processes that all end before it does.
    least_calls = 3 * LEAST_CALLS if has_long_turn(cell.samples_s) else LEAST_CALLS
    if sum(turn.calls for turn in turns) < least_calls:
        return False
    if len(cell.starts) < MIN_PROCESSES and len(turns) * START_S_PER_ROUND >= cell.start_s:
        return True
    return sum(turn.wall_s for turn in turns) >= cell.start_s


def with_new_process(round_number: int, cell: Measurement) -> Measurement:
    """Replace the cell's timing process with one that takes its turns from this round on."""
    timing = cell.remote.timing
    assert timing
    start = time.perf_counter()
    timing.keep_last_output(is_last=False)
    timing.end_process()
    ending_s = time.perf_counter() - start
    # `layout` seeds where its arrays lie in memory, so each process gets another layout.
    starting_s = timing.start(layout=round_number, keep_memory=cell.keeps_memory)
    return replace(cell, starts=cell.starts | {round_number: ending_s + starting_s})


def ensure_process(round_number: int, cell: Measurement) -> Measurement:
    """Start a timing process for the cell, if it needs one and has none running."""
    timing = cell.remote.timing
    if timing and not timing.running:
        return with_new_process(round_number, cell)
    return cell


def take_turn(
    round_number: int, cell: Measurement, warm: bool = True, renewal: Renewal = "same"
) -> Measurement:
    """Take one sample of the cell, after untimed calls if `warm`, and read its GPU's clocks.

    `renewal` says whether each call gets the same arguments or new ones.
    """
    cell = ensure_process(round_number, cell)
    request = TakeTurn(cell.remote.id, round_number, warm, renewal)
    turn = cell.remote.ask_timer(request, TakeTurn.MOST_CALLS)
    if card := cell.remote.worker.card:
        cell = replace(cell, clock_readings=[*cell.clock_readings, card.read_clocks()])
    return replace(cell, turns=cell.turns | {round_number: turn})


def finish(cell: Measurement, warm: bool, renewal: Renewal) -> Measurement:
    """Run the tests that would have disturbed the cell's turns, and end its last process.

    They find the garbage collector's share of its time, and whether it caches its results. `warm`
    and `renewal` are those with which its turns were taken.
    """
    remote = cell.remote
    # The tests are for a cell that ran as an ordinary script would. With new values for every call,
    # a turn is mostly spent loading them, and its garbage collections come from that loading.
    is_like_plain_script = renewal == "same" and not cell.keeps_memory
    collector_share = _measure_collector_share(cell) if is_like_plain_script else None
    cell = replace(cell, collector_share=collector_share, renewal=renewal)
    if remote.timing:
        remote.timing.keep_last_output(is_last=not cell.keeps_memory)
    if is_like_plain_script and _may_cache_results(cell, warm):
        speedup = remote.ask_timer(TestRemembering(remote.id), TestRemembering.MOST_CALLS)
        cell = replace(cell, remembering=speedup)
    if remote.timing:
        remote.timing.end_process()
    return cell


def _may_cache_results(cell: Measurement, warm: bool) -> bool:
    """Return whether to test the cell for a cache. A warmed cell is quick, so it always is."""
    if isinstance(cell.remote.task, StepTask):  # a stateful step never sees the same state twice
        return False
    return warm or SUSPICIOUS_SPEEDUP * min(cell.samples_s) < cell.least_unseen_s


def _measure_collector_share(cell: Measurement) -> float:
    """Return the garbage collector's share of the time, from one more turn if it ran at all."""
    if not any(turn.collected for turn in cell.turns.values()):
        return 0.0
    turn = TakeTurn(cell.remote.id, layout=0, warm=False)
    return cell.remote.ask_timer(TimeCollector(cell.remote.id, turn), TakeTurn.MOST_CALLS)
