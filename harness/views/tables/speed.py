"""The tables of who is fastest, of every cell's time, and of the cells that have no time.

A *case* is one computation at one size, and a *cell* is one case run one way by one *contender* (a
framework or a function). The *baseline* is the cell against which a case's ratios are taken.

A `Standing` is the result of one case in one dtype: the fastest cell, and how sure its lead is. Its
`outcome` is "winner" if every other cell is surely slower, "close" if another may be as fast,
"unsure" if the timing cannot tell, and "alone" if no other was timed.
"""

from collections import Counter
from collections.abc import Iterator

from harness.analysis.grouping import grouped, reportable_cells, timed
from harness.analysis.naming import Namer, case_namer, distance, namer
from harness.analysis.search import recall
from harness.analysis.standings import Standing, standings, undisturbed
from harness.analysis.wording import closeness
from harness.model.accept import distance_text
from harness.model.results import FAILURES, Agreement, Cell, Results, Status, seconds
from harness.model.units import counted, duration, figure
from harness.stats.verdicts import fastest_first, too_busy
from harness.views.table import Entry, Row, Table, make_table, number
from harness.views.tables import entries

_BestRates = dict[tuple[str, str], Cell]
"""The cell with the run's highest GFLOP/s, by device and dtype."""

_VERDICT_BY_OUTCOME = {
    "winner": "surely fastest",
    "alone": "the only one timed",
    "unsure": "unsure",
}
_MARK_BY_OUTCOME = {"winner": " *", "close": " ~"}
_NO_MARK = "  "  # as wide as a mark, so that the times in a column line up

_TIMINGS_COLUMNS = [
    "case",
    "#",
    "contender",
    "time",
    "queued",
    "GFLOP/s",
    "of best",
    "time ratio",
    "verdict",
    "agrees",
]


def choices(results: Results) -> Table:
    """Tabulate the fastest cell of each case and dtype, with the next fastest beside it."""
    cell_name = namer(reportable_cells(results), dtype=False)
    several_dtypes = len({cell.dtype for cell in results.cells}) > 1
    rows = []
    for standing in standings(results):
        fastest = standing.fastest
        # Here, agreement is worth a column only if it was judged by the user's own rule.
        agrees = None
        if fastest.agreement and fastest.agreement.accept:
            agrees = _agreement_entry(fastest.agreement, approximate=False)
        row: Row = [
            fastest.case,
            fastest.dtype if several_dtypes else None,
            entries.cell_label(fastest, cell_name),
            standing_verdict(standing),
            number(fastest.median_s, duration),
            agrees,
            entries.cell_label(standing.next_cell, cell_name) if standing.next_cell else None,
            entries.ratio(standing.gap) if standing.gap else None,
            # With `spread`, several machines shared the cases out, so say which ran this one.
            fastest.machine if results.settings.spread else None,
        ]
        rows.append(row)
    columns = ["case", "dtype", "use", "verdict", "time", "agrees", "next", "next takes", "machine"]
    return make_table("What to use", columns, rows)


def standing_verdict(standing: Standing) -> Entry:
    """Return, in words, how sure it is that the standing's fastest cell really is the fastest."""
    if standing.outcome == "close":
        return entries.verdict(closeness(standing.within))
    return entries.verdict(_VERDICT_BY_OUTCOME[standing.outcome])


def at_a_glance(results: Results, stacked: bool = False) -> Table:
    """Tabulate the best times briefly, with a row for each case and a column for each contender.

    If the run has several dtypes, there is a column for each dtype instead. Each entry shows the
    fastest of the cells that fall in it. `stacked` makes the table narrower, by putting that
    cell's name under its time instead of in front of it.
    """
    cells = _finished_cells(results)
    cell_name = namer(cells, dtype=False)
    columns_are_dtypes = len({cell.dtype for cell in cells}) > 1
    standing_by_case_and_dtype = {}
    for standing in standings(results):
        standing_by_case_and_dtype[standing.fastest.case, standing.fastest.dtype] = standing

    def column_name(cell: Cell) -> str:
        return cell.dtype if columns_are_dtypes else cell.contender

    def best_entry(candidates: list[Cell]) -> Entry | None:
        """Return the entry for the cells of one row and column, or None if there are none."""
        if not candidates:
            return None
        if not timed(candidates):
            return entries.status(_worst_status(candidates))
        best = fastest_first(candidates)[0]
        name = cell_name(best)
        if not columns_are_dtypes:
            name = name.removeprefix(best.contender)  # the column's heading already has it
        mark = _fastest_mark(best, standing_by_case_and_dtype.get((best.case, best.dtype)))
        return _glance_entry(best, name.strip(), mark, stacked)

    columns = list(dict.fromkeys(column_name(cell) for cell in timed(cells)))
    rows: list[Row] = []
    if columns:
        for case, case_cells in grouped(cells, case_namer(cells)).items():
            cells_by_column = grouped(case_cells, column_name)
            best_entries = [best_entry(cells_by_column.get(column, [])) for column in columns]
            rows.append([case, *best_entries])
    note = (
        "The time of one call. * surely the fastest; ~ the least time, but another may be as fast, "
        "perhaps a variant that is not shown. With no mark, the run could not rank them."
    )
    return make_table("Times", ["case", *columns], rows, note)


