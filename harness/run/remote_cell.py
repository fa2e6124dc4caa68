"""The parent's handle on one cell, through which every request about that cell is sent.

A *cell* is one implementation run on one *case*, which is a workload at one shape. The *parent* is
the harness's main process, and a *worker* is a process that runs one framework. The cell's *task*
tells the worker what to call. The case's `Reference` makes the input arrays, or *operands*, and
the checks. Most cells are checked in their worker, but timed in a series of fresh processes.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

from harness.model.dtypes import DTYPES
from harness.model.key import EAGER
from harness.planning.plan import PlannedCell
from harness.run import limits
from harness.run.context import Run
from harness.run.process import Process
from harness.run.reference import Reference
from harness.run.timing import TimingProcesses
from harness.run.worker_handle import WorkerKey
from harness.wire import messages
from harness.wire.arrays import Operand, Outputs
from harness.wire.errors import Failure
from harness.wire.messages import R
from harness.wire.tasks import (
    CallableTask,
    FileTask,
    FunctionTask,
    ModelTask,
    SearchTask,
    StepTask,
    Task,
    approximation_of,
)
from harness.workloads.base import Case, Workload
from harness.workloads.kinds import BuiltInWorkload

# A request also reads and writes arrays, which --timeout is not about. They are given the time
# that a disk of this speed would take.
DISK_BYTES_PER_S = 5e7
FIRST_STEPS = 3  # the calls allowed for, after a step has been set up again
MODEL_COMPILE_FACTOR = 5  # a whole model may take this many times as long to compile
SLACK_S = 0.5  # added to every request's time limit


@dataclass(frozen=True)
class CellKind:
    """What a worker's cells must share for the speed of one to predict that of another."""

    workload: Workload
    dtype: str
    mode: str
    implementation: str


