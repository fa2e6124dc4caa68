"""pytest tests/benchmarks [--case matmul:256] [--frameworks numpy,torch] [--benchmark-json ...]"""

import os
from contextlib import closing
from functools import partial

import pytest

from harness.model.results import FAILURES
from harness.run.cell import Measurement, RemoteCell
from harness.run.measure import AFTER_ROUNDS, BEFORE_ROUNDS, record
from harness.run.reference import reference_for
from harness.run.rounds import take_turn
from harness.worker.timer import SAMPLE_S, WARM_S


class WorkerClock:
    """Moves only by what workers measured, so the pipe to them is not in any figure."""

    __name__ = "worker_clock"
    now = 0.0

    def __call__(self):
        return self.now


CLOCK = WorkerClock()


def require_ok(measurement):
    if not measurement.failure:
        return
    cell = record(measurement)
    missing_in_ci = cell.status == "unavailable" and cell.device == "cpu" and os.environ.get("CI")
    assert cell.status not in FAILURES and not missing_in_ci, f"{cell.status}: {cell.reason}"
    pytest.skip(f"{cell.status}: {cell.reason}")


@pytest.mark.benchmark(timer=CLOCK)
def test_cell(benchmark, pytestconfig, case, framework, device, cell_id):
    run, planned_case, planned = pytestconfig.harness_plan[cell_id]
    benchmark.group = case
    with (
        reference_for(run, planned_case) as reference,
        closing(RemoteCell(run, planned, reference)) as remote,
    ):
        cell = Measurement(remote, planned.refusal).then(*BEFORE_ROUNDS)
        require_ok(cell)

        def one_sample():
            nonlocal cell
            cell = cell.then(partial(take_turn, len(cell.turns)))
            require_ok(cell)
            CLOCK.now += cell.samples_s[-1]

        round_s = max(cell.phases.end_to_end_s, WARM_S + SAMPLE_S)
        fitting = int(float(pytestconfig.getoption("benchmark_max_time")) / round_s)
        rounds = max(fitting, pytestconfig.getoption("benchmark_min_rounds"))
        benchmark.pedantic(one_sample, rounds=rounds, warmup_rounds=1)
        cell = cell.then(*AFTER_ROUNDS)
    require_ok(cell)
    benchmark.extra_info.update(gflops=record(cell).gflops, agreement=cell.agreement.model_dump())
