"""Messages on a pipe: one line of JSON each, marked so that stray output is not taken for one."""

import json
from typing import IO, Any

from harness.wire import arrays, changes, messages, tasks

MARK = b"\x1eharness "
CLASS = "\x1eclass"
CLASSES = vars(arrays) | vars(changes) | vars(messages) | vars(tasks)


def as_text(value: object) -> str:
    """What an adapter said, without the lone surrogates that no results file can hold."""
    return str(value).encode(errors="replace").decode()


def send(pipe: IO[bytes], message: object) -> None:
    def as_fields(value: object) -> dict[str, Any]:
        return {CLASS: type(value).__name__, **vars(value)}

    pipe.write(MARK + json.dumps(message, default=as_fields).encode() + b"\n")
    pipe.flush()


def receive(pipe: IO[bytes]) -> Any:
    """The next message, or None when the other side has gone."""

    def rebuilt(fields: dict[str, Any]) -> Any:
        return CLASSES[fields.pop(CLASS)](**fields) if CLASS in fields else fields

    for line in pipe:
        if MARK in line and line.endswith(b"\n"):
            return json.loads(line.partition(MARK)[2], object_hook=rebuilt)
    return None
