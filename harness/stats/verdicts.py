"""Deciding whether one cell is faster than another, and ranking the cells of a case.

A ratio is always the quotient of two cells' typical times. Its interval starts as the sampling
interval from `estimates`, and is then widened by allowances for luck that the samples cannot show.
The verdict is "faster" or "slower" if the whole interval lies to one side of 1, and otherwise "tie"
if it lies within 5% of 1. In any other case, or if the measurement was unfair or too short, the
verdict is "unsure", and comes with a *doubt*: a message that gives the reason and the remedy.

A *cell* is one implementation run on one *case*, which is a workload at one shape. In a *round*,
each cell of a case is timed once. A cell's rounds may be spread over several fresh processes. The
*baseline* is the cell that another is compared with.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

from harness.model.results import Cell, Verdict, Versus, seconds
from harness.stats.estimates import MIN_PROCESSES, MIN_ROUNDS, Ratio, paired_ratio

TIE_MARGIN = 0.05
# The most time that a cell's threads may queue for a core, as a share of wall time. With one busy
# neighbour it measured 1.0, and on a quiet machine under 0.1.
MAX_CORE_WAIT = 0.25
# The largest share of time that a hypervisor may give to other machines. At 0.2 to 0.3, threaded
# calls took twice as long, and up to 40 times.
MAX_STOLEN = 0.1
# The allowance (0.04 is about ±4%) for cells with too few processes to show how those differ. 1 in
# 50 pairs of single processes lay 3 to 5% apart, most of them TensorFlow's small products.
PROCESS_BIAS = 0.04
# An interval with a smaller half-width is mostly that allowance, so more rounds would not help.
MOSTLY_PROCESS_BIAS = 1.25 * PROCESS_BIAS
# The allowance for the luck that all of a cell's processes share, because they are forks of one
# template process: where its code lies in memory.
TEMPLATE_BIAS = 0.015
# Page faults can be a process's luck too: one process in twelve took 1,400 a call in a PyTorch
# product, where the others took none. Each fault cost about this many seconds.
PAGE_FAULT_S = 2.5e-6
MAX_PAGE_FAULT_SHARE = 0.5  # at most this share of a cell's time is put down to such faults

MORE_TIME = "give the run more time, with --budget SECONDS"
# Two of the doubts.
OVER_THREADS = (
    "one used more cores than --threads allows: set its library's own thread count, or leave out "
    "--threads"
)
BESIDE_THREADS = (
    "they share your process with threads that do not stop: end those, or make the functions "
    "picklable"
)


def versus(cell: Cell, baseline: Cell) -> Versus:
    """Compare the times of two cells of one case. Both must have the status "ok"."""
    ratio = _ratio_with_allowances(cell, baseline)
    verdict: Verdict = "unsure"
    doubt = _measurement_doubt(cell, baseline, ratio.rounds)
    if doubt is None:
        verdict = _verdict_from_interval(ratio)
        if verdict == "unsure":
            doubt = _wide_interval_doubt(ratio)
    return Versus(
        baseline=baseline.id,
        ratio=ratio.value,
        low=ratio.low,
        high=ratio.high,
        verdict=verdict,
        rounds=ratio.rounds,
        doubt=doubt,
    )


def assign_verdicts_and_ranks(cells: Sequence[Cell]) -> None:
    """Fill in `versus` and `rank` for the cells of one case.

    The cells must be in the order of the user's options: the first that is "ok" is the baseline.
    """
    ok_cells = [cell for cell in cells if cell.status == "ok"]
    for cell in ok_cells[1:]:
        cell.versus = versus(cell, ok_cells[0])
    if not too_busy(ok_cells):
        _assign_ranks([cell for cell in ok_cells if not _has_extra_threads(cell)])


def fastest_first(cells: Sequence[Cell]) -> list[Cell]:
    """Return the cells whose status is "ok", sorted by their time."""
    return sorted((cell for cell in cells if cell.status == "ok"), key=seconds)


def waited_for_a_core(cell: Cell) -> bool:
    """Return whether other programs or a hypervisor took too much of the cell's cores."""
    return (cell.core_wait or 0.0) > MAX_CORE_WAIT or (cell.stolen or 0.0) > MAX_STOLEN


def too_busy(cells: Sequence[Cell]) -> bool:
    """Return whether any of these cells of one case was disturbed, so that none can be ranked."""
    return any(waited_for_a_core(cell) for cell in cells)


def is_unfair(cells: Sequence[Cell]) -> bool:
    """Return whether these cells had unequal shares of the machine, whatever their samples say."""
    return too_busy(cells) or any(_has_extra_threads(cell) for cell in cells)


def _has_extra_threads(cell: Cell) -> bool:
    """Return whether the cell used more cores than allowed, or ran beside the user's threads.

    The second can happen only to a cell that is timed in the process that called `harness.compare`.
    """
    return cell.over_threads or cell.beside_threads


