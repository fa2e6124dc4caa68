"""The tables of how far each output is from the reference (the trusted answer) and the others.

A *case* is one computation at one size, and a *cell* is one case run one way by one *contender* (a
framework or a function). `cell.agreement` is the outcome of checking its output. ε is the gap
between 1 and the dtype's next number.
"""

from harness.analysis.grouping import reportable_cells
from harness.analysis.naming import namer
from harness.analysis.wording import listed
from harness.model.results import Agreement, Cell, Distance, Results
from harness.model.units import figure
from harness.views.table import Entry, Row, Table, make_table, number
from harness.views.tables import entries
from harness.views.tables.entries import CellRow

_MAX_CASES_NAMED = 8


def errors(results: Results) -> Table:
    """Tabulate each checked cell's error from the reference, and the checks that it was given."""
    rows = [(cell, _errors_row(cell, cell.agreement)) for cell in results.cells if cell.agreement]
    columns = ["status", "largest error", "in ε", "bound used", "bits", "passed", "failed"]
    note = (
        "The error in ε is in units of the dtype's ε·(|A|·|B|). Bits are the significand bits "
        "that the precision probe saw used."
    )
    return entries.cell_table(
        "Against the reference", namer(reportable_cells(results)), columns, rows, note
    )


def _errors_row(cell: Cell, agreement: Agreement) -> Row:
    """Return one cell's entries.

    `bound_used` is the largest share of its allowed error that any element used. `bits` is the
    precision that the framework really computed in, as read from a specially made input.
    """
    passed_checks = [check for check, passed in agreement.checks.items() if passed]
    failed_checks = [check for check, passed in agreement.checks.items() if not passed]
    return [
        entries.status(cell.status),
        number(agreement.error, _two_digits),
        number(agreement.error_eps, figure),
        number(agreement.bound_used, lambda share: f"{figure(100 * share)}%"),
        number(agreement.bits, str),
        ", ".join(passed_checks),
        Entry(", ".join(failed_checks), tone="bad"),
    ]


def methods(results: Results) -> Table:
    """Tabulate each method by which outputs were checked, with the cases that it was used for."""
    cases_by_method: dict[str, list[str]] = {}
    for cell in results.cells:
        if cell.agreement:
            cases_by_method.setdefault(cell.agreement.method, []).append(cell.case)
    rows = [[listed(cases, _MAX_CASES_NAMED), method] for method, cases in cases_by_method.items()]
    return make_table("How the outputs were checked", ["cases", "method"], rows)


def distances(results: Results) -> Table:
    """Tabulate the largest difference between each two outputs of one case and dtype.

    Each row is one cell, and each column holds its distance to another cell of its case and dtype.
    """
    cell_by_id = {cell.id: cell for cell in results.cells}
    column_name = namer(reportable_cells(results), dtype=False)
    # The entries are keyed first by the id of the row's cell, and then by the name of the column.
    matrix: dict[str, dict[str, Entry]] = {}
    for distance in results.distances:
        first_id, second_id = distance.cells
        if first_id in cell_by_id and second_id in cell_by_id:
            entry = _distance_entry(distance)
            matrix.setdefault(first_id, {})[column_name(cell_by_id[second_id])] = entry
            matrix.setdefault(second_id, {})[column_name(cell_by_id[first_id])] = entry

    compared_cells = [cell for cell in results.cells if cell.id in matrix]
    columns = list(dict.fromkeys(column_name(cell) for cell in compared_cells))
    rows: list[CellRow] = []
    for cell in compared_cells:
        rows.append((cell, [matrix[cell.id].get(column) for column in columns]))
    note = "The largest absolute difference between two outputs of one case and dtype."
    return entries.cell_table(
        "Against each other", namer(reportable_cells(results)), columns, rows, note
    )


def _distance_entry(distance: Distance) -> Entry:
    if distance.largest is None:
        return Entry("not finite", tone="bad")
    return number(distance.largest, _two_digits)


def _two_digits(value: float) -> str:
    """Write a number to two significant digits."""
    return f"{value:.2g}"
