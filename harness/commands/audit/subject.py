"""Putting a question to one contender on one device, and turning its answer into a finding.

A *contender* is a framework under a label. Its *adapter* is the harness's plugin for it, and runs
in *worker* processes. A *finding* is a question with the answer that it got. An `ask` function
computes that answer, and says whether it is right.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from textwrap import shorten
from typing import Literal

from harness.commands.audit.sources import audited_function
from harness.model.dtypes import Dtype
from harness.model.results import Finding
from harness.run.method_runner import MethodRunner
from harness.run.pool import Pool
from harness.run.worker_handle import Worker, WorkerKey
from harness.wire.errors import Failure
from harness.workloads.cosine import WORKLOAD as COSINE
from harness.workloads.edge_cases import cosine
from harness.workloads.edge_cases.judging import Observed

Outcome = Literal["right", "wrong", "unsupported", "error"]
# A function that raises or crashes has given a wrong answer. Any status that is not listed here,
# such as a timeout, says nothing about the function, and has the outcome "error".
_OUTCOME_OF_STATUS: dict[str, Outcome] = {
    "unsupported": "unsupported",
    "error": "wrong",
    "mismatch": "wrong",
}
MAX_ANSWER_CHARACTERS = 80  # an error message that stands in for a wrong answer is cut to this


def has_cosine(worker: Worker) -> bool:
    """Return whether the adapter has `cosine`. If not, its search's scores serve as cosines."""
    return not worker.description or COSINE.runs_in(worker.description)


@dataclass(frozen=True)
class Subject:
    """One contender on one device, under audit.

    Its built-in functions run in a worker with the framework's default settings. The adapter's own
    cosine, the "safe recipe", runs in another, with the strict settings that `compare` uses.
    """

    pool: Pool
    """The run's workers. `pool[key]` gives the worker for a key."""
    key: WorkerKey
    """The key of the worker with strict settings."""
    function_names: dict[str, str] = field(default_factory=dict)
    """A cache from an adapter's method to the name of the framework's function that it calls."""

    def default_runner(self, threads: int | None = None) -> MethodRunner:
        """Return a function that calls the adapter's methods in the worker with default settings.

        `threads` is that worker's thread count. None means the subject's own.
        """
        key = replace(self.key, precision="default", threads=threads or self.key.threads)
        return MethodRunner(self.pool[key])

    def finding(
        self,
        method: str,
        topic: str,
        question: str,
        dtype: Dtype,
        expected: str,
        ask: Callable[[], Observed],
    ) -> Finding:
        """Call `ask`, which runs the adapter's `method`, and return its answer as a finding."""
        outcome, got = self._outcome_and_answer(ask)
        if method not in self.function_names:
            self.function_names[method] = audited_function(self.default_runner().worker, method)
        label, device = self.key.spec.label, self.key.device
        return Finding(
            id=f"{topic}/{question}/{label}/{device}/{dtype.name}",
            topic=topic,
            question=question,
            contender=label,
            device=device,
            dtype=dtype.name,
            expected=expected,
            got=got,
            outcome=outcome,
            function=None if outcome == "unsupported" else self.function_names[method],
        )

    def cosine_finding(
        self,
        topic: str,
        question: str,
        dtype: Dtype,
        expected: str,
        ask: Callable[[cosine.Cosines], Observed],
    ) -> Finding:
        """Return a finding on the built-in cosine, with the safe recipe's answer beside it.

        `ask` is called twice, with each of those two ways to compute cosines.
        """
        ask_built_in = partial(ask, cosine.from_built_in(self.default_runner()))
        finding = self.finding("builtin_cosine", topic, question, dtype, expected, ask_built_in)

        outcome, got = self._outcome_and_answer(partial(ask, self._recipe_cosines()))
        if outcome != "unsupported":
            finding.adapter_got = got if outcome == "right" else f"{got} ({outcome})"
        return finding

    def _recipe_cosines(self) -> cosine.Cosines:
        """Return a function that computes cosines by the safe recipe, in the strict worker."""
        strict_caller = MethodRunner(self.pool[self.key])
        # The default worker is asked, since the strict one may not have started yet.
        if has_cosine(self.default_runner().worker):
            return cosine.from_all_pairs(strict_caller)
        return cosine.from_search(strict_caller)

    def _outcome_and_answer(self, ask: Callable[[], Observed]) -> tuple[Outcome, str]:
        """Call `ask`. If it fails, the failure's reason stands in for the answer."""
        try:
            observed = ask()
        except Failure as failure:
            outcome = self._outcome_of_failure(failure)
            if outcome == "wrong":
                return outcome, shorten(failure.reason, MAX_ANSWER_CHARACTERS, placeholder=" ...")
            return outcome, failure.reason
        return ("right" if observed.right else "wrong"), observed.got

    def _outcome_of_failure(self, failure: Failure) -> Outcome:
        """Return the outcome for a failed call. If its worker never started, that is "error"."""
        # A worker's `failure` is the one with which it failed to start.
        failed_to_start = any(worker.failure is failure for worker in self.pool.workers.values())
        if failed_to_start:
            return "error"
        return _OUTCOME_OF_STATUS.get(failure.status, "error")
