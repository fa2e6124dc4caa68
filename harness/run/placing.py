"""Whether a case's functions run in workers, or have to stay in the caller's own process."""

from collections.abc import Sequence
from contextlib import suppress

from harness.planning.plan import PlannedCell
from harness.run.discovery import Run
from harness.run.workers import WorkerKey
from harness.wire.errors import Failure
from harness.wire.messages import TryFunction
from harness.wire.tasks import CallableTask
from harness.workloads.base import Case
from harness.workloads.callables import CallableWorkload
from harness.workloads.cross_checked import CrossCheckedWorkload


def choose_process(run: Run, case: Case, cells: Sequence[PlannedCell]) -> None:
    """Tell the pool. A cluster's machine has no caller, so a failure to load is the cell's."""
    pool, workload = run.pool, case.workload
    pool.in_caller, pool.accept_stays = None, False
    if run.settings.cluster or not isinstance(workload, CrossCheckedWorkload):
        return
    if accept := workload.accept_function:
        why_not = accept.outbox.problem or pool.helper(TryFunction(accept.pickled, None))
        pool.accept_stays = bool(why_not)
        if why_not and isinstance(workload, CallableWorkload):  # it is to see their very results
            pool.in_caller = why_not
    if isinstance(workload, CallableWorkload) and not pool.in_caller:
        pool.in_caller = workload.outbox.problem or _why_no_worker(run, workload, case, cells)


def _why_no_worker(
    run: Run, workload: CallableWorkload, case: Case, cells: Sequence[PlannedCell]
) -> str | None:
    """Another interpreter is not asked, since it is meant to have other versions."""
    _, arguments = workload.timed(case)
    firsts = {cell.function: cell for cell in reversed(cells) if not cell.spec.interpreter}
    for cell in firsts.values():
        assert isinstance(cell.task, CallableTask)
        key = WorkerKey(cell.spec, cell.key.device, cell.key.threads)
        worker = run.pool.serving(key, cell.key.implementation)
        with suppress(Failure):  # its cells will say why
            if why_not := worker.request(TryFunction(cell.task.pickled, arguments)):
                return f"{cell.task.implementation} cannot be sent: {why_not}"
    return None
