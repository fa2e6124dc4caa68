"""The worker's loop: each request names a function of this package, as `module.function`."""

from __future__ import annotations

import os
import traceback
from dataclasses import dataclass, field
from importlib import import_module
from typing import IO, TYPE_CHECKING, Any

from frameworks import Adapter, Unsupported
from harness.worker.protocol import Failure, as_text, receive, send

if TYPE_CHECKING:
    from harness.worker.cells import OpenCell

LONGEST_REASON = 600


@dataclass
class State:
    """What a worker keeps between requests. It is each function's first argument."""

    started: float
    adapter: Adapter = field(default_factory=Adapter)
    ready: bool = False
    cells: dict[str, OpenCell] = field(default_factory=dict)


def serve(requests: IO[bytes], replies: IO[bytes], started: float) -> None:
    state = State(started)
    send(replies, {"value": os.getpid()})
    while request := receive(requests):
        send(replies, answer(state, request))


def answer(state: State, request: dict[str, Any]) -> dict[str, Any]:
    module, name = request.pop("call").split(".")
    try:
        return {"value": getattr(import_module(f"harness.worker.{module}"), name)(state, **request)}
    except Exception as error:
        failure = explain(state, error)
        return {"status": failure.status, "reason": as_text(failure.reason)}


def explain(state: State, error: Exception) -> Failure:
    if isinstance(error, Failure):
        return error
    if isinstance(error, Unsupported):
        return Failure("unsupported", str(error) or "the adapter declined it")
    traceback.print_exception(error)
    reason = " ".join(f"{type(error).__name__}: {error}".split()).removesuffix(":")
    reason = reason[:LONGEST_REASON]
    if isinstance(error, MemoryError) or (state.ready and state.adapter.is_out_of_memory(error)):
        return Failure("out_of_memory", reason)
    return Failure("error", reason)
