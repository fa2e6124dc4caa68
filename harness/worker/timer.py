"""The timed loop, and the turns that are made of it.

The loop is what a user would write: it calls the function, and drops the result. The arguments are
bound before the clock starts, and the garbage collector stays on.

A "cell" is one function to be timed, with its inputs and settings, and its "operands" are its input
arrays. A "batch" is some calls between two readings of the clock. A "turn" is one timed sample of a
cell, and gives the mean time of the calls in its batches. There are three kinds of turn:

- Usually the function is warmed briefly, and then timed for a few milliseconds.
- If it makes so many objects that full garbage collections follow, the turn runs from one of those
  to another. They are rare and long, and a short turn would miss them.
- If it remembers its results or changes its arguments, each call gets new operands, and is timed
  alone. Their values are "unseen": no call has had them, so no cache can hold the result.

This runs in processes that are started to do the timing. One more Python call inside the clock, or
an array that is freed at another moment, changes what is measured: see `allocator`.
"""

import gc
import math
import os
import random
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from itertools import repeat
from typing import Any, NamedTuple

from harness.wire.arrays import Array
from harness.wire.messages import CallTimes, Renewal, StartTiming, TakeTurn, Turn
from harness.worker import layout, meters
from harness.worker.operands import Operands
from harness.worker.program import SHORTEST_S, clock

# A usual turn. Names that end in _S or _s are in seconds.
WARM_S = 0.002  # of untimed calls, since a process just woken runs a 64×64 case 15 to 35% slow
SAMPLE_S = 0.004  # the least time for which the function is timed
# Page faults can fall on some calls and not others, so a sample is drawn out to hold this many
# calls, as long as that takes no more than LONGEST_SAMPLE_S.
SAMPLE_CALLS = 10
LONGEST_SAMPLE_S = 0.02
BATCHES_PER_SAMPLE = 4  # a batch is sized to take at most a quarter of the time to be filled

# Warming up a new process.
FIRST_WARM_S = 0.008  # a new process ran a 176×176 product up to twice as slowly for about 3 ms
MOST_WARM_CALLS = 24
STEADY_CALLS = 2  # the heap has settled once this many calls in a row have not grown it
NOTABLE_GROWTH_BYTES_PER_S = 3e7  # at 2.5 µs a page, growing this fast takes 2% of the time
LONG_CALL_S = 0.25  # after a longer first call, more warming would cost more than it changes

# A turn that runs between full collections lasts at least and at most this long.
LEAST_CYCLE_S = 0.02
MOST_CYCLE_S = 0.25
YOUNGEST_GENERATION, MIDDLE_GENERATION, OLDEST_GENERATION = 0, 1, 2


class Batch(NamedTuple):
    """The totals for some calls that were made one after another."""

    seconds: float
    calls: int
    page_faults: int


def spread_threads() -> None:
    """Move this thread to the first core, and the process's other threads off it (Linux).

    A thread wakes on the core where it last ran, and cores differ: two identical workers that each
    kept their own measured 27 and 39 µs, round after round. A helper thread that spins on the same
    core stays there for longer than a turn, and made Paddle 4 times as slow.

    Each thread's affinity is narrowed to move it, and is then restored, so all stay free to move.
    """
    if sys.platform != "linux":
        return
    this_thread = threading.get_native_id()
    first_core = {min(os.sched_getaffinity(0))}
    threads = [int(name) for name in os.listdir("/proc/self/task")]
    helpers = [thread for thread in threads if thread != this_thread]
    for thread in [this_thread, *helpers]:
        with suppress(OSError):  # the thread has ended, or has no other core
            allowed = os.sched_getaffinity(thread)
            os.sched_setaffinity(
                thread, first_core if thread == this_thread else allowed - first_core
            )
            os.sched_setaffinity(thread, allowed)


def _count_collections(generation: int) -> int:
    """Return how often the garbage collector has gone through this generation or an older one."""
    return sum(stats["collections"] for stats in gc.get_stats()[generation:])


