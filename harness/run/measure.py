"""The measure stage: every cell of a case is checked, then timed in rounds, then compared.

A *cell* is one implementation run on one *case*, which is a workload at one shape. It runs in a
*worker*, a process of its framework. The *reference* makes the case's inputs and checks. In a
*round*, each cell is timed once. A *step* takes a cell's `Measurement` and returns it with more
filled in, and `cell.then` runs steps until one fails. The steps are listed below.

A paused worker keeps its memory, so the cells of a large case may not all fit at once. They then
run in *groups*, one after another. One cell, the *baseline*, stays on from each group to the next,
so that cells of different groups can be compared through their ratios to it.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from harness.analysis.grouping import grouped
from harness.model.key import CellKey
from harness.model.results import Cell, Distance
from harness.planning.plan import PlannedCase
from harness.run import checking, device_memory, limits, models, phases, scales, search
from harness.run.cell import Measurement, Step
from harness.run.context import Run
from harness.run.kept_memory import time_with_memory_kept
from harness.run.machine import free_memory
from harness.run.model_records import add_serving
from harness.run.outputs import distances, save_outputs
from harness.run.records import add_kept_memory_times, record
from harness.run.reference import Reference
from harness.run.remote_cell import RemoteCell
from harness.run.rounds import sample_in_rounds
from harness.run.worker_handle import Worker
from harness.stats.estimates import typical_times
from harness.stats.verdicts import assign_verdicts_and_ranks

# These steps take times, so a cell has the machine to itself for them.
START = (checking.require_tf32, phases.skip_if_too_slow, search.tune, checking.make_first_call)
# These time nothing, so several cells go through them side by side.
JUDGE_OUTPUTS = (
    checking.judge_first,
    checking.judge_probes,  # extra inputs that are made to expose faults
    scales.allow_data_range,  # excuses a cosine that fails only at norms beyond the data's
    checking.allow_split_sums,  # excuses half-precision sums that a library rounds in chunks
    checking.require_right,
    search.require_recall,
)


def _judge(cell: Measurement) -> Measurement:
    return models.judge_examples(cell) if cell.remote.is_model else cell.then(*JUDGE_OUTPUTS)


def _judge_last(cell: Measurement) -> Measurement:
    if cell.remote.is_model:
        return models.judge_last(cell)
    return cell.then(checking.judge_last, checking.require_right)


JUDGE = (_judge,)
JUDGE_LAST = (_judge_last,)

# The same steps in whole sequences, for code that takes one cell through them by itself.
# `time_phases` times the parts of a call, such as the copies to and from its device.
# `time_queued` times a GPU's calls when many are queued and waited for only once.
CHECK = (*START, checking.make_reference, *JUDGE)
BEFORE_ROUNDS = (*CHECK, phases.time_phases)
AFTER_ROUNDS = (*JUDGE_LAST, phases.time_queued)


@dataclass(frozen=True)
class MeasuredCase:
    cells: list[Cell]
    """Every cell as results store it, with its verdict."""
    distances: list[Distance]
    """How far the cells' outputs are from each other."""
    timed: dict[str, Measurement]
    """The cells that were timed, by id. They can take further rounds while the reference lasts."""
    round_numbers: Iterator[int]
    """The numbers for those rounds."""


def measure(
    run: Run, planned: PlannedCase, reference: Reference, outputs: Path | None = None
) -> MeasuredCase:
    """Check and time every cell of a case. `outputs` is the folder for --save-outputs."""
    memory = free_memory()
    round_numbers = count()  # shared by all groups, so that a number means one round

    cells: dict[CellKey, Measurement] = {}
    for planned_cell in planned.cells:
        refusal = planned_cell.refusal
        if not refusal:
            refusal = limits.too_big(planned.case, planned_cell.key, memory, run.pool.scratch)
        cell = Measurement(RemoteCell(run, planned_cell, reference), refusal)
        cells[planned_cell.key] = device_memory.plan_gpu_use(cell).then(models.prepare)
    runnable = [cell for cell in cells.values() if not cell.failure]
    # A worker that serves one cell starts only when its group does.
    if not planned.case.has_own_workers:
        # In a run with a GPU, import times help to decide whether the GPU is worth using for a
        # single call. Starting side by side would inflate them, so workers then start one by one.
        run.pool.start(_cpu_workers(runnable), together=not run.gpus)
    cells |= _measure_in_groups(run, planned, runnable, memory, round_numbers)

    timed = [cell for cell in cells.values() if not cell.failure]
    times = dict(zip([cell.remote.key for cell in timed], typical_times(timed), strict=True))
    records = [
        record(cell, times.get(key), save_outputs(cell, outputs)) for key, cell in cells.items()
    ]
    for cell_record, cell in zip(records, cells.values(), strict=True):
        add_serving(cell_record, cell, outputs)
    assign_verdicts_and_ranks(records)
    timed = [cell for cell in timed if not cell.too_inaccurate]
    # If page faults may have decided the order, cells are also timed with freed memory kept.
    for retimed in time_with_memory_kept(run, timed, round_numbers):
        add_kept_memory_times(records, retimed)
    timed_by_id = {cell.remote.id: cell for cell in timed}
    return MeasuredCase(records, distances(list(cells.values())), timed_by_id, round_numbers)


