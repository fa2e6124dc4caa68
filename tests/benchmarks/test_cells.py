"""pytest tests/benchmarks [--case matmul:256] [--frameworks numpy,torch] [--benchmark-json ...]"""

import os

import pytest

from harness.results import FAILURES
from harness.run.case import trials_of
from harness.worker.timer import REWARM_S, SAMPLE_S


class WorkerClock:
    """Moves only by what workers measured, so the pipe to them is not in any figure."""

    __name__ = "worker_clock"
    now = 0.0

    def __call__(self):
        return self.now


CLOCK = WorkerClock()


def require_ok(cell):
    missing_in_ci = cell.status == "unavailable" and cell.device == "cpu" and os.environ.get("CI")
    assert cell.status not in FAILURES and not missing_in_ci, f"{cell.status}: {cell.reason}"
    if cell.status != "ok":
        pytest.skip(f"{cell.status}: {cell.reason}")


@pytest.mark.benchmark(timer=CLOCK)
def test_cell(benchmark, pytestconfig, case, framework, device, cell_id):
    run, planned, cell = pytestconfig.harness_plan[cell_id]
    benchmark.group = case
    with trials_of(run, planned, [cell]) as trials:
        for trial in trials:
            trial.prepare()
        require_ok(cell)

        def one_sample():
            trial.sample(len(cell.rounds))
            require_ok(cell)
            CLOCK.now += cell.samples_s[-1]

        round_s = max(cell.phases.end_to_end_s, REWARM_S + SAMPLE_S)
        fitting = int(float(pytestconfig.getoption("benchmark_max_time")) / round_s)
        rounds = max(fitting, pytestconfig.getoption("benchmark_min_rounds"))
        benchmark.pedantic(one_sample, rounds=rounds, warmup_rounds=1)
        trial.finish()
    require_ok(cell)
    benchmark.extra_info.update(gflops=cell.gflops, agreement=cell.agreement.model_dump())
