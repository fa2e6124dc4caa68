"""How far each output is from the reference, and from the others."""

from harness.analysis.grouping import grouped, present
from harness.analysis.naming import namer
from harness.analysis.wording import listed
from harness.results import Cell, Results
from harness.units import figure
from harness.views.table import Entry, Table, number, table
from harness.views.tables import entries


def errors(results: Results) -> Table:
    name = namer(present(results))
    rows = []
    for cell in results.cells:
        if found := cell.agreement:
            failed = [check for check, passed in found.checks.items() if not passed]
            rows.append(
                [
                    Entry(cell.case),
                    entries.who(cell, name),
                    entries.status(cell.status),
                    number(found.error, entries.tiny),
                    number(found.error_eps, figure),
                    number(found.bound_used, lambda share: f"{figure(100 * share)}%"),
                    number(found.bits, str),
                    Entry(", ".join(check for check in found.checks if check not in failed)),
                    Entry(", ".join(failed), tone="bad"),
                ]
            )
    columns = ["case", "contender", "status", "largest error", "in ε", "bound used", "bits"]
    note = (
        "The error in ε is in units of the dtype's ε·(|A|·|B|). Bits are the significand bits "
        "that the precision probe saw used."
    )
    return table("Against the reference", [*columns, "passed", "failed"], rows, note, grouped=True)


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
    rows = [
        [cell.case, entries.who(cell, name), *map(between[cell.id].get, columns)]
        for cell in compared
    ]
    note = "The largest absolute difference between two outputs of one case and dtype."
    return table("Against each other", ["case", "contender", *columns], rows, note, grouped=True)
