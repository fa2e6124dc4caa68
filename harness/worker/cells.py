"""A cell's life in its worker: first call, probes, end-to-end calls, turns, last output."""

from dataclasses import dataclass
from typing import Any

from harness.wire import messages
from harness.wire.arrays import Outputs, store
from harness.worker import meters, proofs
from harness.worker.program import Program, clock, named
from harness.worker.state import State
from harness.worker.timer import Timer


@dataclass
class LiveCell:
    """A cell whose operands are on the device."""

    program: Program
    files: messages.Operands
    """Of the operands that are uploaded for each call. Any after those are an index."""
    operands: list[Any]
    timer: Timer
    first: Outputs


def open_cell(state: State, request: messages.OpenCell) -> messages.FirstCall:
    adapter, on_gpu = state.adapter, state.adapter.settings.on_gpu
    program = Program(adapter, request.task)
    idle = meters.reset_peak_memory()
    if on_gpu:
        adapter.reset_peak_memory()
    hosts = list(map(program.read, request.operands))
    before = clock()
    resident = program.build_index(hosts)
    index_s = clock() - before if resident else None
    call = program.end_to_end(hosts, resident)
    peaks = meters.peak_memory(idle), adapter.peak_memory() if on_gpu else None
    proofs.require_device(adapter, call.result)
    wait = adapter.wait if "" in named(call.result) else program.wait
    timer = Timer(program.function, call.operands, wait, call.times.call_s)
    files, outputs = request.operands[: len(hosts)], store(call.outputs, request.stem)
    proofs.require_unchanged(adapter, call.operands, files)
    state.cells[request.cell] = LiveCell(program, files, call.operands, timer, outputs)
    return messages.FirstCall(outputs, call.times, program.compile_s, index_s, *peaks)


def probe(state: State, request: messages.Probe) -> Outputs:
    return store(state.cells[request.cell].program.run(request.operands).outputs, request.stem)


def time_end_to_end(state: State, request: messages.TimeEndToEnd) -> list[messages.CallTimes]:
    cell = state.cells[request.cell]
    hosts, resident = list(map(cell.program.read, cell.files)), cell.operands[len(cell.files) :]
    times, until = [], clock() + request.seconds
    while True:
        call = cell.program.end_to_end(hosts, resident)
        times.append(call.times)
        if len(times) >= request.most or (len(times) >= request.least and clock() > until):
            break
        del call
    proofs.require_finished(cell.program, hosts, resident, call, min(t.download_s for t in times))
    cell.timer.call_s = min(each.call_s for each in times)
    return times


def take_turn(state: State, request: messages.TakeTurn) -> messages.Turn:
    return state.cells[request.cell].timer.sample()


def last_output(state: State, request: messages.FetchLastOutput) -> Outputs | None:
    cell = state.cells[request.cell]
    if cell.timer.last is None:  # the worker was restarted since the cell's last sample
        cell.timer.run(1)
    proofs.require_unchanged(state.adapter, cell.operands, cell.files)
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
