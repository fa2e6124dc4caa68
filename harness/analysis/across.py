"""Several runs side by side."""

from collections.abc import Sequence

from harness.analysis.grouping import on_gpu
from harness.results import Cell, Results


def run_names(runs: Sequence[Results]) -> list[str]:
    """A number, and the machine if they differ in it, or else the time."""
    machines = [run.machine.gpus[0].name if run.machine.gpus else run.machine.cpu for run in runs]
    dates = [f"{run.started:%Y-%m-%d %H:%M}" for run in runs]
    names = machines if len(set(machines)) > 1 else dates
    return [f"Run {number} ({name})" for number, name in enumerate(names, 1)]


def parted_by_threads(runs: Sequence[Results]) -> bool:
    """Machines differ in cores, so the thread count parts cells only if a run has several."""
    return any(len({c.threads for c in run.cells if not on_gpu(c)}) > 1 for run in runs)


def matched(runs: Sequence[Results]) -> list[list[Cell | None]]:
    """Each cell with its like in every run."""
    by_threads = parted_by_threads(runs)
    rows: dict[tuple[str | int, ...], list[Cell | None]] = {}
    for index, run in enumerate(runs):
        for c in run.cells:
            key = c.case, c.contender, c.device, c.dtype, c.mode, c.threads if by_threads else 0
            rows.setdefault(key, [None] * len(runs))[index] = c
    cases = {case: place for place, case in enumerate(dict.fromkeys(key[0] for key in rows))}
    return [rows[key] for key in sorted(rows, key=lambda key: cases[key[0]])]