def _finished_cells(results: Results) -> list[Cell]:
    """Return the cells to show, without the cases that an interrupted run did not reach."""
    pending_cases = set(results.pending)
    return [cell for cell in reportable_cells(results) if cell.case not in pending_cases]


def _worst_status(cells: list[Cell]) -> Status:
    """Return the status of the first cell that failed, or of the first cell if none did."""
    for cell in cells:
        if cell.status in FAILURES:
            return cell.status
    return cells[0].status


def _fastest_mark(cell: Cell, standing: Standing | None) -> str:
    """Return the mark for the fastest cell of a case that could be ranked, and otherwise ""."""
    if standing is None or standing.fastest is not cell:
        return ""
    return _MARK_BY_OUTCOME.get(standing.outcome, "")


def _glance_entry(cell: Cell, name: str, mark: str, stacked: bool) -> Entry:
    """Return the cell's time and mark, with its name and any caveat about its answer."""
    label = name
    if cell.approximate:
        label += f" ({recall(cell) or 0:.1%} recall)"
    if how_far_off := distance(cell):  # empty unless the user's own rule judged the output
        label += f" ({how_far_off})"
    label = label.lstrip()  # the name may be empty

    time = duration(seconds(cell)) + (mark or _NO_MARK)
    if not label:
        text = time
    elif stacked:
        text = f"{time}\n{label}"
    else:
        text = f"{label} {time}"
    return Entry(text, cell.median_s, "good" if mark else "plain")


def timings(results: Results, share_of_best: bool = True) -> Table:
    """Tabulate every cell's time, rank, ratio to the baseline and agreement, case by case.

    `share_of_best` adds a column with each cell's GFLOP/s as a share of the run's highest. The
    table is empty if no cell at all was timed.
    """
    cells = _finished_cells(results)
    cell_name = namer(cells)
    best_rates = _best_rates(results) if share_of_best else {}
    rows: list[Row] = []
    if timed(cells):
        for case_cells in grouped(cells, lambda cell: cell.case).values():
            # A rate that other programs held down would give a misleading share.
            case_best_rates = {} if too_busy(case_cells) else best_rates
            rows += _timed_rows(case_cells, cell_name, case_best_rates)
            rows += [_untimed_row(cell, cell_name) for cell in case_cells if cell.status != "ok"]
    note = _timings_note(cells, cell_name, best_rates)
    return make_table("Times", _TIMINGS_COLUMNS, rows, note, grouped=True)


def _timings_note(cells: list[Cell], cell_name: Namer, best_rates: _BestRates) -> str:
    """Explain the columns of `timings`, leaving out those that this run does not have."""
    note = (
        "Time is one call, with the data on the device. The ratio is to the baseline's time, "
        "with its 99% interval; = marks a shared rank."
    )
    if any(cell.gflops for cell in cells):
        note += " GFLOP/s counts the textbook's operations, whatever a library saves."
    if best_rates:
        note += " Of best is its share of the best undisturbed rate on that device in that dtype"
        if len(best_rates) == 1:
            (best,) = best_rates.values()
            note += f": {figure(best.gflops or 0)}, by {cell_name(best)} at {best.case}"
        note += "."
    if any(cell.queued_call_s for cell in cells):
        note += " Queued is a call's time when many are queued and waited for once, as in a model."
    return note


def _best_rates(results: Results) -> _BestRates:
    """Find the cell with the highest GFLOP/s on each device and in each dtype.

    An approximate search does not count, because it skips most of the operations that are counted.
    """
    cells = timed(undisturbed(results).cells)
    rated_cells = [cell for cell in cells if cell.gflops and not cell.approximate]
    groups = grouped(rated_cells, lambda cell: (cell.device, cell.dtype))
    return {key: max(group, key=lambda cell: cell.gflops or 0) for key, group in groups.items()}


