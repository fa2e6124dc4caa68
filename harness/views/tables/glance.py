"""The one table of a report's first screen: long for a small run, and otherwise wide.

A *cell* is one case run one way. A *contest* holds the timed cells of one case and dtype. Its
*baseline* stands for what the user has today, and each other *side* is shown by its fastest cell
(see `harness.analysis.contests`).
"""

from collections.abc import Iterator

from harness.analysis.claims import Advice, Busy, Choice, Unsure, advise
from harness.analysis.contests import Contest, baseline_name, contests, gap_text, side_namer
from harness.analysis.grouping import finished_cells, grouped, main_dtype, timed
from harness.analysis.naming import Names, namer
from harness.analysis.search import recall
from harness.analysis.wording import join_nonempty, percent
from harness.model.results import FAILURES, Cell, Results, seconds
from harness.model.units import duration
from harness.views.table import Entry, Row, Table, make_table, number
from harness.views.tables import entries

TITLE = "At a glance"
MOST_LONG_ROWS = 16  # with more cells than this, and several cases, each case gets one row


def at_a_glance(results: Results) -> Table:
    """Tabulate each contender's speed against the baseline, and mark the one to use."""
    cells = finished_cells(results)
    if len(cells) <= MOST_LONG_ROWS or len({cell.case for cell in cells}) == 1:
        return _row_for_each_cell(results)
    return _row_for_each_case(results)


def _row_for_each_cell(results: Results) -> Table:
    cells = finished_cells(results)
    all_contests = contests(results)
    names, cell_name = Names.of(results), namer(cells, dtype=False)
    contest_by_place = {(each.cells[0].case, each.cells[0].dtype): each for each in all_contests}
    dtype = main_dtype(timed(cells))
    main_first = sorted(cells, key=lambda cell: cell.dtype != dtype)

    rows: list[Row] = []
    for place, group in grouped(main_first, lambda cell: (cell.case, cell.dtype)).items():
        heading = entries.case_heading(group[0], names)
        if contest := contest_by_place.get(place):
            for cell, figures in _timed_rows(contest, names):
                rows.append([heading, entries.cell_label(cell, cell_name), *figures])
        for cell in group:
            if cell.status != "ok":
                label = entries.cell_label(cell, cell_name)
                rows.append([heading, label, None, _why_no_time(cell), entries.agrees(cell), None])
    against = f"against {baseline_name(results, all_contests)}" if all_contests else "status"
    columns = ["case", "contender", "time", against, "agrees", "advice"]
    note = _recall_note(results)
    return make_table(TITLE, columns, rows if all_contests else [], note, grouped=True)


def _timed_rows(contest: Contest, names: Names) -> Iterator[tuple[Cell, Row]]:
    """Yield each cell of a contest, with its time, its gap, its agreement and any advice."""
    claim = advise(contest)
    for cell in contest.cells:
        advice = None
        if isinstance(claim, Choice) and cell is claim.cell:
            verb = "stay" if claim.is_baseline else "use"
            advice = Entry(verb + names.caution(cell), tone="good")
        gap = entries.against_baseline(cell, contest) if len(contest.cells) > 1 else None
        yield cell, [number(cell.median_s, duration), gap, entries.agrees(cell), advice]


def _row_for_each_case(results: Results) -> Table:
    """Tabulate the main dtype, with a column for the baseline's time and one for each side."""
    names, side_name = Names.of(results), side_namer(results)
    all_contests = contests(results)
    dtype = main_dtype(timed(results.cells))
    shown = [contest for contest in all_contests if contest.cells[0].dtype == dtype]
    untimed = [c for c in finished_cells(results) if c.dtype == dtype and c.status != "ok"]
    baseline = baseline_name(results, all_contests)
    sides = [side for contest in shown for side in contest.sides]
    sides += [side_name(cell) for cell in untimed if cell.status in FAILURES]
    sides = list(dict.fromkeys([baseline, *sides]))
    untimed_by_place = grouped(untimed, lambda cell: (cell.case, side_name(cell)))

    rows = []
    for contest in shown:
        first = contest.cells[0]
        row: Row = [entries.case_heading(first, names), _advice_entry(advise(contest), names)]
        for side in sides:
            cell = contest.sides.get(side) or (contest.baseline if side == baseline else None)
            if cell:
                row.append(_side_entry(cell, side, contest, names))
            elif missing := untimed_by_place.get((first.case, side)):
                row.append(_why_no_time(max(missing, key=lambda cell: cell.status in FAILURES)))
            else:
                row.append(None)
        rows.append(row)
    note = f"{baseline}'s column is the time of one call."
    if len(sides) > 1:
        note += f" The others are compared with {baseline}."
    note = join_nonempty(" ", [note, _recall_note(results)])
    return make_table(TITLE, ["case", "use", *sides], rows, note, grouped=True)


def _advice_entry(claim: Advice, names: Names) -> Entry:
    if isinstance(claim, Choice):
        return Entry(names.advised(claim.cell), tone="plain" if claim.is_baseline else "good")
    if isinstance(claim, Busy):
        return Entry("too busy", tone="warn")
    if isinstance(claim, Unsure):
        return Entry("unsure", tone="warn")
    return Entry(names.cell(claim.cell))


def _side_entry(cell: Cell, side: str, contest: Contest, names: Names) -> Entry:
    """Return a side's gap to the baseline, or its time if it has none, and which cell that is."""
    gap = contest.gap(cell)
    text = gap_text(gap) if gap else duration(seconds(cell))
    name = names.cell(cell).strip("“”")
    details = ["" if name == side else name.removeprefix(names.contender(cell)).strip()]
    if cell.approximate:
        details.append(f"{recall(cell) or 0:.1%} recall")
    text = join_nonempty("\n", [text, join_nonempty(", ", details)])
    if gap is None:
        return Entry(text, cell.median_s, "warn" if contest.busy else "plain")
    return Entry(text, cell.median_s, entries.tone_of(gap))


def _why_no_time(cell: Cell) -> Entry:
    if cell.status == "mismatch":
        return Entry("wrong answer", tone="bad")
    return entries.status(cell.status)


def _recall_note(results: Results) -> str:
    if not results.settings.min_recall:
        return ""
    target = percent(results.settings.min_recall)
    return (
        f"Recall is the share of the true neighbours that a search finds. You asked for {target}."
    )
