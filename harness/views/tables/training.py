"""Each framework at its best, for each model."""

from harness.analysis.grouping import present
from harness.analysis.naming import namer
from harness.analysis.training import memory, races, texts_a_second
from harness.model.results import Results
from harness.model.units import duration, size
from harness.stats.verdicts import versus
from harness.views.table import Table, number
from harness.views.tables import entries


def at_their_best(results: Results) -> Table:
    rows = []
    for race in races(results):
        for cell in race:
            gap = None if cell is race[0] else entries.ratio(versus(cell, race[0]))
            starts = (cell.phases.compile_s, cell.phases.one_off_s) if cell.phases else (None, None)
            pace = number(texts_a_second(cell), "{:,.0f}".format)
            row = [
                pace,
                gap,
                *(number(each, duration) for each in starts),
                number(memory(cell), size),
            ]
            rows.append((cell, row))
    columns = ["texts/s", "time ratio", "compiling", "first step", "memory"]
    note = (
        "Each contender's fastest mode, which is eager where none is named. The first step counts "
        "from the import, in a new process, and is timed once. Memory is the peak in steady "
        "training: of the whole process with all that its framework imports, "
        "or on a GPU of the device's tensors."
    )
    return entries.cell_table("Training", namer(present(results)), columns, rows, note)
