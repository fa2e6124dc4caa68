"""A cell's life in its worker: first call, probes, end-to-end calls, turns, last output."""

import random
from dataclasses import dataclass

from harness.wire import messages
from harness.wire.arrays import Outputs, store
from harness.worker import layout, meters, proofs
from harness.worker.operands import Operands
from harness.worker.program import Program, clock, named
from harness.worker.state import State
from harness.worker.timer import Timer


@dataclass
class LiveCell:
    """A cell whose operands are on the device."""

    program: Program
    index_files: messages.Operands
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
    source = Operands(program, request.operands[: len(hosts)], resident)
    proofs.require_unchanged(adapter, call.operands, source.files)
    wait = adapter.wait if "" in named(call.result) else program.wait
    largest = max((array.nbytes for array in call.outputs.values()), default=0)
    timer = Timer(source, call.operands, wait, largest)
    state.cells[request.cell] = LiveCell(program, request.operands[len(hosts) :], timer, outputs)
    return messages.FirstCall(outputs, call.times, program.compile_s, index_s, device_peak)


def probe(state: State, request: messages.Probe) -> Outputs:
    return store(state.cells[request.cell].program.run(request.operands).outputs, request.stem)


def time_end_to_end(state: State, request: messages.TimeEndToEnd) -> messages.EndToEnd:
    """The peak is taken here, since a first call also pays for what a process needs only once."""
    cell, rng = state.cells[request.cell], random.Random(0)
    program, source = cell.program, cell.timer.source
    idle = meters.reset_peak_memory()
    index = program.build_index(list(map(program.read, cell.index_files)))
    call, peak = source.end_to_end(rng), meters.peak_memory(idle)
    del index
    times, until = [call.times], clock() + request.seconds
    while len(times) < request.least or (len(times) < request.most and clock() < until):
        del call
        call = source.end_to_end(rng)
        times.append(call.times)
    proofs.require_finished(source, call, min(each.download_s for each in times))
    cell.timer.call_s = cell.timer.believed_s = max(min(each.call_s for each in times), 1e-9)
    return messages.EndToEnd(times, peak)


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


def prove_finished(state: State, request: messages.ProveFinished) -> None:
    cell = state.cells[request.cell]
    proofs.require_finished_as_timed(cell.program, cell.timer, request.calls, request.median_s)


def close(state: State, request: messages.CloseCell) -> None:
    state.cells.pop(request.cell, None)
    layout.release_free_memory()
