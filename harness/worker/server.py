"""The worker's request loop, and the table of which function handles each request.

A handler takes the worker's State and the request, and returns the value of the reply.
"""

import os
import time
from typing import IO, Any

from harness.wire import messages, models, observations
from harness.wire.errors import WriteFailed
from harness.wire.pipe import as_text, receive, send
from harness.worker import (
    callers,
    cells,
    forks,
    libraries,
    meters,
    model_requests,
    peaks,
    pitfalls,
    profiling,
    sources,
    startup,
    timing,
    workload_file,
)
from harness.worker.failures import as_failure
from harness.worker.state import State


def locate_adapter(state: State, request: messages.LocateAdapter) -> messages.AdapterClass:
    cls = type(state.adapter)
    return messages.AdapterClass(cls.__module__, cls.__name__)


HANDLERS = dict[type, Any](
    [
        messages.ListAdapters.handled_by(startup.list_adapters),
        messages.LoadAdapter.handled_by(startup.load_adapter),
        messages.ImportFramework.handled_by(startup.import_framework),
        messages.Fork.handled_by(forks.fork),
        messages.Reap.handled_by(forks.reap),
        messages.DescribeBuild.handled_by(startup.describe_build),
        messages.ReadSource.handled_by(sources.read_source),
        messages.LocateAdapter.handled_by(locate_adapter),
        messages.ReadOwnCode.handled_by(sources.read_own_code),
        messages.TryFunction.handled_by(callers.try_function),
        messages.FindUnchangedState.handled_by(callers.find_unchanged_state),
        messages.CallAccept.handled_by(callers.call_accept),
        messages.ListModules.handled_by(sources.list_modules),
        messages.Evaluate.handled_by(cells.evaluate),
        messages.Pilot.handled_by(cells.pilot),
        messages.OpenCell.handled_by(cells.open_cell),
        messages.Probe.handled_by(cells.probe),
        messages.TimeEndToEnd.handled_by(cells.time_end_to_end),
        messages.LoadFunction.handled_by(timing.load_function),
        messages.StartTiming.handled_by(timing.start_timing),
        messages.TakeTurn.handled_by(timing.take_turn),
        messages.TimeCollector.handled_by(timing.time_collector),
        messages.FetchLastOutput.handled_by(timing.fetch_last_output),
        messages.TestRemembering.handled_by(timing.test_remembering),
        messages.TimeQueued.handled_by(timing.time_queued),
        messages.CloseCell.handled_by(cells.close_cell),
        observations.ReportLibraries.handled_by(libraries.report_libraries),
        observations.ProfileCall.handled_by(profiling.profile_call),
        observations.TimeTinyCall.handled_by(profiling.time_tiny_call),
        observations.MeasurePeaks.handled_by(peaks.measure_peaks),
        models.DescribeModelFile.handled_by(model_requests.describe_model_file),
        models.ExportModel.handled_by(model_requests.export_model),
        models.ConvertModel.handled_by(model_requests.convert_model),
        models.DescribeServing.handled_by(model_requests.describe_serving),
        models.WatchLayers.handled_by(model_requests.watch_layers),
        messages.ListSlowLoops.handled_by(pitfalls.list_slow_loops),
        messages.SampleSlowLoop.handled_by(pitfalls.sample_slow_loop),
        messages.DescribeFile.handled_by(workload_file.describe_file),
        messages.Rehearse.handled_by(workload_file.rehearse),
        messages.DescribeBatch.handled_by(workload_file.describe_batch),
        messages.MakeInputs.handled_by(workload_file.make_inputs),
        messages.CallInFloat64.handled_by(workload_file.call_in_float64),
    ]
)


def serve(requests: IO[bytes], replies: IO[bytes], started: float) -> None:
    """Answer requests until the parent closes the pipe.

    A process first announces itself by sending its id, and so does each fork. `started` is when
    this one began to import anything, by `time.perf_counter`.
    """

    def ask_parent(message: messages.WatchMemory) -> Any:
        send(replies, message)
        return receive(requests).value

    meters.ask_memory_watcher = ask_parent
    state = State(started)
    send(replies, messages.Reply(os.getpid()))
    while request := receive(requests):
        try:
            reply = answer(state, request)
        except forks.Forked as forked:
            # This is now the fork. The pipes that it inherited belong to the original process.
            requests.close()
            replies.close()
            requests = os.fdopen(forked.requests_fd, "rb")
            replies = os.fdopen(forked.replies_fd, "wb")
            reply = messages.Reply(os.getpid())
        # On Linux its children may be timing processes, which report their own CPU time.
        reply.cpu_s = time.process_time() if meters.HAS_PROC else meters.cpu_seconds()
        send(replies, reply)


def answer(state: State, request: messages.Request[Any]) -> messages.Reply:
    """Handle one request. An exception becomes a reply with a status and a reason."""
    try:
        if isinstance(request, messages.CellRequest):
            cells.resume_cell(state, request.cell)
        handler = HANDLERS[type(request)]
        return messages.Reply(handler(state, request))
    except WriteFailed as error:
        return messages.Reply(reason=as_text(error), write_failed=True)
    except Exception as error:
        failure = as_failure(state.adapter, error)
        return messages.Reply(status=failure.status, reason=as_text(failure.reason))
