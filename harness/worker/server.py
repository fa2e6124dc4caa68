"""The worker's loop, and the function that answers each request."""

import os
from typing import IO, Any

from harness.wire import messages
from harness.wire.errors import WriteFailed
from harness.wire.pipe import as_text, receive, send
from harness.worker import adapters, cells, pitfalls, program, user
from harness.worker.state import State, explain

HANDLERS = dict[type, Any](
    [
        messages.ListAdapters.to(adapters.catalog),
        messages.LoadAdapter.to(adapters.load),
        messages.ImportFramework.to(adapters.setup),
        messages.DescribeBuild.to(adapters.build),
        messages.ReadSource.to(adapters.source),
        messages.Evaluate.to(program.evaluate),
        messages.Pilot.to(program.pilot),
        messages.OpenCell.to(cells.open_cell),
        messages.Probe.to(cells.probe),
        messages.TimeEndToEnd.to(cells.time_end_to_end),
        messages.TakeTurn.to(cells.take_turn),
        messages.FetchLastOutput.to(cells.last_output),
        messages.ProveFinished.to(cells.prove_finished),
        messages.CloseCell.to(cells.close),
        messages.ListSlowLoops.to(pitfalls.describe),
        messages.SampleSlowLoop.to(pitfalls.sample),
        messages.DescribeFile.to(user.describe),
        messages.Rehearse.to(user.rehearse),
        messages.MakeInputs.to(user.inputs),
        messages.CallInFloat64.to(user.in_float64),
    ]
)


def serve(requests: IO[bytes], replies: IO[bytes], started: float) -> None:
    state = State(started)
    send(replies, messages.Reply(os.getpid()))
    while request := receive(requests):
        send(replies, answer(state, request))


def answer(state: State, request: messages.Request[Any]) -> messages.Reply:
    try:
        return messages.Reply(HANDLERS[type(request)](state, request))
    except WriteFailed as error:
        return messages.Reply(reason=as_text(error), write_failed=True)
    except Exception as error:
        failure = explain(state, error)
        return messages.Reply(status=failure.status, reason=as_text(failure.reason))
