"""How long a run will take, roughly, from a few quick calls."""

from collections.abc import Sequence
from contextlib import suppress

from harness.planning.plan import PlannedCase
from harness.run import limits
from harness.run.cell import RemoteCell
from harness.run.discovery import Run
from harness.run.phases import pilots
from harness.run.reference import reference_for
from harness.run.rounds import QUICK_S, SLOW_BUDGET_S, STEADY_ROUNDS
from harness.stats.estimates import MIN_ROUNDS
from harness.wire.errors import Failure

CHECKED_CALLS = 7  # the first, three probes, one end to end, and their reading and writing
TELLING_S = 0.004  # a shorter call is mostly fixed costs
FIXED_S = 0.15
OWN_PROCESS_S = 11.0  # its import, compiling and checks: the mean over the training preset


def forecast(run: Run, cases: Sequence[PlannedCase]) -> float:
    """Seconds. Each kind of cell is tried once, at a small size of its workload's largest case."""
    rates: dict[tuple[object, ...], float] = {}
    total = 0.0
    for planned in sorted(cases, key=lambda each: -(each.case.workload.flops(each.case) or 0)):
        with reference_for(run, planned) as reference:
            for cell in (cell for cell in planned.cells if not cell.refusal):
                remote = RemoteCell(run, cell, reference)
                if (kind := (remote.worker, remote.kind)) not in rates and remote.flops:
                    rates[kind] = 0.0
                    with suppress(Failure):
                        for _, seconds, projected in pilots(remote):
                            rates[kind] = projected / remote.flops
                            if seconds > TELLING_S:
                                break
                call_s = rates.get(kind, 0.0) * (remote.flops or 0)
                fixed_s = OWN_PROCESS_S if remote.worker.key.cell else FIXED_S
                total += fixed_s + _cell_s(run, call_s)
    return total


def _cell_s(run: Run, call_s: float) -> float:
    if call_s > limits.patience_s(run.settings):
        return 0.0
    budget = run.settings.budget or QUICK_S
    needed = not run.settings.budget and call_s * STEADY_ROUNDS <= SLOW_BUDGET_S
    return CHECKED_CALLS * call_s + max(budget, call_s * (MIN_ROUNDS if needed else 1))
