"""Messages on a pipe: one line of JSON each, marked so that stray output is not taken for one."""

import json
from typing import IO, Any

from harness.wire import arrays, changes, messages, models, observations, tasks

MARK = b"\x1eharness "
CLASS = "\x1eclass"
"""The JSON key under which an object's class is named."""
CLASSES = vars(arrays) | vars(changes) | vars(messages) | vars(tasks)
CLASSES |= vars(models) | vars(observations)
"""Everything that a message may name as a class, by name."""


def as_text(value: object) -> str:
    """Return `str(value)` with "?" for each lone surrogate, which no results file can hold."""
    return str(value).encode(errors="replace").decode()


def send(pipe: IO[bytes], message: object) -> None:
    """Write a message. Each object in it is sent as its class's name and its fields."""

    def as_fields(value: object) -> dict[str, Any]:
        return {CLASS: type(value).__name__, **vars(value)}

    pipe.write(MARK + json.dumps(message, default=as_fields).encode() + b"\n")
    pipe.flush()


def receive(pipe: IO[bytes]) -> Any:
    """Wait for the next message and return it, or return None when the other side has gone."""

    def from_fields(fields: dict[str, Any]) -> Any:
        if CLASS not in fields:
            return fields
        cls = CLASSES[fields.pop(CLASS)]
        return cls(**fields)

    for line in pipe:
        if MARK in line and line.endswith(b"\n"):  # a sender that died leaves half a line
            return json.loads(line.partition(MARK)[2], object_hook=from_fields)
    return None