def _measure_in_groups(
    run: Run,
    planned: PlannedCase,
    waiting: list[Measurement],
    memory: int,
    round_numbers: Iterator[int],
) -> dict[CellKey, Measurement]:
    """Take the waiting cells through all their steps, in groups that fit in `memory` bytes."""
    finished = {}
    baseline: list[Measurement] = []  # empty, or the one cell that stays on from the last group
    while baseline or waiting:
        remaining = baseline + waiting
        keys = [cell.remote.key for cell in remaining]
        group_size = min(
            limits.count_fitting(planned.case, keys, memory), device_memory.count_fitting(remaining)
        )
        joining = remaining[len(baseline) : group_size]
        waiting = remaining[group_size:]

        device_memory.make_room(joining, kept=baseline)
        at_once = limits.count_checked_at_once(planned.case, keys, memory)
        if any(cell.remote.is_model for cell in remaining):
            # A model's threads wait for each other at every layer, so they must not share cores.
            at_once = min(at_once, max(run.machine.cores // max(run.settings.threads), 1))
        joining = _prepare_for_rounds(run, planned, joining, at_once)
        group = baseline + joining
        if any(not cell.failure for cell in joining):
            run.progress(planned.title, "timing")
            group = sample_in_rounds(group, round_numbers, run.settings)
            group = [cell.then(device_memory.require_no_spill) for cell in group]

        # The first good cell stays on. Once no cell joins it, because none is left or none fits
        # beside it, it leaves too.
        good = [cell for cell in group if not cell.failure]
        baseline = good[:1] if joining else []
        leaving = [cell for cell in group if not any(cell is kept for kept in baseline)]
        for judged in _run_side_by_side(run, leaving, JUDGE_LAST, at_once):
            cell = judged.then(phases.time_queued)
            finished[cell.remote.key] = cell
            cell.remote.close()
            # A cell that ran out of memory on a shared GPU is tried again with the GPU to itself.
            if retry := device_memory.retry_with_whole_gpu(cell):
                waiting.append(retry)
    return finished


def _cpu_workers(cells: Sequence[Measurement]) -> list[Worker]:
    return [cell.remote.worker for cell in cells if not cell.remote.worker.on_gpu]


def _prepare_for_rounds(
    run: Run, planned: PlannedCase, cells: list[Measurement], at_once: int
) -> list[Measurement]:
    """Take the cells through the steps of BEFORE_ROUNDS, judging up to `at_once` at a time."""
    single_cell_workers = [worker for worker in _cpu_workers(cells) if worker.serves_one_cell]
    run.pool.start_single_cell_workers(single_cell_workers)
    started = []
    for cell in cells:
        key = cell.remote.key
        run.progress(planned.title, f"starting {key.contender} on {key.device}")
        started.append(cell.then(*START))
    run.progress(planned.title, "checking")
    # The reference may call the contenders' functions too, so it comes after all the first calls.
    started = [cell.then(checking.make_reference) for cell in started]
    judged = _run_side_by_side(run, started, JUDGE, at_once)
    return phases.time_model_latencies([cell.then(phases.time_phases) for cell in judged])


def _run_side_by_side(
    run: Run, cells: list[Measurement], steps: Sequence[Step], at_once: int
) -> list[Measurement]:
    """Run steps that time nothing on up to `at_once` cells at a time. The order is kept."""

    def queue_of(cell: Measurement) -> Worker | None:
        # A worker takes one request at a time, so each has a queue. The workers of a GPU share its
        # memory, so all the cells on GPUs wait in a single one.
        return cell.remote.worker if cell.remote.key.device == "cpu" else None

    def run_queue(queue: list[Measurement]) -> list[Measurement]:
        return [cell.then(*steps) for cell in queue]

    by_key = {}
    for queue in run.pool.side_by_side(run_queue, grouped(cells, queue_of).values(), at_once):
        for cell in queue:
            by_key[cell.remote.key] = cell
    return [by_key[cell.remote.key] for cell in cells]
