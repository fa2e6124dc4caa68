"""Calls for their outputs, and a cell's life: first call, probes, end-to-end calls and turns."""

import gc
import random
from dataclasses import dataclass
from statistics import median

from harness.wire import messages
from harness.wire.arrays import Outputs, store
from harness.worker import layout, meters, proofs
from harness.worker.functions import FunctionProgram
from harness.worker.operands import Operands
from harness.worker.program import EndToEndCall, Program, clock
from harness.worker.rotation import RotatingTimer
from harness.worker.state import State
from harness.worker.steps import StepProgram, StepTimer
from harness.worker.timer import Timer

STEADY_STEPS = 4


@dataclass
class LiveCell:
    program: Program
    timer: Timer
    first: Outputs


def _program(state: State, task: messages.Task) -> Program:
    kind = StepProgram if task.steps else FunctionProgram if task.own else Program
    return kind(state.adapter, task)


def evaluate(state: State, request: messages.Evaluate) -> Outputs:
    if request.task.own:
        program = _program(state, request.task)
    else:  # kept, so that a compiled mode compiles once for each shape and not for each call
        key = repr(request.task)
        program = state.programs[key] = state.programs.get(key) or _program(state, request.task)
    return store(program.run(request.operands, request.layout).outputs, request.stem)


def pilot(state: State, request: messages.Pilot) -> list[messages.CallTimes]:
    program = _program(state, request.task)
    return [program.run(request.operands).times for _ in range(3)]


def open_cell(state: State, request: messages.OpenCell) -> messages.FirstCall:
    adapter, on_gpu = state.adapter, state.adapter.settings.on_gpu
    program = _program(state, request.task)
    if on_gpu:
        adapter.reset_peak_memory()
    call = program.run(request.operands)
    device_peak = adapter.peak_memory() if on_gpu else None
    proofs.require_device(program, call.result)
    outputs = store(call.outputs, request.stem)
    source = Operands(program, request.operands)
    proofs.require_unchanged(adapter, call.operands, source.files)
    largest = max((array.nbytes for array in call.outputs.values()), default=0)
    timing = source, program.waiter(call.result), largest
    timer = (
        RotatingTimer(*timing, request.rotation)
        if request.rotation
        else (StepTimer if request.task.steps else Timer)(*timing)
    )
    state.cells[request.cell] = LiveCell(program, timer, outputs)
    once = program.compile_s, call.index_s, call.setup_s
    size = program.index_bytes(call.operands[-1], request.operands[-1]) if program.index else None
    steady = _steady_bytes(call) if request.steady else None
    return messages.FirstCall(
        outputs, call.times, *once, device_peak, list(program.notes), size, steady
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
    timer, rng = _emptied(state.cells[request.cell]).timer, random.Random(0)
    adapter, on_gpu = state.adapter, state.adapter.settings.on_gpu
    idle, queued = meters.reset_peak_memory(), meters.own_seconds_queued()
    if on_gpu:
        adapter.reset_peak_memory()
    times = [timer.end_to_end(rng)]
    peaks = meters.peak_memory(idle), adapter.peak_memory() if on_gpu else None
    until = clock() + request.seconds
    while len(times) < request.least or (len(times) < request.most and clock() < until):
        times.append(timer.end_to_end(rng))
    timer.call_s = timer.believed_s = max(min(each.call_s for each in times), 1e-9)
    proofs.require_finished(timer, times, meters.own_seconds_queued() - queued)
    return messages.EndToEnd(times, *peaks)


def take_turn(state: State, request: messages.TakeTurn) -> messages.Turn:
    return state.cells[request.cell].timer.turn(request)


def last_output(state: State, request: messages.FetchLastOutput) -> Outputs | None:
    cell = state.cells[request.cell]
    outputs = cell.timer.last_outputs()
    proofs.require_unchanged(state.adapter, cell.timer.operands, cell.timer.source.files)
    proofs.require_device(cell.program, cell.timer.last)
    same = outputs.keys() == cell.first.keys() and all(
        cell.first[name].holds(array) for name, array in outputs.items()
    )
    return None if same else store(outputs, request.stem)


def time_queued(state: State, request: messages.TimeQueued) -> float:
    timer = state.cells[request.cell].timer
    if not timer.operands:
        timer.renew(random.Random(0))
    return median(timer.run_queued(request.calls) for _ in range(request.BATCHES)) / request.calls


def close(state: State, request: messages.CloseCell) -> None:
    state.cells.pop(request.cell, None)
    layout.release_free_memory()
