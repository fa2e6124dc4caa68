"""The --resume option, which continues a run only under the conditions in which it began."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from harness.model.conditions import Fingerprint
from harness.model.results import Contender, Results, Settings
from harness.planning.contenders import DiscoveredContender
from harness.planning.plan import PlannedCase, contender_tasks
from harness.planning.presets import IMPLIED_OPTIONS
from harness.run.context import Run
from harness.run.worker_handle import WorkerKey
from harness.wire.errors import Failure, InputError
from harness.wire.messages import ListModules, ReadSource
from harness.workloads.from_file import FileWorkload

# The statuses whose cause may have passed, so that a resumed run tries the case again.
WORTH_RETRYING = ("error", "timeout", "out_of_memory")


def settings_for(earlier: Results | None, given: dict[str, Any]) -> Settings:
    """Return the settings for a run, from the options that the user has `given`.

    `earlier` is the run to resume, or None for a new run. A resumed run keeps its settings, and
    an option that contradicts them raises InputError.
    """
    if not earlier:
        implied_by_preset = IMPLIED_OPTIONS.get(given.get("preset", ""), {})
        return Settings(**(implied_by_preset | given))
    if earlier.kind != "compare":
        raise InputError(f"cannot resume: these are the results of an {earlier.kind}")
    for name, value in given.items():
        earlier_value = getattr(earlier.settings, name)
        if name == "cluster" and earlier_value:
            continue  # the scheduler may have moved to another address
        if earlier_value != value:
            option = name.replace("_", "-")
            if isinstance(value, bool):
                began = "with" if earlier_value else "without"
                raise InputError(f"cannot resume: the run began {began} --{option}")
            raise InputError(
                f"cannot resume: the run began with {option} {earlier_value}, not {value}"
            )
    return earlier.settings.model_copy(update=given)


def require_same_conditions(run: Run, earlier: Results, now: Results) -> None:
    """Raise InputError, naming the first difference, if the conditions have changed.

    `now` holds the results of `run` before anything is measured. It shares its contenders'
    records with `run`, and their `modules` are filled in here.
    """
    for contender, earlier_record in zip(run.contenders, earlier.contenders, strict=False):
        # If the worker fails, the comparison below finds the earlier run's modules missing.
        with suppress(Failure):
            _reload_modules(run, contender, earlier_record)
    current = Fingerprint(now).required_within_a_run()
    for name, earlier_value in Fingerprint(earlier).required_within_a_run().items():
        if current.get(name) != earlier_value:
            raise InputError(
                f"cannot resume: {name} changed from {earlier_value} to {current.get(name)}; "
                "start again with another --out"
            )


def _reload_modules(run: Run, contender: DiscoveredContender, earlier: Contender) -> None:
    """Have a worker import the modules that the earlier run used, and record their versions.

    A fresh worker may not have them yet, since a function may import its helpers only when it is
    called. A module that the worker does not report keeps its earlier version.
    """
    worker = run.pool[WorkerKey(contender.spec, "cpu", run.pool.threads)]
    for case in run.cases:
        tasks, failure = contender_tasks(contender, case)
        if isinstance(case.workload, FileWorkload) and not failure:
            # Reading the source loads the workload file, through which its helpers are found.
            any_task = next(iter(tasks.values()))
            worker.request(ReadSource(any_task))
    current_modules = worker.request(ListModules(list(earlier.modules)))
    contender.record.modules = earlier.modules | current_modules


def cases_to_measure(results: Results, cases: Sequence[PlannedCase]) -> list[PlannedCase]:
    """Return the cases that are pending, or that have a failed cell that is worth retrying."""
    failed_ids = {cell.id for cell in results.cells if cell.status in WORTH_RETRYING}

    def needs_measuring(planned: PlannedCase) -> bool:
        if planned.case.text in results.pending:
            return True
        # A cell that the plan already refuses would only fail again.
        return any(cell.key.id in failed_ids and not cell.refusal for cell in planned.cells)

    return [planned for planned in cases if needs_measuring(planned)]
