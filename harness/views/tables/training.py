"""The table that compares the frameworks at training a model."""

from harness.analysis.contests import Contest, baseline_name, contests
from harness.analysis.grouping import reportable_cells
from harness.analysis.naming import Names, namer
from harness.analysis.training import examples_a_second, examples_name, memory, races
from harness.model.results import Cell, Results
from harness.model.units import duration, size
from harness.views.table import Row, Table, make_table, number
from harness.views.tables import entries


def fastest_modes(results: Results) -> Table:
    """Tabulate each contender's fastest mode for each model, dtype and device, fastest first."""
    all_contests = contests(results)
    contest_of = {id(cell): contest for contest in all_contests for cell in contest.cells}
    cells = [cell for race in races(results) for cell in race]
    if len({cell.contender for cell in cells}) == 1:  # its modes are what is compared
        cells = [cell for contest in all_contests for cell in contest.cells if cell.texts]
    names, cell_name = Names.of(results), namer(reportable_cells(results), dtype=False)
    rows: list[Row] = []
    for cell in cells:
        labels = [entries.case_heading(cell, names), entries.cell_label(cell, cell_name)]
        rows.append([*labels, *_figures(cell, contest_of[id(cell)])])
    units = {examples_name(cell) for cell in cells}
    examples = units.pop() if len(units) == 1 else "examples"
    against = f"against {baseline_name(results, all_contests)}"
    columns = ["case", "contender", f"{examples}/s", against, "compiling", "first step", "memory"]
    note = (
        "Each framework is shown in its fastest mode. “First step” includes importing the "
        "framework. “Memory” is the most that its process used."
    )
    if any(cell.device != "cpu" for cell in results.cells if cell.status == "ok"):
        note += " On a GPU, it is the most that its tensors used."
    return make_table("Training", columns, rows, note, grouped=True)


def _figures(cell: Cell, contest: Contest) -> Row:
    return [
        number(examples_a_second(cell), "{:,.0f}".format),
        entries.against_baseline(cell, contest),
        number(cell.phases.compile_s, duration) if cell.phases else None,
        number(cell.phases.one_off_s, duration) if cell.phases else None,
        number(memory(cell), size),
    ]
