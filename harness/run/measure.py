"""The measure stage: every cell of a case checked, then timed in rounds, then compared."""

from collections.abc import Callable, Sequence
from itertools import count
from pathlib import Path
from statistics import fmean, median

from harness.analysis.grouping import grouped
from harness.analysis.warnings import EXTRA_CORES_SHARE, cell_warnings
from harness.analysis.wording import listed
from harness.model.results import Cell, Clocks, Distance
from harness.planning.plan import PlannedCase
from harness.run import checking, device_memory, limits, phases, scales, search
from harness.run.cell import Measurement, RemoteCell
from harness.run.discovery import Run
from harness.run.kept_memory import time_with_memory_kept
from harness.run.machine import free_memory
from harness.run.outputs import distances, save_outputs, sketches_of
from harness.run.reference import Reference
from harness.run.rounds import sample_in_rounds
from harness.stats.estimates import typical_times
from harness.stats.verdicts import settle, versus

# These take times, so a cell has the machine to itself.
START = (checking.require_tf32, phases.skip_if_too_slow, search.tune, checking.make_first_call)
JUDGE = (
    checking.judge_first,
    checking.judge_probes,
    scales.allow_own_range,
    checking.allow_split_sums,
    checking.require_right,
    search.require_recall,
)
CHECK = (*START, checking.make_reference, *JUDGE)
BEFORE_ROUNDS = (*CHECK, phases.time_phases)
JUDGE_LAST = (checking.judge_last, checking.require_right)
AFTER_ROUNDS = (*JUDGE_LAST, phases.time_queued)
MOST_BESIDE_THREADS = 0.25  # of a cell's turns: its median does not feel fewer


def measure(
    run: Run, planned: PlannedCase, reference: Reference, outputs: Path | None = None
) -> tuple[list[Cell], list[Distance]]:
    """`outputs` is the folder for --save-outputs."""
    case, memory, numbers = planned.case, free_memory(), count()
    done = {}
    for each in planned.cells:
        refusal = each.refusal or limits.too_big(case, each.key, memory, run.pool.scratch)
        cell = Measurement(RemoteCell(run, each, reference), refusal)
        done[each.key] = device_memory.planned(cell)
    waiting = [cell for cell in done.values() if not cell.failure]
    workers = (cell.remote.worker for cell in waiting if not case.is_training)
    run.pool.start([worker for worker in workers if not worker.on_gpu], together=not run.gpus)

    # Paused workers keep their memory, so cells run in groups that fit and share a baseline.
    baseline: list[Measurement] = []
    while group := baseline + waiting:
        keys = [cell.remote.key for cell in group]
        fitting = min(limits.room(case, keys, memory), device_memory.room(group))
        joining, waiting = group[len(baseline) : fitting], group[fitting:]
        device_memory.make_room(joining, kept=baseline)
        at_once = limits.checked_at_once(case, keys, memory)
        joined = _prepared(run, planned, joining, at_once)
        group = baseline + joined
        if not all(cell.failure for cell in joined):
            run.progress(planned.title, "timing")
            group = sample_in_rounds(group, numbers, run.settings)
        baseline = [cell for cell in group if joining and not cell.failure][:1]
        leaving = [cell for cell in group if not any(cell is kept for kept in baseline)]
        for cell in _side_by_side(run, leaving, JUDGE_LAST, at_once):
            done[cell.remote.key] = finished = cell.then(phases.time_queued)
            cell.remote.close()
            waiting += filter(None, [device_memory.second_try(finished)])

    timed = {key: cell for key, cell in done.items() if not cell.failure}
    times = dict(zip(timed, typical_times([*timed.values()]), strict=True))
    cells = [
        record(cell, times.get(key), save_outputs(cell, outputs)) for key, cell in done.items()
    ]
    settle(cells)
    for race in time_with_memory_kept(run, [*timed.values()], numbers):
        _record_kept_memory(cells, race)
    return cells, distances(list(done.values()))


def _record_kept_memory(cells: list[Cell], race: list[Measurement]) -> None:
    """Add the times with freed memory kept, each against the cell that had been the fastest."""
    if race[0].failure:
        return
    race, by_id = [cell for cell in race if not cell.failure], {cell.id: cell for cell in cells}
    fastest, *others = map(record, race, typical_times(race))
    by_id[fastest.id].kept_memory_s = fastest.median_s
    for cell in others:
        by_id[cell.id].kept_memory_s = cell.median_s
        by_id[cell.id].kept_memory_versus = versus(cell, fastest)


