"""The audit's questions about reproducibility: does the same input always give the same bits?

Each function is called once, and then again in three other circumstances: a row at a time, in a new
process, and with another number of threads. Each can change the order in which a sum is added up.

A *subject* is one framework on one device, and a *finding* is one question with the subject's
answer. The framework runs in a *worker* process, through its *adapter*, the harness's plugin for
it. A `MethodRunner` is a function that calls one of the adapter's methods in one worker.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from harness.analysis.findings import SAME_BITS
from harness.commands.audit.subject import Subject
from harness.model.dtypes import Dtype
from harness.model.results import Finding
from harness.model.units import format_value
from harness.run.method_runner import MethodRunner
from harness.wire.arrays import Array
from harness.wire.errors import Failure
from harness.wire.tasks import MethodTask
from harness.workloads.edge_cases.judging import Observed, matches_truth

# The inputs' shape. It gives a few long sums, which are what a library splits between threads.
ROWS, TERMS = 64, 4096
ROWS_ALONE = 8  # how many of the rows are also computed one at a time
SAME = "same bits"


@dataclass
class RepeatedCall:
    """A call of an adapter's method on fixed operands, to be compared with its own first output."""

    title: str
    """The function's name in the report."""
    method: str
    """The name of the adapter's method, which is called with `x` and `y`."""
    dtype: Dtype
    x: Array
    y: Array
    first_output: Array | Failure = field(init=False)
    """What `record_first_output` got, or the failure that it met."""

    def record_first_output(self, call: MethodRunner) -> None:
        """Compute the output that the later ones are compared with. A failure is kept instead."""
        try:
            self.first_output = self.compute_batch(call)
        except Failure as failure:
            self.first_output = failure

    def compute_batch(self, call: MethodRunner) -> Array:
        """Return the output for all the rows, from a single call."""
        return call(MethodTask(self.method), self.x, self.y)

    def compute_row_by_row(self, call: MethodRunner) -> Array:
        """Return the first ROWS_ALONE rows of the output, each from a call of its own."""

        def compute_row(row: slice) -> Array:
            # A row of a product needs all of y, and a row's cosine only the matching row.
            return call(
                MethodTask(self.method),
                self.x[row],
                self.y if self.method == "matmul" else self.y[row],
            )

        return np.concatenate([compute_row(slice(row, row + 1)) for row in range(ROWS_ALONE)])

    def compare_with_first(self, call: MethodRunner, row_by_row: bool) -> Observed:
        """Compute the output again, and say how it differs from the first."""
        if isinstance(self.first_output, Failure):
            raise self.first_output
        if row_by_row:
            first, again = self.first_output[:ROWS_ALONE], self.compute_row_by_row(call)
        else:
            first, again = self.first_output, self.compute_batch(call)
        first = first.astype(np.float64)
        differ = ~matches_truth(again, first, tolerance=0.0)  # a flag for each element
        if not differ.any():
            return Observed(SAME, right=True)
        gap = format_value(np.abs(again.astype(np.float64) - first).max(), 2)
        return Observed(f"{differ.sum():,} of {differ.size:,} differ, by up to {gap}", right=False)


def _calls_to_repeat(dtypes: Sequence[Dtype]) -> list[RepeatedCall]:
    """Return a matmul and a built-in cosine for each dtype, on fixed random inputs."""
    calls = []
    for dtype in dtypes:
        x, y = np.random.default_rng(0).standard_normal((2, ROWS, TERMS)).astype(dtype.storage)
        calls.append(RepeatedCall("matmul", "matmul", dtype, x, y.T.copy()))
        calls.append(RepeatedCall("cosine", "builtin_cosine", dtype, x, y))
    return calls


def same_bits_findings(subject: Subject, dtypes: Sequence[Dtype]) -> Iterator[Finding]:
    """Yield a finding for matmul and for the built-in cosine, in each dtype and circumstance."""
    caller = subject.default_runner()  # it runs with the framework's default settings
    repeats = _calls_to_repeat(dtypes)
    for repeat in repeats:
        repeat.record_first_output(caller)

    def findings(
        circumstance: str, call: MethodRunner, row_by_row: bool = False
    ) -> Iterator[Finding]:
        for repeat in repeats:
            question = f"{repeat.title}, {circumstance}"
            ask = partial(repeat.compare_with_first, call, row_by_row)
            yield subject.finding(repeat.method, SAME_BITS, question, repeat.dtype, SAME, ask)

    yield from findings("a row alone as in a batch", caller, row_by_row=True)
    caller.worker.close()  # its next call starts a new process
    yield from findings("from run to run", caller)
    if subject.key.device == "cpu":
        other_threads = 1 if subject.key.threads > 1 else 2
        yield from findings("at another thread count", subject.default_runner(other_threads))
