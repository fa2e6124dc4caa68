"""The reference stage: a case's inputs, and the checks that every cell's outputs must pass."""

import tempfile
import zlib
from collections.abc import Callable, Iterator, Sequence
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
from harness.run.discovery import Run
from harness.run.placing import choose_process
from harness.run.workers import Worker, WorkerKey
from harness.wire.arrays import Outputs, Stored
from harness.wire.errors import Failure
from harness.wire.messages import Evaluate
from harness.wire.tasks import Approximation, FunctionTask
from harness.workloads.base import Ask, Case, CheckedInput, InputContext, Operand
from harness.workloads.kinds import CosineWorkload, SearchWorkload

T = TypeVar("T")


class Reference:
    """Each thing is made when a cell first needs it, so a case that nobody runs costs nothing."""

    def __init__(
        self,
        case: Case,
        seed: int,
        folder: Path,
        cells: Sequence[tuple[PlannedCell, Worker]] = (),
        ask_accept: Ask | None = None,
    ) -> None:
        self.case, self.folder, self.cells = case, folder, cells
        self.ask_accept = ask_accept
        self.workers = list(dict.fromkeys(worker for _, worker in cells))
        self.hung: dict[tuple[str, Worker], Failure] = {}
        """The functions that timed out, which are not waited for again."""
        # The same case gets the same numbers whatever else is in the run.
        self.seed = seed << 32 | zlib.crc32(repr(case.shape).encode())
        self.numbers = count()
        self.made: dict[tuple[Any, ...], Any] = {}

    def stem(self) -> str:
        return str(self.folder / str(next(self.numbers)))

    def _once(self, key: tuple[Any, ...], make: Callable[[], T]) -> T:
        if key not in self.made:
            try:
                self.made[key] = make()
            except Failure as failure:
                self.made[key] = failure
            except MemoryError as error:
                self.made[key] = Failure("skipped", f"no memory for its inputs: {error}")
        if isinstance(self.made[key], Failure):
            raise self.made[key]
        return cast(T, self.made[key])

    def _evaluate(self, cell: PlannedCell, workers: Sequence[Worker], operands: Sample) -> Outputs:
        """On the first device that runs it."""
        request, failures = Evaluate(replace(cell.task, mode=EAGER), operands, self.stem()), []
        for worker in workers:
            if (cell.function, worker) not in self.hung:
                try:
                    return worker.request(request)
                except Failure as failure:
                    failures.append(failure)
                    if failure.status == "timeout":
                        self.hung[cell.function, worker] = failure
        raise failures[0] if failures else self.hung[cell.function, workers[0]]

    def _functions(self) -> Iterator[Function]:
        for name, own in grouped(self.cells, lambda pair: pair[0].function).items():
            cell, workers = own[0][0], dict.fromkeys(worker for _, worker in own)
            call = partial(self._evaluate, cell, sorted(workers, key=lambda w: w.key.device))
            entry = cell.task.entry if isinstance(cell.task, FunctionTask) else ""
            yield Function(name, call, (entry, cell.task.implementation))

    def _context(self, case: Case, dtype: str, split: bool = False) -> InputContext:
        checked_as = replace(DTYPES[dtype], split=split)
        functions = list(self._functions())
        return InputContext(case, checked_as, self.stem, self.seed, functions, ask=self.ask_accept)

    def inputs(self, dtype: str, smaller: Case | None = None) -> Sequence[Operand]:
        """The timed operands, or those of a `smaller` case."""
        case = smaller or self.case
        key = ("inputs", dtype, case.text, bool(case.data))
        return self._once(key, lambda: case.workload.inputs(self._context(case, dtype)))

    def __getitem__(self, dtype: str) -> list[CheckedInput]:
        return self.checks(dtype)

    def checks(self, dtype: str, split: bool = False) -> list[CheckedInput]:
        workload, operands = self.case.workload, self.inputs(dtype)
        return self._once(
            ("checks", dtype, split),
            lambda: workload.checked_inputs(self._context(self.case, dtype, split), operands),
        )

    def rotation(self, dtype: str) -> Stored | None:
        """Return rows that take the first operand's place in turn, if the workload has any."""
        context = self._context(self.case, dtype)
        return self._once(("rotation", dtype), lambda: self.case.workload.rotation(context))

    def scale_probe(
        self, dtype: str, norms: tuple[float, float], smaller: Case | None = None
    ) -> CheckedInput:
        """Return a cosine's probe of scales, with its rows' lengths kept to this range."""
        workload, context = self.case.workload, self._context(smaller or self.case, dtype)
        assert isinstance(workload, CosineWorkload)
        key = ("norms", dtype, norms, bool(smaller))
        return self._once(key, lambda: workload.scale_probe(context, norms))

    def scores_check(self, dtype: str, approximation: Approximation) -> CheckedInput:
        """Return the check of an approximate search's scores for the timed queries."""
        workload, context = self.case.workload, self._context(self.case, dtype)
        assert isinstance(workload, SearchWorkload)
        operands, error = self._stored_inputs(dtype), approximation.score_error
        key = ("scores", dtype, error)
        return self._once(key, lambda: workload.scores_check(context, operands, error))

    def recall_check(
        self, dtype: str, approximation: Approximation, half: int | None
    ) -> CheckedInput:
        """Return the check of an approximate search's recall, on one half of the queries or all."""
        workload, context = self.case.workload, self._context(self.case, dtype)
        assert isinstance(workload, SearchWorkload)
        operands, error = self._stored_inputs(dtype), approximation.score_error
        key = ("recall", dtype, error, half)
        return self._once(key, lambda: workload.recall_check(context, operands, half, error))

    def _stored_inputs(self, dtype: str) -> Sequence[Stored]:
        return cast(Sequence[Stored], self.inputs(dtype))


@contextmanager
def reference_for(run: Run, planned: PlannedCase) -> Iterator[Reference]:
    """Its arrays last as long as the context."""
    able = [cell for cell in planned.cells if not cell.refusal]
    choose_process(run, planned.case, able)
    cells = []
    for cell in able:
        key = WorkerKey(cell.spec, cell.key.device, run.pool.threads)
        cells.append((cell, run.pool.serving(key, cell.key.implementation)))
    with (
        tempfile.TemporaryDirectory(dir=run.pool.scratch, ignore_cleanup_errors=True) as folder,
        # The checks' own BLAS threads would spin on into a timed call.
        nullcontext() if run.pool.in_caller else threadpool_limits(1),
    ):
        yield Reference(planned.case, run.settings.seed, Path(folder), cells, run.pool.ask_accept)
