"""The steps that time a cell outside the rounds: its projection, and its copies and start-up."""

from collections.abc import Iterator
from dataclasses import replace
from statistics import median

import numpy as np

from harness.model.key import EAGER
from harness.model.results import Latency, Phases
from harness.model.units import duration
from harness.run import limits
from harness.run.cell import Measurement, RemoteCell
from harness.wire.errors import Failure
from harness.wire.messages import Pilot, TimeEndToEnd, TimeQueued
from harness.wire.tasks import FunctionTask, SearchTask
from harness.workloads.base import Case
from harness.workloads.kinds import BuiltInWorkload

LONG_PILOT_S = 0.05  # long enough that a call's fixed costs no longer inflate the projection
QUEUE_S, LONGEST_QUEUE = 0.04, 200


def pilots(remote: RemoteCell) -> Iterator[tuple[Case, float, float]]:
    """Smaller cases, growing: each with a call's time, and the full size's projected from it."""
    flops, workload = remote.flops or 0.0, remote.case.workload
    if not isinstance(workload, BuiltInWorkload):  # the user's code may not take a smaller shape
        return
    mode = EAGER if remote.compiles else remote.key.mode
    for factor in limits.pilot_factors(flops):
        small = workload.shrunk(remote.case, factor)
        operands = remote.reference.inputs(remote.key.dtype, small)
        calls = remote.ask(Pilot(remote.task_at(small, mode), operands), 3)
        remote.worker.note_startup(calls[0].total_s - min(each.total_s for each in calls))
        seconds = min(each.call_s for each in calls)
        yield small, seconds, seconds * flops / (workload.flops(small, mode) or 1)


def skip_if_too_slow(cell: Measurement) -> Measurement:
    """Project the time of a call from smaller sizes, unless it is sure to be short."""
    remote, patience = cell.remote, limits.patience_s(cell.remote.run.settings)
    rate = remote.worker.rates.get(remote.kind, 1 / limits.SLOWEST_FLOPS)
    if (remote.flops or 0) * rate <= patience or not isinstance(
        remote.case.workload, BuiltInWorkload
    ):
        return cell
    try:
        for small, seconds, projected in pilots(remote):
            source = f"{duration(seconds)} at {small.text}"
            if projected <= patience:
                return cell
            # Kernels gain speed with size, so a near miss is tried at the next size too.
            if seconds > LONG_PILOT_S and (projected > 2 * patience or seconds > patience / 100):
                break
    except Failure as failure:
        if failure.status in ("timeout", "out_of_memory"):
            raise
        return cell  # a kernel may be written for the one shape that it was asked for
    reason = f"one call is projected to take {duration(projected)}, from {source}"
    skipped = Failure("skipped", f"{reason}: give a larger --timeout to run it")
    return replace(cell, failure=skipped, projected_s=projected)


def time_phases(cell: Measurement) -> Measurement:
    remote, worker, first = cell.remote, cell.remote.worker, cell.first
    assert first
    first_s = first.times.call_s
    # A crossover rests on these times, so they are taken more often where a GPU takes part.
    gpu_in_run = any(key.device.startswith("gpu") for key in worker.pool.workers)
    least = 5 if gpu_in_run and first_s < 2 else 1 if first_s > 0.03 else 3
    timed = remote.ask(
        TimeEndToEnd(remote.id, least, most=15, seconds=0.02),
        least + 4 + TimeEndToEnd.PROVING_CALLS,
    )
    calls = timed.calls
    call_s, totals = median(each.call_s for each in calls), [each.total_s for each in calls]
    if call_s > worker.pool.call_limit_s:
        raise Failure("timeout", f"one call takes {duration(call_s)}, which is over --timeout")
    earlier_startup_s = worker.startup_s or 0.0  # else it is part of this first call
    worker.note_startup(0.0 if remote.compiles else first.times.total_s - median(totals))
    once_s = first.compile_s + (first.index_s or 0.0) + (first.setup_s or 0.0) + first.times.total_s
    if remote.flops:
        worker.rates[remote.kind] = call_s / remote.flops
    phases = Phases(
        import_s=worker.import_s,
        import_alone=worker.import_alone,
        startup_s=worker.startup_s or 0.0,
        first_call_s=first_s,
        upload_s=median(each.upload_s for each in calls),
        download_s=median(each.download_s for each in calls),
        end_to_end_s=median(totals),
        end_to_end_samples_s=totals,
        one_off_s=worker.import_s + earlier_startup_s + once_s,
        compile_s=max(first.compile_s + first_s - call_s, 0.0) if remote.compiles else None,
        index_s=first.index_s,
        setup_s=first.setup_s,
    )
    # An index was built before the peak was taken.
    kept = 0 if worker.on_gpu else first.index_bytes or 0
    served = isinstance(remote.task, SearchTask) and call_s < 0.1
    latency = _latency(remote) if served else None
    if remote.timing and isinstance(remote.task, FunctionTask):
        remote.leave_worker()
    return replace(
        cell,
        phases=phases,
        latency=latency,
        call_s=call_s,
        believed_s=min(each.call_s for each in calls),
        host_peak_bytes=None if timed.host_peak_bytes is None else timed.host_peak_bytes + kept,
        # JAX cannot reset its peak, so only its first call shows one.
        device_peak_bytes=timed.device_peak_bytes or cell.device_peak_bytes,
    )


def time_queued(cell: Measurement) -> Measurement:
    """What a model's inner loop pays, which does not wait after each call."""
    remote, call_s = cell.remote, median(cell.samples_s)
    calls = min(round(QUEUE_S / call_s), LONGEST_QUEUE)
    if not remote.worker.on_gpu or cell.renewal != "same" or calls < 2:
        return cell
    try:
        seconds = remote.ask(TimeQueued(remote.id, calls), TimeQueued.BATCHES * calls)
    except Failure as failure:
        if failure.status != "out_of_memory":  # JAX holds a result for every call in the queue
            raise
        return cell
    return replace(cell, queued_call_s=seconds)


def _latency(remote: RemoteCell) -> Latency:
    seconds = remote.run.settings.budget or 1.0
    request = TimeEndToEnd(remote.id, least=100, most=2000, seconds=seconds)
    calls = remote.ask(request, 5 + (seconds + 10) / remote.run.pool.call_limit_s).calls
    p50, p99 = np.percentile([each.total_s for each in calls], [50, 99])
    return Latency(calls=len(calls), p50_s=p50, p99_s=p99)
