"""The plan stage: a cell for each case × contender × device × dtype × mode × thread count."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

from harness.model.key import EAGER, CellKey
from harness.model.results import Cell, Machine, Serving, Settings
from harness.planning import presets
from harness.planning.cases import parse_case
from harness.planning.contenders import ContenderSpec, DiscoveredContender
from harness.planning.options import require_gate
from harness.wire.errors import Failure, InputError
from harness.wire.tasks import Task, approximation_of
from harness.workloads.base import Case
from harness.workloads.models import ModelWorkload, Variant

COMPILED = "compiled"
NOT_RUN = Failure("skipped", "the run ended before this case: finish it with --resume")


@dataclass(frozen=True)
class Discovery:
    """The settings and cases asked for, and the contenders and machine that were found."""

    settings: Settings
    cases: list[Case]
    """The cases that were named. If there are none, the default ones are planned."""
    contenders: list[DiscoveredContender]
    machine: Machine
    warnings: list[str]

    @property
    def gpus(self) -> list[str]:
        """The GPUs that at least one contender can use."""
        gpus = []
        for contender in self.contenders:
            gpus += contender.gpus
        return list(dict.fromkeys(gpus))


@dataclass(frozen=True)
class PlannedCell:
    """A cell that is yet to be measured, with the task that its worker will be given."""

    key: CellKey
    case: Case
    spec: ContenderSpec
    task: Task
    refusal: Failure | None
    """Why it cannot run, if that is known already."""
    variant_of: "PlannedCell | None" = None
    """For a cell that `--explain` adds to try a remedy: the cell that it does the work of."""
    variant: Variant | None = None
    """In a run of models: which model it runs, and how."""
    is_original: bool = False
    """Whether it runs the first model just as that was given."""
    contender_name: str | None = None
    """What reports call its contender, if that is not the label."""

    @property
    def function(self) -> str:
        """The name of what it runs, whatever the device, dtype, mode and thread count."""
        if self.variant_of:
            return self.variant_of.function
        return " ".join(name for name in (self.key.contender, self.key.implementation) if name)

    def record(self, failure: Failure | None, **measured: Any) -> Cell:
        """Return the Cell for the results, with `measured` as more fields. No failure means ok."""
        batch = self.case.workload.training_batch(self.case)
        return Cell(
            id=self.key.id,
            **self.key._asdict(),
            contender_name=self.contender_name,
            case_name=self.case.workload.describe(self.case),
            workload=self.case.workload.name,
            shape=list(self.case.shape),
            params=self.case.params,
            subject=self.case.workload.subject(self.case, self.task),
            approximate=approximation_of(self.task) is not None,
            serving=self._serving(),
            operations=self.case.workload.flops(self.case),
            texts=batch.count if batch else None,
            trains_on=batch.unit if batch else None,
            status=failure.status if failure else "ok",
            reason=failure.reason if failure else None,
            **measured,
        )

    def _serving(self) -> Serving | None:
        """Return what is known of a model's variant before it runs."""
        workload = self.case.workload
        if not (self.variant and isinstance(workload, ModelWorkload)):
            return None
        return Serving(
            model=self.variant.model.name,
            batch=workload.batches[self.case.shape].timed.size,
            is_original=self.is_original,
            proposed=self.variant.proposed,
            quantised=self.variant.is_quantised,
            generated=workload.is_generated,
        )


@dataclass(frozen=True)
class PlannedCase:
    """A case with all the cells that will run it."""

    case: Case
    cells: list[PlannedCell]
    """The cells, in the order in which the options name their contenders, devices and so on."""
    title: str
    """Its title on the progress line, such as "[2/7] matmul:256"."""


def plan(discovery: Discovery) -> list[PlannedCase]:
    """Return every case with its cells, or raise InputError if the options cannot be met."""
    require_possible(discovery)
    planned = []
    functions: set[str] = set()
    cases = discovery.cases or _default_cases(discovery)
    for number, case in enumerate(cases, start=1):
        cells: list[PlannedCell] = []
        for contender in discovery.contenders:
            if isinstance(case.workload, ModelWorkload):
                cells += _plan_variants(discovery, contender, case, case.workload)
            else:
                cells += _plan_cells(discovery, contender, case)
        cells.sort(key=lambda cell: not cell.is_original)  # a model's original is the baseline
        planned.append(PlannedCase(case, cells, f"[{number}/{len(cases)}] {case.text}"))
        asked_for = [cell for cell in cells if not (cell.variant and cell.variant.proposed)]
        functions.update(cell.function for cell in asked_for)
    if discovery.settings.fail_slower is not None and len(functions) < 2:
        raise InputError("--fail-slower needs two contenders, as in --frameworks old=...,new=...")
    return planned


def _default_cases(discovery: Discovery) -> list[Case]:
    uses_gpu = discovery.gpus and discovery.settings.devices != ["cpu"]
    texts = presets.WITH_GPU if uses_gpu else presets.DEFAULT
    cases = []
    for text in texts:
        cases += parse_case(text)
    return cases


def require_possible(discovery: Discovery) -> None:
    """Raise InputError for a device or a mode that no contender has, or for a gate half set up."""
    _require_devices(discovery)
    _require_modes(discovery)
    require_gate(discovery.settings.unsure, discovery.settings.fail_slower)


