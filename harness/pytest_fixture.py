"""The implementation of the `harness_compare` fixture.

It runs a comparison, fails the test if that fails, and gives the times to pytest-benchmark.

A *contender* is a framework in one Python interpreter, and a *cell* is one function or contender
run on one input. The *gate* is the check that --fail-slower makes. It *fires* if a cell is surely
slower than the limit allows, and is *undecided* if the samples cannot tell.
"""

import warnings
from collections.abc import Callable
from typing import Any

import pytest
from pydantic import PrivateAttr

import harness
from harness.analysis.concerns import reasons
from harness.analysis.gate import apply_gate
from harness.analysis.grouping import timed
from harness.model.results import Results
from harness.planning.options import OPTIONS
from harness.stats.gate import gate_pairs
from harness.views.benchmark_json import extra_info, params


class Comparison(Results):
    """The results that `harness_compare` returns, with an assertion about speed."""

    _rerun_with_limit: Callable[[str], Results] = PrivateAttr()
    """Measures the same comparison again, with this limit as its --fail-slower."""

    def assert_not_slower(self, limit: str, unsure: str = "pass") -> None:
        """Fail if a later function or contender is surely more than `limit` slower than the first.

        A limit of "-20%" requires it to take a fifth less time. If the samples cannot tell, the
        comparison is run again, and that run samples with the aim of deciding this limit. What is
        still undecided then is a warning, or with `unsure="fail"` a failure.
        """
        __tracebackhide__ = True
        try:
            gate = {"fail_slower": OPTIONS["fail_slower"].parse(limit)}
            gate["unsure"] = OPTIONS["unsure"].parse(unsure)
        except harness.InputError as error:
            raise harness.InputError(f"assert_not_slower {error}") from None
        if not any(map(gate_pairs, self.by_case().values())):
            raise harness.InputError("assert_not_slower needs two functions or two contenders")
        # What is undecided must not fail yet, since the second run may decide it.
        fired, undecided = _judge(self, gate | {"unsure": "pass"})
        if undecided and not fired:
            fired, undecided = _judge(self._rerun_with_limit(limit), gate)
        if fired:
            raise AssertionError("\n".join(fired))
        for line in undecided:
            warnings.warn(line, stacklevel=2)


def _judge(results: Results, gate: dict[str, Any]) -> tuple[list[str], list[str]]:
    """Apply the gate with these settings to every case, and return its failures and its doubts."""
    settings = results.settings.model_copy(update=gate)
    fired, undecided = [], []
    for cells in results.by_case().values():
        case_fired, case_undecided = apply_gate(cells, settings)
        fired += case_fired
        undecided += case_undecided
    return fired, undecided


def _failure_message(results: Results) -> str:
    """Return why a run fails the test, one reason to a line."""
    lines = [f"{reason.topic}: {reason.text}" for reason in reasons(results)]
    lines += results.gate
    for contender in results.contenders:
        if contender.problem:
            lines.append(f"{contender.label}: {contender.problem}")
    return "\n".join(lines)


class Comparer:
    """The value of the `harness_compare` fixture in one test."""

    def __init__(self, request: pytest.FixtureRequest) -> None:
        self.calls = 0
        """The comparisons so far in this test. Later ones get their number in their names."""
        self.benchmark = None
        """pytest-benchmark's fixture, or None if that plugin is not loaded."""
        if hasattr(request.config, "_benchmarksession"):
            self.benchmark = request.getfixturevalue("benchmark")

    def __call__(self, *cases: Any, **options: Any) -> Comparison:
        """Run `harness.compare`, and fail the test if the run fails or runs out of memory."""
        __tracebackhide__ = True
        # Without `spread`, each machine runs all the cases, and so makes a run of its own.
        if options.get("cluster") and not options.get("spread"):
            raise harness.InputError(
                "harness_compare judges one run: give cluster= with spread=True"
            )
        results = harness.compare(*cases, **options)
        self._record(results)
        if results.exit_status or any(cell.status == "out_of_memory" for cell in results.cells):
            raise AssertionError(_failure_message(results))
        comparison = Comparison.model_construct(**dict(results))
        # A second run must not write over the first one's folder.
        unsaved: dict[str, Any] = {"out": None, "resume": False, "save_outputs": False}
        comparison._rerun_with_limit = lambda limit: harness.compare(
            *cases, **{**options, **unsaved, "fail_slower": limit}
        )
        return comparison

    def _record(self, results: Results) -> None:
        """Give each timed cell to pytest-benchmark, as a benchmark of its own.

        This uses its private API, as it has no public way to take times measured elsewhere.
        """
        self.calls += 1
        if not self.benchmark or self.benchmark.disabled:
            return
        benchmark = self.benchmark
        suffix = f"#{self.calls}" if self.calls > 1 else ""
        for cell in timed(results.cells):
            entry = benchmark._make_stats(iterations=1)
            for seconds in cell.samples_s:
                entry.update(seconds)
            entry.iterations = cell.calls_per_sample
            entry.name = f"{entry.name}{suffix}[{cell.id}]"
            entry.fullname = f"{entry.fullname}{suffix}[{cell.id}]"
            entry.group = benchmark.group or f"{benchmark.name}{suffix}: {cell.case}"
            entry.params = {**(benchmark.params or {}), **params(cell)}
            entry.extra_info = {**benchmark.extra_info, **extra_info(cell)}

    def close(self) -> None:
        """Mark pytest-benchmark's fixture as used, or it would warn that it was not."""
        if self.benchmark and not self.benchmark._mode:
            self.benchmark._mode = "harness_compare"
