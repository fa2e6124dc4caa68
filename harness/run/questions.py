"""The calls that every cell of a case must answer, made once for each dtype."""

import zlib
from collections.abc import Callable, Sequence
from itertools import count
from pathlib import Path
from typing import Any

from harness.agreement.outcome import Outputs
from harness.dtypes import DTYPES
from harness.worker.arrays import Stored
from harness.worker.protocol import Failure
from harness.workloads.base import Case, Desk, Operand, Question, Sparse

FirstContender = Callable[[list[list[Stored]]], tuple[str, list[Outputs]]]


def wire(operands: Sequence[Operand]) -> list[Any]:
    """Operands as a worker is told of them."""
    return [
        {"parts": [part.path for part in each.parts], "shape": each.matrix.shape}
        if isinstance(each, Sparse)
        else each.path
        for each in operands
    ]


def unwire(paths: dict[str, str]) -> Outputs:
    return {name: Stored(path) for name, path in paths.items()}


class Questions:
    """Each thing is made when a cell first needs it, so a case that nobody runs costs nothing."""

    def __init__(
        self, case: Case, seed: int, folder: Path, first_contender: FirstContender | None = None
    ) -> None:
        self.case, self.folder, self.first_contender = case, folder, first_contender
        # The same case gets the same numbers whatever else is in the run.
        self.seed = seed << 32 | zlib.crc32(repr(case.shape).encode())
        self.numbers = count()
        self.made: dict[tuple[Any, ...], Any] = {}

    def stem(self) -> str:
        return str(self.folder / str(next(self.numbers)))

    def _once(self, key: tuple[Any, ...], make: Callable[[], Any]) -> Any:
        if key not in self.made:
            try:
                self.made[key] = make()
            except Failure as failure:
                self.made[key] = failure
            except MemoryError as error:
                self.made[key] = Failure("skipped", f"no memory for its inputs: {error}")
        if isinstance(self.made[key], Failure):
            raise self.made[key]
        return self.made[key]

    def _desk(self, case: Case, dtype: str) -> Desk:
        return Desk(case, DTYPES[dtype], self.stem, self.seed, self.first_contender)

    def inputs(self, dtype: str, case: Case | None = None) -> Sequence[Operand]:
        """The timed operands, or those of a smaller `case`."""
        desk = self._desk(case or self.case, dtype)
        key = ("inputs", dtype, desk.case.text, bool(desk.case.data))
        operands: Sequence[Operand] = self._once(key, lambda: desk.case.workload.inputs(desk))
        return operands

    def __getitem__(self, dtype: str) -> list[Question]:
        """The timed operands with their bound, and then the probes."""
        desk, workload, operands = (
            self._desk(self.case, dtype),
            self.case.workload,
            self.inputs(dtype),
        )

        def make() -> list[Question]:
            timed = Question("bound", operands, workload.check(desk, operands))
            return [timed, *workload.probes(desk, operands)]

        return list(self._once(("questions", dtype), make))
