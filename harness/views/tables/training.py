"""The table that compares the frameworks at training a model."""

from harness.analysis.grouping import reportable_cells
from harness.analysis.naming import namer
from harness.analysis.training import examples_a_second, examples_name, memory, races
from harness.model.results import Cell, Results
from harness.model.units import duration, size
from harness.stats.verdicts import versus
from harness.views.table import Row, Table, number
from harness.views.tables import entries
from harness.views.tables.entries import CellRow


def fastest_modes(results: Results) -> Table:
    """Tabulate each contender's fastest mode for each model, dtype and device, fastest first."""
    rows: list[CellRow] = []
    for ranked_cells in races(results):
        rows += [(cell, _row(cell, fastest=ranked_cells[0])) for cell in ranked_cells]
    names = {examples_name(cell) for cell, _ in rows}
    examples = names.pop() if len(names) == 1 else "examples"
    columns = [f"{examples}/s", "time ratio", "compiling", "first step", "memory"]
    note = (
        "Each contender's fastest mode, which is eager where none is named. The first step counts "
        "from the import, in a new process, and is timed once. Memory is the peak in steady "
        "training: of the whole process with all that its framework imports, "
        "or on a GPU of the device's tensors."
    )
    return entries.cell_table("Training", namer(reportable_cells(results)), columns, rows, note)


def _row(cell: Cell, fastest: Cell) -> Row:
    return [
        number(examples_a_second(cell), "{:,.0f}".format),
        None if cell is fastest else entries.ratio(versus(cell, fastest)),
        number(cell.phases.compile_s, duration) if cell.phases else None,
        number(cell.phases.one_off_s, duration) if cell.phases else None,
        number(memory(cell), size),
    ]
