"""Handlers for a timing process, which loads a function and its operands, and calls it in a loop.

Each handler answers one kind of request from the harness's main process. A "cell" is one function
to be timed, with its input arrays (the "operands") and settings. A "turn" is one timed sample of
it.

Until its turns are over, a timing process does no more than a user's plain script would. Checks,
copies and float64 runs belong to another process, the framework's "worker", because they would
change how glibc treats the function's own blocks of memory: see `allocator`. A worker that times a
cell itself answers the requests for turns here too.
"""

import gc
import random
import sys
from statistics import median

from harness.wire import messages
from harness.wire.arrays import Array, Outputs, store
from harness.worker import allocator, layout, proofs
from harness.worker.cells import new_cell
from harness.worker.program import clock
from harness.worker.programs import new_program
from harness.worker.remembering import gain_from_remembering
from harness.worker.state import State
from harness.worker.timer import spread_threads


def load_function(state: State, request: messages.LoadFunction) -> None:
    """Import or unpickle what is to be timed, without calling it."""
    module_count = len(sys.modules)
    state.timed_program = new_program(state.adapter, request.task, request.traits)
    state.timed_program.keeps_hosts = True  # do not free the NumPy arrays that it uploads
    if len(sys.modules) > module_count:
        gc.collect()  # importing makes a full collection due, which every fork would otherwise run


def start_timing(state: State, request: messages.StartTiming) -> None:
    """Shift the heap at random, load the operands, and warm up the function that was loaded."""
    assert state.timed_program
    if request.kept_bytes:
        allocator.keep_freed_memory(request.kept_bytes)
    rng = random.Random(request.layout)  # `layout` is a seed for where arrays lie in memory
    state.held_blocks.append(layout.scatter_heap(rng))
    cell = new_cell(state.timed_program, request.operands, request.first, request.rotation)
    state.cells[request.cell] = cell
    cell.timer.warm_up(rng)


def take_turn(state: State, request: messages.TakeTurn) -> messages.Turn:
    """Take one timed sample of a cell. The tests' plugins look for this name on the stack."""
    return state.cells[request.cell].timer.turn(request)


def time_collector(state: State, request: messages.TimeCollector) -> float:
    """Take an extra turn, and return the share of it that the garbage collector took.

    The collector is watched only in this turn, because watching it would slow a timed call.
    """
    moments: list[float] = []

    def note_moment(phase: str, info: object) -> None:
        moments.append(clock())

    gc.callbacks.append(note_moment)  # it is called as each collection starts, and as it ends
    try:
        turn = take_turn(state, request.turn)
    finally:
        gc.callbacks.remove(note_moment)
    starts, ends = moments[::2], moments[1::2]
    return (sum(ends) - sum(starts)) / (turn.wall_s + turn.setup_s)


def fetch_last_output(state: State, request: messages.FetchLastOutput) -> Outputs | None:
    """Store the last call's outputs for checking, or return None if they equal the first call's.

    Raise Failure if the calls changed their operands, or left the result on the wrong device.
    """
    cell = state.cells[request.cell]
    outputs = cell.timer.last_outputs()
    proofs.require_unchanged(cell.program, cell.timer.operands, cell.timer.source.files)
    proofs.require_device(cell.program, cell.timer.last_result)
    if _have_same_bits(outputs, cell.first_outputs):
        return None
    return store(outputs, request.stem)


def _have_same_bits(arrays: dict[str, Array], stored: Outputs) -> bool:
    if arrays.keys() != stored.keys():
        return False
    return all(stored[name].equals(array) for name, array in arrays.items())


def test_remembering(state: State, request: messages.TestRemembering) -> float | None:
    """Test whether a function caches its results.

    Return how many times as quick it is on repeated operands as on new ones, or None if the
    difference is within noise.
    """
    if state.timed_program:  # this is a timing process, and not a worker
        # Page faults would fall on the calls that follow a load, and look like a gain. This
        # process's turns are over, so it need no longer behave as a plain script does.
        allocator.keep_freed_memory(allocator.AMPLE_KEPT_BYTES)
    timer = state.cells[request.cell].timer
    rng = random.Random(0)
    spread_threads()
    if gain_from_remembering(timer, rng) is None:
        return None
    return gain_from_remembering(timer, rng)  # one gain may be chance, so it must show twice


def time_queued(state: State, request: messages.TimeQueued) -> float:
    """Return the seconds per call when many are queued on the device and waited for once."""
    timer = state.cells[request.cell].timer
    batches_s = [timer.run_queued(request.calls) for _ in range(request.BATCHES)]
    return median(batches_s) / request.calls
