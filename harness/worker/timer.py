"""The clock around the calls."""

import gc
import os
import time
from collections.abc import Callable
from functools import partial
from itertools import repeat
from typing import Any

from harness.wire.messages import Turn
from harness.worker.meters import CoreMeter

REWARM_S = 0.02  # a worker just woken runs 15 to 35% slow at 64×64
SAMPLE_S = 0.005

clock = time.perf_counter


def move_to_first_core() -> None:
    """Start this thread where every other worker's starts, and leave it free to move on.

    A thread wakes on the core where it last ran, and cores differ: two identical workers that each
    kept their own measured 27 and 39 µs, round after round.
    """
    if hasattr(os, "sched_setaffinity"):
        allowed = os.sched_getaffinity(0)
        os.sched_setaffinity(0, {min(allowed)})
        os.sched_setaffinity(0, allowed)


class Timer:
    """Calls one function on the same operands, and keeps the last result to be checked."""

    def __init__(
        self,
        function: Callable[..., Any],
        operands: list[Any],
        wait: Callable[[Any], None],
        call_s: float,
    ) -> None:
        self.call = partial(function, *operands)
        self.wait = wait
        self.call_s = call_s
        self.calls = 0
        self.last: Any = None

    def run(self, calls: int) -> float:
        """Seconds for `calls` calls, each waited for. No call runs beside an earlier result."""
        call, wait, self.last = self.call, self.wait, None
        others = repeat(None, calls - 1)
        start = clock()
        for _ in others:
            wait(call())
        last = call()
        wait(last)
        seconds = clock() - start
        self.last = last
        return max(seconds, 1e-9)  # a coarse clock can read the same twice

    def rewarm(self) -> None:
        start, calls = clock(), 1
        while self.call_s < REWARM_S and clock() - start + self.call_s / 2 < REWARM_S:
            self.call_s = self.run(calls) / calls
            calls = min(4 * calls, max(int(REWARM_S / 8 / self.call_s), 1))

    def sample(self) -> Turn:
        gc.disable()
        try:
            move_to_first_core()
            meter = CoreMeter()
            self.rewarm()
            self.calls = self.calls or max(round(SAMPLE_S / self.call_s), 1)
            self.call_s = self.run(self.calls) / self.calls
            return Turn(self.call_s, self.calls, *meter.read())
        finally:
            gc.enable()
