"""A cell's life in its worker: first call, probes, end-to-end calls, turns, last output."""

import random
from dataclasses import dataclass
from statistics import median

from harness.wire import messages
from harness.wire.arrays import Outputs, store
from harness.worker import layout, meters, proofs
from harness.worker.operands import Operands
from harness.worker.program import Program, clock, named
from harness.worker.state import State
from harness.worker.timer import Timer


@dataclass
class LiveCell:
    program: Program
    timer: Timer
    first: Outputs


def open_cell(state: State, request: messages.OpenCell) -> messages.FirstCall:
    adapter, on_gpu = state.adapter, state.adapter.settings.on_gpu
    program = Program(adapter, request.task)
    if on_gpu:
        adapter.reset_peak_memory()
    hosts = list(map(program.read, request.operands))
    before = clock()
    resident = program.build_index(hosts)
    index_s = clock() - before if resident else None
    call = program.end_to_end(hosts, resident)
    device_peak = adapter.peak_memory() if on_gpu else None
    proofs.require_device(adapter, call.result)
    outputs = store(call.outputs, request.stem)
    source = Operands(program, request.operands)
    proofs.require_unchanged(adapter, call.operands, source.files)
    wait = adapter.wait if "" in named(call.result) else program.wait
    largest = max((array.nbytes for array in call.outputs.values()), default=0)
    state.cells[request.cell] = LiveCell(program, Timer(source, wait, largest), outputs)
    return messages.FirstCall(outputs, call.times, program.compile_s, index_s, device_peak)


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
    adapter, source, on_gpu = state.adapter, timer.source, state.adapter.settings.on_gpu
    idle, queued = meters.reset_peak_memory(), meters.own_seconds_queued()
    if on_gpu:
        adapter.reset_peak_memory()
    times = [source.end_to_end(rng).times]
    peaks = meters.peak_memory(idle), adapter.peak_memory() if on_gpu else None
    until = clock() + request.seconds
    while len(times) < request.least or (len(times) < request.most and clock() < until):
        times.append(source.end_to_end(rng).times)
    timer.call_s = timer.believed_s = max(min(each.call_s for each in times), 1e-9)
    proofs.require_finished(timer, times, meters.own_seconds_queued() - queued)
    return messages.EndToEnd(times, *peaks)


def take_turn(state: State, request: messages.TakeTurn) -> messages.Turn:
    return state.cells[request.cell].timer.turn(request)


def last_output(state: State, request: messages.FetchLastOutput) -> Outputs | None:
    cell = state.cells[request.cell]
    if not cell.timer.operands:  # the last calls were on other values
        cell.timer.renew(random.Random(0))
    if cell.timer.last is None:
        cell.timer.run(1)
    proofs.require_unchanged(state.adapter, cell.timer.operands, cell.timer.source.files)
    proofs.require_device(state.adapter, cell.timer.last)
    outputs = cell.program.download(cell.timer.last)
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
