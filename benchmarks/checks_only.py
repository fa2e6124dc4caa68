"""Putting cells through their checks on long-lived workers, without the timed rounds."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace

from harness.model.results import Cell, Settings
from harness.planning.experiment import Experiment
from harness.planning.plan import plan
from harness.run.cell import Measurement
from harness.run.context import Run
from harness.run.discovery import discover
from harness.run.measure import CHECK
from harness.run.records import record
from harness.run.reference import reference_for
from harness.run.remote_cell import RemoteCell
from harness.workloads.base import Case


def started(
    frameworks: Sequence[str], threads: int = 1, device: str = "cpu"
) -> AbstractContextManager[Run]:
    return discover(
        Experiment(
            Settings(frameworks=list(frameworks), devices=[device], threads=[threads], budget=0.001)
        )
    )


@contextmanager
def unmeasured(run: Run, case: Case, **settings: object) -> Iterator[list[Measurement]]:
    """The cells of one case, with `settings` such as dtypes and seed in place of the run's."""
    run = replace(run, cases=[case], settings=run.settings.model_copy(update=settings))
    (planned,) = plan(run)
    with reference_for(run, planned) as reference:
        cells = [Measurement(RemoteCell(run, c, reference), c.refusal) for c in planned.cells]
        yield cells
        for cell in cells:
            cell.remote.close()


def checked(run: Run, case: Case, **settings: object) -> list[Cell]:
    with unmeasured(run, case, **settings) as cells:
        return [record(cell.then(*CHECK)) for cell in cells]
