"""The tables that show several runs side by side, with a column for each run."""

from collections.abc import Sequence
from itertools import chain

from harness.analysis.across import matched_cells, run_names
from harness.analysis.changes import input_facts, machine_facts
from harness.analysis.contests import change_text, speed_factor
from harness.analysis.machines import group_by_machine
from harness.analysis.naming import namer
from harness.analysis.wording import times
from harness.model.conditions import ContenderFingerprint
from harness.model.results import Cell, Results
from harness.model.units import counted, duration
from harness.stats.verdicts import waited_for_a_core
from harness.views.table import Entry, Row, Table, make_table
from harness.views.tables import entries
from harness.views.tables.entries import CellRow


def side_by_side(runs: Sequence[Results]) -> Table:
    """Tabulate each cell's time in every run, and each later run's time over the first run's."""
    # A match holds the corresponding cell of each run, or None for a run that has none.
    matches = matched_cells(runs)
    all_cells = [cell for cell in chain.from_iterable(matches) if cell]
    show_threads = len({cell.threads for cell in all_cells}) > 1

    names = run_names(runs)
    several_machines = len(group_by_machine(runs)) > 1

    rows: list[CellRow] = []
    for match in matches:
        row: Row = [_time_entry(cell, show_threads) for cell in match]
        for run, name, cell in zip(runs[1:], names[1:], match[1:], strict=True):
            pair = (names[0], name) if several_machines else None
            same_timing_method = run.timing == runs[0].timing
            row.append(_ratio_entry(cell, match[0], pair) if same_timing_method else None)
        naming_cell = next(cell for cell in match if cell)
        rows.append((naming_cell, row))

    ratio_columns = [f"{name} against {names[0]} (unpaired)" for name in names[1:]]
    note = (
        "The runs were timed separately, so these ratios are not paired: a machine's own speed can "
        "change by 2× within minutes, and they include that."
    )
    if any(waited_for_a_core(cell) for cell in all_cells):
        note += " * Other programs disturbed it."
    if len({run.timing for run in runs}) > 1:
        note += " Runs that were timed by different methods have no ratio."
    cell_name = namer(all_cells, threads=False)
    return entries.cell_table("Times", cell_name, [*names, *ratio_columns], rows, note)


def _time_entry(cell: Cell | None, show_threads: bool) -> Entry:
    """Return the cell's time, or its status if it has none. None gives an empty entry."""
    if cell is None:
        return Entry()
    if not cell.median_s:
        return entries.status(cell.status)
    text = duration(cell.median_s)
    if show_threads and cell.device == "cpu":
        text += f" on {counted(cell.threads, 'thread')}"
    return _starred_if_disturbed(text, cell.median_s, [cell])


def _ratio_entry(
    cell: Cell | None, first_cell: Cell | None, names: tuple[str, str] | None
) -> Entry:
    """Compare a cell's time with the first run's. The entry is empty unless both have a time.

    It takes the direction of the headline. Between machines that is how much faster the faster run
    is, and `names` has the names of the first run and of the cell's. Otherwise `names` is None, and
    the entry says what became of the time.
    """
    if not (cell and cell.median_s and first_cell and first_cell.median_s):
        return Entry()
    ratio = cell.median_s / first_cell.median_s
    if names is None:
        text = change_text(ratio)
    else:
        text = f"{names[1] if ratio < 1 else names[0]} is {times(speed_factor(ratio))} as fast"
    return _starred_if_disturbed(text, ratio, [cell, first_cell])


def _starred_if_disturbed(text: str, value: float, source_cells: list[Cell]) -> Entry:
    """Return an entry, with an asterisk if other programs disturbed a cell that it comes from."""
    if any(waited_for_a_core(cell) for cell in source_cells):
        return Entry(f"{text}*", value, "warn")
    return Entry(text, value)


def setups(runs: Sequence[Results]) -> Table:
    """Tabulate each run's machine, thread counts, versions and inputs, with a row for each fact."""
    facts_by_run = [_setup_facts(run) for run in runs]
    rows: list[Row] = []
    for fact_name in dict.fromkeys(chain.from_iterable(facts_by_run)):
        values = [facts.get(fact_name) for facts in facts_by_run]
        rows.append([fact_name, *values])
    return make_table("Machines and versions", ["what", *run_names(runs)], rows)


def _setup_facts(run: Results) -> dict[str, str]:
    threads = ", ".join(str(count) for count in run.settings.threads)
    versions = {contender.label: contender.version or "" for contender in run.contenders}
    variables = {}
    for contender in run.contenders:
        for name, value in ContenderFingerprint(contender).variables.items():
            variables[f"{contender.label} {name}"] = value or '""'
    return {**machine_facts(run), "threads": threads, **versions, **variables, **input_facts(run)}
