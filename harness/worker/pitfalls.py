"""Running a slow way's real loop, and stopping it after a sample of the pairs."""

import math
from contextlib import suppress

import numpy as np

from frameworks._pitfalls import SlowWay, slow_ways
from harness.wire import messages
from harness.wire.arrays import Outputs, store
from harness.worker.program import clock
from harness.worker.state import State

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


def _loops(state: State) -> list[SlowWay]:
    """A worker that has loaded no adapter has a nameless one."""
    return slow_ways(getattr(state.adapter, "name", None))


def describe(state: State, request: messages.ListSlowLoops) -> list[messages.SlowLoop]:
    return [messages.SlowLoop(s.name, s.code, s.symmetric, s.grows) for s in _loops(state)]


def sample(state: State, request: messages.SampleSlowLoop) -> Outputs:
    x, out = request.operand.read(), _Recorder(request.seconds)
    start = clock()
    with suppress(_Enough):
        _loops(state)[request.number].run(state.adapter, x, out)
    rows, columns, values, times = np.array(out.log, np.float64).reshape(-1, 4).T
    places = {"rows": rows.astype(np.int64), "columns": columns.astype(np.int64)}
    return store({**places, "values": values, "times": times - start}, request.stem)
