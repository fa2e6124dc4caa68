"""Turning a finished `Measurement` into the `Cell` that results store.

A *cell* is one implementation run on one *case*, which is a workload at one shape. A *turn* is one
timed sample of it. `cell.first` describes its first call, which is checked and is not among the
turns. The *caller* is the user's process that called `harness.compare`.
"""

from statistics import fmean, median
from typing import Any

from harness.analysis.warnings import EXTRA_CORES_SHARE, cell_warnings
from harness.analysis.wording import listed
from harness.model.results import Cell, Clocks
from harness.run.cell import Measurement
from harness.run.core_use import core_wait, cores_busy
from harness.run.outputs import sketches_of
from harness.stats.estimates import typical_times
from harness.stats.verdicts import versus
from harness.wire.errors import Failure

# A cell is marked if more than this share of its turns ran beside other threads of the caller's.
# Fewer do not move its median.
MOST_BESIDE_THREADS = 0.25


def record(cell: Measurement, time_s: float | None = None, output: str | None = None) -> Cell:
    """Return the cell as results store it, without a verdict or a rank.

    `time_s` is its time for a call with the machine's drift removed, from `typical_times`. With
    None, the median of its own samples is used.

    `output` is the file to which its output was saved, if any. A cell that failed keeps what
    explains the failure, and none of its times.
    """
    remote, first = cell.remote, cell.first
    untimed_fields: dict[str, Any] = {
        "projected_s": cell.projected_s,
        "agreement": cell.agreement,
        "host_peak_bytes": cell.host_peak_bytes,
        "device_peak_bytes": cell.device_peak_bytes,
        "output": output,
        "index_bytes": first.index_bytes if first else None,
        "tuned": cell.tuned,
    }
    if cell.failure or not cell.turns:
        return remote.planned.record(_failure_to_record(cell), **untimed_fields)

    turns = list(cell.turns.values())
    median_s = time_s or median(cell.samples_s)
    stored = remote.planned.record(
        None,  # no failure
        **untimed_fields,
        samples_s=cell.samples_s,
        rounds=cell.rounds,
        processes=cell.processes,
        page_faults=cell.page_faults,
        collector_share=cell.collector_share,
        calls_per_sample=turns[-1].calls,
        median_s=median_s,
        queued_call_s=cell.queued_call_s,
        gflops=remote.flops / median_s / 1e9 if remote.flops else None,
        sketches=sketches_of(cell),
        phases=cell.phases,
        process_bytes=first.process_bytes if first else None,
        latency=cell.latency,
        clocks=_summarize_clocks(cell),
        cores_busy=cores_busy(cell),
        core_wait=core_wait(cell, cell.neighbours),
        stolen=cell.stolen,
        subnormal_share=cell.subnormal_share,
        remembering=cell.remembering,
        notes=_collect_notes(cell),
        in_caller=bool(remote.run.pool.in_caller_reason),
        beside_threads=fmean(turn.beside_threads for turn in turns) > MOST_BESIDE_THREADS,
    )
    stored.over_threads = _is_over_threads(stored, remote.run.machine.physical_cores)
    stored.warnings = [text for _, text in cell_warnings([stored])]
    return stored


def _failure_to_record(cell: Measurement) -> Failure | None:
    """Return the cell's failure, except that an error in a graph mode that nobody named is excused.

    A replay overwrites the results of the call before, so correct code may raise there.
    """
    failure, remote = cell.failure, cell.remote
    mode = remote.key.mode
    is_graph = any(mode in contender.graph_modes for contender in remote.run.contenders)
    if failure and failure.status == "error" and is_graph and mode not in remote.run.settings.modes:
        return Failure("unsupported", f"it does not run in {mode}: {failure.reason}")
    return failure


def add_kept_memory_times(records: list[Cell], retimed: list[Measurement]) -> None:
    """Add to the records the times with freed memory kept.

    `retimed` has the cells that were timed again, in processes that do not hand freed memory back
    to the system, and so take fewer page faults. It starts with the cell that had been the fastest,
    against which the others get verdicts.
    """
    if retimed[0].failure:
        return
    records_by_id = {cell.id: cell for cell in records}
    good = [cell for cell in retimed if not cell.failure]
    times = typical_times(good)
    fastest, *others = [record(cell, time_s) for cell, time_s in zip(good, times, strict=True)]
    records_by_id[fastest.id].kept_memory_s = fastest.median_s
    for other in others:
        records_by_id[other.id].kept_memory_s = other.median_s
        records_by_id[other.id].kept_memory_versus = versus(other, fastest)


def _collect_notes(cell: Measurement) -> list[str]:
    """Return the remarks for the user from the cell's measuring, first call, checks and turns."""
    assert cell.first
    check_notes: list[str] = []
    for judged in cell.judged:
        check_notes += judged.outcome.notes
    notes = [*cell.notes, *cell.first.notes, *dict.fromkeys(check_notes)]
    if reason := cell.remote.run.pool.in_caller_reason:
        notes.append(f"it was timed in your own process, and not in fresh ones, because {reason}")
    # Only a stateful function, such as a training step, has these: the calls that its state lasts.
    state_lifetimes = [turn.state_lasts for turn in cell.turns.values() if turn.state_lasts]
    if state_lifetimes:
        notes.append(
            "its state drifts towards zero, infinity or NaN, which can change the time, so it was "
            f"set up anew within every {min(state_lifetimes)} steps"
        )
    return notes


def _summarize_clocks(cell: Measurement) -> Clocks | None:
    """Return its GPU's clocks over its turns, or None if it is not on an NVIDIA card."""
    card = cell.remote.worker.card
    if not card:
        return None
    readings = cell.clock_readings
    sm_mhz = [reading.sm_mhz for reading in readings if reading.sm_mhz]
    memory_mhz = [reading.memory_mhz for reading in readings if reading.memory_mhz]
    causes = []
    for reading in readings:
        causes += reading.throttles
    return Clocks(
        sm_mhz=median(sm_mhz) if sm_mhz else None,
        lowest_sm_mhz=min(sm_mhz, default=None),
        rated_sm_mhz=card.highest_sm_mhz(),
        memory_mhz=median(memory_mhz) if memory_mhz else None,
        throttled=fmean(bool(reading.throttles) for reading in readings),
        throttled_by=listed(causes) or None,
    )


def _is_over_threads(cell: Cell, machine_cores: int | None) -> bool:
    """Return whether --threads told the cell to leave some cores alone, and it used them."""
    is_limited = cell.device == "cpu" and cell.threads < (machine_cores or 0)
    return is_limited and (cell.cores_busy or 0) > EXTRA_CORES_SHARE * cell.threads
