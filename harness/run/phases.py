"""The steps that time a cell outside the rounds.

Before a cell starts, *pilots*, which are calls at smaller sizes, show whether it would be too slow.
Once it has passed its checks, its *phases* are timed: the import, the first call, and the copies to
and from its device. After the rounds, a cell on a GPU is also timed with its calls queued.

A *cell* is one implementation run on one *case*, which is a workload at one shape. It runs in a
*worker*, a process of its framework, to which `cell.remote` sends requests. The *rounds* are the
main timing, in which all the cells are sampled in turn. A *step* takes a cell's `Measurement`, and
returns it with more filled in. An *end-to-end* call uploads the inputs, computes, and downloads the
output. A worker's *start-up* is what its very first call costs beyond a repeat of it.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from statistics import median

import numpy as np

from harness.model.key import EAGER
from harness.model.results import Latency, Phases
from harness.model.units import duration
from harness.run import limits
from harness.run.cell import Measurement
from harness.run.remote_cell import RemoteCell
from harness.wire.errors import Failure
from harness.wire.messages import CallTimes, EndToEnd, FirstCall, Pilot, TimeEndToEnd, TimeQueued
from harness.workloads.base import Case
from harness.workloads.kinds import BuiltInWorkload

PILOT_CALLS = 3  # the calls that a pilot's time limit allows for
LONG_PILOT_S = 0.05  # long enough that a call's fixed costs no longer inflate the projection

# End-to-end calls go on for this long, up to this many.
END_TO_END_S = 0.02
MOST_END_TO_END_CALLS = 15
SPARE_END_TO_END_CALLS = 4  # further calls that the time limit allows for
# These limits on the time of the first call decide the least number of end-to-end calls.
SLOW_CALL_S = 0.03
VERY_SLOW_CALL_S = 2

# A nearest-neighbour search gets percentiles of its latency if a call takes under this long.
LONGEST_LATENCY_CALL_S = 0.1
LEAST_LATENCY_CALLS = 100
MOST_LATENCY_CALLS = 2000
# A model's variant gets that many calls if they fit in this many seconds, or in --budget. The
# fastest that is accurate enough is allowed longer. Any other gets a few, and only their median.
LATENCY_S = 3.0
BEST_LATENCY_S = 30.0
FEW_LATENCY_CALLS = 3

# A queue of calls on a GPU is to last this long, with at most this many calls.
QUEUE_S = 0.04
MOST_QUEUED_CALLS = 200


@dataclass(frozen=True)
class PilotResult:
    """The time of a call at a smaller size, and what it predicts for the full size."""

    case: Case
    """The smaller case."""
    call_s: float
    projected_s: float
    """The time of a full-size call, at the same operations a second."""


def run_pilots(remote: RemoteCell) -> Iterator[PilotResult]:
    """Yield the cell's time at growing sizes, up to half of its own along each side.

    Each size is run only when its result is asked for, so a caller stops once it knows enough.
    """
    workload = remote.case.workload
    if not isinstance(workload, BuiltInWorkload):  # the user's code may not take a smaller shape
        return
    flops = remote.flops or 0.0
    mode = EAGER if remote.compiles else remote.key.mode
    for factor in limits.pilot_factors(flops):
        small = workload.shrunk(remote.case, factor)
        operands = remote.reference.inputs(remote.key.dtype, small)
        calls = remote.ask(Pilot(remote.task_at(small, mode), operands), PILOT_CALLS)
        # This is ignored unless the pilot made the worker's very first call.
        remote.worker.note_startup(calls[0].total_s - min(call.total_s for call in calls))
        call_s = min(call.call_s for call in calls)
        small_flops = workload.flops(small, mode) or 1
        yield PilotResult(small, call_s, projected_s=call_s * flops / small_flops)


def skip_if_too_slow(cell: Measurement) -> Measurement:
    """Skip a built-in cell if pilots project that one call would take over the time allowed."""
    remote = cell.remote
    patience_s = limits.patience_s(remote.run.settings)
    # Go by the speed of the worker's last cell of this kind, or else assume the slowest.
    seconds_per_flop = remote.worker.seconds_per_flop.get(remote.kind, 1 / limits.SLOWEST_FLOPS)
    is_surely_quick = (remote.flops or 0) * seconds_per_flop <= patience_s
    if is_surely_quick or not remote.is_built_in:
        return cell
    try:
        for pilot in run_pilots(remote):
            if pilot.projected_s <= patience_s:
                return cell
            if _is_conclusive(pilot, patience_s):
                break
    except Failure as failure:
        if failure.status in ("timeout", "out_of_memory"):
            raise
        return cell  # a kernel may fail at a pilot's shape, and yet work at the real one
    reason = (
        f"one call is projected to take {duration(pilot.projected_s)}, "
        f"from {duration(pilot.call_s)} at {pilot.case.text}: give a larger --timeout to run it"
    )
    return replace(cell, failure=Failure("skipped", reason), projected_s=pilot.projected_s)


def _is_conclusive(pilot: PilotResult, patience_s: float) -> bool:
    """Return whether a pilot that projects too long a call makes a larger pilot needless."""
    if pilot.call_s <= LONG_PILOT_S:
        return False
    # Kernels gain speed with size, so a near miss is tried at the next size too, if that is cheap.
    is_near_miss = pilot.projected_s <= 2 * patience_s
    is_cheap = pilot.call_s <= patience_s / 100
    return not (is_near_miss and is_cheap)


def time_phases(cell: Measurement) -> Measurement:
    """Time a few calls from host arrays to host arrays, and record the phases and peak memory."""
    remote, first = cell.remote, cell.first
    assert first
    end_to_end = _time_end_to_end(remote, first)
    call_s = median(call.call_s for call in end_to_end.calls)
    if call_s > remote.run.pool.call_limit_s:
        raise Failure("timeout", f"one call takes {duration(call_s)}, which is over --timeout")
    phases = _work_out_phases(remote, first, end_to_end.calls, call_s)
    if remote.flops:
        remote.worker.seconds_per_flop[remote.kind] = call_s / remote.flops

    host_peak_bytes = end_to_end.host_peak_bytes
    if host_peak_bytes is not None and not remote.worker.on_gpu:
        host_peak_bytes += first.index_bytes or 0  # a search built its index before this peak
    latency = None
    if remote.is_search and call_s < LONGEST_LATENCY_CALL_S:
        latency = _time_latency(remote, LEAST_LATENCY_CALLS, LONGEST_LATENCY_CALL_S)
    if remote.timing and remote.is_user_code and not remote.is_model:
        # It is timed in processes of its own from here on, so the worker can free its arrays.
        remote.leave_worker()
    return replace(
        cell,
        phases=phases,
        latency=latency,
        call_s=call_s,
        # These calls had values that the function had not seen, so no cache can have helped.
        least_unseen_s=min(call.call_s for call in end_to_end.calls),
        host_peak_bytes=host_peak_bytes,
        # JAX cannot reset its peak, so only its first call shows one.
        device_peak_bytes=end_to_end.device_peak_bytes or cell.device_peak_bytes,
    )


def _time_end_to_end(remote: RemoteCell, first: FirstCall) -> EndToEnd:
    """Time some end-to-end calls: fewer if the cell's first call was slow."""
    # The size at which a GPU overtakes the CPU rests on these times, so a run with one takes more.
    run_has_gpu = any(key.device.startswith("gpu") for key in remote.run.pool.workers)
    if run_has_gpu and first.times.call_s < VERY_SLOW_CALL_S:
        least_calls = 5
    elif first.times.call_s > SLOW_CALL_S:
        least_calls = 1
    else:
        least_calls = 3
    request = TimeEndToEnd(remote.id, least_calls, MOST_END_TO_END_CALLS, END_TO_END_S)
    # The second argument is the time limit, in calls. The worker may make PROVING_CALLS more, to
    # test that waiting for a result really waits.
    return remote.ask(request, least_calls + SPARE_END_TO_END_CALLS + TimeEndToEnd.PROVING_CALLS)


