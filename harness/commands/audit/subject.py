"""One contender on one device, and turning what it answers into findings."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from textwrap import shorten
from typing import Literal

from harness.commands.audit.sources import audited_function, has_cosine
from harness.model.dtypes import Dtype
from harness.model.results import Finding
from harness.run.caller import Caller
from harness.run.workers import Pool, WorkerKey
from harness.wire.errors import Failure
from harness.workloads.edge_cases import cosine
from harness.workloads.edge_cases.judging import Observed

Outcome = Literal["right", "wrong", "unsupported", "error"]
# A function that raises or crashes has given its answer. The rest say nothing about it.
_OUTCOMES: dict[str, Outcome] = {
    "unsupported": "unsupported",
    "error": "wrong",
    "mismatch": "wrong",
}
LONGEST_ANSWER = 80


@dataclass(frozen=True)
class Subject:
    pool: Pool
    key: WorkerKey
    """Of the worker that has the adapter's own settings."""
    functions: dict[str, str] = field(default_factory=dict)
    """By the adapter's method, what that calls."""

    def as_it_comes(self, threads: int | None = None) -> Caller:
        key = replace(self.key, precision="default", threads=threads or self.key.threads)
        return Caller(self.pool[key])

    def finding(
        self,
        method: str,
        topic: str,
        question: str,
        dtype: Dtype,
        expected: str,
        ask: Callable[[], Observed],
    ) -> Finding:
        outcome, got = self._answer(ask)
        if method not in self.functions:
            self.functions[method] = audited_function(self.as_it_comes().worker, method)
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
            function=None if outcome == "unsupported" else self.functions[method],
        )

    def cosine_finding(
        self,
        topic: str,
        question: str,
        dtype: Dtype,
        expected: str,
        ask: Callable[[cosine.Cosines], Observed],
    ) -> Finding:
        """The built-in's answer, and beside it that of the adapter's recipe."""
        built_in = partial(ask, cosine.built_in(self.as_it_comes()))
        found = self.finding("builtin_cosine", topic, question, dtype, expected, built_in)
        worker = self.pool[self.key]
        all_pairs = has_cosine(self.as_it_comes().worker)
        route = cosine.from_all_pairs if all_pairs else cosine.from_search
        outcome, got = self._answer(partial(ask, route(Caller(worker))))
        if outcome != "unsupported":
            found.adapter_got = got if outcome == "right" else f"{got} ({outcome})"
        return found

    def _answer(self, ask: Callable[[], Observed]) -> tuple[Outcome, str]:
        try:
            reply = ask()
        except Failure as failure:
            unstarted = any(worker.failure is failure for worker in self.pool.workers.values())
            outcome = "error" if unstarted else _OUTCOMES.get(failure.status, "error")
            short = shorten(failure.reason, LONGEST_ANSWER, placeholder=" ...")
            return outcome, short if outcome == "wrong" else failure.reason
        return "right" if reply.right else "wrong", reply.got
