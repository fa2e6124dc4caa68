"""The discover stage: what the workload files define, and what each contender is and can use."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import partial
from importlib import metadata
from typing import Any, Protocol

from harness import __version__
from harness.analysis.grouping import grouped
from harness.analysis.wording import listed
from harness.model.accept import FUNCTION
from harness.model.results import TIMING, Contender, Results, Settings
from harness.planning.cases import named_cases, require_search, workload_files
from harness.planning.contenders import ALL, ContenderSpec, DiscoveredContender, parse_contender
from harness.planning.experiment import Experiment
from harness.planning.plan import Discovery, tasks_of
from harness.run import builds, gpus, machine
from harness.run.folder import Folder, temporary_folder
from harness.run.process import OnDemand
from harness.run.workers import EVERY_DEVICE, Pool, WorkerKey
from harness.wire import messages
from harness.wire.errors import Failure, InputError
from harness.workloads.base import Case, Workload, built_in
from harness.workloads.cross_checked import CrossCheckedWorkload
from harness.workloads.from_file import FileWorkload
from harness.workloads.sending import SentFunction

Spares = list[tuple[messages.Description, set[str]]]


class Progress(Protocol):
    def __call__(self, step: str, detail: str = "", machine: str = "") -> None: ...


def silent(step: str, detail: str = "", machine: str = "") -> None:
    pass


@dataclass(frozen=True)
class Run(Discovery):
    """What a command works with: all that was discovered, and the running workers."""

    pool: Pool
    progress: Progress

    def note_modules(self, results: Results) -> None:
        """Add what the running workers have loaded by now."""
        by_label = {record.label: record for record in results.contenders}
        own = any(isinstance(case.workload, CrossCheckedWorkload) for case in self.cases)
        for worker in list(self.pool.workers.values()):
            if worker.running and (record := by_label.get(worker.key.spec.label)):
                with suppress(Failure):
                    record.modules = worker.request(messages.ListModules()) | record.modules
                    if own:
                        code = worker.request(messages.ReadOwnCode())
                        results.sources |= code.sources
                        results.own_modules |= code.hashes

    def new_results(self, **fields: Any) -> Results:
        return Results(
            harness=__version__,
            timing=TIMING,
            started=datetime.now(UTC).replace(microsecond=0),
            machine=self.machine,
            settings=self.settings,
            contenders=[each.record for each in self.contenders],
            warnings=self.warnings,
            sources={k: v for case in self.cases for k, v in case.workload.sources().items()},
            **fields,
        )


@contextmanager
def discover(
    experiment: Experiment,
    progress: Progress = silent,
    folder: Folder | None = None,
    workloads: Sequence[Workload] = (),
    variation_seed: int = 0,
) -> Iterator[Run]:
    """`workloads` choose the contenders if the experiment has no case.

    The workers end with the context.
    """
    threads = experiment.settings.threads or [machine.physical_cores()]
    settings = experiment.settings.model_copy(update={"threads": threads})
    with ExitStack() as stack:
        files = {
            path: FileWorkload(path, stack.enter_context(closing(OnDemand())))
            for path in workload_files(settings)
        }
        asker = stack.enter_context(closing(OnDemand()))
        ours = {name: workload.for_run(asker) for name, workload in built_in().items()}
        if experiment.functions:
            cases = list(experiment.functions.cases.values())
        else:
            cases = named_cases(settings, experiment.data, ours | files, experiment.queries)
        require_search(settings, cases)
        _set_accept(settings, experiment.accept_function, cases)
        for case in cases:
            case.workload.rehearse(case)
        examples = [own[0] for own in grouped(cases, lambda case: case.workload).values()]
        examples = examples or [Case(workload, ()) for workload in workloads]
        workloads = [case.workload for case in examples]
        scratch = folder.scratch if folder else stack.enter_context(temporary_folder())
        pool = stack.enter_context(Pool(scratch, folder.log if folder else None, settings))
        specs = _specs(pool, workloads, variation_seed)
        # Looking for unused GPUs starts workers, so it is done only for a report or an error.
        explains_gpus = settings.devices != ["cpu"] and bool(folder or settings.devices)
        progress(f"starting {listed((spec.label for spec in specs), 12)}")
        jobs: list[Callable[[], Any]] = [partial(_best_build, pool, s, examples) for s in specs]
        jobs += [partial(_spare_adapters, pool, specs)] * explains_gpus
        exclusive = any(card.exclusive for card in pool.cards.values())
        found = pool.side_by_side(lambda job: job(), jobs, 1 if exclusive else pool.at_once)
        contenders = _taking_part(pool, found[: len(specs)])
        described, warnings = machine.describe(), list[str]()
        if explains_gpus:
            described.no_gpu, warnings = _gpu_notes(contenders, found[-1])
        if files:
            names = {adapter.name for adapter in pool.catalog} | _plugins()
            names |= {name for c in contenders if c.adapter for name in c.adapter.lineage}
            names |= {each.spec.label for each in contenders}
            warnings += [text for each in files.values() for text in each.warnings(names)]
        yield Run(settings, cases, contenders, described, warnings, pool, progress)


def _set_accept(settings: Settings, function: SentFunction | None, cases: Sequence[Case]) -> None:
    if not settings.accept:
        return
    if settings.accept.startswith(FUNCTION) and not function:
        raise InputError(f"the run was judged by {settings.accept}: give that as accept= again")
    own = [case.workload for case in cases if isinstance(case.workload, CrossCheckedWorkload)]
    if not own:
        raise InputError(
            "--accept is for your own functions and workload files: the built-in workloads have "
            "error bounds of their own"
        )
    for workload in own:
        workload.accept, workload.accept_function = settings.accept, function


def _plugins() -> set[str]:
    return metadata.entry_points(group=messages.ENTRY_POINTS).names


def _unnamed(pool: Pool, workloads: Sequence[Workload], everything: bool) -> list[ContenderSpec]:
    built = set(builds.installed())  # one that failed joins too, to say why
    on_gpus = pool.settings.devices != ["cpu"]

    def joins(adapter: messages.Description) -> bool:
        able = not workloads or any(workload.runs_in(adapter) for workload in workloads)
        present = adapter.installed or (on_gpus and not built.isdisjoint(adapter.requires))
        willing = present and adapter.joins == "if_installed"
        return adapter.joins == "always" or (able and (everything or willing))

    plugins = _plugins() - {adapter.name for adapter in pool.catalog}
    names = [adapter.name for adapter in pool.catalog if joins(adapter)] + sorted(plugins)
    return [ContenderSpec(name, name, name, named=False) for name in names]


def _best_build(pool: Pool, spec: ContenderSpec, examples: Sequence[Case]) -> DiscoveredContender:
    """Its framework's GPU build serves every device, if there is one that runs."""
    build, installed = None, {} if spec.python else builds.installed()
    with suppress(Failure):  # examining it will say why
        modules = (
            pool[WorkerKey(spec, "cpu", pool.threads)].describe().requires if installed else []
        )
        build = next((installed[module] for module in modules if module in installed), None)
    problem = build and build.problem
    if build and build.python:
        found = _examine(pool, replace(spec, gpu_build=build.interpreter, named=False), examples)
        if not found.failure:
            found.record.python = build.shown
            if not found.gpus:
                found.why_no_gpu = (
                    f"its GPU build, {build.shown}, finds no card that CUDA can start: "
                    "what it printed is in a run's workers.log"
                )
            for device, card in pool.cards.items():
                if why := build.why_not(card.record):
                    found.record.devices.pop(device, None)
                    found.why_no_gpu = why
            return found
        problem = f"its GPU build does not run: {found.failure.reason}"
        problem = problem.replace(str(build.interpreter), build.shown)
    found = _examine(pool, replace(spec, named=spec.named and not problem), examples)
    if problem and found.failure and found.failure.status == "unavailable":
        found.failure, found.record.problem = Failure("unavailable", problem), problem
    if problem and not found.gpus:
        found.why_no_gpu = problem
    return found


