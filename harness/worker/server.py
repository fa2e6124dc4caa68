"""The worker's loop, and the function that answers each request."""

import os
from typing import IO, Any

from harness.wire import messages
from harness.wire.errors import WriteFailed
from harness.wire.pipe import as_text, receive, send
from harness.worker import adapters, cells, layout, pitfalls, recipes, sources, user
from harness.worker.state import State, explain

HANDLERS = dict[type, Any](
    [
        messages.ListAdapters.handled_by(adapters.catalog),
        messages.LoadAdapter.handled_by(adapters.load),
        messages.ImportFramework.handled_by(adapters.setup),
        messages.DescribeBuild.handled_by(adapters.build),
        messages.ReadSource.handled_by(sources.source),
        messages.WriteRecipe.handled_by(recipes.recipe),
        messages.ReadOwnModules.handled_by(sources.own_modules),
        messages.ListModules.handled_by(sources.modules),
        messages.Evaluate.handled_by(cells.evaluate),
        messages.Pilot.handled_by(cells.pilot),
        messages.OpenCell.handled_by(cells.open_cell),
        messages.Probe.handled_by(cells.probe),
        messages.TimeEndToEnd.handled_by(cells.time_end_to_end),
        messages.TakeTurn.handled_by(cells.take_turn),
        messages.FetchLastOutput.handled_by(cells.last_output),
        messages.TimeQueued.handled_by(cells.time_queued),
        messages.CloseCell.handled_by(cells.close),
        messages.ListSlowLoops.handled_by(pitfalls.describe),
        messages.SampleSlowLoop.handled_by(pitfalls.sample),
        messages.DescribeFile.handled_by(user.describe),
        messages.Rehearse.handled_by(user.rehearse),
        messages.MakeInputs.handled_by(user.inputs),
        messages.CallInFloat64.handled_by(user.in_float64),
    ]
)


def serve(requests: IO[bytes], replies: IO[bytes], started: float) -> None:
    state = State(started)
    layout.settle_allocator()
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