def _work_out_phases(
    remote: RemoteCell, first: FirstCall, calls: list[CallTimes], call_s: float
) -> Phases:
    """Return the phases of a cell whose end-to-end `calls` have the median call time `call_s`.

    If this cell made its worker's very first call, the worker's start-up time is noted too.
    """
    worker = remote.worker
    totals_s = [call.total_s for call in calls]
    # Unless an earlier call paid for the start-up, that is already part of this cell's first call.
    earlier_startup_s = worker.startup_s or 0.0
    if remote.compiles:  # all that its first call took beyond a later one counts as compiling
        worker.note_startup(0.0)
        compile_s = max(first.compile_s + first.times.call_s - call_s, 0.0)
    else:
        worker.note_startup(first.times.total_s - median(totals_s))
        compile_s = None
    preparing_s = first.compile_s + (first.index_s or 0.0) + (first.setup_s or 0.0)
    first_result_s = preparing_s + first.times.total_s
    return Phases(
        import_s=worker.import_s,
        import_alone=worker.import_alone,
        startup_s=worker.startup_s or 0.0,
        first_call_s=first.times.call_s,
        upload_s=median(call.upload_s for call in calls),
        download_s=median(call.download_s for call in calls),
        end_to_end_s=median(totals_s),
        end_to_end_samples_s=totals_s,
        # The time of a script that imports the framework and makes one call.
        one_off_s=worker.import_s + earlier_startup_s + first_result_s,
        compile_s=compile_s,
        index_s=first.index_s,
        setup_s=first.setup_s,
    )


