"""The statement that says who wins in a program that keeps its freed memory.

A *cell* is one framework's measurement on one case. Cells are ranked as they would run in an
ordinary Python process with default settings. There glibc returns large freed blocks to the system,
so a call that allocates them again pays for page faults. A program can keep that memory instead,
and another cell may then be the fastest.

Where that may happen, the run timed the cells again with the memory kept. A cell's
`kept_memory_versus` compares it with the cell that had been the fastest, both with the memory kept.
The comparison's `baseline` is that cell's id.
"""

from collections.abc import Iterator

from harness.analysis.grouping import grouped, timed
from harness.analysis.naming import Names
from harness.analysis.standings import undisturbed
from harness.analysis.wording import Statement, capitalised, times
from harness.model.results import KEEP_MEMORY, Cell, Results
from harness.model.units import counted
from harness.stats.estimates import MIN_ROUNDS
from harness.stats.verdicts import versus

MOST_CASES = 3  # further cases are only counted


def kept_memory_statements(results: Results) -> Iterator[Statement]:
    """Yield one statement if keeping freed memory changes the order in any case."""
    cells = timed(undisturbed(results).cells)  # without the cases timed on a busy machine
    cells_by_id = {cell.id: cell for cell in cells}
    names = Names.of(results)
    gainers = [cell for cell in cells if _changes_the_order(cell, cells_by_id)]
    if not gainers:
        return
    sentences = []
    for group in grouped(gainers, lambda cell: (cell.case, cell.dtype)).values():
        best = min(group, key=lambda cell: cell.kept_memory_s or 0.0)
        sentences.append(_describe_gain(best, cells_by_id, names))
    if len(sentences) > MOST_CASES:
        rest = len(sentences) - MOST_CASES
        sentences[MOST_CASES:] = [f"The order changes in {counted(rest, 'more case')}."]
    sentences.append("To keep freed memory, start your program with these variables:")
    yield Statement("Page faults decide the order", "\n".join(sentences), code=KEEP_MEMORY)


def _changes_the_order(cell: Cell, cells_by_id: dict[str, Cell]) -> bool:
    """Return whether keeping freed memory lets a cell pass, or catch up with, the fastest one."""
    kept = cell.kept_memory_versus
    if not kept or kept.baseline not in cells_by_id:
        return False
    usual = versus(cell, cells_by_id[kept.baseline])
    if usual.rounds < MIN_ROUNDS:  # too few samples to give an order that could change
        return False
    return kept.verdict == "faster" or (kept.verdict == "tie" and usual.verdict == "slower")


def _describe_gain(cell: Cell, cells_by_id: dict[str, Cell], names: Names) -> str:
    """Say how many page faults a cell takes, and how it compares when memory is kept."""
    kept = cell.kept_memory_versus
    assert kept
    where = capitalised(names.where([cell], dtype=True))
    lead = "as fast" if kept.verdict == "tie" else f"{times(1 / kept.ratio)} as fast"
    return (
        f"{where}, {names.cell(cell)} loses time to {cell.page_faults:,.0f} page faults a call. "
        f"If freed memory is kept, it is {lead} as {names.cell(cells_by_id[kept.baseline])}."
    )
