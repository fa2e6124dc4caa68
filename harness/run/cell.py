"""A cell in its worker, and what has been measured of it so far."""

from bisect import bisect
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from statistics import median

import numpy as np

from harness.agreement.outcome import Outcome
from harness.agreement.result_check import in_mode
from harness.model.dtypes import DTYPES
from harness.model.key import EAGER
from harness.model.results import Agreement, Latency, Phases
from harness.planning.plan import PlannedCell
from harness.run import limits
from harness.run.discovery import Run
from harness.run.gpus import Reading
from harness.run.process import Process
from harness.run.reference import Reference
from harness.run.timing import TimingProcesses
from harness.run.workers import WorkerKey
from harness.wire import messages
from harness.wire.arrays import Outputs
from harness.wire.errors import Failure
from harness.wire.messages import R
from harness.wire.tasks import StepTask, Task, approximation_of
from harness.workloads.base import Case, CheckedInput
from harness.workloads.kinds import BuiltInWorkload

DISK_BYTES_S = 5e7  # a request also reads and writes arrays, which --timeout is not about


class RemoteCell:
    """The parent's handle on a cell. If another cell crashes their worker, it is opened again."""

    def __init__(self, run: Run, planned: PlannedCell, reference: Reference) -> None:
        self.run, self.planned, self.reference = run, planned, reference
        self.key, self.id, self.case = planned.key, planned.key.id, planned.case
        self.dtype, workload = DTYPES[self.key.dtype], self.case.workload
        device, threads = self.key.device, self.key.threads
        alone = self.id if self.case.is_training else ""
        worker_key = WorkerKey(planned.spec, device, threads, self.dtype.precision, alone)
        self.worker = run.pool.serving(worker_key, self.key.implementation)
        self.task = replace(planned.task, handicap=planned.spec.handicap)
        self.compiles = self.task.mode != EAGER
        self.approximation = approximation_of(self.task)
        self.flops = None if self.approximation else workload.flops(self.case, self.key.mode)
        self.kind = workload, self.key.dtype, self.key.mode, self.key.implementation or ""
        self.process: Process | None = None
        self.reopened: Outputs | None = None
        """The first outputs after a crash, which no check has seen."""
        self.timing: TimingProcesses | None = None
        """Known once it has been opened. None if it is timed in place, in its worker."""

    @property
    def may_split_sums(self) -> bool:
        """Known once its worker has started."""
        library = self.worker.description and self.worker.description.splits_half_sums
        wanted = (
            self.worker.on_gpu
            and self.dtype.is_half
            and isinstance(self.case.workload, BuiltInWorkload)
        )
        return bool(library and wanted)

    def task_at(self, smaller: Case, mode: str) -> Task:
        assert isinstance(smaller.workload, BuiltInWorkload)
        task = smaller.workload.task(smaller.params, mode)
        return replace(task, implementation=self.task.implementation)

    def limit_s(self, calls: float) -> float:
        """Return how long a request may take that makes so many calls."""
        if isinstance(
            self.task, StepTask
        ):  # any request may set it up again, compile it and take its first steps
            calls += 3 + self.run.pool.start_limit_s / self.run.pool.call_limit_s
        disk_s = limits.need(self.case, self.key).running / DISK_BYTES_S
        return calls * (self.run.pool.call_limit_s + disk_s) + 0.5

    def ask(self, request: messages.Request[R], calls: float = 1) -> R:
        """Ask its worker. `calls` is how many times over --timeout that may take."""
        if self.process and not self.process.alive:
            self.reopened = self.open().outputs
        return self.worker.request(request, self.limit_s(calls))

    def ask_timer(self, request: messages.Request[R], calls: float = 1) -> R:
        """Ask the process in which it is being timed."""
        return self.timing.ask(request, calls) if self.timing else self.ask(request, calls)

    def last_outputs(self) -> list[Outputs]:
        """End its timing. Return the outputs that came after the first, and differ from those."""
        if self.timing:
            self.timing.keep_last_output(is_last=True)
            self.timing.end_process()
            later = [*self.timing.last_outputs, self.reopened]
        else:
            later = [self.ask(messages.FetchLastOutput(self.id, self.reference.stem()))]
            later.append(self.reopened)
        return [outputs for outputs in later if outputs]

    def open(self) -> messages.FirstCall:
        pool, operands, self.process = self.run.pool, self.reference.inputs(self.key.dtype), None
        # Compiling is given the time that importing is.
        calls = 1 + (self.compiles and pool.start_limit_s / pool.call_limit_s)
        request = messages.OpenCell(self.id, self.task, operands, self.reference.stem())
        request.steady = bool(self.worker.key.cell)
        request.rotation = self.reference.rotation(self.key.dtype)
        try:
            first, self.process = self.ask(request, calls), self.worker.process
        except Failure as failure:
            if failure.status == "timeout" and not self.compiles:
                self.reference.hung[self.planned.function, self.worker] = failure
            raise
        if not (self.timing or self.worker.on_gpu or self.approximation or pool.in_caller):
            load = messages.LoadFunction(self.task, first.traits)
            begin = messages.StartTiming(self.id, operands, first.outputs, request.rotation)
            stem = self.reference.stem
            self.timing = TimingProcesses(self.worker, load, begin, self.limit_s, stem)
        return first

    def leave_worker(self) -> None:
        """Free what its worker holds of it. Timing processes need none of that."""
        if self.process and self.process.alive:
            with suppress(Failure):
                self.ask(messages.CloseCell(self.id))
        self.process = None

    def close(self) -> None:
        if self.timing:
            self.timing.close()
        if self.worker.key.cell:
            self.worker.close()
        self.leave_worker()


