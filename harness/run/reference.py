"""The reference stage: a case's inputs, and the checks that every cell's outputs must pass."""

import tempfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any, TypeVar, cast

from threadpoolctl import threadpool_limits

from harness.model.dtypes import DTYPES
from harness.planning.plan import PlannedCase
from harness.run.discovery import Run
from harness.run.workers import Worker, WorkerKey
from harness.wire.arrays import Outputs, Stored
from harness.wire.errors import Failure
from harness.wire.messages import Evaluate
from harness.workloads.base import Case, CheckedInput, InputContext, Operand

T = TypeVar("T")


class Reference:
    """Each thing is made when a cell first needs it, so a case that nobody runs costs nothing.

    `workers` are the contenders', in order, for a workload file that has no reference of its own.
    """

    def __init__(self, case: Case, seed: int, folder: Path, workers: Sequence[Worker] = ()) -> None:
        self.case, self.folder, self.workers = case, folder, workers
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

    def _first_contender(self, operand_sets: list[list[Stored]]) -> tuple[str, list[Outputs]]:
        task, reasons = self.case.workload.task(self.case.params), []
        for worker in self.workers:
            try:
                made = [worker.request(Evaluate(task, each, self.stem())) for each in operand_sets]
                return worker.key.spec.label, made
            except Failure as failure:
                reasons.append(f"{worker.key.spec.label}: {failure.reason}")
        raise Failure("error", f"no contender runs it in float64 to judge by ({reasons[0]})")

    def _context(self, case: Case, dtype: str, split: bool = False) -> InputContext:
        checked_as = replace(DTYPES[dtype], split=split)
        return InputContext(case, checked_as, self.stem, self.seed, self._first_contender)

    def inputs(self, dtype: str, smaller: Case | None = None) -> Sequence[Operand]:
        """The timed operands, or those of a `smaller` case."""
        case = smaller or self.case
        key = ("inputs", dtype, case.text, bool(case.data))
        return self._once(key, lambda: case.workload.inputs(self._context(case, dtype)))

    def checks(self, dtype: str, split: bool = False) -> list[CheckedInput]:
        """The timed operands with their bound, and then the probes."""
        workload, operands = self.case.workload, self.inputs(dtype)

        def make() -> list[CheckedInput]:
            context = self._context(self.case, dtype, split)
            timed = CheckedInput("bound", operands, workload.check(context, operands))
            probes = workload.probes(context, operands)
            if sums := context.dtype.is_half and workload.long_sums(context):
                probes.append(CheckedInput("long sums", sums, workload.check(context, sums)))
            return [timed, *probes]

        return self._once(("checks", dtype, split), make)


@contextmanager
def reference_for(run: Run, planned: PlannedCase) -> Iterator[Reference]:
    """Its arrays last as long as the context."""
    able = (cell for cell in planned.cells if not cell.refusal)
    keys = dict.fromkeys(WorkerKey(cell.spec, cell.key.device, run.pool.threads) for cell in able)
    with (
        tempfile.TemporaryDirectory(dir=run.pool.scratch, ignore_cleanup_errors=True) as folder,
        threadpool_limits(1),  # the checks' own BLAS threads would spin on into a timed call
    ):
        yield Reference(planned.case, run.settings.seed, Path(folder), [run.pool[k] for k in keys])
