"""The reference stage: a case's inputs, and the checks that every cell's outputs must pass.

A *cell* is one implementation run on one *case*, which is a workload at one shape. Its *operands*
are its input arrays. A *probe* is an extra input that is made to expose a fault, and is not timed.
A *worker* is a process that runs one framework.
"""

import tempfile
import zlib
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any, TypeVar, cast

from threadpoolctl import threadpool_limits

from harness.agreement.operands import Sample
from harness.agreement.runs import Function
from harness.analysis.grouping import grouped
from harness.model.dtypes import DTYPES
from harness.model.key import EAGER
from harness.planning.plan import PlannedCase, PlannedCell
from harness.run.context import Run
from harness.run.placing import choose_process
from harness.run.worker_handle import Worker, WorkerKey
from harness.wire.arrays import Outputs, Stored
from harness.wire.errors import Failure
from harness.wire.messages import Evaluate
from harness.wire.tasks import Approximation, CallableTask, FunctionTask
from harness.workloads.base import Ask, Case, CheckedInput, InputContext, Operand
from harness.workloads.examples import Batch
from harness.workloads.kinds import CosineWorkload, SearchWorkload
from harness.workloads.models import ModelWorkload

T = TypeVar("T")


class Reference:
    """The inputs and checks of one case, which all of its cells share.

    The case's workload makes them, and this class caches them. Each is made when a cell first needs
    it, so a case that nobody runs costs nothing.
    """

    def __init__(
        self,
        case: Case,
        seed: int,
        folder: Path,
        cells: Sequence[tuple[PlannedCell, Worker]] = (),
        ask_accept: Ask | None = None,
    ) -> None:
        """Arrays are written to `folder`.

        The user's functions are checked against each other, which means calling them. For that,
        `cells` gives each cell with a worker that can run it, and `ask_accept` sends a request to
        the process that can run `accept`, the user's own test of whether an output is good enough.
        """
        self.case = case
        self.folder = folder
        self.cells = cells
        self.ask_accept = ask_accept
        self.workers = list(dict.fromkeys(worker for _, worker in cells))
        self.timed_out: dict[tuple[str, Worker], Failure] = {}
        """The timeouts so far, by function name and worker. They are not waited for again."""
        # Seeded by its shape, a case gets the same numbers whatever else is in the run.
        # The run's seed goes above the 32 bits of the shape's checksum.
        self.seed = (seed << 32) | zlib.crc32(repr(case.shape).encode())
        self._file_numbers = count()
        self._cache: dict[Hashable, Any] = {}

    def new_stem(self) -> str:
        """Return a new path in the case's folder, without an ending, from which to name files."""
        return str(self.folder / str(next(self._file_numbers)))

    def inputs(self, dtype: str, smaller: Case | None = None) -> Sequence[Operand]:
        """Return the timed operands, or those of a `smaller` case."""
        case = smaller or self.case
        key = ("inputs", dtype, case.text, bool(case.data))
        return self.cached(key, lambda: case.workload.inputs(self._context(case, dtype)))

    def checks(self, dtype: str, split_sums: bool = False) -> list[CheckedInput]:
        """Return the timed input and then the probes, each with its check.

        With `split_sums`, the checks allow for half-precision sums that are rounded in chunks.
        """
        operands = self.inputs(dtype)

        def make_checks() -> list[CheckedInput]:
            context = self._context(self.case, dtype, split_sums)
            return self.case.workload.checked_inputs(context, operands)

        return self.cached(("checks", dtype, split_sums), make_checks)

    def store_batch(self, batch: Batch) -> Sequence[Operand]:
        """Store a batch of a model's examples, and return its operands."""
        workload = self.case.workload
        assert isinstance(workload, ModelWorkload)
        return workload.store(batch, self.new_stem)

    def rotation(self, dtype: str) -> Stored | None:
        """Return the rows that timed calls take in turn as their first operand, or None if none.

        A search has these, so that it is not given the same queries in every call.
        """
        context = self._context(self.case, dtype)
        return self.cached(("rotation", dtype), lambda: self.case.workload.rotation(context))

    def scale_probe(
        self, dtype: str, norms: tuple[float, float], smaller: Case | None = None
    ) -> CheckedInput:
        """Return a probe of very short and very long rows, for a cosine.

        `norms` is the least and the greatest length that a row may have.
        """
        workload = self.case.workload
        assert isinstance(workload, CosineWorkload)
        context = self._context(smaller or self.case, dtype)
        key = ("norms", dtype, norms, bool(smaller))
        return self.cached(key, lambda: workload.scale_probe(context, norms))

    def scores_check(self, dtype: str, approximation: Approximation) -> CheckedInput:
        """Return the check of an approximate search's scores for the timed queries."""
        workload = self.case.workload
        assert isinstance(workload, SearchWorkload)
        context = self._context(self.case, dtype)
        operands = self._stored_inputs(dtype)
        error = approximation.score_error
        key = ("scores", dtype, error)
        return self.cached(key, lambda: workload.scores_check(context, operands, error))

    def recall_check(
        self, dtype: str, approximation: Approximation, half: int | None
    ) -> CheckedInput:
        """Return the check of an approximate search's recall.

        Recall is the share of the true nearest rows that it finds. It is tuned on `half` 0 of the
        queries and judged on `half` 1. None means all of the queries.
        """
        workload = self.case.workload
        assert isinstance(workload, SearchWorkload)
        context = self._context(self.case, dtype)
        operands = self._stored_inputs(dtype)
        error = approximation.score_error
        key = ("recall", dtype, error, half)
        return self.cached(key, lambda: workload.recall_check(context, operands, half, error))

    def _stored_inputs(self, dtype: str) -> Sequence[Stored]:
        """Return the operands of a search, which are always plain arrays."""
        return cast(Sequence[Stored], self.inputs(dtype))

    def cached(self, key: Hashable, make: Callable[[], T]) -> T:
        """Return what `make` returns, calling it once for each key. A failure is cached too."""
        if key not in self._cache:
            try:
                self._cache[key] = make()
            except Failure as failure:
                self._cache[key] = failure
            except MemoryError as error:
                self._cache[key] = Failure("skipped", f"no memory for its inputs: {error}")
        value = self._cache[key]
        if isinstance(value, Failure):
            raise value
        return cast(T, value)

    def _context(self, case: Case, dtype: str, split_sums: bool = False) -> InputContext:
        """Return what the workload needs in order to make this case's inputs and checks."""
        checked_as = replace(DTYPES[dtype], split=split_sums)
        functions = list(self._functions())
        return InputContext(
            case, checked_as, self.new_stem, self.seed, functions, ask=self.ask_accept
        )

    def _functions(self) -> Iterator[Function]:
        """Yield each function of the case's cells once, in a form that the checks can call."""
        cells_by_function = grouped(self.cells, lambda cell_and_worker: cell_and_worker[0].function)
        one_contender = len({cell.key.contender for cell, _ in self.cells}) == 1
        for name, cells_and_workers in cells_by_function.items():
            cell, _ = cells_and_workers[0]
            workers = dict.fromkeys(worker for _, worker in cells_and_workers)
            cpu_first = sorted(workers, key=lambda worker: worker.key.device)  # "cpu" < "gpu:0"
            call = partial(self._evaluate, cell, cpu_first)
            entry = cell.task.entry if isinstance(cell.task, FunctionTask) else ""
            # Contenders that run the same code get the same identity, and share one vote.
            identity = entry, cell.task.implementation
            # As in reports, a lone contender's plain functions go by their own names.
            own_name = cell.key.implementation if isinstance(cell.task, CallableTask) else None
            short_name = f"“{own_name}”" if one_contender and own_name else ""
            yield Function(name, call, identity, short_name)

    def _evaluate(self, cell: PlannedCell, workers: Sequence[Worker], operands: Sample) -> Outputs:
        """Call the cell's function, uncompiled, in the first worker in which it succeeds."""
        request = Evaluate(replace(cell.task, mode=EAGER), operands, self.new_stem())
        failures = []
        for worker in workers:
            if (cell.function, worker) in self.timed_out:
                continue
            try:
                return worker.request(request)
            except Failure as failure:
                failures.append(failure)
                if failure.status == "timeout":
                    self.timed_out[cell.function, worker] = failure
        if failures:
            raise failures[0]
        raise self.timed_out[cell.function, workers[0]]


@contextmanager
def reference_for(run: Run, planned: PlannedCase) -> Iterator[Reference]:
    """Decide whether the case's cells run in workers or in this process, and yield its reference.

    The reference's files are deleted when the context ends.
    """
    pool = run.pool
    runnable = [cell for cell in planned.cells if not cell.refusal]
    choose_process(run, planned.case, runnable)
    cells = []
    for cell in runnable:
        key = WorkerKey(cell.spec, cell.key.device, pool.threads)
        cells.append((cell, pool.worker_for(key, cell.key.implementation)))
    with (
        tempfile.TemporaryDirectory(dir=pool.scratch, ignore_cleanup_errors=True) as folder,
        # The checks' own BLAS threads would spin on into a timed call. But if the cells run in this
        # process, the limit would hold them to one thread too.
        nullcontext() if pool.in_caller_reason else threadpool_limits(1),
    ):
        yield Reference(planned.case, run.settings.seed, Path(folder), cells, pool.ask_accept)