@dataclass(frozen=True)
class Judged:
    """The outputs for one input, and what its check made of them."""

    name: str
    outputs: Outputs
    outcome: Outcome
    title: str


@dataclass(frozen=True)
class Measurement:
    """All that is known of a cell. Each step returns a copy with more filled in."""

    remote: RemoteCell
    failure: Failure | None = None
    alone: bool = False
    """Whether it is to have its GPU to itself, in a new worker."""
    split: bool = False
    """Whether it is held to the checks for split sums."""
    norms: tuple[float, float] | None = None
    """The range of norms that it is held to, if not all."""
    tuned: str | None = None
    notes: Sequence[str] = ()
    projected_s: float | None = None
    first: messages.FirstCall | None = None
    judged: Sequence[Judged] = ()
    agreement: Agreement | None = None
    phases: Phases | None = None
    latency: Latency | None = None
    turns: dict[int, messages.Turn] = field(default_factory=dict)
    """By round."""
    starts: dict[int, float] = field(default_factory=dict)
    """The seconds that each of its timing processes took to start, by its first round."""
    keeps_memory: bool = False
    """Whether those processes keep freed memory, as a plain script does not."""
    call_s: float = 0.0
    """A first idea of its time, from before the rounds."""
    believed_s: float = 0.0
    """The least time of a call on values that it had not seen."""
    collector_share: float | None = None
    queued_call_s: float | None = None
    readings: Sequence[Reading] = ()
    host_peak_bytes: int | None = None
    device_peak_bytes: int | None = None
    subnormal_share: float | None = None
    remembering: float | None = None
    renewal: messages.Renewal = "same"
    """The arguments that the calls of its last rounds got."""
    neighbours: float = 0.0
    """The cores that other programs kept busy during its rounds."""
    stolen: float = 0.0

    @property
    def checks(self) -> list[CheckedInput]:
        remote, dtype, reference = self.remote, self.remote.key.dtype, self.remote.reference
        if approximation := remote.approximation:
            half = 1 if approximation.values else None  # the other half tunes it
            return [
                reference.scores_check(dtype, approximation),
                reference.recall_check(dtype, approximation, half),
            ]
        name, checks = remote.planned.function, []
        for each in reference.checks(dtype, self.split):
            own = each.by_function.get(in_mode(name, remote.key.mode), each.by_function.get(name))
            checks.append(replace(each, check=own or each.check))
        if self.norms:
            checks[1] = reference.scale_probe(dtype, self.norms)
        return checks

    @property
    def rounds(self) -> list[int]:
        return list(self.turns)

    @property
    def samples_s(self) -> list[float]:
        return [turn.seconds for turn in self.turns.values()]

    @property
    def processes(self) -> list[int]:
        """The process that took each sample, counted from 1."""
        first_rounds = list(self.starts)
        starts_so_far = [bisect(first_rounds, number) for number in self.turns]
        return [count - starts_so_far[0] + 1 for count in starts_so_far]

    @property
    def start_s(self) -> float:
        """What its next timing process can be expected to cost."""
        return median(self.starts.values())

    @property
    def page_faults(self) -> float | None:
        """Those of a call, in the median turn."""
        counts = [t.page_faults for t in self.turns.values() if t.page_faults is not None]
        return median(counts) if counts else None

    @property
    def queued(self) -> float | None:
        """The share of a turn that its threads had no core: the turns' upper quartile."""
        waits = [t.queued_s / t.wall_s for t in self.turns.values() if t.queued_s is not None]
        return float(np.percentile(waits, 75)) if waits else None

    def then(self, *steps: Callable[["Measurement"], "Measurement"]) -> "Measurement":
        """The steps in order, as far as the first that fails."""
        if self.failure or not steps:
            return self
        try:
            return steps[0](self).then(*steps[1:])
        except Failure as failure:
            self.remote.close()
            return replace(self, failure=failure)
