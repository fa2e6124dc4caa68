"""What a timing process does: it loads a function and its operands, and calls it in a loop.

It does no more than a plain script would until its turns are over. Checks, copies and float64 runs
belong to the worker, because they would change how glibc treats the function's own blocks.
"""

import gc
import random
import sys
from statistics import median

from harness.wire import messages
from harness.wire.arrays import Outputs, store
from harness.worker import allocator, layout, proofs
from harness.worker.cells import new_cell
from harness.worker.programs import new_program
from harness.worker.remembering import gain_from_memory
from harness.worker.state import State
from harness.worker.timer import clock, spread_threads


def load_function(state: State, request: messages.LoadFunction) -> None:
    modules = len(sys.modules)
    state.loaded = new_program(state.adapter, request.task, request.traits)
    state.loaded.keeps_hosts = True
    if len(sys.modules) > modules:
        gc.collect()  # as after importing the framework


def start(state: State, request: messages.StartTiming) -> None:
    assert state.loaded
    if request.kept_bytes:
        allocator.keep_freed_memory(request.kept_bytes)
    rng = random.Random(request.layout)
    state.leftovers.append(layout.scatter(rng))
    cell = new_cell(state.loaded, request.operands, request.first, request.rotation)
    state.cells[request.cell] = cell
    cell.timer.warm_up(rng)


def take_turn(state: State, request: messages.TakeTurn) -> messages.Turn:
    return state.cells[request.cell].timer.turn(request)


def time_collector(state: State, request: messages.TimeCollector) -> float:
    """The collector is watched only here, because watching it would slow a timed call."""
    moments: list[float] = []

    def note_moment(phase: str, info: object) -> None:
        moments.append(clock())

    gc.callbacks.append(note_moment)
    try:
        turn = take_turn(state, request.turn)
    finally:
        gc.callbacks.remove(note_moment)
    starts, ends = moments[::2], moments[1::2]
    return (sum(ends) - sum(starts)) / (turn.wall_s + turn.setup_s)


def last_output(state: State, request: messages.FetchLastOutput) -> Outputs | None:
    cell = state.cells[request.cell]
    outputs = cell.timer.last_outputs()
    proofs.require_unchanged(cell.program, cell.timer.operands, cell.timer.source.files)
    proofs.require_device(cell.program, cell.timer.last)
    same = outputs.keys() == cell.first.keys() and all(
        cell.first[name].holds(array) for name, array in outputs.items()
    )
    return None if same else store(outputs, request.stem)


def test_remembering(state: State, request: messages.TestRemembering) -> float | None:
    if state.loaded:  # its turns are over, and page faults would fall on the calls after a load
        allocator.keep_freed_memory(16 * allocator.LARGEST_IN_HEAP)
    timer, rng = state.cells[request.cell].timer, random.Random(0)
    spread_threads()
    return gain_from_memory(timer, rng) and gain_from_memory(timer, rng)  # once may be chance


def time_queued(state: State, request: messages.TimeQueued) -> float:
    timer = state.cells[request.cell].timer
    return median(timer.run_queued(request.calls) for _ in range(request.BATCHES)) / request.calls
