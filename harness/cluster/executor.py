"""Measuring a comparison on a Dask cluster.

By default every machine measures every case, and has its own results in a folder of its name. With
--spread, machines of one kind share the cases out, and fill in one set of results together.
"""

from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from harness.analysis.grouping import reportable_cells
from harness.cluster.collector import ResultCollector
from harness.cluster.jobs import Plan, Prepare, metadata_only
from harness.cluster.kinds import machines_to_leave_out
from harness.cluster.machine_pool import MachinePool, open_pool
from harness.commands.publish import uninterrupted
from harness.model.results import Results, Settings
from harness.planning.contenders import ALL, split_contender
from harness.planning.experiment import Experiment
from harness.run import resume
from harness.run.context import Progress
from harness.run.folder import Folder
from harness.wire.errors import InputError


class DaskExecutor:
    """The `Executor` of `comparison.py` that gives the cases to a cluster's machines."""

    def __init__(self, pool: MachinePool, experiment: Experiment, folder: Folder) -> None:
        self.pool = pool
        self.experiment = experiment
        self.settings = experiment.settings
        self.folder = folder
        self.paths = {
            machine: folder.path if self.settings.spread else folder.path / machine
            for machine in pool.sessions
        }
        """The folder of the results that each machine adds to."""

    def prepare(self) -> dict[Path, Results]:
        self._prepare_machines()
        runs = self._plan_runs()
        for path, results in runs.items():
            # Record the options as the client has them, but the threads that the machine took.
            # Only a machine has the adapters, which say what values of --env may be shown.
            settings = self.settings.model_copy(update={"env": results.settings.env})
            results.settings = settings.model_copy(update={"threads": results.settings.threads})
            results.command = self.experiment.command(settings)
            if results.pending and path not in self.paths.values():
                why = "its part is unfinished: start a worker with that --name, and --resume"
                self.pool.left_out.setdefault(path.name, why)
        self._note_left_out(runs)
        return dict(sorted(runs.items()))

    def _prepare_machines(self) -> None:
        """Have each machine start its workers, and release those that cannot take part."""
        earlier = self.folder.earlier
        jobs = {machine: _prepare_job(earlier.get(path)) for machine, path in self.paths.items()}
        metadata = self.pool.run_jobs(jobs)
        for results in metadata.values():
            results.settings.frameworks = self.settings.frameworks
        _require_frameworks(self.settings, list(metadata.values()))
        if self.settings.spread:
            for machine, why in machines_to_leave_out(metadata).items():
                self.pool.release(machine, why)

    def _plan_runs(self) -> dict[Path, Results]:
        """Return the earlier results, with new ones for each folder that has none.

        One machine plans for each such folder. If it drops out, the loop asks another.
        """
        runs = dict(self.folder.earlier)
        while True:
            planners = {self.paths[machine]: machine for machine in self.pool.sessions}
            jobs = {machine: Plan() for path, machine in planners.items() if path not in runs}
            if not jobs:
                return runs
            for machine, results in self.pool.run_jobs(jobs).items():
                results.machine.name = None if self.settings.spread else machine
                runs[self.paths[machine]] = results

    def measure(self, runs: dict[Path, Results]) -> None:
        paths = self.paths
        collector = ResultCollector(runs, self.folder)
        # Machines that add to the same results take their cases from the same queue.
        queues = {path: deque(_cases_left(results)) for path, results in runs.items()}
        titles = {path: _titles(results) for path, results in runs.items()}
        try:
            for finished in self.pool.measure(
                {machine: queues[paths[machine]] for machine in self.pool.sessions},
                title=lambda machine, case: titles[paths[machine]][case],
                outputs_folder=lambda machine: Folder(paths[machine]).outputs,
                rejoin_job=lambda machine: _prepare_job(runs[paths[machine]]),
            ):
                if finished:
                    machine, reply = finished
                    collector.add(paths[machine], machine, reply)
                collector.save_if_due()
        finally:
            with uninterrupted():
                collector.merge()
                self._note_left_out(runs)

    def _note_left_out(self, runs: Mapping[Path, Results]) -> None:
        for results in runs.values():
            results.left_out = self.pool.left_out


@contextmanager
def dask_executor(
    cluster: Any, experiment: Experiment, folder: Folder, progress: Progress
) -> Iterator[DaskExecutor]:
    """Connect to a cluster. Nothing of ours is left on its machines after the context."""
    with open_pool(cluster, experiment, progress) as pool:
        yield DaskExecutor(pool, experiment, folder)


def _prepare_job(earlier: Results | None) -> Prepare:
    """Return the job that readies a machine, to go on with `earlier` results if there are any."""
    return Prepare(metadata_only(earlier).model_dump_json() if earlier else None)


def _require_frameworks(settings: Settings, metadata: Sequence[Results]) -> None:
    """Raise InputError if a framework that was named runs on none of the machines."""
    records = [record for results in metadata for record in results.contenders]
    for text in settings.frameworks:
        if text == ALL:
            continue
        spec = split_contender(text)
        problems = [record.problem for record in records if record.label == spec.label]
        if problems and all(problems) and not spec.is_file:
            raise InputError(f"no machine runs {spec.label}: {problems[0]}")


def _titles(results: Results) -> dict[str, str]:
    """Return each case's title for the progress line, such as "[2/7] matmul:256"."""
    cases = list(results.by_case())
    return {case: f"[{number}/{len(cases)}] {case}" for number, case in enumerate(cases, start=1)}


def _cases_left(results: Results) -> list[str]:
    """Return the cases with a failure that may not happen again, and then the pending ones."""
    failed = {
        cell.case for cell in reportable_cells(results) if cell.status in resume.WORTH_RETRYING
    }
    return [case for case in results.by_case() if case in failed] + results.pending
