"""How far each output is from the reference, and from the others."""

from harness.analysis.grouping import grouped, present
from harness.analysis.naming import namer
from harness.analysis.wording import listed
from harness.model.results import Cell, Results
from harness.model.units import figure
from harness.views.table import Entry, Table, number, table
from harness.views.tables import entries


def errors(results: Results) -> Table:
    rows = []
    for cell in results.cells:
        if found := cell.agreement:
            passed = Entry(", ".join(check for check, right in found.checks.items() if right))
            failed = ", ".join(check for check, right in found.checks.items() if not right)
            used = number(found.bound_used, lambda share: f"{figure(100 * share)}%")
            off = [number(found.error, entries.tiny), number(found.error_eps, figure), used]
            checks = [number(found.bits, str), passed, Entry(failed, tone="bad")]
            rows.append((cell, [entries.status(cell.status), *off, *checks]))
    columns = ["status", "largest error", "in ε", "bound used", "bits", "passed", "failed"]
    note = (
        "The error in ε is in units of the dtype's ε·(|A|·|B|). Bits are the significand bits "
        "that the precision probe saw used."
    )
    return entries.cell_table("Against the reference", namer(present(results)), columns, rows, note)


def methods(results: Results) -> Table:
    checked = ((cell.agreement.method, cell.case) for cell in results.cells if cell.agreement)
    rows = [
        [listed((case for _, case in pairs), 8), method]
        for method, pairs in grouped(checked, lambda pair: pair[0]).items()
    ]
    return table("How the outputs were checked", ["cases", "method"], rows)


def distances(results: Results) -> Table:
    cells = {cell.id: cell for cell in results.cells}
    between: dict[str, dict[str, Entry]] = {}
    name, short = namer(present(results)), namer(present(results), dtype=False)
    for distance in results.distances:
        if not cells.keys() >= set(distance.cells):
            continue
        largest = distance.largest
        entry = (
            Entry("not finite", tone="bad") if largest is None else number(largest, entries.tiny)
        )
        for one, other in (distance.cells, distance.cells[::-1]):
            between.setdefault(one, {})[short(cells[other])] = entry
    compared: list[Cell] = [cell for cell in results.cells if cell.id in between]
    columns = list(dict.fromkeys(map(short, compared)))
    rows = [(cell, [*map(between[cell.id].get, columns)]) for cell in compared]
    note = "The largest absolute difference between two outputs of one case and dtype."
    return entries.cell_table("Against each other", name, columns, rows, note)
