"""Measuring a comparison on this machine. A cluster's machines use the same stages."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from harness.commands.pitfalls import estimate_sampling_s, measure_pitfalls
from harness.commands.publish import CaseResults, add_cases, save
from harness.explain.subjects import explain_case
from harness.model.results import Results
from harness.model.units import rough_duration
from harness.planning import presets
from harness.planning.experiment import Experiment
from harness.planning.plan import NOT_RUN, PlannedCase, plan
from harness.run import gpus, inputs, resume
from harness.run.context import Progress, Run
from harness.run.discovery import discover
from harness.run.folder import Folder
from harness.run.forecast import forecast
from harness.run.measure import measure
from harness.run.reference import reference_for
from harness.workloads.base import built_in


class LocalExecutor:
    """The `Executor` of `comparison.py` that measures here, one case after another."""

    def __init__(
        self, run: Run, experiment: Experiment, folder: Folder, announce: Callable[[str], None]
    ) -> None:
        self.run = run
        self.experiment = experiment
        self.folder = folder
        self.announce = announce
        self.cases = plan(run)

    def prepare(self) -> dict[Path, Results]:
        results = pending_results(self.run, self.cases, self.experiment)
        earlier = self.folder.earlier.get(self.folder.path)
        if earlier:
            resume.require_same_conditions(self.run, earlier, results)
        return {self.folder.path: earlier or results}

    def measure(self, runs: dict[Path, Results]) -> None:
        results = runs[self.folder.path]
        cases = resume.cases_to_measure(results, self.cases)
        if self.run.settings.preset:
            seconds = forecast(self.run, cases) + estimate_sampling_s(self.run, cases)
            self.announce(f"This should take about {rough_duration(seconds)}.")
        for case in cases:
            measured = measure_case(self.run, case, self.folder)
            self.run.record_modules(results)
            add_cases(results, [measured])
            save(results, self.folder.path, self.folder)


@contextmanager
def local_executor(
    experiment: Experiment, folder: Folder, progress: Progress, announce: Callable[[str], None]
) -> Iterator[LocalExecutor]:
    """Start the contenders' workers, which end with the context."""
    with start_run(experiment, progress, folder) as run:
        yield LocalExecutor(run, experiment, folder, announce)


@contextmanager
def start_run(experiment: Experiment, progress: Progress, folder: Folder) -> Iterator[Run]:
    """Discover the contenders for a comparison, and warn of GPUs that others are using."""
    cards = gpus.nvidia().cards if experiment.settings.devices != ["cpu"] else []
    callers_device = experiment.functions.first.device if experiment.functions else None
    # The driver is asked before any worker has started.
    busy = [c.record.device for c in cards if c.is_busy(c.record.device == callers_device)]
    default_workloads = [built_in()[name] for name in presets.DEFAULT]
    with discover(experiment, progress, folder, default_workloads) as run:
        run.warnings[:0] = [f"another process is using {gpu}, and may slow it" for gpu in busy]
        yield run


def pending_results(run: Run, cases: Sequence[PlannedCase], experiment: Experiment) -> Results:
    """Return results in which every case is still to be measured."""
    cells = []
    for case in cases:
        cells += [cell.record(cell.refusal or NOT_RUN) for cell in case.cells]
    return run.new_results(
        kind="compare",
        command=experiment.command(run.settings),
        inputs=inputs.describe_inputs(experiment.matrices, run.cases),
        pending=[planned.case.text for planned in cases],
        cells=cells,
    )


def measure_case(run: Run, case: PlannedCase, folder: Folder) -> CaseResults:
    """Make a case's inputs, and then check and time each of its cells."""
    with reference_for(run, case) as reference:
        measured = measure(run, case, reference, folder.outputs)
        ways = measure_pitfalls(run, case, reference, measured.cells)
        explanations = explain_case(run, case, measured) if run.settings.explain else []
        return CaseResults(measured.cells, measured.distances, ways, explanations)
