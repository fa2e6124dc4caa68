"""Estimating how long a run will take, roughly, from a few quick calls.

A *cell* is one implementation run on one *case*, which is a workload at one shape. It runs in a
*worker*, a process of its framework. It is first checked, on its real input and on extra inputs
called *probes*, and then timed once in each of several *rounds*. A *pilot* is a trial call at a
smaller size.
"""

from collections.abc import Sequence
from contextlib import suppress

from harness.planning.plan import PlannedCase
from harness.run import limits
from harness.run.context import Run
from harness.run.phases import run_pilots
from harness.run.reference import reference_for
from harness.run.remote_cell import CellKind, RemoteCell
from harness.run.stopping import QUICK_S, SLOW_BUDGET_S, STEADY_ROUNDS
from harness.run.worker_handle import Worker
from harness.stats.estimates import MIN_ROUNDS
from harness.wire.errors import Failure

# The calls that a cell costs outside its rounds: the first, three probes and one from host arrays
# to host arrays. The other two stand for the time of reading and writing their arrays.
CHECKED_CALLS = 7
LONG_ENOUGH_PILOT_S = 0.004  # a shorter call is mostly fixed costs, so a larger one is tried
CELL_OVERHEAD_S = 0.15  # for a cell in a shared worker
# For a cell with a worker of its own: its import, compiling and checks. This is the mean over the
# training preset.
OWN_WORKER_OVERHEAD_S = 11.0


def forecast(run: Run, cases: Sequence[PlannedCase]) -> float:
    """Return the seconds that measuring these cases is expected to take.

    Cells of one *kind* share a workload, dtype, mode and implementation. Each kind is tried once in
    each worker, at a small size of its largest case. The others are taken to run at that rate.
    """
    seconds_per_flop: dict[tuple[Worker, CellKind], float] = {}
    total_s = 0.0
    for planned in sorted(cases, key=_flops, reverse=True):
        with reference_for(run, planned) as reference:
            for cell in planned.cells:
                if cell.refusal:  # it is already known that it cannot run
                    continue
                remote = RemoteCell(run, cell, reference)
                call_s = 0.0
                if remote.flops:
                    key = (remote.worker, remote.kind)
                    if key not in seconds_per_flop:
                        seconds_per_flop[key] = _project_call_s(remote) / remote.flops
                    call_s = seconds_per_flop[key] * remote.flops
                has_own_worker = remote.worker.serves_one_cell
                overhead_s = OWN_WORKER_OVERHEAD_S if has_own_worker else CELL_OVERHEAD_S
                total_s += overhead_s + _checks_and_rounds_s(run, call_s)
    return total_s


def _flops(planned: PlannedCase) -> float:
    return planned.case.workload.flops(planned.case) or 0


def _project_call_s(remote: RemoteCell) -> float:
    """Return the time of a call as projected from smaller sizes, or 0 if none of those runs."""
    projected_s = 0.0
    with suppress(Failure):
        for pilot in run_pilots(remote):
            projected_s = pilot.projected_s
            if pilot.call_s > LONG_ENOUGH_PILOT_S:
                break
    return projected_s


def _checks_and_rounds_s(run: Run, call_s: float) -> float:
    """Return the seconds that a cell spends on calls, if each takes `call_s`."""
    if call_s > limits.patience_s(run.settings):
        return 0.0  # it will be skipped
    budget_s = run.settings.budget or QUICK_S
    # With no --budget, a slow cell goes on until it has the MIN_ROUNDS that a verdict of faster or
    # slower needs, provided that STEADY_ROUNDS of its calls would fit in SLOW_BUDGET_S.
    reaches_verdict = not run.settings.budget and call_s * STEADY_ROUNDS <= SLOW_BUDGET_S
    least_rounds = MIN_ROUNDS if reaches_verdict else 1
    return CHECKED_CALLS * call_s + max(budget_s, call_s * least_rounds)