def _assign_ranks(cells: Sequence[Cell]) -> None:
    """Rank the cells from the fastest, giving one rank to cells that cannot be told apart.

    A cell shares the current rank unless it is slower than some cell that holds it. A new rank is
    the cell's position, so ranks go 1, 1, 3. A cell with too few rounds gets no rank, unless it is
    the only cell.
    """
    rank = 0
    rank_holders: list[Cell] = []
    for position, cell in enumerate(fastest_first(cells), start=1):
        if len(cell.rounds) < MIN_ROUNDS and len(cells) > 1:
            continue
        is_slower = any(versus(cell, holder).verdict == "slower" for holder in rank_holders)
        if is_slower or not rank_holders:
            rank = position
            rank_holders = []
        rank_holders.append(cell)
        cell.rank = rank


def _ratio_with_allowances(cell: Cell, baseline: Cell) -> Ratio:
    """Return `cell`'s time divided by `baseline`'s, with an interval that allows for luck."""
    sampled = _sampling_interval(cell, baseline)
    value = seconds(cell) / seconds(baseline)
    has_enough_processes = sampled.processes >= MIN_PROCESSES
    allowance = TEMPLATE_BIAS if has_enough_processes else PROCESS_BIAS
    low = value / _add_allowance(value / sampled.low, allowance)
    high = value * _add_allowance(sampled.high / value, allowance)
    if not has_enough_processes:
        # Either cell's extra page faults may be bad luck, so reach the ratio without them.
        low *= _time_share_without_extra_faults(cell, baseline)
        high /= _time_share_without_extra_faults(baseline, cell)
    return replace(sampled, value=value, low=low, high=high)


def _sampling_interval(cell: Cell, other: Cell) -> Ratio:
    """Return the ratio of the two cells' times, with an interval for sampling noise alone."""
    paired = paired_ratio(cell, other)
    if paired:
        return paired

    # Cells that do not fit in memory together are timed in separate groups, and share no round.
    # Each group includes the baseline, so they can be compared through their ratios to it.
    if cell.versus and other.versus and cell.versus.baseline == other.versus.baseline:
        return Ratio(
            value=cell.versus.ratio / other.versus.ratio,
            low=cell.versus.low / other.versus.high,
            high=cell.versus.high / other.versus.low,
            rounds=min(cell.versus.rounds, other.versus.rounds),
        )

    # Nothing links the two cells, so the interval spans their extreme samples.
    return Ratio(
        value=seconds(cell) / seconds(other),
        low=min(cell.samples_s) / max(other.samples_s),
        high=max(cell.samples_s) / min(other.samples_s),
        rounds=0,
    )


def _add_allowance(factor: float, allowance: float) -> float:
    """Widen one side of an interval, by adding `allowance` in quadrature on a log scale.

    `factor` is how far that side reaches from the estimate, such as 1.03. Under 1, it counts as 1.
    """
    log_distance = max(math.log(factor), 0)
    return math.exp(math.hypot(log_distance, allowance))


def _time_share_without_extra_faults(cell: Cell, other: Cell) -> float:
    """Return the share of `cell`'s time that would remain with no more page faults than `other`."""
    extra_faults = max((cell.page_faults or 0.0) - (other.page_faults or 0.0), 0.0)
    fault_share = extra_faults * PAGE_FAULT_S / seconds(cell)
    return 1 - min(fault_share, MAX_PAGE_FAULT_SHARE)


def _measurement_doubt(cell: Cell, baseline: Cell, shared_rounds: int) -> str | None:
    """Return why no verdict can be given whatever the interval is, or None if one can."""
    if cell.beside_threads or baseline.beside_threads:
        return BESIDE_THREADS
    if too_busy([cell, baseline]):
        return "threads waited for a core: stop other programs, or lower --threads"
    if cell.over_threads or baseline.over_threads:
        return OVER_THREADS
    if shared_rounds == 0:
        return "they did not fit in memory together, so they were timed apart"
    if shared_rounds < MIN_ROUNDS:
        return f"there was time for fewer than {MIN_ROUNDS} rounds of timing: {MORE_TIME}"
    return None


def _verdict_from_interval(ratio: Ratio) -> Verdict:
    if ratio.low > 1:
        return "slower"
    if ratio.high < 1:
        return "faster"
    # Using the reciprocal makes a tie the same whichever of the two cells is the baseline.
    if max(ratio.high, 1 / ratio.low) <= 1 + TIE_MARGIN:
        return "tie"
    return "unsure"


def _wide_interval_doubt(ratio: Ratio) -> str:
    """Return why an interval that includes 1 is too wide for a tie."""
    if ratio.processes < MIN_PROCESSES and ratio.half_width < MOSTLY_PROCESS_BIAS:
        return "the difference is no more than one process differs from another"
    return f"the times vary too much to tell which is faster: {MORE_TIME}"