class RemoteCell:
    """A cell that lives in a worker process.

    `open` makes its first call, after which the worker keeps its operands until `close`. If another
    cell crashes the worker in between, the next request opens this cell again in a new process.
    """

    def __init__(self, run: Run, planned: PlannedCell, reference: Reference) -> None:
        self.run = run
        self.planned = planned
        self.reference = reference
        self.key = key = planned.key
        self.id = key.id
        self.case = planned.case
        self.dtype = DTYPES[key.dtype]

        # A recorded graph shares no worker, since it keeps its memory while its process lives.
        is_graph = any(key.mode in contender.graph_modes for contender in run.contenders)
        only_cell = self.id if self.case.has_own_workers or is_graph else ""
        precision = self.dtype.precision  # "tf32" or "strict": whether the framework may use TF32
        worker_key = WorkerKey(planned.spec, key.device, key.threads, precision, only_cell)
        if isinstance(planned.task, ModelTask):  # its modules, such as transformers, take seconds
            worker_key = replace(worker_key, modules=tuple(planned.task.pickled.modules))
        self.worker = run.pool.worker_for(worker_key, key.implementation)

        # The handicap is the share by which the `calibrate` command slows each call on purpose.
        self.task = replace(planned.task, handicap=planned.spec.handicap)
        self.compiles = self.task.mode != EAGER
        self.approximation = approximation_of(self.task)
        """What an approximate search declares of itself. None for every other task."""
        self.flops = None if self.approximation else self.case.workload.flops(self.case, key.mode)
        """The floating-point operations of one call, or None if they cannot be counted."""
        self.kind = CellKind(self.case.workload, key.dtype, key.mode, key.implementation or "")

        self.process: Process | None = None
        """The worker's process in which the cell is open, or None if it is not open."""
        self.outputs_after_crash: Outputs | None = None
        """The first outputs since it was opened again after a crash. No check has seen them."""
        self.timing: TimingProcesses | None = None
        """The processes that time it, set by `open`. None if it is timed in its worker."""

    @cached_property
    def operands(self) -> Sequence[Operand]:
        """The operands that are timed. A remedy of `--explain` may put others in their place."""
        return self.reference.inputs(self.key.dtype)

    @property
    def is_built_in(self) -> bool:
        """Whether its workload is one of the harness's own."""
        return isinstance(self.case.workload, BuiltInWorkload)

    @property
    def is_search(self) -> bool:
        """Whether it searches an index for nearest rows."""
        return isinstance(self.task, SearchTask)

    @property
    def is_model(self) -> bool:
        """Whether it runs a variant of a model."""
        return self.planned.variant is not None

    @property
    def is_user_code(self) -> bool:
        """Whether it runs a function of the user's, from a workload file or from Python."""
        return isinstance(self.task, FunctionTask)

    @property
    def is_callers_function(self) -> bool:
        """Whether it runs a function that was passed to `harness.compare`."""
        return isinstance(self.task, CallableTask)

    @property
    def is_step(self) -> bool:
        """Whether it runs a step that keeps state, from a workload file's SETUPS."""
        return isinstance(self.task, StepTask)

    @property
    def is_file_function(self) -> bool:
        """Whether it runs one of a workload file's FUNCTIONS, which should keep no state."""
        return isinstance(self.task, FileTask) and not self.is_step

    @property
    def may_split_sums(self) -> bool:
        """Whether its library may split a half-precision sum into chunks that it rounds.

        This is False until its worker has started.
        """
        adapter = self.worker.description
        if not (adapter and adapter.splits_half_sums):
            return False
        return self.worker.on_gpu and self.dtype.is_half and self.is_built_in

    def task_at(self, smaller: Case, mode: str) -> Task:
        """Return the task that runs this cell's implementation on a smaller built-in case."""
        assert isinstance(smaller.workload, BuiltInWorkload)
        task = smaller.workload.task(smaller.params, mode)
        return replace(task, implementation=self.task.implementation)

    def limit_s(self, calls: float) -> float:
        """Return the seconds allowed to a request that makes this many calls."""
        if self.is_step:
            # Any request may have to set the step up again, compile it and take its first steps.
            calls += FIRST_STEPS + self._calls_allowed_for_compiling()
        array_bytes = limits.space_needed(self.case, self.key).running
        disk_s = array_bytes / DISK_BYTES_PER_S
        return calls * (self.run.pool.call_limit_s + disk_s) + SLACK_S

    def _calls_allowed_for_compiling(self) -> float:
        """Return the time limit for compiling, which is that for an import, counted in calls."""
        pool = self.run.pool
        factor = MODEL_COMPILE_FACTOR if self.is_model else 1
        return factor * pool.start_limit_s / pool.call_limit_s

    def ask(self, request: messages.Request[R], calls: float = 1) -> R:
        """Send its worker a request, and wait for the reply for `calls` times --timeout."""
        if self.process and not self.process.alive:
            self.outputs_after_crash = self.open().outputs
        return self.worker.request(request, self.limit_s(calls))

    def ask_timer(self, request: messages.Request[R], calls: float = 1) -> R:
        """Like `ask`, but send the request to the process in which the cell is being timed."""
        if self.timing:
            return self.timing.ask(request, calls)
        return self.ask(request, calls)

    def open(self) -> messages.FirstCall:
        """Load the cell into its worker, make its first call, and prepare its timing processes."""
        pool = self.run.pool
        operands = self.operands
        self.process = None  # or `ask` would try to open the cell again
        request = messages.OpenCell(self.id, self.task, operands, self.reference.new_stem())
        # A training cell or a model makes a few more calls, to measure the process's memory.
        request.steady = self.case.has_own_workers
        # A search varies its queries: its timed calls take them in turn from these rows.
        request.rotation = self.reference.rotation(self.key.dtype)
        calls = 1.0
        if self.compiles:
            calls += self._calls_allowed_for_compiling()
        try:
            first = self.ask(request, calls)
        except Failure as failure:
            if failure.status == "timeout" and not self.compiles:
                # The reference may call this function too, uncompiled. Spare it the same wait.
                self.reference.timed_out[self.planned.function, self.worker] = failure
            raise
        self.process = self.worker.process

        # The caller's process, the one that called `harness.compare`, may stand in for the worker.
        runs_in_caller = bool(pool.in_caller_reason)
        is_timed_in_worker = self.worker.on_gpu or self.approximation or runs_in_caller
        if not self.timing and not is_timed_in_worker:
            self.timing = TimingProcesses(
                self.worker,
                messages.LoadFunction(self.task, first.traits),
                messages.StartTiming(self.id, operands, first.outputs, request.rotation),
                self.limit_s,
                self.reference.new_stem,
            )
        return first

    def collect_last_outputs(self) -> list[Outputs]:
        """End its timing, and return the later outputs that may differ from the first."""
        later: list[Outputs | None] = []
        if self.timing:
            self.timing.keep_last_output(is_last=True)
            self.timing.end_process()
            later += self.timing.last_outputs
        else:
            later.append(self.ask(messages.FetchLastOutput(self.id, self.reference.new_stem())))
        later.append(self.outputs_after_crash)
        return [outputs for outputs in later if outputs]

    def leave_worker(self) -> None:
        """Free what its worker holds for it. Its timing processes need none of that."""
        if self.process and self.process.alive:
            with suppress(Failure):
                self.ask(messages.CloseCell(self.id))
        self.process = None

    def close(self) -> None:
        """End the processes that serve only this cell, and free its memory in a shared worker."""
        if self.timing:
            self.timing.close()
        if self.worker.serves_one_cell:
            self.worker.close()
        self.leave_worker()
