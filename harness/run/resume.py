"""--resume: a run goes on only under the conditions that it began in."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from harness.model.conditions import Fingerprint
from harness.model.results import Results, Settings
from harness.planning.plan import PlannedCase, tasks_of
from harness.planning.presets import IMPLIED
from harness.run.discovery import Run
from harness.run.workers import WorkerKey
from harness.wire.errors import Failure, InputError
from harness.wire.messages import ListModules, ReadSource

WORTH_RETRYING = ("error", "timeout", "out_of_memory")


def settings_for(earlier: Results | None, given: dict[str, Any]) -> Settings:
    """The earlier run's settings, if there is one. Options given again must be the same."""
    if not earlier:
        return Settings(**IMPLIED.get(given.get("preset", ""), {}) | given)
    if earlier.kind != "compare":
        raise InputError(f"cannot resume: these are the results of an {earlier.kind}")
    for name, value in given.items():
        if (was := getattr(earlier.settings, name)) != value and not (name == "cluster" and was):
            option = name.replace("_", "-")
            raise InputError(f"cannot resume: the run began with {option} {was}, not {value}")
    return earlier.settings.model_copy(update=given)  # a scheduler may have moved


def require_same_conditions(run: Run, earlier: Results, now: Results) -> None:
    for contender, before in zip(run.contenders, earlier.contenders, strict=False):
        with suppress(Failure):  # a function may import its helpers only once it is called
            worker = run.pool[WorkerKey(contender.spec, "cpu", run.pool.threads)]
            for case in run.cases:  # its modules are found through its file
                tasks, lacking = tasks_of(contender, case)
                if case.workload.file and not lacking:
                    worker.request(ReadSource(next(iter(tasks.values()))))
            found = worker.request(ListModules(list(before.modules)))
            contender.record.modules = before.modules | found
    after = Fingerprint(now).required_within_a_run()
    for what, was in Fingerprint(earlier).required_within_a_run().items():
        if after.get(what) != was:
            raise InputError(
                f"cannot resume: {what} changed from {was} to {after.get(what)}; "
                "start again with another --out"
            )


def to_measure(results: Results, cases: Sequence[PlannedCase]) -> list[PlannedCase]:
    """The pending cases, and those in which a cell was lost to what may not happen again."""
    lost = {cell.id for cell in results.cells if cell.status in WORTH_RETRYING}
    return [
        each
        for each in cases
        if each.case.text in results.pending
        or any(cell.key.id in lost and not cell.refusal for cell in each.cells)
    ]
