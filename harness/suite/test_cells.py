"""One benchmark for each cell that `compare` would plan, in the same workers."""

import os
from contextlib import ExitStack, closing
from functools import partial
from typing import Any

import pytest

from harness.model.results import FAILURES, Settings
from harness.planning.experiment import Experiment
from harness.planning.options import parse_options
from harness.planning.plan import PlannedCase, PlannedCell, plan
from harness.planning.presets import DEFAULT
from harness.run.cell import Measurement, RemoteCell
from harness.run.discovery import Run, discover
from harness.run.measure import AFTER_ROUNDS, BEFORE_ROUNDS, record
from harness.run.reference import reference_for
from harness.run.turns import take_turn
from harness.suite.options import LISTS
from harness.wire.errors import InputError
from harness.worker.timer import SAMPLE_S, WARM_S


class WorkerClock:
    """Moves only by what workers measured, so the pipe to them is not in any figure."""

    __name__ = "worker_clock"
    now = 0.0

    def __call__(self) -> float:
        return self.now


CLOCK = WorkerClock()


PLAN = pytest.StashKey[dict[str, tuple[Run, PlannedCase, PlannedCell]]]()


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    config, stack = metafunc.config, ExitStack()
    config.add_cleanup(stack.close)
    try:
        given = {name: config.getoption(name, None) for name in ("cases", *LISTS)}
        # Only a framework's own worker knows its devices, so they start as tests are collected.
        run = stack.enter_context(
            discover(Experiment(Settings.model_validate({"cases": DEFAULT} | parse_options(given))))
        )
        config.stash[PLAN] = {c.key.id: (run, case, c) for case in plan(run) for c in case.cells}
    except InputError as error:
        pytest.exit(str(error), returncode=pytest.ExitCode.USAGE_ERROR)
    keys = (cell.key for *_, cell in config.stash[PLAN].values())
    # Plain strings, so that --benchmark-group-by=param:framework works and the JSON can hold them.
    metafunc.parametrize(
        "case, framework, device, cell_id",
        [pytest.param(key.case, key.contender, key.device, key.id, id=key.id) for key in keys],
    )


def require_ok(measurement: Measurement) -> None:
    if not measurement.failure:
        return
    cell = record(measurement)
    missing_in_ci = cell.status == "unavailable" and cell.device == "cpu" and os.environ.get("CI")
    assert cell.status not in FAILURES and not missing_in_ci, f"{cell.status}: {cell.reason}"
    pytest.skip(f"{cell.status}: {cell.reason}")


@pytest.mark.benchmark(timer=CLOCK)
def test_cell(
    benchmark: Any,
    pytestconfig: pytest.Config,
    case: str,
    framework: str,
    device: str,
    cell_id: str,
) -> None:
    run, planned_case, planned = pytestconfig.stash[PLAN][cell_id]
    benchmark.group = case
    with (
        reference_for(run, planned_case) as reference,
        closing(RemoteCell(run, planned, reference)) as remote,
    ):
        cell = Measurement(remote, planned.refusal).then(*BEFORE_ROUNDS)
        require_ok(cell)

        def one_sample() -> None:
            nonlocal cell
            cell = cell.then(partial(take_turn, len(cell.turns)))
            require_ok(cell)
            CLOCK.now += cell.samples_s[-1]

        assert cell.phases
        round_s = max(cell.phases.end_to_end_s, WARM_S + SAMPLE_S)
        fitting = int(float(pytestconfig.getoption("benchmark_max_time")) / round_s)
        rounds = max(fitting, pytestconfig.getoption("benchmark_min_rounds"))
        benchmark.pedantic(one_sample, rounds=rounds, warmup_rounds=1)
        cell = cell.then(*AFTER_ROUNDS)
    require_ok(cell)
    assert cell.agreement
    benchmark.extra_info.update(gflops=record(cell).gflops, agreement=cell.agreement.model_dump())
