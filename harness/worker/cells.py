"""A cell's life in its worker: first call, probes, trips, samples, last output."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from frameworks import Csr
from harness.worker import meters, proofs
from harness.worker.arrays import Array, Stored
from harness.worker.program import Program, clock, named, store
from harness.worker.server import State
from harness.worker.timer import Timer


@dataclass
class OpenCell:
    program: Program
    files: list[Any]
    operands: list[Any]
    moved: int
    """How many of the operands are uploaded for each call. The rest are an index."""
    timer: Timer
    first: dict[str, str]

    def hosts(self) -> list[Array | Csr]:
        return self.program.read(self.files[: self.moved])

    def require_unchanged(self) -> None:
        proofs.require_unchanged(self.program.adapter, self.operands[: self.moved], self.files)


def start(
    state: State, cell: str, program: dict[str, Any], operands: list[Any], stem: str
) -> dict[str, Any]:
    """Upload the operands and make the first call."""
    adapter, on_gpu = state.adapter, state.adapter.settings.on_gpu
    runner = Program(adapter, **program)
    idle = meters.reset_peak_memory()
    if on_gpu:
        adapter.reset_peak_memory()
    hosts = runner.read(operands)
    before = clock()
    resident = runner.build_index(hosts)
    index_s = clock() - before
    trip = runner.trip(hosts, resident)
    peaks = meters.peak_memory(idle), adapter.peak_memory() if on_gpu else None
    proofs.require_device(adapter, trip.result)
    wait = adapter.wait if "" in named(trip.result) else runner.wait
    timer = Timer(runner.function, trip.operands, wait, trip.call_s)
    opened = OpenCell(runner, operands, trip.operands, len(hosts), timer, store(trip.outputs, stem))
    opened.require_unchanged()
    state.cells[cell] = opened
    return {
        "outputs": opened.first,
        "trip": trip.seconds(),
        "compile_s": runner.compile_s,
        "index_s": index_s if resident else None,
        "peaks": peaks,
    }


def probe(state: State, cell: str, operands: list[Any], stem: str) -> dict[str, str]:
    """The same function, compiled or not, on other operands of the same shape."""
    return store(state.cells[cell].program.run(operands).outputs, stem)


def trips(state: State, cell: str, least: int, most: int, seconds: float) -> list[list[float]]:
    """The times of upload, call and download, for calls from host array to host array."""
    opened = state.cells[cell]
    program, hosts, resident = opened.program, opened.hosts(), opened.operands[opened.moved :]
    times, until = [], clock() + seconds
    while True:
        trip = program.trip(hosts, resident)
        times.append(trip.seconds())
        if len(times) >= most or (len(times) >= least and clock() > until):
            break
        del trip
    proofs.require_finished(program, hosts, resident, trip, min(each[2] for each in times))
    opened.timer.call_s = min(each[1] for each in times)
    return times


def sample(state: State, cell: str) -> dict[str, Any]:
    return state.cells[cell].timer.sample()


def finish(state: State, cell: str, stem: str) -> dict[str, str] | None:
    """The last timed output, or None if it has the same bits as the first."""
    opened = state.cells[cell]
    if opened.timer.last is None:  # the worker was restarted since the cell's last sample
        opened.timer.run(1)
    opened.require_unchanged()
    proofs.require_device(state.adapter, opened.timer.last)
    outputs = opened.program.download(opened.timer.last)
    same = outputs.keys() == opened.first.keys() and all(
        Stored(opened.first[name]).holds(array) for name, array in outputs.items()
    )
    return None if same else store(outputs, stem)


def prove(state: State, cell: str, batch: int, median_s: float) -> None:
    opened = state.cells[cell]
    proofs.require_finished_as_timed(opened.program, opened.timer, batch, median_s)


def close(state: State, cell: str) -> None:
    state.cells.pop(cell, None)
