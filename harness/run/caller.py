"""Calling an adapter's method from the parent: arrays in, an array out, and no timing."""

import tempfile
from dataclasses import dataclass, replace

from harness.agreement.outcome import wrong_form
from harness.model.key import EAGER
from harness.run.workers import Worker
from harness.wire.arrays import Array, store
from harness.wire.errors import Failure
from harness.wire.messages import Evaluate
from harness.wire.tasks import Task


@dataclass(frozen=True)
class Caller:
    worker: Worker
    mode: str = EAGER
    implementation: str | None = None

    def __call__(self, task: Task, *operands: Array, layout: str = "plain") -> Array:
        """The method's result, or the last of its results. Raises Failure if there is none."""
        scratch = self.worker.pool.scratch
        with tempfile.TemporaryDirectory(dir=scratch, ignore_cleanup_errors=True) as folder:
            stored = store({str(i): each for i, each in enumerate(operands)}, f"{folder}/in")
            task = replace(task, mode=self.mode, implementation=self.implementation)
            made = self.worker.request(Evaluate(task, [*stored.values()], f"{folder}/out", layout))
            output = [*made.values()][-1].read()
        form = wrong_form(output, output.shape, operands[0].dtype)
        if form and form.unsupported:
            raise Failure("unsupported", form.unsupported)
        return output
