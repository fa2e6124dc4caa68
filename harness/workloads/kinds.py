"""The kinds of built-in workload. `base.py` shows how they relate to the users' kinds.

An "adapter" is one framework's plugin, with a method for each built-in workload that it supports. A
"case" is a workload at one shape, and its "operands" are its input arrays. A "probe" is an extra
input that is made to expose a fault.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from harness.agreement.outcome import Check
from harness.data.matrix import Matrix
from harness.model.key import EAGER
from harness.model.results import Parameters
from harness.wire.arrays import Operand, Stored
from harness.wire.errors import InputError
from harness.wire.messages import Description
from harness.wire.tasks import MethodTask, Task
from harness.workloads.base import (
    Case,
    CheckedInput,
    InputContext,
    Shape,
    Workload,
    all_sides,
    parse_values,
)
from harness.workloads.edge_cases.judging import KnownAnswers

SHORTEST_SHRUNK_SIDE = 16


class BuiltInWorkload(Workload):
    """A method of the adapters, whose output is held to an error bound and to probes.

    A smaller shape is the same kind of work, so a case's time can be projected from one.
    """

    parameters = {"values": parse_values}  # noqa: RUF012
    operand_count = 1
    """How many matrices --data must supply."""
    conformance: tuple[str, ...] = ()
    """The cases that the `check` command runs. Odd, unequal sides show most faults."""
    gpu_conformance: tuple[str, ...] = ()
    """The further cases that it runs on GPUs alone."""
    known_answers: KnownAnswers = staticmethod(lambda dtype, call: [])
    """The edge cases that every adapter must get right."""

    def shape_of(self, data: Sequence[Matrix]) -> Shape:
        if len(data) != self.operand_count:
            times = "once" if self.operand_count == 1 else "twice, once for each operand"
            raise InputError(f"{self.name} takes --data {times}")
        if self.operand_count == 1:
            return tuple(data[0].values.shape)
        left, right = data
        m, k = left.values.shape
        rows, n = right.values.shape
        if k != rows:
            raise InputError(
                f"{left.name} is {m}×{k} and {right.name} is {rows}×{n}: the first's columns "
                "must match the second's rows. Swap the --data options, or save one transposed"
            )
        return m, k, n

    def shape_text(self, shape: Shape) -> str:
        """Write equal sides once: matmul:256, and not matmul:256x256x256."""
        return str(shape[0]) if len(set(shape)) == 1 else all_sides(shape)

    def shrunk(self, case: Case, factor: float) -> Case:
        """Return a smaller case on generated inputs, with each side multiplied by `factor`."""
        shape = tuple(
            max(math.ceil(side * factor), min(side, SHORTEST_SHRUNK_SIDE)) for side in case.shape
        )
        return replace(case, shape=shape, data=(), queries=None)

    def runs_in(self, adapter: Description) -> bool:
        return self.name in adapter.methods

    def task(self, params: Parameters, mode: str = EAGER) -> Task:
        """Return the task for a case's parameters, with no implementation chosen."""
        return MethodTask(self.name, mode=mode)

    def tasks(
        self, case: Case, mode: str, label: str, adapter: Description
    ) -> dict[str | None, Task]:
        task = self.task(case.params, mode)
        method = task.method if isinstance(task, MethodTask) else self.name
        names: Sequence[str | None] = adapter.implementations.get(method) or [None]
        return {name: replace(task, implementation=name) for name in names}

    def can_be_judged_alone(self) -> bool:
        return True

    def check(self, context: InputContext, operands: Sequence[Any]) -> Check:
        """Return the check of the output for `operands` against the error bound."""
        raise NotImplementedError

    def probes(self, context: InputContext, operands: Sequence[Any]) -> list[CheckedInput]:
        """Return inputs of the same shape that expose faults which the bound would let pass."""
        return []

    def long_sums(self, context: InputContext) -> Sequence[Operand] | None:
        """Return operands that expose a sum which is accumulated in a 16-bit ("half") type.

        Such a running sum fails `check` on them, and a sum that is taken in chunks passes. None
        means that the workload has no such operands.
        """
        return None

    def checked_inputs(self, context: InputContext, operands: Sequence[Any]) -> list[CheckedInput]:
        # The timed input is named "bound", since it is held to the error bound.
        checked = [CheckedInput("bound", operands, self.check(context, operands))]
        checked += self.probes(context, operands)
        long_sums = self.long_sums(context) if context.dtype.is_half else None
        if long_sums:
            checked.append(CheckedInput("long sums", long_sums, self.check(context, long_sums)))
        return checked


class CosineWorkload(BuiltInWorkload):
    """A workload whose answer must not depend on the lengths of the rows."""

    def shape_text(self, shape: Shape) -> str:
        return all_sides(shape)

    def scale_probe(
        self, context: InputContext, norms: tuple[float, float] | None = None
    ) -> CheckedInput:
        """Return the first of the probes, which has very short and very long rows.

        `norms` is the least and the greatest length of a row. None takes extreme ones.
        """
        raise NotImplementedError


class SearchWorkload(BuiltInWorkload):
    """A workload that answers queries from an index, exactly or approximately.

    Its tasks are `SearchTask`s. `run/search.py` uses the hooks below to tune and judge them.
    """

    def scores_check(
        self, context: InputContext, operands: Sequence[Stored], score_error: float
    ) -> CheckedInput:
        """Return the check of an approximate search's scores for the timed queries.

        `score_error` is how far the scores may be off beyond rounding.
        """
        raise NotImplementedError

    def recall_check(
        self,
        context: InputContext,
        operands: Sequence[Stored],
        half: int | None = None,
        score_error: float | None = None,
    ) -> CheckedInput:
        """Return the check that measures recall: the share of the true neighbours that are found.

        It covers all the queries. A `half` of 0 or 1 takes only one of two random halves of them,
        so that a search can be tuned on one and judged on the other. `score_error` is as in
        `scores_check`, and is None for an exact search.
        """
        raise NotImplementedError
