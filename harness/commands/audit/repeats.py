"""Whether a function gives the same bits when only its circumstances change."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from harness.commands.audit.subject import Subject
from harness.model.dtypes import Dtype
from harness.model.results import Finding
from harness.model.units import written
from harness.run.caller import Caller
from harness.wire.arrays import Array
from harness.wire.errors import Failure
from harness.wire.tasks import MethodTask
from harness.workloads.edge_cases.judging import Observed, right_places

# Few long sums, which are what a library splits between threads.
ROWS, TERMS = 64, 4096
ROWS_ALONE = 8
SAME = "same bits"


@dataclass
class Repeated:
    title: str
    method: str
    dtype: Dtype
    x: Array
    y: Array
    first: Array | Failure = field(init=False)

    def whole(self, call: Caller) -> Array:
        return call(MethodTask(self.method), self.x, self.y)

    def rows_alone(self, call: Caller) -> Array:
        def alone(row: slice) -> Array:
            return call(
                MethodTask(self.method),
                self.x[row],
                self.y if self.method == "matmul" else self.y[row],
            )

        return np.concatenate([alone(slice(row, row + 1)) for row in range(ROWS_ALONE)])

    def ask(self, call: Caller, alone: bool) -> Observed:
        if isinstance(self.first, Failure):
            raise self.first
        again = self.rows_alone(call) if alone else self.whole(call)
        first = self.first[: ROWS_ALONE if alone else None].astype(np.float64)
        if not (differ := ~right_places(again, first, 0.0)).any():
            return Observed(SAME, right=True)
        gap = written(np.abs(again.astype(np.float64) - first).max(), 2)
        return Observed(f"{differ.sum():,} of {differ.size:,} differ, by up to {gap}", right=False)


def _functions(dtype: Dtype) -> list[Repeated]:
    x, y = np.random.default_rng(0).standard_normal((2, ROWS, TERMS)).astype(dtype.storage)
    return [
        Repeated("matmul", "matmul", dtype, x, y.T.copy()),
        Repeated("cosine", "builtin_cosine", dtype, x, y),
    ]


def same_bits(subject: Subject, dtypes: Sequence[Dtype]) -> Iterator[Finding]:
    usual = subject.as_it_comes()
    functions = [function for dtype in dtypes for function in _functions(dtype)]
    for function in functions:
        try:
            function.first = function.whole(usual)
        except Failure as failure:
            function.first = failure

    def findings(circumstance: str, call: Caller, alone: bool = False) -> Iterator[Finding]:
        for each in functions:
            question, ask = f"{each.title}, {circumstance}", partial(each.ask, call, alone)
            yield subject.finding(each.method, "Same bits", question, each.dtype, SAME, ask)

    yield from findings("a row alone as in a batch", usual, alone=True)
    usual.worker.close()  # its next call starts a new process
    yield from findings("from run to run", usual)
    if subject.key.device == "cpu":
        other = subject.as_it_comes(threads=1 if subject.key.threads > 1 else 2)
        yield from findings("at another thread count", other)
