"""One cell on its way from planned to measured."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from statistics import median
from typing import Any

import numpy as np

from harness.dtypes import DTYPES
from harness.plan import EAGER
from harness.results import Cell, Latency, Phases, Settings
from harness.run import limits, marking
from harness.run.process import Process
from harness.run.questions import Questions, unwire, wire
from harness.run.workers import Worker
from harness.units import duration
from harness.worker.arrays import WRITE_FAILED
from harness.worker.proofs import BATCHES
from harness.worker.protocol import Failure
from harness.worker.timer import REWARM_S

DISK_BYTES_S = 5e7  # a request also reads and writes arrays, which --timeout is not about
LONG_PILOT_S = 0.05  # long enough that a call's fixed costs no longer inflate the projection
IDLE_CORES_SHARE, THREADED_CALL_S = 0.6, 2e-3


class Trial:
    def __init__(
        self, cell: Cell, worker: Worker, questions: Questions, settings: Settings, command: str
    ) -> None:
        self.cell, self.worker, self.questions = cell, worker, questions
        self.settings, self.command = settings, command
        self.case, self.dtype = questions.case, DTYPES[cell.dtype]
        self.program = self.case.workload.program(self.case, cell.mode)
        if worker.key.spec.handicap:
            self.program["handicap"] = worker.key.spec.handicap
        self.flops = self.case.workload.flops(self.case, cell.mode)
        self.process: Process | None = None
        self.answers: list[marking.Answer] = []
        self.meters: list[dict[str, Any]] = []
        self.spent_s = 0.0
        self.restarted_outputs: dict[str, str] | None = None

    @property
    def ok(self) -> bool:
        return self.cell.status == "ok"

    @contextmanager
    def outcome(self) -> Iterator[None]:
        """Whatever goes wrong inside costs this cell and no other."""
        try:
            yield
        except Failure as failure:
            if failure.status == WRITE_FAILED:
                raise OSError(failure.reason) from None
            cell = self.cell
            cell.status, cell.reason = failure.status, failure.reason  # type: ignore[assignment]
            cell.samples_s, cell.rounds, cell.warnings = [], [], []
            cell.calls_per_sample = cell.cores_busy = cell.core_wait = None
            cell.median_s = cell.gflops = cell.phases = cell.latency = None
            self.close()

    def ask(self, function: str, calls: float = 1, **arguments: Any) -> Any:
        disk_s = limits.need(self.case, self.cell).running / DISK_BYTES_S
        limit_s = calls * (self.worker.pool.call_limit_s + disk_s) + 0.5
        return self.worker.request(function, limit_s, **arguments)

    def ask_cell(self, function: str, calls: float = 1, **arguments: Any) -> Any:
        if not (self.process and self.process.alive):  # another cell took the worker down
            self.restarted_outputs = self.start()["outputs"]
        return self.ask(f"cells.{function}", calls, cell=self.cell.id, **arguments)

    def start(self) -> dict[str, Any]:
        pool, operands = self.worker.pool, wire(self.questions.inputs(self.cell.dtype))
        # Compiling is given the time that importing is.
        calls = 1 + (self.compiles and pool.start_limit_s / pool.call_limit_s)
        stem = self.questions.stem()
        first = self.ask(
            "cells.start",
            calls,
            cell=self.cell.id,
            program=self.program,
            operands=operands,
            stem=stem,
        )
        self.process = self.worker.process
        return dict(first)

    @property
    def compiles(self) -> bool:
        return bool(self.program.get("mode", EAGER) != EAGER)

    def prepare(self) -> None:
        """Everything before the rounds: the projection, the first call, the checks, the phases."""
        with self.outcome():
            if self.dtype.precision == "tf32":
                self.ask("proofs.require_tf32")
            self.require_patience()
            first = self.start()
            self.cell.host_peak_bytes, self.cell.device_peak_bytes = first["peaks"]
            self.check(first["outputs"])
            self.time_phases(first)
            self.cell.status, self.cell.reason = "ok", None

    def require_patience(self) -> None:
        """Project the time of a call from smaller sizes, unless it is sure to be short."""
        if not self.flops:
            return
        patience = limits.patience_s(self.settings, self.flops)
        kind = (self.cell.workload, self.cell.dtype, self.cell.mode)
        if self.flops * self.worker.rates.get(kind, 1 / limits.SLOWEST_FLOPS) <= patience:
            return
        workload = self.case.workload
        program_mode = EAGER if self.compiles else self.cell.mode
        for factor in limits.pilot_factors(self.flops):
            small = workload.shrunk(self.case, factor)
            operands = wire(self.questions.inputs(self.cell.dtype, small))
            program = workload.program(small, program_mode)
            trips = self.ask("program.pilot", 3, program=program, operands=operands)
            self.note_startup(trips[0], min(map(sum, trips)))
            seconds = min(trip[1] for trip in trips)
            projected = seconds * self.flops / (workload.flops(small, program_mode) or 1)
            if projected <= patience:
                return
            # Kernels gain speed with size, so a near miss is tried at the next size too.
            if seconds > LONG_PILOT_S and (projected > 2 * patience or seconds > patience / 100):
                break
        self.cell.projected_s = projected
        raise Failure(
            "skipped",
            f"one call is projected to take {duration(projected)}, from {duration(seconds)} at "
            f"{small.text}: give a larger --timeout to run it",
        )

    def note_startup(self, first_trip: list[float], repeat_s: float) -> None:
        if self.worker.startup_s is None:
            self.worker.startup_s = max(sum(first_trip) - repeat_s, 0.0)

    def check(self, first_outputs: dict[str, str]) -> None:
        timed, *probes = self.questions[self.cell.dtype]
        self.answers = [marking.mark(timed.name, timed, unwire(first_outputs), [])]
        for probe in probes if not self.answers[0].outcome.unsupported else []:
            paths = self.ask_cell(
                "probe", operands=wire(probe.operands), stem=self.questions.stem()
            )
            self.answers.append(marking.mark(probe.name, probe, unwire(paths), self.answers))
        try:
            self.require_right()
        finally:
            for answer in self.answers[1:]:  # a large case would otherwise fill the disk
                marking.discard(answer)

    def require_right(self) -> None:
        method = self.questions[self.cell.dtype][0].check.method
        self.cell.agreement = marking.agreement(method, self.answers)
        marking.require_right(self.answers, self.dtype, self.command)

    def time_phases(self, first: dict[str, Any]) -> None:
        first_call_s = first["trip"][1]
        # A crossover rests on these times, so they are taken more often where a GPU takes part.
        gpu_in_run = any(key.device.startswith("gpu") for key in self.worker.pool.workers)
        least = 5 if gpu_in_run and first_call_s < 2 else 1 if first_call_s > 0.05 else 3
        trips = self.ask_cell("trips", least + 4, least=least, most=15, seconds=0.02)
        upload_s, call_s, download_s = (median(part) for part in zip(*trips, strict=True))
        if call_s > self.worker.pool.call_limit_s:
            raise Failure("timeout", f"one call takes {duration(call_s)}, which is over --timeout")
        totals = [sum(trip) for trip in trips]
        earlier_startup_s = self.worker.startup_s or 0.0  # else it is part of this first trip
        self.note_startup([0.0] if self.compiles else first["trip"], median(totals))
        once_s = first["compile_s"] + (first["index_s"] or 0.0) + sum(first["trip"])
        self.cell.phases = Phases(
            import_s=self.worker.import_s,
            startup_s=self.worker.startup_s or 0.0,
            first_call_s=first_call_s,
            upload_s=upload_s,
            download_s=download_s,
            end_to_end_s=median(totals),
            end_to_end_samples_s=totals,
            one_off_s=self.worker.import_s + earlier_startup_s + once_s,
            compile_s=max(first["compile_s"] + first_call_s - call_s, 0.0)
            if self.compiles
            else None,
            index_s=first["index_s"],
        )
        if self.flops:
            self.worker.rates[self.cell.workload, self.cell.dtype, self.cell.mode] = (
                call_s / self.flops
            )
        if self.case.workload.serves_queries and call_s < 0.1:
            self.time_single_calls()

    def time_single_calls(self) -> None:
        seconds = self.settings.budget or 1.0
        calls = 5 + (seconds + 10) / self.worker.pool.call_limit_s
        totals = list(
            map(sum, self.ask_cell("trips", calls, least=100, most=2000, seconds=seconds))
        )
        p50, p99 = np.percentile(totals, [50, 99])
        self.cell.latency = Latency(calls=len(totals), p50_s=p50, p99_s=p99)

    def sample(self, round_number: int) -> None:
        with self.outcome():
            taken, cell = self.ask_cell("sample"), self.cell
            cell.samples_s.append(taken["seconds"])
            cell.rounds.append(round_number)
            cell.calls_per_sample = taken["calls"]
            self.meters.append(taken)
            self.spent_s += taken["wall_s"]

    def finish(self) -> None:
        """Check the last timed output, and sum up the samples."""
        with self.outcome():
            timed = self.questions[self.cell.dtype][0]
            # None means "as this process's first output", which after a restart is unchecked.
            paths = self.ask_cell("finish", stem=self.questions.stem()) or self.restarted_outputs
            first = self.answers[0]
            same = marking.Answer("last", first.outputs, first.outcome)
            self.answers.append(marking.mark("last", timed, unwire(paths), []) if paths else same)
            self.require_right()
            median_s = median(self.cell.samples_s)
            if median_s < REWARM_S:  # a call that returns early is quick, and cheap to repeat
                batch = self.cell.calls_per_sample
                self.ask_cell("prove", BATCHES, batch=batch, median_s=median_s)
            self.summarise()
            self.close()

    def summarise(self) -> None:
        cell, meters = self.cell, self.meters
        cell.median_s = median(cell.samples_s)
        cell.gflops = self.flops / cell.median_s / 1e9 if self.flops else None
        cell.cores_busy = sum(m["cpu_s"] for m in meters) / sum(m["wall_s"] for m in meters)
        if waits := [m["queued_s"] / m["wall_s"] for m in meters if m["queued_s"] is not None]:
            cell.core_wait = float(np.percentile(waits, 75))
        threaded = cell.device == "cpu" and cell.threads > 1 and cell.median_s > THREADED_CALL_S
        # Cores that it queued for are the machine's doing, and the verdict says so.
        if threaded and cell.cores_busy + (cell.core_wait or 0) < IDLE_CORES_SHARE * cell.threads:
            cell.warnings = [f"it kept {cell.cores_busy:.1f} of its {cell.threads} cores busy"]

    def close(self) -> None:
        if self.process and self.process.alive:
            with suppress(Failure):
                self.ask("cells.close", cell=self.cell.id)