def _examine(pool: Pool, spec: ContenderSpec, examples: Sequence[Case]) -> DiscoveredContender:
    worker = pool[WorkerKey(spec, "cpu", pool.threads)]
    record = Contender(label=spec.label, adapter=spec.adapter, python=spec.python)
    found = DiscoveredContender(spec, record)
    try:
        build = worker.request(messages.DescribeBuild())
        if worker.masks_gpus and gpus.any_to_mask():
            unmasked = pool[WorkerKey(spec, EVERY_DEVICE, pool.threads)]
            build = unmasked.request(messages.DescribeBuild())
            unmasked.close()
        record.version, record.details = build.version, build.details
        record.devices, found.why_no_gpu = build.devices, build.why_no_gpu
    except Failure as failure:
        if spec.named and failure.status == "unavailable":
            raise InputError(f"{spec.adapter}: {failure.reason}") from None
        found.failure, record.problem = failure, failure.reason
    if described := worker.description:
        found.adapter, record.sha256 = described, described.sha256
        if spec.is_file and not spec.labelled:
            found.relabel(described.name)
    for case in [] if found.failure else examples:
        tasks, lacking = tasks_of(found, case, approximate=bool(pool.settings.min_recall))
        with suppress(Failure):  # its cells will say why
            texts = (
                [] if lacking else [worker.request(messages.ReadSource(t)) for t in tasks.values()]
            )
            if code := "\n".join(dict.fromkeys(filter(None, texts))):
                earlier = record.code.get(name := case.workload.name)
                record.code[name] = f"{earlier}\n{code}" if earlier else code
    return found


