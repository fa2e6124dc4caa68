"""The names and rows with which several runs are shown side by side.

A *cell* is one measurement: one case (a workload at one size) run by one contender (a framework)
with one device, dtype, mode and thread count.
"""

from collections import Counter
from collections.abc import Hashable, Sequence

from harness.analysis.grouping import grouped
from harness.model.key import same_but
from harness.model.results import Cell, Results

Row = list[Cell | None]  # one entry for each run, which is None if that run lacks the cell


def run_names(runs: Sequence[Results]) -> list[str]:
    """Return a name for each run that tells it from the others.

    The machines' names are used if all differ. Otherwise a run goes by its own name or its start
    time, followed by its position if another run has the same.
    """
    machine_names = [run.machine.name or "" for run in runs]
    if all(machine_names) and len(set(machine_names)) == len(runs):
        return machine_names
    names = [run.settings.name or f"{run.started:%Y-%m-%d %H:%M}" for run in runs]
    counts = Counter(names)
    return [
        f"{name} ({position})" if counts[name] > 1 else name
        for position, name in enumerate(names, start=1)
    ]


def matched_cells(runs: Sequence[Results]) -> list[Row]:
    """Return rows that put each cell beside its counterparts in the other runs, case by case.

    Machines differ in cores, so counterparts may differ in thread count. If no run tried more than
    one thread count, the counts are ignored. Otherwise equal counts are matched, and the counts
    that only one run has are matched with each other, from the highest down. For example, runs
    with 1 and 8 threads and with 1 and 16 give two rows: 1 beside 1, and 8 beside 16.
    """
    # `same_but` returns a function that gives a cell's settings, without those that are named.
    full_key = same_but()
    key_without_threads = same_but("threads")
    runs_with_cell = Counter[Hashable]()
    for run in runs:
        runs_with_cell.update(map(full_key, run.cells))
    threads_vary = any(len({cell.threads for cell in run.cells}) > 1 for run in runs)

    rows: dict[Hashable, Row] = {}
    for run_index, run in enumerate(runs):
        # `subject` is a hash of a user's function's name and arguments. Cells that differ in it
        # measure different things, even if their settings are the same.
        groups = grouped(run.cells, lambda cell: (key_without_threads(cell), cell.subject))
        for group_key, cells in groups.items():
            unshared = [cell.threads for cell in cells if runs_with_cell[full_key(cell)] == 1]
            unshared.sort(reverse=True)
            for cell in cells:
                threads_key = _threads_key(cell.threads, unshared) if threads_vary else None
                row = rows.setdefault((group_key, threads_key), [None] * len(runs))
                row[run_index] = cell

    ordered_rows = []
    for rows_of_case in grouped(rows.values(), _case_of_row).values():
        ordered_rows += rows_of_case
    return ordered_rows


def _threads_key(threads: int, unshared: list[int]) -> Hashable:
    """Return what a thread count is matched by: its rank if it is in `unshared`, or else itself.

    `unshared` holds the thread counts at which no other run has this cell, highest first.
    """
    if threads in unshared:
        return "rank", unshared.index(threads)
    return "count", threads


def _case_of_row(row: Row) -> str:
    return next(cell.case for cell in row if cell is not None)
