"""The tables of who is fastest, of every cell's time, and of the cells that have no time.

A *case* is one computation at one size, and a *cell* is one case run one way by one *contender* (a
framework or a function). The *baseline* is the cell against which the ratios of a case
and dtype are taken, and a *contest* holds that case and dtype's timed cells.
"""

from collections import Counter
from collections.abc import Iterator

from harness.analysis.claims import advise
from harness.analysis.contests import Contest, contests
from harness.analysis.grouping import finished_cells, grouped, reportable_cells, timed
from harness.analysis.naming import Namer, Names, namer
from harness.analysis.sentences import advice_clause
from harness.analysis.standings import undisturbed
from harness.model.results import Cell, Results
from harness.model.units import counted, duration, figure
from harness.stats.estimates import MIN_ROUNDS
from harness.stats.verdicts import fastest_first, too_busy
from harness.views.table import Entry, Row, Table, make_table, number
from harness.views.tables import entries

_BestRates = dict[tuple[str, str], Cell]
"""The cell with the run's highest GFLOP/s, by device and dtype."""

_TIMINGS_COLUMNS = [
    "case",
    "#",
    "contender",
    "time",
    "queued",
    "GFLOP/s",
    "of best",
    "against the baseline",
    "99% interval",
    "agrees",
]


def choices(results: Results) -> Table:
    """Tabulate the advice for each case and dtype. A lone case's is the headline, so has no row."""
    names, all_contests = Names.of(results), contests(results)
    rows = []
    for contest in all_contests:
        claim = advise(contest)
        # With `spread`, several machines shared the cases out, so say which ran this one.
        machine = claim.cell.machine if results.settings.spread else None
        row: Row = [entries.case_heading(claim.cell, names), advice_clause(claim, names), machine]
        rows.append(row)
    return make_table("Case by case", ["case", "advice", "machine"], rows if len(rows) > 1 else [])


def timings(results: Results, share_of_best: bool = True) -> Table:
    """Tabulate every cell's time, rank, ratio to the baseline and agreement, case by case.

    `share_of_best` adds a column with each cell's GFLOP/s as a share of the run's highest. The
    table is empty if no cell at all was timed.
    """
    cells = finished_cells(results)
    cell_name = namer(cells)
    best_rates = _best_rates(results) if share_of_best else {}
    contest_of = {id(cell): each for each in contests(results) for cell in each.cells}
    rows: list[Row] = []
    if timed(cells):
        for case_cells in grouped(cells, lambda cell: cell.case).values():
            # A rate that other programs held down would give a misleading share.
            case_best_rates = {} if too_busy(case_cells) else best_rates
            rows += _timed_rows(case_cells, contest_of, cell_name, case_best_rates)
            rows += [_untimed_row(cell, cell_name) for cell in case_cells if cell.status != "ok"]
    note = _timings_note(cells, cell_name, best_rates)
    return make_table("Times", _TIMINGS_COLUMNS, rows, note, grouped=True)


def _timings_note(cells: list[Cell], cell_name: Namer, best_rates: _BestRates) -> str:
    """Explain the columns of `timings`, leaving out those that this run does not have."""
    note = (
        "Time is one call, with the data on the device. Each dtype has its own baseline, and = "
        "marks a shared rank."
    )
    if any(cell.gflops for cell in cells):
        note += " GFLOP/s counts the textbook's operations, whatever a library saves."
    if best_rates:
        note += " “Of best” is its share of the best undisturbed rate on that device in that dtype"
        if len(best_rates) == 1:
            (best,) = best_rates.values()
            note += f": {figure(best.gflops or 0)}, by {cell_name(best)} at {best.case}"
        note += "."
    if any(cell.device != "cpu" for cell in timed(cells)):
        note += " A GPU's times are with its cache warm."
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


def _timed_rows(
    case_cells: list[Cell], contest_of: dict[int, Contest], cell_name: Namer, best_rates: _BestRates
) -> Iterator[Row]:
    """Yield the rows of `timings` for the timed cells of one case, fastest first.

    `contest_of` has each cell's contest, by the cell's id().
    """
    cells_per_rank = Counter(cell.rank for cell in case_cells)
    for cell in fastest_first(case_cells):
        contest = contest_of[id(cell)]
        yield [
            cell.case,
            _rank_entry(cell.rank, shared=cells_per_rank[cell.rank] > 1),
            entries.cell_label(cell, cell_name),
            number(cell.median_s, duration),
            number(cell.queued_call_s, duration),
            number(cell.gflops, figure),
            _share_of_best_entry(cell, best_rates.get((cell.device, cell.dtype))),
            entries.against_baseline(cell, contest),
            _interval_entry(cell, contest),
            entries.agrees(cell),
        ]


def _interval_entry(cell: Cell, contest: Contest) -> Entry:
    """Return the interval of a cell's gap to the baseline, or else why it has none."""
    gap = contest.gap(cell)
    if gap is None:
        return Entry()
    if gap.rounds < MIN_ROUNDS:
        return Entry(counted(gap.rounds, "round") if gap.rounds else "not paired", tone="warn")
    return entries.bounds(gap.low, gap.high)


def _untimed_row(cell: Cell, cell_name: Namer) -> Row:
    """Return the row of `timings` for a cell that has no time, with its status."""
    entry_by_column: dict[str, Entry] = {
        "case": Entry(cell.case),
        "contender": entries.cell_label(cell, cell_name),
        "against the baseline": entries.status(cell.status),
        "agrees": entries.agrees(cell),
    }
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
