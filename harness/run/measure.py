"""The measure stage: every cell of a case checked, then timed in rounds, then compared."""

from itertools import count
from pathlib import Path
from statistics import median

import numpy as np

from harness.analysis.concerns import idle_cores_warning, left_cores_idle
from harness.model.results import Cell, Distance
from harness.planning.plan import PlannedCase
from harness.run import checking, limits, phases
from harness.run.cell import Measurement, RemoteCell
from harness.run.discovery import Run
from harness.run.machine import free_memory
from harness.run.outputs import distances, save_outputs
from harness.run.reference import Reference
from harness.run.rounds import sample_in_rounds
from harness.stats.verdicts import settle

CHECK = (
    checking.require_tf32,
    phases.skip_if_too_slow,
    checking.make_first_call,
    checking.judge_first,
    checking.judge_probes,
    checking.require_right,
)
BEFORE_ROUNDS = (*CHECK, phases.time_phases)
AFTER_ROUNDS = (checking.judge_last, checking.require_right, checking.require_finished)


def measure(
    run: Run, planned: PlannedCase, reference: Reference, outputs: Path | None = None
) -> tuple[list[Cell], list[Distance]]:
    """`outputs` is the folder for --save-outputs."""
    case, memory, numbers = planned.case, free_memory(), count()
    done, waiting = {}, []
    for each in planned.cells:
        refusal = each.refusal or limits.too_big(case, each.key, memory, run.pool.scratch)
        done[each.key] = cell = Measurement(RemoteCell(run, each, reference), refusal)
        waiting += [] if refusal else [cell]

    # Paused workers keep their memory, so cells run in groups that fit and share a baseline.
    baseline: list[Measurement] = []
    while waiting:
        keys = [cell.remote.key for cell in baseline + waiting]
        taken, group = limits.room(case, keys, memory) - len(baseline), list(baseline)
        for cell in waiting[:taken]:
            key = cell.remote.key
            run.progress(planned.title, f"checking {key.contender} on {key.device}")
            group.append(cell.then(*BEFORE_ROUNDS))
        if not all(cell.failure for cell in group[len(baseline) :]):
            run.progress(planned.title, "timing")
            group = sample_in_rounds(group, numbers, run.settings)
        waiting = waiting[taken:]
        baseline = [cell for cell in group if waiting and not cell.failure][:1]
        for cell in group:
            if not any(cell is kept for kept in baseline):
                done[cell.remote.key] = cell.then(*AFTER_ROUNDS)
                cell.remote.close()

    cells = [record(each, save_outputs(each, outputs)) for each in done.values()]
    settle(cells)
    return cells, distances(list(done.values()))


def record(cell: Measurement, output: str | None = None) -> Cell:
    """A cell that failed keeps what explains the failure, and none of its times."""
    planned, flops, turns = cell.remote.planned, cell.remote.flops, list(cell.turns.values())
    checked = {
        "projected_s": cell.projected_s,
        "agreement": cell.agreement,
        "host_peak_bytes": cell.first and cell.first.host_peak_bytes,
        "device_peak_bytes": cell.first and cell.first.device_peak_bytes,
        "output": output,
    }
    if cell.failure or not turns:
        return planned.record(cell.failure, **checked)
    median_s = median(cell.samples_s)
    waits = [turn.queued_s / turn.wall_s for turn in turns if turn.queued_s is not None]
    timed = planned.record(
        None,
        **checked,
        samples_s=cell.samples_s,
        rounds=cell.rounds,
        calls_per_sample=turns[-1].calls,
        median_s=median_s,
        gflops=flops / median_s / 1e9 if flops else None,
        phases=cell.phases,
        latency=cell.latency,
        cores_busy=(busy := sum(t.cpu_s for t in turns) / sum(t.wall_s for t in turns)),
        core_wait=float(np.percentile(waits, 75)) if waits else None,
    )
    if left_cores_idle(timed):
        timed.warnings.append(idle_cores_warning([busy], timed.threads))
    return timed
