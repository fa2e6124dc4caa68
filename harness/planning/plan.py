"""The plan stage: a cell for each case × contender × device × dtype × mode × thread count."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from typing import Any

from harness.model.key import EAGER, CellKey
from harness.model.results import Cell, Machine, Settings
from harness.planning import presets
from harness.planning.cases import parse_case
from harness.planning.contenders import ContenderSpec, DiscoveredContender
from harness.planning.options import require_gate
from harness.wire.errors import Failure, InputError
from harness.wire.tasks import Task, approximation_of
from harness.workloads.base import Case

COMPILED = "compiled"
NOT_RUN = Failure("skipped", "the run ended before this case: finish it with --resume")


@dataclass(frozen=True)
class Discovery:
    """The settings and cases asked for, and the contenders and machine that were found."""

    settings: Settings
    cases: list[Case]
    """Empty if none was named."""
    contenders: list[DiscoveredContender]
    machine: Machine
    warnings: list[str]

    @property
    def gpus(self) -> list[str]:
        return list(dict.fromkeys(gpu for each in self.contenders for gpu in each.gpus))


@dataclass(frozen=True)
class PlannedCell:
    key: CellKey
    case: Case
    spec: ContenderSpec
    task: Task
    refusal: Failure | None
    """Why it cannot run, if that is known already."""

    @property
    def function(self) -> str:
        """The name of what it runs, whatever the device, dtype, mode and thread count."""
        return " ".join(filter(None, [self.key.contender, self.key.implementation]))

    def record(self, failure: Failure | None, **measured: Any) -> Cell:
        batch = self.case.workload.training_batch(self.case)
        return Cell(
            id=self.key.id,
            **self.key._asdict(),
            workload=self.case.workload.name,
            shape=list(self.case.shape),
            params=self.case.params,
            subject=self.case.workload.subject(self.case, self.task),
            approximate=approximation_of(self.task) is not None,
            operations=self.case.workload.flops(self.case),
            texts=batch.count if batch else None,
            status=failure.status if failure else "ok",
            reason=failure.reason if failure else None,
            **measured,
        )


@dataclass(frozen=True)
class PlannedCase:
    case: Case
    cells: list[PlannedCell]
    """In the options' order."""
    title: str
    """For the progress line."""


def plan(found: Discovery) -> list[PlannedCase]:
    require_possible(found)
    with_gpu = found.gpus and found.settings.devices != ["cpu"]
    defaults = presets.WITH_GPU if with_gpu else presets.DEFAULT
    cases = found.cases or [case for text in defaults for case in parse_case(text)]
    planned = [
        PlannedCase(case, list(_cells(found, case)), f"[{place}/{len(cases)}] {case.text}")
        for place, case in enumerate(cases, start=1)
    ]
    rivals = {cell.function for each in planned for cell in each.cells}
    if found.settings.fail_slower is not None and len(rivals) < 2:
        raise InputError("--fail-slower needs two contenders, as in --frameworks old=...,new=...")
    return planned


def require_possible(found: Discovery) -> None:
    """What was named must exist for some contender. On a cluster, one device will do."""
    settings, gpus = found.settings, found.gpus
    lacking = [
        d for d in settings.devices if d != "cpu" and not (gpus if d == "gpu" else d in gpus)
    ]
    if lacking and (lacking == settings.devices or not settings.cluster):
        why = f"the GPUs are {', '.join(gpus)}" if gpus else found.machine.no_gpu
        raise InputError(f"--devices {lacking[0]}: {why}")
    modes = dict.fromkeys([EAGER, COMPILED, *(m for each in found.contenders for m in each.modes)])
    for mode in settings.modes:
        if mode not in modes:
            raise InputError(
                f"--modes takes {', '.join(modes)} with these frameworks, not {mode!r}"
            )
    require_gate(settings.unsure, settings.fail_slower)


def devices_for(found: Discovery, contender: DiscoveredContender) -> list[str]:
    if not found.settings.devices:
        return list(contender.record.devices) or ["cpu" if contender.failure else "gpu:0"]
    gpus = contender.gpus or found.gpus[:1]
    named = (gpus if device == "gpu" else [device] for device in found.settings.devices)
    return list(dict.fromkeys(device for devices in named for device in devices))


def _cells(found: Discovery, case: Case) -> Iterator[PlannedCell]:
    settings = found.settings
    for each in found.contenders:
        named = (each.modes or [mode] if mode == COMPILED else [mode] for mode in settings.modes)
        modes = dict.fromkeys([*(m for some in named for m in some), *case.workload.extra_modes])
        axes = product(devices_for(found, each), settings.dtypes, modes, settings.threads)
        for device, dtype, mode, threads in axes:
            tasks, lacking = tasks_of(each, case, mode, bool(settings.min_recall))
            for name, task in tasks.items():
                key = CellKey(
                    case.text,
                    each.spec.label,
                    device,
                    dtype,
                    mode,
                    threads,
                    name if len(tasks) > 1 else None,
                )
                yield PlannedCell(key, case, each.spec, task, each.refusal(key.device) or lacking)


def tasks_of(
    contender: DiscoveredContender, case: Case, mode: str = EAGER, approximate: bool = False
) -> tuple[dict[str | None, Task], Failure | None]:
    """By implementation. A contender that has none still gets a cell, with the reason."""
    failure = contender.failure
    try:
        if adapter := contender.adapter:
            tasks = case.workload.tasks(case, mode, contender.spec.label, adapter)
            if approximate:
                tasks.update(case.workload.approximate_tasks(case, mode, adapter).items())
            return tasks, None
    except Failure as lacking:
        failure = lacking
    return {None: Task(mode=mode)}, failure
