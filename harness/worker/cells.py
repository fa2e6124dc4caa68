"""Calls for their outputs, and a cell's checks: its first call, probes and end-to-end calls."""

import gc
import random
from contextlib import nullcontext

from harness.wire import messages
from harness.wire.arrays import Outputs, Stored, store
from harness.wire.tasks import CallableTask, FunctionTask
from harness.worker import allocator, meters, proofs
from harness.worker.loading import LOADED
from harness.worker.operands import Operands
from harness.worker.program import EndToEndCall, Program, clock
from harness.worker.programs import new_program
from harness.worker.rotation import RotatingTimer
from harness.worker.state import LiveCell, State
from harness.worker.steps import StepProgram, StepTimer
from harness.worker.timer import Timer

STEADY_STEPS = 4


def new_cell(
    program: Program, operands: messages.Operands, first: Outputs, rotation: Stored | None
) -> LiveCell:
    source = Operands(program, operands)
    largest = max((each.nbytes for each in first.values() if not each.is_text), default=0)
    if rotation:
        return LiveCell(program, RotatingTimer(source, largest, rotation), first)
    if isinstance(program, StepProgram):
        return LiveCell(program, StepTimer(source, largest), first)
    return LiveCell(program, Timer(source, largest), first)


def take_up(state: State, name: str) -> None:
    """Get a cell ready for its own operands again, since another call may have come between."""
    if cell := state.cells.get(name):
        cell.program.expect(cell.timer.source.given)


def evaluate(state: State, request: messages.Evaluate) -> Outputs:
    if isinstance(request.task, FunctionTask):
        program = new_program(state.adapter, request.task)
    else:  # kept, so that a compiled mode compiles once for each shape and not for each call
        key = repr(request.task)
        program = state.programs[key] = state.programs.get(key) or new_program(
            state.adapter, request.task
        )
    return store(program.run(request.operands, request.layout).outputs, request.stem)


def pilot(state: State, request: messages.Pilot) -> list[messages.CallTimes]:
    program = new_program(state.adapter, request.task)
    return [program.run(request.operands).times for _ in range(3)]


def open_cell(state: State, request: messages.OpenCell) -> messages.FirstCall:
    adapter, on_gpu = state.adapter, state.adapter.settings.on_gpu
    program = new_program(state.adapter, request.task)
    program.opens_a_cell = True
    if on_gpu:
        adapter.reset_peak_memory()
    call = program.run(request.operands)
    device_peak = adapter.peak_memory() if on_gpu else None
    proofs.require_device(program, call.result)
    outputs = store(call.outputs, request.stem)
    cell = new_cell(program, request.operands, outputs, request.rotation)
    if not program.traits.changes_arguments:
        proofs.require_unchanged(program, call.operands, cell.timer.source.files)
    cell.timer.wait = program.waiter(call.result)
    state.cells[request.cell] = cell
    once = program.compile_s, call.index_s, call.setup_s
    size = program.index_bytes(call, request.operands)
    steady = _steady_bytes(call) if request.steady else None
    return messages.FirstCall(
        outputs, program.traits, call.times, *once, device_peak, list(program.notes), size, steady
    )


def _steady_bytes(call: EndToEndCall) -> int | None:
    """The process's peak over some later steps, without what setting up and compiling let go."""
    assert call.step
    call.outputs.clear()
    gc.collect()
    if meters.reset_peak_memory() is None:
        return None
    for _ in range(STEADY_STEPS):
        call.step()
    return meters.peak_memory(0)


def _emptied(cell: LiveCell) -> LiveCell:
    """So that a call on other operands needs no more memory than one call does."""
    cell.timer.release()
    cell.timer.source.release()
    return cell


def probe(state: State, request: messages.Probe) -> Outputs:
    program = _emptied(state.cells[request.cell]).program
    return store(program.run(request.operands).outputs, request.stem)


def time_end_to_end(state: State, request: messages.TimeEndToEnd) -> messages.EndToEnd:
    """Peaks are taken here, since a first call also pays for what a process needs only once."""
    cell, rng = _emptied(state.cells[request.cell]), random.Random(0)
    timer, adapter, on_gpu = cell.timer, state.adapter, state.adapter.settings.on_gpu
    queued, host_peak = meters.own_seconds_queued(), meters.PeakMemory()
    if on_gpu:
        adapter.reset_peak_memory()
    cell.program.around_call = host_peak
    try:
        times = [timer.end_to_end(rng)]
    finally:
        cell.program.around_call = nullcontext()
    device_peak = adapter.peak_memory() if on_gpu else None
    until = clock() + request.seconds
    while len(times) < request.least or (len(times) < request.most and clock() < until):
        times.append(timer.end_to_end(rng))
    timer.call_s = max(min(each.call_s for each in times), 1e-9)
    proofs.require_finished(timer, times, meters.own_seconds_queued() - queued)
    allocator.release_free_memory()  # the timing processes will need it
    return messages.EndToEnd(times, host_peak.bytes, device_peak)


def close(state: State, request: messages.CloseCell) -> None:
    cell = state.cells.pop(request.cell, None)
    if cell and isinstance(cell.program.task, CallableTask) and not state.cells:
        del cell
        LOADED.clear()
        gc.collect()  # a function and its globals are a cycle
    allocator.release_free_memory()
