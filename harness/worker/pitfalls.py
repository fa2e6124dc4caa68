"""Handlers for the pitfalls preset, which shows what computing one pair of rows at a time costs.

Each "slow way" is a loop that fills a matrix one element at a time, and may take too long to
finish. So the real loop is run on a stand-in for the matrix, which records when each element is
set, and stops the loop once it has a large enough sample. The harness's main process, which sent
the request, estimates the whole loop's time from that sample.
"""

import math
from contextlib import suppress

import numpy as np

from frameworks._pitfalls import SlowWay, slow_ways
from harness.wire import messages
from harness.wire.arrays import Outputs, store
from harness.worker.program import clock
from harness.worker.state import State

# The limits of a sample's size. Between them, it ends when its time is up.
LEAST_ELEMENTS = 32  # enough to compare the speed of its first quarter with that of its last
MOST_ELEMENTS = 50_000  # few enough to check


class _SampleComplete(Exception):
    """Raised by the recorder to break out of the slow loop."""


class _Recorder:
    """A stand-in for the output matrix. It does little, since its time counts as the loop's."""

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        """How long to sample for, from when the first element is set."""
        self.deadline = math.inf
        self.log: list[float] = []
        """Four numbers for each element, in one flat list: its row, column, value and time."""

    def __setitem__(self, row_and_column: tuple[int, int], value: float) -> None:
        now = clock()
        log = self.log
        if not log:  # the first element has also paid for whatever is done only once
            self.deadline = now + self.seconds
        log += (*row_and_column, value, now)
        # The log has four numbers for each element.
        if len(log) >= 4 * (LEAST_ELEMENTS if now > self.deadline else MOST_ELEMENTS):
            raise _SampleComplete


def _adapters_slow_ways(state: State) -> list[SlowWay]:
    # A worker that has loaded no adapter holds the base class, which has no name.
    return slow_ways(getattr(state.adapter, "name", None))


def list_slow_loops(state: State, request: messages.ListSlowLoops) -> list[messages.SlowLoop]:
    """Describe the slow loops that this worker can run."""
    ways = _adapters_slow_ways(state)
    return [messages.SlowLoop(way.name, way.code, way.symmetric, way.grows) for way in ways]


def sample_slow_loop(state: State, request: messages.SampleSlowLoop) -> Outputs:
    """Run the start of one slow loop, and store each element that it set, with the time."""
    matrix = request.operand.read()
    recorder = _Recorder(request.seconds)
    start = clock()
    with suppress(_SampleComplete):
        _adapters_slow_ways(state)[request.number].run(state.adapter, matrix, recorder)
    rows, columns, values, times = np.array(recorder.log, np.float64).reshape(-1, 4).T
    sample = {
        "rows": rows.astype(np.int64),
        "columns": columns.astype(np.int64),
        "values": values,
        "times": times - start,
    }
    return store(sample, request.stem)
