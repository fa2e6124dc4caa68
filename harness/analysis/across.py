"""Several runs side by side."""

from collections.abc import Hashable, Sequence

from harness.analysis.grouping import grouped, on_gpu
from harness.model.key import same_but
from harness.model.results import Cell, Results


def run_names(runs: Sequence[Results]) -> list[str]:
    """A number, and the machine if they differ in it, or else the time."""
    if len(named := {run.machine.name for run in runs} - {None}) == len(runs) and named:
        return [run.machine.name or "" for run in runs]
    machines = [run.machine.gpus[0].name if run.machine.gpus else run.machine.cpu for run in runs]
    dates = [f"{run.started:%Y-%m-%d %H:%M}" for run in runs]
    names = machines if len(set(machines)) > 1 else dates
    return [f"Run {number} ({name})" for number, name in enumerate(names, 1)]


def parted_by_threads(runs: Sequence[Results]) -> bool:
    """Machines differ in cores, so the thread count parts cells only if a run has several."""
    return any(len({c.threads for c in run.cells if not on_gpu(c)}) > 1 for run in runs)


def matched(runs: Sequence[Results]) -> list[list[Cell | None]]:
    """Each cell with its like in every run."""
    alike = same_but() if parted_by_threads(runs) else same_but("threads")
    rows: dict[Hashable, list[Cell | None]] = {}
    for index, run in enumerate(runs):
        for cell in run.cells:
            rows.setdefault(alike(cell), [None] * len(runs))[index] = cell
    cases = grouped(rows.values(), lambda row: next(filter(None, row)).case)
    return [row for case in cases.values() for row in case]
