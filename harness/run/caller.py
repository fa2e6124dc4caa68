"""Calling an adapter's method from the parent: arrays in, an array out, and no timing."""

import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness.agreement.outcome import wrong_form
from harness.plan import EAGER
from harness.run.workers import Worker
from harness.worker.arrays import WRITE_FAILED, Array, Stored
from harness.worker.protocol import Failure


@dataclass(frozen=True)
class Caller:
    worker: Worker
    mode: str = EAGER

    def __call__(
        self, method: str, *operands: Array, layout: str = "plain", **program: Any
    ) -> Array:
        """The method's result, or the last of its results. Raises Failure if there is none."""
        pool = self.worker.pool
        with tempfile.TemporaryDirectory(dir=pool.scratch, ignore_cleanup_errors=True) as folder:
            try:
                paths = self.worker.request(
                    "calls.answer",
                    pool.start_limit_s,
                    program={"method": method, "mode": self.mode, **program},
                    operands=[
                        Stored.write(Path(folder, f"{place}.npy"), operand).path
                        for place, operand in enumerate(operands)
                    ],
                    layout=layout,
                    stem=str(Path(folder, "output")),
                )
            except Failure as failure:
                if failure.status == WRITE_FAILED:
                    raise OSError(failure.reason) from None
                raise
            output = Stored([*paths.values()][-1]).mapped().copy()
        form = wrong_form(output, output.shape, operands[0].dtype)
        if form and form.unsupported:
            raise Failure("unsupported", form.unsupported)
        return output
