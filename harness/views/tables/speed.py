"""Who is fastest, and every cell's time."""

from collections import Counter
from collections.abc import Iterator

from harness.analysis.grouping import grouped, present, timed
from harness.analysis.naming import Namer, namer
from harness.analysis.standings import Standing, standings
from harness.analysis.wording import bound
from harness.model.results import Agreement, Cell, Results
from harness.model.units import counted, duration, figure
from harness.stats.verdicts import fastest_first
from harness.views.table import Entry, Row, Table, number, table
from harness.views.tables import entries


def choices(results: Results) -> Table:
    name = namer(present(results), dtype=False)
    several_dtypes = len({cell.dtype for cell in results.cells}) > 1
    rows: list[Row] = [
        [
            each.fastest.case,
            each.fastest.dtype if several_dtypes else None,
            entries.who(each.fastest, name),
            how_sure(each),
            number(each.fastest.median_s, duration),
            entries.who(each.next_cell, name) if each.next_cell else None,
            entries.ratio(each.gap) if each.gap else None,
            each.fastest.machine if results.settings.spread else None,
        ]
        for each in standings(results)
    ]
    columns = ["case", "dtype", "use", "verdict", "time", "next", "next takes", "machine"]
    return table("What to use", columns, rows)


def how_sure(each: Standing) -> Entry:
    words = {"winner": "surely fastest", "alone": "the only one timed", "unsure": "unsure"}
    return entries.verdict(
        words.get(each.outcome, f"surely within {bound(each.within)} of the fastest")
    )


def timings(results: Results) -> Table:
    cells = [cell for cell in present(results) if cell.case not in results.pending]
    name = namer(cells)
    cases = grouped(cells, lambda cell: cell.case).values() if timed(cells) else []
    note = (
        "Time is one call, with the data on the device. The ratio is to the baseline's time, "
        "with its 99% interval; = marks a shared rank."
    )
    if any(cell.gflops for cell in cells):
        note += " GFLOP/s counts the textbook's operations, whatever a library saves."
    if any(cell.queued_call_s for cell in cells):
        note += " Queued is a call's time when many are queued and waited for once, as in a model."
    columns = [
        "case",
        "#",
        "contender",
        "time",
        "queued",
        "GFLOP/s",
        "time ratio",
        "verdict",
        "agrees",
    ]
    rows = (row for case in cases for row in _case_rows(case, name))
    return table("Times", columns, rows, note, grouped=True)


def _agrees(found: Agreement, approximate: bool) -> Entry:
    if approximate:
        return Entry(f"recall {found.recall or 0:.1%}")
    if found.unchecked:
        return Entry("in part" if found.checks else "not checked", tone="warn")
    return Entry("with split sums" if found.split_sums else "yes")


def _case_rows(cells: list[Cell], name: Namer) -> Iterator[Row]:
    holders = Counter(cell.rank for cell in cells)
    ranked = fastest_first(cells)
    for cell in ranked:
        gap = cell.versus
        rank = f"{'=' * (holders[cell.rank] > 1)}{cell.rank}" if cell.rank else ""
        yield [
            cell.case,
            Entry(rank, cell.rank, "good" if cell.rank == 1 else "plain"),
            entries.who(cell, name),
            number(cell.median_s, duration),
            number(cell.queued_call_s, duration),
            number(cell.gflops, figure),
            entries.ratio(gap) if gap else Entry("1", 1, "quiet"),
            entries.verdict(gap.verdict) if gap else Entry("baseline", tone="quiet"),
            _agrees(cell.agreement, cell.approximate) if cell.agreement else None,
        ]
    for cell in cells:
        if cell.status != "ok":
            agrees = Entry("no", tone="bad") if cell.status == "mismatch" else None
            why = entries.status(cell.status)
            yield [cell.case, None, entries.who(cell, name), *[None] * 4, why, agrees]


def not_timed(results: Results) -> Table:
    cells = present(results)
    name = namer(cells)
    untimed = (cell for cell in cells if cell.status != "ok")
    rows: list[Row] = []
    for (status, reason), alike in grouped(untimed, lambda c: (c.status, c.reason)).items():
        for label, own in grouped(alike, name).items():
            cases = ", ".join(
                f"{c.case} (projected: {duration(c.projected_s)})" if c.projected_s else c.case
                for c in own
            )
            who = Entry(label, contender=own[0].contender)
            rows.append([who, entries.status(status), Entry(cases), Entry(reason or "")])
    absent = len(results.cells) - len(cells)
    note = f"{counted(absent, 'more cell')} had no framework or GPU to run on." if absent else ""
    return table("Cells without a time", ["contender", "status", "cases", "why"], rows, note)