class Timer:
    """Times one cell's function, and keeps its last result so that it can be checked."""

    def __init__(self, source: Operands, output_bytes: int) -> None:
        self.source = source
        """The source of fresh operands. Its `program` wraps the function that is timed."""
        self.output_bytes = output_bytes
        """The size of the function's largest output, whose address `steers_output` varies."""
        self.wait: Callable[[Any], None] | None = source.program.wait
        """Waits for a result. It is None if a call returns only when its work is done."""
        self.operands: list[Any] = []
        """The operands that are loaded on the device."""
        self.call: Callable[[], Any] | None = None
        """The function bound to those operands. None means that new ones must be loaded."""
        self.call_s = math.inf
        """The latest time of a call, with whatever is done between calls, for sizing batches."""
        self.last_result: Any = None
        self.steers_output = False
        """Whether to vary the output's address from turn to turn, which is done if NumPy allocates
        it. Other frameworks align their outputs, so for them it would only add page faults."""
        self.fills_collector = False
        """Whether the function makes so many objects that they lead to full collections."""

    # Operands

    def load_operands(self, rng: random.Random, renewal: Renewal = "same") -> None:
        """Load fresh copies of the operands, and bind the function to them.

        With a `renewal` of "same" they have the cell's own values, and otherwise unseen ones. `rng`
        chooses their addresses.
        """
        self.release()  # first, so that a device never holds both the old and the new
        # "Hosts" are the operands in main memory, before they are uploaded to the framework.
        hosts = self.source.read_hosts(rng) if renewal == "same" else self.source.unseen_hosts(rng)
        self.operands = self.source.upload(hosts)
        self.call = self.source.program.bind(self.operands, renewal)

    def release(self) -> None:
        """Free the operands and the last result."""
        self.operands = []
        self.call = None
        self.last_result = None
        self.source.program.kept_hosts.clear()

    def bound_call(self) -> Callable[[], Any]:
        """Return the function bound to its arguments, loading those if need be."""
        if self.call is None:
            self.load_operands(random.Random(0))
        assert self.call
        return self.call

    # Calls

    def run(self, calls: int) -> float:
        """Return the seconds that `calls` calls take, each waited for.

        Freeing a result is part of a call's cost. The last call's result is kept for checking, so
        the clock covers the freeing of the previous run's last result instead.
        """
        program = self.source.program
        if program.traits.changes_arguments and calls > 1:
            return sum(self.run(1) for _ in range(calls))
        call = self.bound_call()
        wait = self.wait
        all_but_last = repeat(None, calls - 1)  # cheaper to loop over than a range

        start = clock()
        self.last_result = None
        if wait is None:
            for _ in all_but_last:
                call()
            self.last_result = call()
        else:
            for _ in all_but_last:
                wait(call())
            self.last_result = call()
            wait(self.last_result)
        end = clock()

        if program.traits.changes_arguments:
            self.call = None  # the next call gets new arguments
        if program.task.handicap:  # the `calibrate` command adds this share of time, by spinning
            slowed_end = end + (end - start) * program.task.handicap
            while (end := clock()) < slowed_end:
                pass
        return max(end - start, SHORTEST_S)

    def run_queued(self, calls: int) -> float:
        """Return the seconds that `calls` calls take, of which only the last is waited for."""
        call = self.bound_call()
        self.last_result = None
        all_but_last = repeat(None, calls - 1)
        start = clock()
        for _ in all_but_last:
            call()
        self.source.program.wait(call())
        return clock() - start

    def _run_batch(self, calls: int) -> Batch:
        """Time `calls` calls, count their page faults, and bring `call_s` up to date."""
        faults_before = meters.page_faults()
        start = clock()
        seconds = self.run(calls)
        self.call_s = max((clock() - start) / calls, SHORTEST_S)
        return Batch(seconds, calls, meters.page_faults() - faults_before)

    def _run_for(self, seconds: float) -> list[Batch]:
        """Run one batch or more, for about `seconds` in all."""
        batches = []
        deadline = clock() + seconds
        while True:
            batch_s = min(deadline - clock(), seconds / BATCHES_PER_SAMPLE)
            batches.append(self._run_batch(max(int(batch_s / self.call_s), 1)))
            # Stop if less than half a call's time is left, since one more would overshoot by more
            # than that. Stop too if less than a sixteenth of `seconds` is left.
            close_enough_s = max(self.call_s, seconds / 8) / 2
            if clock() + close_enough_s > deadline:
                return batches

    def call_on_unseen(self, rng: random.Random, renewal: Renewal = "unseen") -> Batch:
        """Load operands with values that no call has had, and time one call on them."""

        def load_and_call() -> Batch:
            self.load_operands(rng, renewal)
            return self._run_batch(1)

        # If a user's function raises on unseen values, it is tried again on its own values.
        return self.source.retry_if_refused(load_and_call)

    def time_end_to_end(self, rng: random.Random) -> CallTimes:
        """Time the upload, call and download of one call on unseen values."""
        return self.source.end_to_end(rng).times

    def last_outputs(self) -> dict[str, Array]:
        """Return the outputs for the cell's own values, calling the function again if need be."""
        program = self.source.program
        if program.traits.changes_arguments:
            # It may be judged by what it does to its arguments, which only `program.run` records.
            self.release()
            call = program.run(self.source.all_files)
            self.last_result = call.result
            return call.outputs
        if not self.call:  # the last calls were on unseen values
            self.load_operands(random.Random(0))
        # In the caller's own process, another cell's graph may have written over the last result.
        if self.last_result is None or program.replays_graph:
            self.run(1)
        return program.outputs_to_check(self.last_result)

    # Warming up

    def warm_up(self, rng: random.Random) -> None:
        """Bring a new process to the state in which a script's loop spends its time.

        These calls also show how to wait for a result, and which kind of turn the function needs.
        """
        program = self.source.program
        self.load_operands(rng)
        self.call_s = self.run(1)
        self.wait = program.cheapest_wait(self.last_result)
        self.steers_output = any(
            map(layout.is_allocated_by_numpy, program.device_arrays(self.last_result))
        )
        collections_before = _count_collections(MIDDLE_GENERATION)
        if self.call_s < LONG_CALL_S:
            spread_threads()
            self._run_until_heap_settles()
        self.fills_collector = _count_collections(MIDDLE_GENERATION) > collections_before
        if self.fills_collector:
            gc.collect()  # a fork's first full collection also copies every page that it visits

    def _run_until_heap_settles(self) -> None:
        """Make calls until the process's memory stops growing, and for at least FIRST_WARM_S.

        glibc maps a first call's large blocks, and grows its heap for the second's. Aligned blocks,
        such as PyTorch's, do not at first fit the gaps that they leave: the heap then grows for a
        dozen calls, each of which pays for page faults that a long loop is soon rid of.
        """
        peak_bytes = meters.resident_bytes()
        steady_calls = 0
        earliest_end = clock() + FIRST_WARM_S
        latest_end = clock() + StartTiming.MOST_WARM_S
        for _ in range(MOST_WARM_CALLS):
            self._run_batch(1)
            resident_bytes = meters.resident_bytes()
            has_grown = resident_bytes - peak_bytes > NOTABLE_GROWTH_BYTES_PER_S * self.call_s
            steady_calls = 0 if has_grown else steady_calls + 1
            peak_bytes = max(peak_bytes, resident_bytes)
            if steady_calls == STEADY_CALLS or clock() > latest_end:
                break
        if clock() < earliest_end:
            self._run_for(earliest_end - clock())

    # Turns

    def turn(self, request: TakeTurn) -> Turn:
        """Take one timed sample, with the counters that show whether anything disturbed it.

        `request.layout` is the seed that decides where arrays lie in memory. Time "queued" is time
        spent waiting for a CPU.
        """
        spread_threads()
        queued_before = meters.process_seconds_queued()
        cpu_before, own_cpu_before = meters.cpu_seconds(), time.thread_time()
        start = clock()
        rng = random.Random(request.layout)
        collections_before = _count_collections(YOUNGEST_GENERATION)

        if request.renewal == "same":
            batches = self._sample_on_same(request, rng)
        else:
            batches = self._sample_on_unseen(rng, request.renewal)

        wall_s = clock() - start
        cpu_s = meters.cpu_seconds() - cpu_before
        own_cpu_s = time.thread_time() - own_cpu_before
        queued_s = None
        if queued_before is not None:
            queued_after = meters.process_seconds_queued() or 0.0
            queued_s = max(queued_after - queued_before, 0.0)  # the sum falls if a thread ends
        seconds = sum(batch.seconds for batch in batches)
        calls = sum(batch.calls for batch in batches)
        page_faults = sum(batch.page_faults for batch in batches)
        return Turn(
            seconds=seconds / calls,
            calls=calls,
            wall_s=wall_s,
            cpu_s=cpu_s,
            queued_s=queued_s,
            page_faults=page_faults / calls if meters.COUNTS_PAGE_FAULTS else None,
            collected=_count_collections(YOUNGEST_GENERATION) > collections_before,
            helpers_cpu_s=cpu_s - own_cpu_s,
        )

    def _sample_on_same(self, request: TakeTurn, rng: random.Random) -> list[Batch]:
        """Return the timed batches of a turn whose calls all get the same operands."""
        if not self.call:
            self.load_operands(rng)
        if self.fills_collector:
            return self._run_until_full_collection()
        if request.warm:
            if self.steers_output:
                self.last_result = None  # its block is the one that the next output would take
                # The seed picks one of the places in a cache line at which a block can start.
                offset = (request.layout * layout.MALLOC_ALIGNMENT) % layout.CACHE_LINE
                layout.steer_next_block(self.output_bytes, offset)
            self._run_for(WARM_S)
        sample_s = min(max(SAMPLE_S, SAMPLE_CALLS * self.call_s), LONGEST_SAMPLE_S)
        return self._run_for(sample_s)

    def _run_until_full_collection(self) -> list[Batch]:
        """Run until a full collection has just ended, so that every turn has its share of those."""
        latest_end = clock() + MOST_CYCLE_S
        collections_before_batch = _count_collections(OLDEST_GENERATION)
        earliest_end = clock() + LEAST_CYCLE_S
        batches = []
        while clock() < latest_end:
            calls = max(int(SAMPLE_S / BATCHES_PER_SAMPLE / self.call_s), 1)
            batches.append(self._run_batch(calls))
            collections = _count_collections(OLDEST_GENERATION)
            if collections > collections_before_batch and clock() > earliest_end:
                break
            collections_before_batch = collections
        return batches

    def _sample_on_unseen(self, rng: random.Random, renewal: Renewal) -> list[Batch]:
        """Return the timed batches of a turn in which every call gets new operands."""
        batches: list[Batch] = []
        deadline = clock() + WARM_S + SAMPLE_S
        while not batches or clock() < deadline:
            batches.append(self.call_on_unseen(rng, renewal))
        self.release()
        warming_calls = len(batches) // 3  # these are dropped: WARM_S is a third of the time
        return batches[warming_calls:]
