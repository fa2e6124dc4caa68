"""The discover stage: what the workload files define, and what each contender is and can use."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from typing import Any

from harness.analysis.grouping import grouped
from harness.analysis.wording import listed
from harness.model.accept import FUNCTION
from harness.model.results import Settings
from harness.planning.cases import named_cases, names_model_files, require_search, workload_files
from harness.planning.contenders import ContenderSpec, DiscoveredContender
from harness.planning.experiment import Experiment
from harness.planning.model_files import files_workload
from harness.run import machine
from harness.run.choosing import choose_contenders, plugin_names, settle_contenders
from harness.run.context import Progress, Run, silent
from harness.run.environments import assign_variables
from harness.run.examining import examine_best_build
from harness.run.folder import Folder, temporary_folder
from harness.run.gpu_notes import SpareAdapter, explain_gpus, find_spare_adapters
from harness.run.placing import leave_state_to_variables
from harness.run.pool import Pool
from harness.run.process import HelperProcess
from harness.wire.errors import InputError
from harness.workloads.base import Case, Workload, built_in
from harness.workloads.callables import CallableWorkload
from harness.workloads.cross_checked import CrossCheckedWorkload
from harness.workloads.from_file import FileWorkload
from harness.workloads.sending import Outbox, SentFunction

MOST_LABELS_SHOWN = 12


@contextmanager
def discover(
    experiment: Experiment,
    progress: Progress = silent,
    folder: Folder | None = None,
    workloads: Sequence[Workload] = (),
    variation_seed: int = 0,
) -> Iterator[Run]:
    """Load the experiment's cases, start its contenders, and yield the run.

    The workers end with the context. With no `folder`, arrays go to a temporary one and no log is
    kept. If the experiment has no case, the contenders are chosen for `workloads`. A
    `variation_seed` other than 0 makes each contender's processes differ, for `calibrate`.
    """
    threads = experiment.settings.threads or [machine.physical_cores()]
    settings = experiment.settings.model_copy(update={"threads": threads})
    with ExitStack() as stack:

        def new_helper() -> HelperProcess:
            return stack.enter_context(closing(HelperProcess()))

        files = {path: FileWorkload(path, new_helper()) for path in workload_files(settings)}
        passed = experiment.functions
        if names_model_files(settings.cases):
            outbox = stack.enter_context(closing(Outbox(stack.enter_context(temporary_folder()))))
            passed = files_workload(settings, experiment.data, outbox, new_helper())
        cases = _load_cases(experiment, settings, files, passed, new_helper())
        examples = _one_case_per_workload(cases) or [Case(workload, ()) for workload in workloads]

        if folder:
            pool = stack.enter_context(Pool(folder.scratch, folder.log, settings))
        else:
            scratch = stack.enter_context(temporary_folder())
            pool = stack.enter_context(Pool(scratch, None, settings))
        specs = choose_contenders(pool, [case.workload for case in examples], variation_seed)
        function_names = experiment.functions.function_names if experiment.functions else []
        environments = assign_variables(pool, specs, function_names, experiment.env)
        specs, settings.env = environments.specs, environments.recorded
        if experiment.functions and experiment.env:
            leave_state_to_variables(experiment.functions)
        progress(f"starting {listed((spec.label for spec in specs), MOST_LABELS_SHOWN)}")
        # Looking for unused GPUs starts workers, so it is done only for a report or an error.
        explains_gpus = pool.may_use_gpus and bool(folder or settings.devices)
        examined, spares = _examine_all(pool, specs, examples, with_spares=explains_gpus)
        contenders = settle_contenders(pool, examined)
        environments.record_in(contenders)

        this_machine = machine.describe()
        warnings: list[str] = []
        if explains_gpus:
            this_machine.no_gpu, warnings = explain_gpus(contenders, spares)
        if files:
            known_names = _known_names(pool, contenders)
            for file in files.values():
                warnings += file.warnings(known_names)
        yield Run(settings, cases, contenders, this_machine, warnings, pool, progress)


def _load_cases(
    experiment: Experiment,
    settings: Settings,
    files: Mapping[str, FileWorkload],
    passed: CallableWorkload | None,
    helper: HelperProcess,
) -> list[Case]:
    """Return the experiment's cases. Raises InputError if one of them cannot be run as asked.

    `passed` holds the functions or models that stand in place of named cases, if there are any.
    """
    workloads = {name: workload.for_run(helper) for name, workload in built_in().items()}
    workloads.update(files)
    if passed:
        cases = list(passed.cases.values())
    else:
        cases = named_cases(settings, experiment.data, workloads, experiment.queries)
    require_search(settings, cases)
    _set_accept(settings, experiment.accept_function, cases)
    for case in cases:
        case.workload.rehearse(case)
    return cases


def _set_accept(settings: Settings, function: SentFunction | None, cases: Sequence[Case]) -> None:
    """Give the user's workloads the rule of --accept, which says what is close enough."""
    if not settings.accept:
        return
    if settings.accept.startswith(FUNCTION) and not function:
        raise InputError(f"the run was judged by {settings.accept}: give that as accept= again")
    workloads = [case.workload for case in cases if isinstance(case.workload, CrossCheckedWorkload)]
    if not workloads:
        raise InputError(
            "--accept is for your own functions, workload files and models: the built-in "
            "workloads have error bounds of their own"
        )
    for workload in workloads:
        workload.accept = settings.accept
        workload.accept_function = function


def _one_case_per_workload(cases: Sequence[Case]) -> list[Case]:
    by_workload = grouped(cases, lambda case: case.workload)
    return [workloads_cases[0] for workloads_cases in by_workload.values()]


def _examine_all(
    pool: Pool, specs: Sequence[ContenderSpec], examples: Sequence[Case], with_spares: bool
) -> tuple[list[DiscoveredContender], list[SpareAdapter]]:
    """Examine the contenders side by side, and with them the spare adapters if those are wanted."""
    jobs: list[Callable[[], Any]] = [
        partial(examine_best_build, pool, spec, examples) for spec in specs
    ]
    if with_spares:
        jobs.append(partial(find_spare_adapters, pool, specs))
    one_at_a_time = any(card.exclusive for card in pool.cards.values())
    answers = pool.side_by_side(lambda job: job(), jobs, 1 if one_at_a_time else pool.max_parallel)
    spares = answers.pop() if with_spares else []
    return answers, spares


def _known_names(pool: Pool, contenders: Sequence[DiscoveredContender]) -> set[str]:
    """Return every name under which a workload file could mean to list a function."""
    names = {adapter.name for adapter in pool.catalog} | plugin_names()
    for contender in contenders:
        names.add(contender.spec.label)
        if contender.adapter:
            names.update(contender.adapter.lineage)
    return names
