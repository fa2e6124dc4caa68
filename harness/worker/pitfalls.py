"""Running a slow way's real loop, and stopping it after a sample of the pairs."""

from __future__ import annotations

import math
from contextlib import suppress
from typing import Any

import numpy as np

from frameworks._pitfalls import SlowWay, slow_ways
from harness.worker.arrays import Stored
from harness.worker.program import clock, store
from harness.worker.server import State

LEAST, MOST = 32, 50_000  # elements in a sample: enough for quarters, and few enough to check


class _Enough(Exception):
    pass


class _Recorder:
    """Stands in for the output matrix. It does little, since its time counts as the way's."""

    def __init__(self, seconds: float) -> None:
        self.seconds, self.until = seconds, math.inf
        self.log: list[float] = []

    def __setitem__(self, place: tuple[int, int], value: float) -> None:
        now, log = clock(), self.log
        if not log:  # the first pair pays for whatever is done only once
            self.until = now + self.seconds
        log += (*place, value, now)
        if len(log) >= 4 * (LEAST if now > self.until else MOST):
            raise _Enough


def _ways(state: State) -> list[SlowWay]:
    """A worker that has loaded no adapter has a nameless one."""
    return slow_ways(getattr(state.adapter, "name", None))


def describe(state: State) -> list[dict[str, Any]]:
    return [
        {"name": way.name, "code": way.code, "symmetric": way.symmetric, "grows": way.grows}
        for way in _ways(state)
    ]


def sample(state: State, way: int, operand: str, seconds: float, stem: str) -> dict[str, str]:
    """For each element that was set: its row, column and value, and the seconds until then."""
    x, out = Stored(operand).mapped().copy(), _Recorder(seconds)
    start = clock()
    with suppress(_Enough):
        _ways(state)[way].run(state.adapter, x, out)
    rows, columns, values, times = np.array(out.log, np.float64).reshape(-1, 4).T
    places = {"rows": rows.astype(np.int64), "columns": columns.astype(np.int64)}
    return store({**places, "values": values, "times": times - start}, stem)
