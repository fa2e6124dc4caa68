"""The worker's loop, and the function that answers each request."""

import os
import time
from typing import IO, Any

from harness.wire import messages
from harness.wire.errors import WriteFailed
from harness.wire.pipe import as_text, receive, send
from harness.worker import callers, cells, forks, pitfalls, sources, startup, timing, user
from harness.worker.failures import as_failure
from harness.worker.state import State


def locate_adapter(state: State, request: messages.LocateAdapter) -> messages.AdapterClass:
    cls = type(state.adapter)
    return messages.AdapterClass(cls.__module__, cls.__name__)


HANDLERS = dict[type, Any](
    [
        messages.ListAdapters.handled_by(startup.catalog),
        messages.LoadAdapter.handled_by(startup.load),
        messages.ImportFramework.handled_by(startup.setup),
        messages.Fork.handled_by(forks.fork),
        messages.Reap.handled_by(forks.reap),
        messages.DescribeBuild.handled_by(startup.build),
        messages.ReadSource.handled_by(sources.source),
        messages.LocateAdapter.handled_by(locate_adapter),
        messages.ReadOwnCode.handled_by(sources.own_code),
        messages.TryFunction.handled_by(callers.try_function),
        messages.CallAccept.handled_by(callers.call_accept),
        messages.ListModules.handled_by(sources.modules),
        messages.Evaluate.handled_by(cells.evaluate),
        messages.Pilot.handled_by(cells.pilot),
        messages.OpenCell.handled_by(cells.open_cell),
        messages.Probe.handled_by(cells.probe),
        messages.TimeEndToEnd.handled_by(cells.time_end_to_end),
        messages.LoadFunction.handled_by(timing.load_function),
        messages.StartTiming.handled_by(timing.start),
        messages.TakeTurn.handled_by(timing.take_turn),
        messages.TimeCollector.handled_by(timing.time_collector),
        messages.FetchLastOutput.handled_by(timing.last_output),
        messages.TestRemembering.handled_by(timing.test_remembering),
        messages.TimeQueued.handled_by(timing.time_queued),
        messages.CloseCell.handled_by(cells.close),
        messages.ListSlowLoops.handled_by(pitfalls.describe),
        messages.SampleSlowLoop.handled_by(pitfalls.sample),
        messages.DescribeFile.handled_by(user.describe),
        messages.Rehearse.handled_by(user.rehearse),
        messages.DescribeBatch.handled_by(user.describe_batch),
        messages.MakeInputs.handled_by(user.inputs),
        messages.CallInFloat64.handled_by(user.in_float64),
    ]
)


def serve(requests: IO[bytes], replies: IO[bytes], started: float) -> None:
    state = State(started)
    send(replies, messages.Reply(os.getpid()))
    while request := receive(requests):
        try:
            reply = answer(state, request)
        except forks.Forked as own:
            requests.close()
            replies.close()
            requests, replies = os.fdopen(own.requests, "rb"), os.fdopen(own.replies, "wb")
            reply = messages.Reply(os.getpid())
        reply.cpu_s = time.process_time()
        send(replies, reply)


def answer(state: State, request: messages.Request[Any]) -> messages.Reply:
    try:
        if isinstance(request, messages.CellRequest):
            cells.take_up(state, request.cell)
        return messages.Reply(HANDLERS[type(request)](state, request))
    except WriteFailed as error:
        return messages.Reply(reason=as_text(error), write_failed=True)
    except Exception as error:
        failure = as_failure(state.adapter, error)
        return messages.Reply(status=failure.status, reason=as_text(failure.reason))
