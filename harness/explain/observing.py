"""Observing a cell. Each look at it is taken in a fresh process, so that none colours another.

A cell that was timed in its worker, as on a GPU, is observed there.
"""

from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from harness.run import device_memory
from harness.run.cell import Measurement
from harness.run.kept_memory import can_keep_memory, page_faults_s
from harness.wire.arrays import Pickle, Stored, StoredCsr
from harness.wire.errors import Failure
from harness.wire.messages import R, Request
from harness.wire.observations import (
    LibraryReport,
    Profile,
    ProfileCall,
    ReportLibraries,
    TimeTinyCall,
)
from harness.wire.tasks import SearchTask, StepTask

NOTABLE_FAULT_SHARE = 0.1
LONGEST_WITH_FIXED_COST_S = 0.005  # the fixed cost of a longer call is not worth a look
LITTLE_DATA_BYTES = 4096
TINY_CALL_LIMIT_S = 10.0
GPU_NOTE = (
    "Its lines and operations are timed on the CPU, so the GPU's work shows under whichever one "
    "waits for it"
)


@dataclass
class Observations:
    """What was seen of a subject. A field is None if that look could not be taken."""

    report: LibraryReport | None = None
    profile: Profile | None = None
    tiny_call_s: float | None = None
    """The time of a call on operands of almost no size."""
    notes: list[str] = field(default_factory=list)


def observe(cell: Measurement, call_s: float) -> Observations:
    remote, seen = cell.remote, Observations()
    assert cell.first
    call = remote.task, cell.first.traits, remote.operands
    # Compiling or setting up in a new process is given the time that importing is.
    start_s = remote.run.pool.start_limit_s
    has_fresh_processes, on_gpu = remote.timing is not None, remote.worker.on_gpu
    device_memory.make_room([cell], kept=[])

    # An index that no longer fits can ruin a GPU context, so the caller's own is never risked.
    can_time_tiny_call = not remote.run.pool.in_caller_reason and _can_be_cut_down(cell)
    if can_time_tiny_call and call_s < LONGEST_WITH_FIXED_COST_S:
        with suppress(Failure):  # many functions need operands of certain sizes
            seen.tiny_call_s = _ask(cell, TimeTinyCall(*call), TINY_CALL_LIMIT_S)

    has_faults = page_faults_s(cell) > NOTABLE_FAULT_SHARE * call_s
    profiling = ProfileCall(*call, has_fresh_processes and has_faults and can_keep_memory())
    try:
        seen.profile = _ask(cell, profiling, start_s + remote.limit_s(ProfileCall.MOST_CALLS))
    except Failure as failure:
        seen.notes.append(f"It could not be profiled: {failure.reason}")
    if on_gpu:
        remote.worker.close()  # a profiler may leave hooks behind, and later cells are timed there
        seen.notes.append(GPU_NOTE)

    if has_fresh_processes:
        try:
            seen.report = _ask(cell, ReportLibraries(*call), start_s + remote.limit_s(1))
        except Failure as failure:
            seen.notes.append(f"Its libraries could not be asked: {failure.reason}")
    return seen


def _can_be_cut_down(cell: Measurement) -> bool:
    """Return whether a call on tiny operands would be the same work, only with less data."""
    remote = cell.remote
    assert cell.first
    if remote.compiles or isinstance(remote.task, (SearchTask, StepTask)):
        return False
    has_arrays = any(isinstance(operand, Stored) and operand.shape for operand in remote.operands)
    return has_arrays and has_only_dense_data(cell) and not cell.first.traits.changes_arguments


def has_only_dense_data(cell: Measurement) -> bool:
    """Return whether the arguments hold no data to speak of outside their dense arrays."""
    for operand in cell.remote.operands:
        if isinstance(operand, StoredCsr):
            return False
        if isinstance(operand, Pickle):
            file = Path(operand.path)
            if operand.buffers or not file.exists() or file.stat().st_size > LITTLE_DATA_BYTES:
                return False
    return True


def _ask(cell: Measurement, request: Request[R], limit_s: float) -> R:
    """Ask a fresh process, or the cell's own worker if that is where the cell was timed."""
    if cell.remote.timing is None:
        return cell.remote.worker.request(request, limit_s)
    with cell.remote.worker.fresh_process() as process:
        return process.ask(request, limit_s)