def _require_devices(discovery: Discovery) -> None:
    """Require every named device to exist. A cluster's machine needs only one of them."""
    settings, gpus = discovery.settings, discovery.gpus
    available = ["cpu", "gpu", *gpus] if gpus else ["cpu"]
    missing = [device for device in settings.devices if device not in available]
    if missing and (missing == settings.devices or not settings.cluster):
        reason = f"the GPUs are {', '.join(gpus)}" if gpus else discovery.machine.no_gpu
        raise InputError(f"--devices {missing[0]}: {reason}")


def _require_modes(discovery: Discovery) -> None:
    known = [EAGER, COMPILED]
    for contender in discovery.contenders:
        known += [*contender.modes, *contender.graph_modes]
    for mode in discovery.settings.modes:
        if mode not in known:
            choices = ", ".join(dict.fromkeys(known))
            raise InputError(f"--modes takes {choices} with these frameworks, not {mode!r}")


def devices_for(discovery: Discovery, contender: DiscoveredContender) -> list[str]:
    """Return the devices on which a contender gets cells: those named, or else all that it has.

    A device that it cannot use may be among them, so that a cell is there to give the reason.
    """
    if not discovery.settings.devices:
        if contender.record.devices:
            return list(contender.record.devices)
        return ["cpu"] if contender.failure else ["gpu:0"]
    devices = []
    for device in discovery.settings.devices:
        if device == "gpu":
            devices += contender.gpus or discovery.gpus[:1]
        else:
            devices.append(device)
    return list(dict.fromkeys(devices))


def _modes_for(
    settings: Settings, contender: DiscoveredContender, case: Case, device: str
) -> list[str]:
    """Return a contender's modes for a case. "compiled" stands for all that it has on `device`."""
    own_modes = list(contender.modes)
    if device in contender.gpus:
        own_modes += contender.graph_modes
    modes: list[str] = []
    for mode in settings.modes:
        if mode == COMPILED and own_modes:
            modes += own_modes
        else:
            modes.append(mode)
    modes += case.workload.extra_modes
    return list(dict.fromkeys(modes))


def _plan_cells(
    discovery: Discovery, contender: DiscoveredContender, case: Case
) -> Iterator[PlannedCell]:
    """Yield one contender's cells for one case."""
    settings, spec = discovery.settings, contender.spec
    combinations: list[tuple[str, str, str, int]] = []
    for device in devices_for(discovery, contender):
        modes = _modes_for(settings, contender, case, device)
        combinations += product([device], settings.dtypes, modes, settings.threads)
    for device, dtype, mode, threads in combinations:
        tasks, failure = contender_tasks(
            contender, case, mode, approximate=bool(settings.min_recall)
        )
        for name, task in tasks.items():
            implementation = name if len(tasks) > 1 else None
            key = CellKey(case.text, spec.label, device, dtype, mode, threads, implementation)
            cell_spec = spec.with_environment(contender.function_environments.get(name or "", {}))
            refusal, shown_as = contender.refusal(device) or failure, contender.record.display_name
            yield PlannedCell(key, case, cell_spec, task, refusal, contender_name=shown_as)


def _plan_variants(
    discovery: Discovery, contender: DiscoveredContender, case: Case, workload: ModelWorkload
) -> Iterator[PlannedCell]:
    """Yield one contender's cells for one case of models."""
    settings, spec = discovery.settings, contender.spec
    lineage = contender.adapter.lineage if contender.adapter else [spec.adapter]
    for device, threads in product(devices_for(discovery, contender), settings.threads):
        modes = _modes_for(settings, contender, case, device)
        for variant in workload.variants(settings, spec.label, lineage, device, modes):
            name = variant.implementation
            key = CellKey(case.text, spec.label, device, variant.dtype, variant.mode, threads, name)
            # The step `run.models.prepare` puts in the dtype to cast to, or the file that it makes.
            task: Task = Task(mode=variant.mode, implementation=name)
            if not (variant.is_exported or variant.is_quantised):
                task = replace(workload.task_of(variant.model), mode=variant.mode)
            environment = contender.function_environments.get(variant.model.name or "", {})
            yield PlannedCell(
                key,
                case,
                spec.with_environment(environment),
                task,
                contender.refusal(device),
                contender_name=contender.record.display_name,
                variant=variant,
                is_original=variant == Variant(workload.original, workload.original.dtype),
            )


def contender_tasks(
    contender: DiscoveredContender, case: Case, mode: str = EAGER, approximate: bool = False
) -> tuple[dict[str | None, Task], Failure | None]:
    """Return a contender's tasks for a case by implementation, and why it has none, if so.

    A contender with none gets one placeholder task, so that it has a cell to show the reason in.
    `approximate` adds the approximate searches.
    """
    adapter, failure = contender.adapter, contender.failure
    if adapter:
        try:
            tasks = case.workload.tasks(case, mode, contender.spec.label, adapter)
            if approximate:
                tasks.update(case.workload.approximate_tasks(case, mode, adapter).items())
            return tasks, None
        except Failure as unsupported:
            failure = unsupported
    return {None: Task(mode=mode)}, failure
