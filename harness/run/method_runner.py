"""Calling an adapter's method from the parent: arrays in, an array out, and no timing."""

import tempfile
from dataclasses import dataclass, replace

from harness.agreement.outcome import check_shape_and_dtype
from harness.model.key import EAGER
from harness.run.worker_handle import Worker
from harness.wire.arrays import Array, store
from harness.wire.errors import Failure
from harness.wire.messages import Evaluate
from harness.wire.tasks import Task


@dataclass(frozen=True)
class MethodRunner:
    """A function that runs tasks in one worker, with one mode and implementation."""

    worker: Worker
    mode: str = EAGER
    implementation: str | None = None

    def __call__(self, task: Task, *operands: Array, layout: str = "plain") -> Array:
        """Return the task's result, or its last result if it has several.

        `layout` says how the worker is to lay the operands out in memory. Raises Failure if the
        call fails, or if the result's dtype shows that the framework lacks the operands' dtype.
        """
        task = replace(task, mode=self.mode, implementation=self.implementation)
        scratch = self.worker.pool.scratch
        with tempfile.TemporaryDirectory(dir=scratch, ignore_cleanup_errors=True) as folder:
            by_position = {str(position): array for position, array in enumerate(operands)}
            stored = list(store(by_position, f"{folder}/in").values())
            outputs = self.worker.request(Evaluate(task, stored, f"{folder}/out", layout))
            output = list(outputs.values())[-1].read()
        # The output is given its own shape to match, so that only its dtype is checked.
        problem = check_shape_and_dtype(output, output.shape, operands[0].dtype)
        if problem and problem.unsupported:
            raise Failure("unsupported", problem.unsupported)
        return output
