"""One pytest-benchmark test for each cell that `compare` would plan.

The cells are checked and timed in worker processes, as in `compare`. pytest-benchmark can time only
a function in its own process, so it is given a function that asks a worker for one sample, and a
stand-in clock that advances by just the time which the worker measured.

A *cell* is one implementation run on one *case*, which is a workload at one shape. A *worker* is a
process that runs one framework. A *round* is pytest-benchmark's word for one sample.
"""

import os
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial
from typing import Any

import pytest

from harness.model.results import FAILURES, Settings
from harness.planning.experiment import Experiment
from harness.planning.options import parse_options
from harness.planning.plan import PlannedCase, PlannedCell, plan
from harness.planning.presets import DEFAULT
from harness.run.cell import Measurement
from harness.run.context import Run
from harness.run.discovery import discover
from harness.run.measure import AFTER_ROUNDS, BEFORE_ROUNDS
from harness.run.records import record
from harness.run.reference import reference_for
from harness.run.remote_cell import RemoteCell
from harness.run.turns import take_turn
from harness.suite.options import LIST_OPTIONS
from harness.wire.errors import InputError
from harness.worker.timer import SAMPLE_S, WARM_S


class WorkerClock:
    """A clock that moves only by what workers measured, so no figure includes the pipe to them."""

    __name__ = "worker_clock"  # pytest-benchmark reports a timer by its name
    now = 0.0
    """The sum of the samples so far, in seconds."""

    def __call__(self) -> float:
        return self.now


@dataclass(frozen=True)
class PlannedBenchmark:
    """A planned cell, with the case and the run that it belongs to."""

    run: Run
    case: PlannedCase
    cell: PlannedCell


CLOCK = WorkerClock()
BENCHMARKS = pytest.StashKey[dict[str, PlannedBenchmark]]()
"""The key under which pytest's config keeps the planned benchmarks, by cell id."""


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    """Plan the cells, and give `test_cell` a set of parameters for each."""
    benchmarks = _plan_benchmarks(metafunc.config)
    metafunc.config.stash[BENCHMARKS] = benchmarks
    keys = [planned.cell.key for planned in benchmarks.values()]
    # Plain strings, so that --benchmark-group-by=param:framework works and the JSON can hold them.
    metafunc.parametrize(
        "case, framework, device, cell_id",
        [pytest.param(key.case, key.contender, key.device, key.id, id=key.id) for key in keys],
    )


def _plan_benchmarks(config: pytest.Config) -> dict[str, PlannedBenchmark]:
    """Start the workers, which last until pytest ends, and return the benchmarks by cell id."""
    stack = ExitStack()
    config.add_cleanup(stack.close)
    benchmarks = {}
    try:
        options = {name: config.getoption(name, None) for name in ("cases", *LIST_OPTIONS)}
        settings = Settings.model_validate({"cases": DEFAULT} | parse_options(options))
        # Only a framework's own worker knows its devices, so they start as tests are collected.
        run = stack.enter_context(discover(Experiment(settings)))
        for case in plan(run):
            for cell in case.cells:
                benchmarks[cell.key.id] = PlannedBenchmark(run, case, cell)
    except InputError as error:
        pytest.exit(str(error), returncode=pytest.ExitCode.USAGE_ERROR)
    return benchmarks


def require_ok(measurement: Measurement) -> None:
    """Fail the test if the cell has failed, and skip it if the cell cannot run here.

    In CI, a framework that is missing on the CPU is a failure too.
    """
    if not measurement.failure:
        return
    cell = record(measurement)
    missing_in_ci = cell.status == "unavailable" and cell.device == "cpu" and os.environ.get("CI")
    assert cell.status not in FAILURES and not missing_in_ci, f"{cell.status}: {cell.reason}"
    pytest.skip(f"{cell.status}: {cell.reason}")


def _count_rounds(measurement: Measurement, config: pytest.Config) -> int:
    """Return the rounds that fit in --benchmark-max-time, or --benchmark-min-rounds if more."""
    assert measurement.phases
    # A sample warms up and is timed for at least these times, or else takes one whole call.
    round_s = max(measurement.phases.end_to_end_s, WARM_S + SAMPLE_S)
    rounds_that_fit = int(float(config.getoption("benchmark_max_time")) / round_s)
    min_rounds: int = config.getoption("benchmark_min_rounds")
    return max(rounds_that_fit, min_rounds)


@pytest.mark.benchmark(timer=CLOCK)
def test_cell(
    benchmark: Any,
    pytestconfig: pytest.Config,
    case: str,
    framework: str,
    device: str,
    cell_id: str,
) -> None:
    # `framework` and `device` are parameters only so that results can be grouped by them.
    planned = pytestconfig.stash[BENCHMARKS][cell_id]
    benchmark.group = case
    with (
        reference_for(planned.run, planned.case) as reference,
        closing(RemoteCell(planned.run, planned.cell, reference)) as remote,
    ):
        # `refusal` is why the cell cannot run, if that is known. These steps check its outputs.
        measurement = Measurement(remote, planned.cell.refusal).then(*BEFORE_ROUNDS)
        require_ok(measurement)

        def take_sample() -> None:
            nonlocal measurement
            round_number = len(measurement.turns)
            measurement = measurement.then(partial(take_turn, round_number))
            require_ok(measurement)
            CLOCK.now += measurement.samples_s[-1]

        rounds = _count_rounds(measurement, pytestconfig)
        benchmark.pedantic(take_sample, rounds=rounds, warmup_rounds=1)
        measurement = measurement.then(*AFTER_ROUNDS)  # these check its last output too
    require_ok(measurement)
    assert measurement.agreement
    benchmark.extra_info.update(
        gflops=record(measurement).gflops, agreement=measurement.agreement.model_dump()
    )