def _prepared(
    run: Run, planned: PlannedCase, cells: list[Measurement], most: int
) -> list[Measurement]:
    """Ready for the rounds."""
    own = [
        c.remote.worker for c in cells if c.remote.worker.key.cell and not c.remote.worker.on_gpu
    ]
    run.pool.start_timing_one_of_each(own)
    started = []
    for cell in cells:
        run.progress(
            planned.title, f"starting {cell.remote.key.contender} on {cell.remote.key.device}"
        )
        started.append(cell.then(*START))
    run.progress(planned.title, "checking")
    # After every first call, since it may call the functions too.
    started = [cell.then(checking.make_reference) for cell in started]
    return [cell.then(phases.time_phases) for cell in _side_by_side(run, started, JUDGE, most)]


def _side_by_side(
    run: Run,
    cells: list[Measurement],
    steps: Sequence[Callable[[Measurement], Measurement]],
    most: int,
) -> list[Measurement]:
    """For steps that time nothing."""
    # A worker takes one request at a time, and the workers of a GPU share its memory.
    queues = grouped(cells, lambda c: c.remote.worker if c.remote.key.device == "cpu" else None)
    judged = run.pool.side_by_side(
        lambda queue: [c.then(*steps) for c in queue], queues.values(), most
    )
    by_key = {cell.remote.key: cell for queue in judged for cell in queue}
    return [by_key[cell.remote.key] for cell in cells]


def _notes(cell: Measurement) -> list[str]:
    assert cell.first
    notes = [*cell.notes, *cell.first.notes]
    notes += dict.fromkeys(note for each in cell.judged for note in each.outcome.notes)
    if why := cell.remote.run.pool.in_caller:
        notes.append(f"it was timed in your own process, and not in fresh ones, because {why}")
    if lasts := min(filter(None, (turn.state_lasts for turn in cell.turns.values())), default=0):
        notes.append(
            "its state drifts towards zero, infinity or NaN, which can change the time, so it was "
            f"set up anew within every {lasts} steps"
        )
    return notes


def _clocks(cell: Measurement) -> Clocks | None:
    if not (card := cell.remote.worker.card):
        return None
    sm = [each.sm_mhz for each in cell.readings if each.sm_mhz]
    memory = [each.memory_mhz for each in cell.readings if each.memory_mhz]
    return Clocks(
        sm_mhz=median(sm) if sm else None,
        lowest_sm_mhz=min(sm, default=None),
        rated_sm_mhz=card.highest_sm_mhz(),
        memory_mhz=median(memory) if memory else None,
        throttled=fmean(bool(each.throttles) for each in cell.readings),
        throttled_by=listed(cause for each in cell.readings for cause in each.throttles) or None,
    )


def _is_over_threads(cell: Cell, cores: int | None) -> bool:
    """Whether it was to leave some cores alone, and used them."""
    is_held = cell.device == "cpu" and cell.threads < (cores or 0)
    return is_held and (cell.cores_busy or 0) > EXTRA_CORES_SHARE * cell.threads


def record(cell: Measurement, time_s: float | None = None, output: str | None = None) -> Cell:
    """A cell that failed keeps what explains the failure, and none of its times."""
    planned, flops, turns = cell.remote.planned, cell.remote.flops, list(cell.turns.values())
    checked = {
        "projected_s": cell.projected_s,
        "agreement": cell.agreement,
        "host_peak_bytes": cell.host_peak_bytes,
        "device_peak_bytes": cell.device_peak_bytes,
        "output": output,
        "index_bytes": cell.first and cell.first.index_bytes,
        "tuned": cell.tuned,
    }
    if cell.failure or not turns:
        return planned.record(cell.failure, **checked)
    median_s = time_s or median(cell.samples_s)
    timed = planned.record(
        None,
        **checked,
        samples_s=cell.samples_s,
        rounds=cell.rounds,
        processes=cell.processes,
        page_faults=cell.page_faults,
        collector_share=cell.collector_share,
        calls_per_sample=turns[-1].calls,
        median_s=median_s,
        queued_call_s=cell.queued_call_s,
        gflops=flops / median_s / 1e9 if flops else None,
        sketches=sketches_of(cell),
        phases=cell.phases,
        process_bytes=cell.first and cell.first.process_bytes,
        latency=cell.latency,
        clocks=_clocks(cell),
        cores_busy=sum(t.cpu_s for t in turns) / sum(t.wall_s for t in turns),
        # TensorFlow's threads queue behind each other on a quiet machine (0.66 of the time at
        # 256×256). That is its own speed, so only what others can have caused is counted.
        core_wait=cell.queued and min(cell.queued, cell.neighbours),
        stolen=cell.stolen,
        subnormal_share=cell.subnormal_share,
        remembering=cell.remembering,
        notes=_notes(cell),
        in_caller=bool(cell.remote.run.pool.in_caller),
        beside_threads=fmean(turn.beside_threads for turn in turns) > MOST_BESIDE_THREADS,
    )
    timed.over_threads = _is_over_threads(timed, cell.remote.run.machine.physical_cores)
    timed.warnings = [text for _, text in cell_warnings([timed])]
    return timed
