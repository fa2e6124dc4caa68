"""Deciding whether a case's functions run in workers, or have to stay in the caller's process.

The *caller* is the user's process that called `harness.compare`. Its functions, and its `accept`
function that judges their results, reach a worker as pickles, which does not always work.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from harness.planning.plan import PlannedCell
from harness.run.context import Run
from harness.run.process import HELPER_LIMIT_S, Process
from harness.run.worker_handle import WorkerKey
from harness.wire.errors import Failure
from harness.wire.messages import FindUnchangedState, TryFunction
from harness.wire.tasks import CallableTask
from harness.workloads.base import Case
from harness.workloads.callables import CallableWorkload
from harness.workloads.cross_checked import CrossCheckedWorkload
from harness.workloads.models import ModelWorkload


def choose_process(run: Run, case: Case, cells: Sequence[PlannedCell]) -> None:
    """Set the pool's `in_caller_reason` and `accept_in_caller` for this case."""
    pool, workload = run.pool, case.workload
    pool.in_caller_reason = None
    pool.accept_in_caller = False
    # A cluster's machine has no caller, so there a function that fails to load fails its cell.
    if run.settings.cluster or not isinstance(workload, CrossCheckedWorkload):
        return

    accept_problem = None
    if accept := workload.accept_function:
        accept_problem = accept.outbox.problem or pool.helper(TryFunction(accept.pickled, None))
        pool.accept_in_caller = bool(accept_problem)
    if isinstance(workload, CallableWorkload):
        # If `accept` stays in the caller, so do the functions: it is to see their very results.
        pool.in_caller_reason = (
            accept_problem
            or workload.outbox.problem
            or _why_card_needs_caller(run, workload, case, cells)
            or _try_in_workers(run, workload, case, cells)
        )


def _why_card_needs_caller(
    run: Run, workload: CallableWorkload, case: Case, cells: Sequence[PlannedCell]
) -> str | None:
    """Return why no worker can stand in for the caller on its tensors' GPU, or None if one can."""
    if isinstance(workload, ModelWorkload):  # a model is moved to whichever device a cell has
        return None
    arguments, _ = workload.timed(case)
    device = arguments.device
    if any(
        cell.key.device != device or cell.spec.python or cell.spec.environment for cell in cells
    ):
        return None  # the options ask for what only workers can do
    card = run.pool.cards.get(device)
    if card and card.exclusive:
        return f"your process has tensors on {device}, which takes one process at a time"
    if device not in ("cpu", "gpu:0"):  # a function may name its card, as in `.to("cuda:1")`
        return f"the arguments are on {device}, which a worker would know as its GPU 0"
    return None


def leave_state_to_variables(workload: CallableWorkload) -> None:
    """Have the workers restore only those values of the caller's modules that the caller changed.

    A module may read a variable of --env as it is imported. Restoring the caller's value, which was
    read without that variable, would undo it.
    """
    if workload.outbox.problem:
        return
    with Process() as process:
        for functions in workload.functions.values():
            for function in functions.values():
                with suppress(Failure):  # `choose_process` will find that it cannot be sent
                    request = FindUnchangedState(function.pickled)
                    function.skipped_state = process.ask(request, HELPER_LIMIT_S)


def _try_in_workers(
    run: Run, workload: CallableWorkload, case: Case, cells: Sequence[PlannedCell]
) -> str | None:
    """Load each function in a worker. Return why one differs there, or None if none does."""
    arguments = workload.call_pickle(case)
    # A worker in another interpreter is not asked, since it is meant to have other versions.
    # Going backwards leaves the first cell of each function.
    first_cells = {cell.function: cell for cell in reversed(cells) if not cell.spec.interpreter}
    for cell in first_cells.values():
        if not isinstance(cell.task, CallableTask):  # it runs an .onnx file
            continue
        # The worker is compared with the caller, which does not have the cell's variables.
        key = WorkerKey(replace(cell.spec, environment=()), cell.key.device, cell.key.threads)
        worker = run.pool.worker_for(key, cell.key.implementation)
        with suppress(Failure):  # its cells will say why
            if problem := worker.request(TryFunction(cell.task.pickled, arguments)):
                return f"{cell.task.implementation or 'the model'} cannot be sent: {problem}"
    return None