def _require_distinct(specs: Sequence[ContenderSpec]) -> None:
    labels = [spec.label for spec in specs]
    for spec in (spec for spec in specs if labels.count(spec.label) > 1):
        remedy = f"label one, as in old={spec.adapter}"
        raise InputError(f"two contenders are called {spec.label}: {remedy}")


def _specs(pool: Pool, workloads: Sequence[Workload], variation_seed: int) -> list[ContenderSpec]:
    named = pool.settings.frameworks
    specs = [] if named else _unnamed(pool, workloads, everything=False)
    for text in named:
        specs += _unnamed(pool, workloads, True) if text == ALL else [parse_contender(text)]
    _require_distinct([spec for spec in specs if spec.labelled or not spec.is_file])
    if pool.settings.cluster:  # each machine runs those that it has
        specs = [replace(spec, named=False) for spec in specs]
    return [
        replace(spec, variation_seed=variation_seed and variation_seed + n)
        for n, spec in enumerate(specs)
    ]


def _taking_part(pool: Pool, found: list[DiscoveredContender]) -> list[DiscoveredContender]:
    for each in found:
        # Whether a GPU repays a one-off script rests on the import, so that is timed again alone.
        alone = pool[WorkerKey(each.spec, "cpu", pool.threads)].import_alone
        if each.gpus and pool.settings.devices != ["cpu"] and not alone:
            pool.close(each.spec)
    if not pool.settings.frameworks:
        found = [each for each in found if not each.adapter or each.adapter.joins != "if_named"]
    # A file that only inherits its name goes by the file's, rather than clash with its parent.
    labels = [each.spec.label for each in found]
    for each in found:
        if labels.count(each.spec.label) > 1:
            each.relabel(parse_contender(each.spec.text).label)
    _require_distinct([each.spec for each in found])
    return found


def _spare_adapters(pool: Pool, specs: Sequence[ContenderSpec]) -> Spares:
    """Those that take no part and have GPUs of their own kind, each with the names of those."""
    spares = []
    for adapter in pool.catalog:
        name, names = adapter.name, set()
        if adapter.masks_gpus or any(spec.adapter == name for spec in specs):
            continue
        if adapter.installed:
            spare = _examine(pool, ContenderSpec(name, name, name, named=False), [])
            pool.close(spare.spec)
            names = {spare.record.devices[device] for device in spare.gpus}
        spares.append((adapter, names))
    return spares


def _idle_gpus(contenders: Sequence[DiscoveredContender], spares: Spares) -> Iterator[str]:
    """GPUs that no contender uses, and that an adapter which runs only when named could."""
    used = {each.record.devices[gpu] for each in contenders for gpu in each.gpus}
    for adapter, names in spares:
        for gpu in sorted(names - used):
            yield f"{gpu} is unused: add {adapter.name} to --frameworks to run on it"
        if not (adapter.installed or used):
            remedy = f"pip install {adapter.install}, and add {adapter.name} to --frameworks"
            yield from (f"an {maker} GPU is unused: {remedy}" for maker in gpus.other_makers())


def _gpu_notes(
    found: Sequence[DiscoveredContender], spares: Spares
) -> tuple[str | None, list[str]]:
    """Why no contender has a GPU, if none has, and warnings about the GPUs that are there."""
    blind = [f"{c.spec.label} cannot use the GPU: {c.why_no_gpu}" for c in found if c.why_no_gpu]
    absent = gpus.why_none()
    notes = [*_idle_gpus(found, spares), *([] if absent else blind)]
    if any(each.gpus for each in found):
        return None, notes
    return "; ".join(notes) or absent or "these frameworks run only on the CPU", []
