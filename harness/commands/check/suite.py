"""Running the conformance suite on one adapter.

Each built-in workload lists a few small cases, such as "matmul:33x70x17". A *cell* is one case on
one device, in one dtype and mode, by one of the adapter's implementations. Each cell goes through
the same steps as in `compare`, except that only one timed sample (a *turn*) is taken. Then the
adapter is asked that workload's edge cases, whose answers are known.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from harness.model.dtypes import DTYPES
from harness.model.key import CellKey
from harness.model.results import Cell, Contender, Settings
from harness.planning.contenders import ALL
from harness.planning.experiment import Experiment
from harness.planning.options import parse_options
from harness.planning.plan import plan
from harness.run.cell import Measurement
from harness.run.context import Progress, Run
from harness.run.discovery import discover
from harness.run.measure import AFTER_ROUNDS, BEFORE_ROUNDS
from harness.run.method_runner import MethodRunner
from harness.run.records import record
from harness.run.reference import reference_for
from harness.run.remote_cell import RemoteCell
from harness.run.turns import take_turn
from harness.wire.errors import Failure, InputError
from harness.workloads.base import built_in
from harness.workloads.kinds import BuiltInWorkload

BUDGET_S = 0.01  # the times are thrown away
# The statuses of a cell that gave an output. After an error, each edge case would only repeat it.
ANSWERED = frozenset({"ok", "mismatch", "invalid"})
# The statuses that count as neither a pass nor a failure.
DECLINED = frozenset({"unsupported", "unavailable", "skipped"})


@dataclass(frozen=True)
class CheckResult:
    """How an adapter did on one case or edge case."""

    workload: str
    name: str
    """The name of the case or edge case."""
    device: str
    dtype: str
    mode: str
    """The mode, such as "eager", then the implementation's name if the adapter has several."""
    status: str
    """A cell's status, such as "ok" or "mismatch"."""
    reason: str | None = None
    """Why the status is not "ok"."""

    @property
    def failed(self) -> bool:
        return self.status != "ok" and self.status not in DECLINED


def run_suite(
    adapter: str, options: Mapping[str, Any], progress: Progress
) -> tuple[Contender, list[CheckResult]]:
    """Check an adapter, given by name or file.

    Return a description of its framework, and the result of each check. If the framework cannot
    start, the description's `problem` says why, and there are no checks.
    """
    if adapter == ALL:
        raise InputError("check takes one adapter: a name or a .py file")
    parsed: dict[str, Any] = {"dtypes": list(DTYPES), "budget": BUDGET_S, **parse_options(options)}
    cases = _cases_for_any_device() + _cases_for_gpus()
    settings = Settings(cases=cases, frameworks=[adapter], **parsed)
    with discover(Experiment(settings), progress) as run:
        contender = run.contenders[0].record
        if contender.problem:
            return contender, []
        return contender, list(_run_checks(run))


def _workloads() -> dict[str, BuiltInWorkload]:
    """Return the workloads that are methods of an adapter, by name. `train` is not one of them."""
    return {name: each for name, each in built_in().items() if isinstance(each, BuiltInWorkload)}


def _cases_for_any_device() -> list[str]:
    cases = []
    for name, workload in _workloads().items():
        cases += [f"{name}:{case}" for case in workload.conformance]
    return cases


def _cases_for_gpus() -> list[str]:
    """Return the further cases that are run on GPUs only."""
    cases = []
    for name, workload in _workloads().items():
        cases += [f"{name}:{case}" for case in workload.gpu_conformance]
    return cases


def _mode_label(key: CellKey) -> str:
    return f"{key.mode} {key.implementation}" if key.implementation else key.mode


def _run_checks(run: Run) -> Iterator[CheckResult]:
    """Yield the result of each cell, and of the edge cases."""
    gpu_cases = _cases_for_gpus()
    # Edge cases bring their own inputs, so are asked once per workload, device, dtype and mode.
    groups_asked = set()
    for planned_case in plan(run):
        run.progress(planned_case.title, "checking")
        with reference_for(run, planned_case) as reference:
            for planned in planned_case.cells:
                if planned.key.device == "cpu" and planned.key.case in gpu_cases:
                    continue
                remote = RemoteCell(run, planned, reference)
                # A cell that is already known to be unable to run starts out as failed.
                cell = _measure_one_turn(Measurement(remote, failure=planned.refusal))
                remote.close()  # its worker stays usable, for the edge cases
                mode = _mode_label(planned.key)
                yield CheckResult(
                    cell.workload,
                    cell.case,
                    cell.device,
                    cell.dtype,
                    mode,
                    cell.status,
                    cell.reason,
                )
                group = (cell.workload, cell.device, cell.dtype, mode)
                if cell.status in ANSWERED and group not in groups_asked:
                    groups_asked.add(group)
                    yield from _check_edge_cases(remote)


def _measure_one_turn(measurement: Measurement) -> Cell:
    """Take a cell through all the steps of `compare`, with one turn in place of its many rounds."""
    round_number = 0
    first_turn = partial(take_turn, round_number)
    return record(measurement.then(*BEFORE_ROUNDS, first_turn, *AFTER_ROUNDS))


def _check_edge_cases(remote: RemoteCell) -> Iterator[CheckResult]:
    """Ask the edge cases of the cell's workload, on the cell's device and in its dtype and mode."""
    workload, key = remote.case.workload, remote.key
    assert isinstance(workload, BuiltInWorkload)
    # What counts as right depends on whether the library may round parts of a half-precision sum.
    dtype = replace(remote.dtype, split=remote.may_split_sums)
    mode = _mode_label(key)
    call_adapter = MethodRunner(remote.worker, key.mode, remote.task.implementation)
    for edge_case in workload.known_answers(dtype, call_adapter):
        result = partial(CheckResult, workload.name, edge_case.name, key.device, key.dtype, mode)
        try:
            observed = edge_case.ask()
        except Failure as failure:
            yield result(failure.status, failure.reason)
            continue
        if observed.right:
            yield result("ok")
        else:
            yield result("mismatch", f"it gave {observed.got}, expected {edge_case.expected}")
