"""Running a comparison, from its request to its report.

The command line and `harness.compare` both end here. This file does what is the same wherever the
cases are measured: it claims the folder, reads the data, resumes and publishes. An executor does
the measuring, on this machine or on a Dask cluster.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path
from typing import Protocol

from harness.commands.local import local_executor
from harness.commands.publish import publishing, save
from harness.model.results import Results, Settings
from harness.planning.experiment import Experiment
from harness.planning.request import CompareRequest
from harness.planning.variables import variables_to_resume
from harness.run import inputs, resume
from harness.run.context import Progress, silent
from harness.run.folder import Folder, claim, machine_parts
from harness.wire.errors import InputError


class Executor(Protocol):
    """Measures the cases of one experiment.

    It fills in one `Results`, or on a cluster perhaps one for each machine. Both methods hold
    those in a dict, by the folder that each is saved in.
    """

    def prepare(self) -> dict[Path, Results]:
        """Return the results to fill in: those being resumed, or else all cases pending."""

    def measure(self, runs: dict[Path, Results]) -> None:
        """Measure the cases that are left, adding each to its results and saving those."""


def run_comparison(
    request: CompareRequest,
    progress: Progress = silent,
    announce: Callable[[str], None] = silent,
) -> tuple[list[Results], Path]:
    """Return the results, and the folder that holds them and their report.

    `progress` is told of each step. `announce` gets the lines that should stay on the screen.
    """
    with claim(request.out, request.resume) as folder:
        if request.resume and not folder.earlier:
            announce(
                f"{request.out} holds no results to resume: starting anew, "
                "with the options given now"
            )
        settings = _settings(request, folder)
        if folder.earlier:
            request = replace(request, env=variables_to_resume(settings.env, request.env))
        experiment = _read_experiment(request, settings, announce)
        with _executor(request, experiment, folder, progress, announce) as executor:
            runs = executor.prepare()
            for path, results in runs.items():
                path.mkdir(exist_ok=True)
                if experiment.settings.save_outputs:
                    inputs.save_labels(experiment.data, Folder(path).outputs)
                save(results, path, folder)
            with publishing(runs, folder):
                executor.measure(runs)
    return list(runs.values()), folder.path


def _settings(request: CompareRequest, folder: Folder) -> Settings:
    """Return the settings of the run being resumed, or else those that the request gives."""
    earlier = list(folder.earlier.values())
    settings = resume.settings_for(earlier[0] if earlier else None, dict(request.options))
    if not settings.cluster:
        if settings.spread:
            raise InputError("--spread shares the cases out among machines: give --cluster too")
        return settings

    if not request.resume and machine_parts(folder.path):
        raise InputError(f"{request.out} already holds results: choose another --out, or --resume")
    if folder.path in folder.earlier and not settings.spread:
        raise InputError(
            f"{request.out} is one machine's part of a run: resume the folder above it"
        )
    # Results record the thread count that their machine took. Where that was only the default,
    # let each machine take its own default again.
    if earlier and all(run.settings.threads == [run.machine.physical_cores] for run in earlier):
        settings.threads = request.options.get("threads", [])
    return settings


def _read_experiment(
    request: CompareRequest, settings: Settings, announce: Callable[[str], None]
) -> Experiment:
    """Read the data and the queries: those given now, or else those of the run being resumed."""
    data = inputs.read_data(settings, request.data or settings.data, announce)
    source = settings.queries if request.queries is None else request.queries
    queries = inputs.read_queries(settings, source, announce)
    return Experiment(
        settings, data, queries, request.functions, request.accept_function, env=request.env
    )


def _executor(
    request: CompareRequest,
    experiment: Experiment,
    folder: Folder,
    progress: Progress,
    announce: Callable[[str], None],
) -> AbstractContextManager[Executor]:
    """Return a Dask executor if a cluster is named, now or by the run being resumed."""
    if not experiment.settings.cluster:
        return local_executor(experiment, folder, progress, announce)
    from harness.cluster.executor import dask_executor  # a local run loads none of that folder

    cluster = request.cluster or experiment.settings.cluster
    return dask_executor(cluster, experiment, folder, progress)