def time_model_latencies(cells: list[Measurement]) -> list[Measurement]:
    """Time the single calls of a model's variants, and then free their workers for the rounds."""
    good = [cell for cell in cells if cell.remote.is_model and not cell.failure]
    best_s = min((cell.call_s for cell in good if not cell.too_inaccurate), default=0.0)

    def time_one(cell: Measurement) -> Measurement:
        remote = cell.remote
        if not remote.is_model:
            return cell
        allowed_s = BEST_LATENCY_S if cell.call_s == best_s else LATENCY_S
        allowed_s = max(allowed_s, remote.run.settings.budget or 0.0)
        fits = LEAST_LATENCY_CALLS * cell.call_s <= allowed_s
        latency = _time_latency(
            remote, LEAST_LATENCY_CALLS if fits else FEW_LATENCY_CALLS, 2 * cell.call_s
        )
        if remote.timing:
            remote.leave_worker()
        return replace(cell, latency=latency)

    return [cell.then(time_one) for cell in cells]


def _time_latency(remote: RemoteCell, least_calls: int, longest_call_s: float) -> Latency:
    """Time many end-to-end calls. Return their median, and their 99th percentile if enough."""
    seconds = remote.run.settings.budget or 1.0
    request = TimeEndToEnd(remote.id, least_calls, MOST_LATENCY_CALLS, seconds)
    # `ask` counts its limit in calls of --timeout. This allows five, on top of the seconds asked
    # for and the longest that the least number of calls can take.
    longest_s = seconds + least_calls * longest_call_s
    calls = remote.ask(request, 5 + longest_s / remote.run.pool.call_limit_s).calls
    p50, p99 = np.percentile([call.total_s for call in calls], [50, 99])
    has_enough = len(calls) >= LEAST_LATENCY_CALLS
    return Latency(calls=len(calls), p50_s=p50, p99_s=p99 if has_enough else None)


def time_queued(cell: Measurement) -> Measurement:
    """Time a GPU's calls as a model's inner loop makes them: queued, and waited for only once."""
    remote = cell.remote
    calls = min(round(QUEUE_S / median(cell.samples_s)), MOST_QUEUED_CALLS)
    # A `renewal` other than "same" means that each call needs new arguments.
    if not remote.worker.on_gpu or cell.renewal != "same" or calls < 2:
        return cell
    try:
        call_s = remote.ask(TimeQueued(remote.id, calls), TimeQueued.BATCHES * calls)
    except Failure as failure:
        if failure.status == "out_of_memory":  # JAX holds a result for every call in the queue
            return cell
        raise
    return replace(cell, queued_call_s=call_s)
