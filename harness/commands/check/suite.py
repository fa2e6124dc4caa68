"""Running the suite: each workload as `compare` checks it, and then the known answers."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from harness.model.dtypes import DTYPES
from harness.model.key import CellKey
from harness.model.results import Contender, Settings
from harness.planning.contenders import ALL
from harness.planning.experiment import Experiment
from harness.planning.options import parse_options
from harness.planning.plan import plan
from harness.run.caller import Caller
from harness.run.cell import Measurement, RemoteCell
from harness.run.discovery import Progress, Run, discover
from harness.run.measure import AFTER_ROUNDS, BEFORE_ROUNDS, record
from harness.run.reference import reference_for
from harness.run.turns import take_turn
from harness.wire.errors import Failure, InputError
from harness.workloads.base import built_in
from harness.workloads.kinds import BuiltInWorkload

BUDGET_S = 0.01  # the times are thrown away
ANSWERED = frozenset({"ok", "mismatch", "invalid"})  # an error would only repeat for each edge case
DECLINED = frozenset({"unsupported", "unavailable", "skipped"})
WORKLOADS = {n: each for n, each in built_in().items() if isinstance(each, BuiltInWorkload)}
ON_GPUS = [f"{name}:{case}" for name, each in WORKLOADS.items() for case in each.gpu_conformance]


@dataclass(frozen=True)
class CheckResult:
    """How an adapter did on one case or known answer."""

    workload: str
    name: str
    device: str
    dtype: str
    mode: str
    """With the implementation, if there are several."""
    status: str
    reason: str | None = None

    @property
    def failed(self) -> bool:
        return self.status != "ok" and self.status not in DECLINED


def run_suite(
    adapter: str, options: Mapping[str, Any], progress: Progress
) -> tuple[Contender, list[CheckResult]]:
    if adapter == ALL:
        raise InputError("check takes one adapter: a name or a .py file")
    given: dict[str, Any] = {"dtypes": list(DTYPES), "budget": BUDGET_S, **parse_options(options)}
    cases = [f"{name}:{case}" for name, each in WORKLOADS.items() for case in each.conformance]
    cases += ON_GPUS
    with discover(
        Experiment(Settings(cases=cases, frameworks=[adapter], **given)), progress
    ) as run:
        contender = run.contenders[0].record
        return contender, [] if contender.problem else list(_checks(run))


def _way(key: CellKey) -> str:
    return " ".join(filter(None, [key.mode, key.implementation]))


def _checks(run: Run) -> Iterator[CheckResult]:
    asked = set()
    for planned in plan(run):
        run.progress(planned.title, "checking")
        with reference_for(run, planned) as reference:
            for each in planned.cells:
                if each.key.device == "cpu" and each.key.case in ON_GPUS:
                    continue
                remote = RemoteCell(run, each, reference)
                steps = *BEFORE_ROUNDS, partial(take_turn, 0), *AFTER_ROUNDS
                cell = record(Measurement(remote, each.refusal).then(*steps))
                remote.close()
                where = cell.device, cell.dtype, _way(each.key)
                yield CheckResult(cell.workload, cell.case, *where, cell.status, cell.reason)
                if cell.status in ANSWERED and (cell.workload, where) not in asked:
                    asked.add((cell.workload, where))
                    yield from _known_answers(remote)


def _known_answers(remote: RemoteCell) -> Iterator[CheckResult]:
    workload, key = remote.case.workload, remote.key
    assert isinstance(workload, BuiltInWorkload)
    dtype = replace(remote.dtype, split=remote.may_split_sums)
    for name, expected, ask in workload.known_answers(
        dtype, Caller(remote.worker, key.mode, remote.task.implementation)
    ):
        check = partial(CheckResult, workload.name, name, key.device, key.dtype, _way(key))
        try:
            observed = ask()
        except Failure as failure:
            yield check(failure.status, failure.reason)
        else:
            wrong = f"it gave {observed.got}, expected {expected}"
            yield check("ok") if observed.right else check("mismatch", wrong)
