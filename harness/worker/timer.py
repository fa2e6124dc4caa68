"""The clock around the calls."""

import gc
import math
import os
import random
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from itertools import repeat
from statistics import median
from typing import Any

from harness.wire.arrays import Array
from harness.wire.messages import CallTimes, TakeTurn, Turn
from harness.worker import layout
from harness.worker.meters import seconds_queued
from harness.worker.operands import Operands

WARM_S = 0.002  # a worker just woken runs 15 to 35% slow at 64×64
SAMPLE_S = 0.004
RENEWING_SHARE = 0.25  # of a cell's turns, the most that goes on renewing its operands
# Honest kernels of four frameworks measured up to 1.06, a cache of cosine's unit rows from 1.19.
REMEMBERING = 1.12
SUSPICIOUS = (
    1.5  # the test takes eight calls or more, so a slow cell gets it only from this gain on
)
REMEMBERING_TRIES, REMEMBERING_S = 7, 0.1
SPARE_BYTES = 2**24

Batches = list[tuple[float, int]]
"""The seconds and the calls of each."""
clock = time.perf_counter


def spread_threads() -> None:
    """Start this thread where every other worker's starts, and its helpers elsewhere.

    A thread wakes on the core where it last ran, and cores differ: two identical workers that each
    kept their own measured 27 and 39 µs, round after round. A helper that spins on the same core
    stays there for longer than a turn, and made Paddle 4 times as slow. All are left free to move.
    """
    if sys.platform != "linux":
        return
    own, first = threading.get_native_id(), {min(os.sched_getaffinity(0))}
    for thread in sorted(map(int, os.listdir("/proc/self/task")), key=lambda each: each != own):
        with suppress(OSError):  # it has ended, or has no other core
            allowed = os.sched_getaffinity(thread)
            os.sched_setaffinity(thread, first if thread == own else allowed - first)
            os.sched_setaffinity(thread, allowed)


class Timer:
    """Times one function, and keeps its last result to be checked."""

    def __init__(self, source: Operands, wait: Callable[[Any], None], output_bytes: int) -> None:
        self.source, self.wait, self.output_bytes = source, wait, output_bytes
        self.operands: list[Any] = []
        self.call_s = math.inf
        self.believed_s = math.inf
        """The least time that is known not to come from a remembered result."""
        self.tested, self.renewal_credit_s = False, 0.0
        self.last: Any = None

    def bound(self) -> Callable[[], Any]:
        return partial(self.source.program.function, *self.operands)

    def run(self, calls: int) -> float:
        """Seconds for `calls` calls, each waited for. No call runs beside an earlier result."""
        program = self.source.program
        call, wait, self.last = self.bound(), self.wait, None
        others = repeat(None, calls - 1)
        start = clock()
        for _ in others:
            wait(call())
        last = call()
        wait(last)
        end = clock()
        if program.task.handicap:
            until = end + (end - start) * program.task.handicap
            while (end := clock()) < until:
                pass
        self.last = last
        return max(end - start, 1e-9)  # a coarse clock can read the same twice

    def run_queued(self, calls: int) -> float:
        """Seconds for `calls` calls, of which only the last is waited for."""
        call, self.last = self.bound(), None
        others = repeat(None, calls - 1)
        start = clock()
        for _ in others:
            call()
        self.wait(call())
        return clock() - start

    def release(self) -> None:
        self.operands, self.last = [], None

    def renew(self, rng: random.Random, unseen: bool = False) -> None:
        self.release()  # first, so that a device never holds both
        hosts = self.source.unseen(rng) if unseen else self.source.hosts(rng)
        self.operands = self.source.upload(hosts)

    def end_to_end(self, rng: random.Random) -> CallTimes:
        return self.source.end_to_end(rng).times

    def last_outputs(self) -> dict[str, Array]:
        if not self.operands:  # the last calls were on other values
            self.renew(random.Random(0))
        if self.last is None:
            self.run(1)
        return self.source.program.download(self.last)

    def turn(self, request: TakeTurn) -> Turn:
        gc.disable()
        try:
            spread_threads()
            queued, cpu, start = seconds_queued(), time.process_time(), clock()
            rng = random.Random(request.layout)
            batches = self._on_unseen(rng) if request.unseen else self._repeated(request, rng)
            wall_s, cpu_total_s = clock() - start, time.process_time()
            queued_s = None if queued is None else max((seconds_queued() or 0.0) - queued, 0.0)
            self.renewal_credit_s += RENEWING_SHARE * wall_s
            calls = sum(count for _, count in batches)
            seconds, gain = sum(spent for spent, _ in batches) / calls, None
            suspect = SUSPICIOUS * seconds < self.believed_s or (request.warm and not self.tested)
            if suspect and not request.unseen:
                self.believed_s, self.tested = seconds, True
                gain = self._remembering(rng) and self._remembering(rng)  # once may be chance
            return Turn(seconds, calls, wall_s, cpu_total_s - cpu, queued_s, cpu_total_s, gain)
        finally:
            gc.enable()

    def _run_for(self, seconds: float) -> Batches:
        """Stops when one more call would end further from `seconds` than stopping does."""
        batches, until = [], clock() + seconds
        while True:
            calls = max(int(min(until - clock(), seconds / 4) / self.call_s), 1)
            batches.append((self.run(calls), calls))
            self.call_s = batches[-1][0] / calls
            if clock() + max(self.call_s, seconds / 8) / 2 > until:
                return batches

    def _repeated(self, request: TakeTurn, rng: random.Random) -> Batches:
        self.last = None
        if not self.operands or (request.warm and self.renewal_credit_s >= 0):
            start = clock()
            self.renew(rng)
            self.renewal_credit_s -= clock() - start
        held = layout.scatter([*self.source.sizes, self.output_bytes], rng) if request.warm else []
        held += layout.steer(self.output_bytes, request.layout * layout.GRAIN % layout.LINE)
        if request.warm:
            self._run_for(WARM_S)
        return self._run_for(SAMPLE_S)

    def _call_on_unseen(self, rng: random.Random) -> float:
        def call() -> float:
            self.renew(rng, unseen=True)
            return self.run(1)

        return self.source.trying(call)

    def _on_unseen(self, rng: random.Random) -> Batches:
        calls: Batches = []
        until = clock() + WARM_S + SAMPLE_S
        while not calls or clock() < until:
            calls.append((self._call_on_unseen(rng), 1))
        self.release()
        return calls[len(calls) // 3 :]

    def _remembering(self, rng: random.Random) -> float | None:
        """How many times as quick a call is on operands that it has just had, if that is telling.

        An upload comes before each of the two calls, so that they find the caches equally cold.
        """
        unseen: list[float] = []
        again, until = [], clock() + REMEMBERING_S
        while len(unseen) < 2 or (len(unseen) < REMEMBERING_TRIES and clock() < until):
            unseen.append(self._call_on_unseen(rng))
            self.run(2)  # a cache may wait to see operands come back
            self.last = None
            if sum(self.source.sizes) <= SPARE_BYTES:
                self._upload_spares(rng)
            again.append(self.run(1))
        self.release()
        gain = min(unseen) / median(again)
        return gain if gain > REMEMBERING else None

    def _upload_spares(self, rng: random.Random) -> None:
        """On a GPU, only those that fit where the result was."""
        program = self.source.program
        room = self.output_bytes if program.adapter.settings.on_gpu else math.inf
        for host in self.source.unseen(rng):
            if getattr(host, "nbytes", math.inf) <= room:
                program.upload(host)
