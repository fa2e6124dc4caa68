"""Control messages: one line of JSON each, marked so that stray output is not taken for one."""

from __future__ import annotations

import json
from typing import IO, Any

MARK = b"\x1eharness "


class Failure(Exception):
    """What became of a request, as a cell's status and reason."""

    def __init__(self, status: str, reason: str) -> None:
        super().__init__(reason)
        self.status = status
        self.reason = reason


def as_text(value: object) -> str:
    """What an adapter said, without the lone surrogates that no results file can hold."""
    return str(value).encode(errors="replace").decode()


def send(pipe: IO[bytes], message: dict[str, Any]) -> None:
    pipe.write(MARK + json.dumps(message).encode() + b"\n")
    pipe.flush()


def receive(pipe: IO[bytes]) -> dict[str, Any] | None:
    """The next message, or None when the other side has gone."""
    for line in pipe:
        if MARK in line and line.endswith(b"\n"):
            return dict(json.loads(line.partition(MARK)[2]))
    return None
