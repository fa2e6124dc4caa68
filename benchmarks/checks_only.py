"""Putting cells through their checks on long-lived workers, without the timed rounds."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from harness.plan import plan_cells
from harness.results import Cell, Settings
from harness.run.case import Run, trials_of
from harness.run.roster import assemble
from harness.run.workers import Pool
from harness.workloads.base import Case


def _silent(message: str) -> None:
    pass


@contextmanager
def started(frameworks: Sequence[str], threads: int = 1, device: str = "cpu") -> Iterator[Run]:
    settings = Settings(
        frameworks=list(frameworks), devices=[device], threads=[threads], budget=0.001
    )
    with tempfile.TemporaryDirectory() as scratch, Pool(Path(scratch)) as pool:
        yield Run(pool, assemble(pool, frameworks, threads, [], _silent), settings, _silent)


def checked(run: Run, case: Case, **settings: object) -> list[Cell]:
    """The cells of one case, with `settings` such as dtypes and seed in place of the run's."""
    run = replace(run, settings=run.settings.model_copy(update=settings))
    cells = plan_cells(case, run.entrants, run.settings)
    with trials_of(run, case, cells) as trials:
        for trial in trials:
            with trial.outcome():
                trial.require_patience()
                trial.check(trial.start()["outputs"])
                trial.cell.status, trial.cell.reason = "ok", None
                trial.close()
    return cells