def _timed_rows(case_cells: list[Cell], cell_name: Namer, best_rates: _BestRates) -> Iterator[Row]:
    """Yield the rows of `timings` for the timed cells of one case, fastest first."""
    cells_per_rank = Counter(cell.rank for cell in case_cells)
    for cell in fastest_first(case_cells):
        if cell.versus:  # its comparison with the baseline
            ratio = entries.ratio(cell.versus)
            verdict = entries.verdict(cell.versus.verdict)
        else:
            ratio = Entry("1", value=1, tone="quiet")
            verdict = Entry("baseline", tone="quiet")
        yield [
            cell.case,
            _rank_entry(cell.rank, shared=cells_per_rank[cell.rank] > 1),
            entries.cell_label(cell, cell_name),
            number(cell.median_s, duration),
            number(cell.queued_call_s, duration),
            number(cell.gflops, figure),
            _share_of_best_entry(cell, best_rates.get((cell.device, cell.dtype))),
            ratio,
            verdict,
            _agreement_entry(cell.agreement, cell.approximate) if cell.agreement else None,
        ]


def _untimed_row(cell: Cell, cell_name: Namer) -> Row:
    """Return the row of `timings` for a cell that has no time, with its status as the verdict."""
    entry_by_column: dict[str, Entry] = {
        "case": Entry(cell.case),
        "contender": entries.cell_label(cell, cell_name),
        "verdict": entries.status(cell.status),
    }
    if cell.status == "mismatch":
        how_far_off = distance(cell)
        entry_by_column["agrees"] = Entry(f"no: {how_far_off}" if how_far_off else "no", tone="bad")
    return [entry_by_column.get(column) for column in _TIMINGS_COLUMNS]


def _rank_entry(rank: int | None, shared: bool) -> Entry:
    """Return a rank, with "=" in front if it is shared. None is for a cell that was not ranked."""
    if not rank:
        return Entry()
    text = f"={rank}" if shared else str(rank)
    return Entry(text, rank, "good" if rank == 1 else "plain")


def _share_of_best_entry(cell: Cell, best: Cell | None) -> Entry:
    """Return the cell's GFLOP/s as a share of `best`'s, or an empty entry if it has no meaning."""
    if best is None or not best.gflops or not cell.gflops or cell.approximate:
        return Entry()
    share = cell.gflops / best.gflops
    return Entry(f"{share:.0%}" if share >= 0.01 else "<1%", share)


def _agreement_entry(agreement: Agreement, approximate: bool) -> Entry:
    """Say in what sense the output of a timed cell, which failed no check, is right."""
    if approximate:
        return Entry(f"recall {agreement.recall or 0:.1%}")
    if agreement.accept:  # the user gave a rule of their own for what is close enough
        text = "your rule" if agreement.checks else "not checked"
        if how_far_off := distance_text(agreement.measured):
            text += f": {how_far_off}"
        return Entry(text, tone="warn" if agreement.unchecked else "plain")
    if agreement.unchecked:
        return Entry("in part" if agreement.checks else "not checked", tone="warn")
    # `split_sums` means that it passed only the wider checks, which allow for a library that adds
    # up the chunks of a sum in half precision.
    return Entry("with split sums" if agreement.split_sums else "yes")


def not_timed(results: Results) -> Table:
    """Tabulate the cells that have no time. Cells with the same name and reason share a row."""
    cells = reportable_cells(results)
    cell_name = namer(cells)
    untimed_cells = [cell for cell in cells if cell.status != "ok"]
    by_reason = grouped(untimed_cells, lambda cell: (cell.status, cell.reason))
    rows: list[Row] = []
    for (status, reason), same_reason in by_reason.items():
        for same_name in grouped(same_reason, cell_name).values():
            label = entries.cell_label(same_name[0], cell_name)
            cases = ", ".join(_case_with_projection(cell) for cell in same_name)
            rows.append([label, entries.status(status), cases, reason])

    note = ""
    absent_count = len(results.cells) - len(cells)
    if absent_count:
        note = f"{counted(absent_count, 'more cell')} had no framework or GPU to run on."
    return make_table("Cells without a time", ["contender", "status", "cases", "why"], rows, note)


def _case_with_projection(cell: Cell) -> str:
    """Return the cell's case, with its projected time if it was skipped as too slow."""
    if cell.projected_s:
        return f"{cell.case} (projected: {duration(cell.projected_s)})"
    return cell.case
