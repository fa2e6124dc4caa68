"""The tables of the pitfalls ladder.

A *pitfall* is a slow way to compute the cosine of all pairs of rows, such as one call for each
pair. Its time is projected from a sample of the pairs, and every such figure says so. The *ladder*
lists the pitfalls (`Results.ways`) and then the vectorised *cells*, which are the ordinary, fully
timed ways to compute the same. Each group runs from the slowest to the fastest. A *case* is the
computation at one size.
"""

from collections.abc import Iterator

from harness.analysis.ladder import Ladder, ladders, projection
from harness.analysis.naming import Names, namer
from harness.analysis.wording import times
from harness.model.results import Pitfall, Results
from harness.model.units import duration
from harness.views.table import Entry, Row, Table, make_table, number
from harness.views.tables import entries


def format_projection(pitfall: Pitfall, time_s: float) -> str:
    """Write a pitfall's projected time, with "at least" in front if it is only a lower bound."""
    text = f"{duration(time_s)} projected"
    return f"at least {text}" if pitfall.at_least else text


def ladder(results: Results) -> Table:
    """Tabulate the ladder of each case and dtype."""
    rows: list[Row] = []
    for case_ladder in ladders(results):
        rows += _ladder_rows(case_ladder, Names.of(results))
    note = "A projected time is an estimate, scaled up from timing a sample of the pairs."
    if any(pitfall.at_least for pitfall in results.ways):
        note += (
            " “At least”: each pair cost more than the last, and the projection leaves that out."
        )
    columns = ["case", "way", "contender", "time", "time ratio"]
    return make_table("From the slowest way to the fastest", columns, rows, note, grouped=True)


def _ladder_rows(case_ladder: Ladder, names: Names) -> Iterator[Row]:
    heading = f"{case_ladder.case} in {case_ladder.dtype}"
    for pitfall in case_ladder.pitfalls:
        time_s = projection(pitfall)
        if time_s:
            time = Entry(format_projection(pitfall, time_s), time_s)
        else:
            time = entries.status(pitfall.status)
        ratio = _ratio_entry(time_s, case_ladder.best_s)
        label = Entry(names.on_device(pitfall), colour_key=pitfall.contender)
        yield [heading, pitfall.name, label, time, ratio]

    cell_name = namer(case_ladder.vectorised)
    for cell in case_ladder.vectorised:
        time = number(cell.median_s, duration)
        ratio = _ratio_entry(cell.median_s, case_ladder.best_s)
        yield [heading, "vectorised", entries.cell_label(cell, cell_name), time, ratio]


def _ratio_entry(time_s: float | None, fastest_s: float | None) -> Entry:
    """Return a time over the fastest time, or an empty entry if either is missing."""
    if not time_s or not fastest_s:
        return Entry()
    return number(time_s / fastest_s, times)


def samples(results: Results) -> Table:
    """Tabulate how many pairs each pitfall was timed on, and how long those took."""
    rows = []
    for pitfall in results.ways:
        row: Row = [
            f"{pitfall.case} in {pitfall.dtype}",
            pitfall.name,
            entries.contender_label(pitfall),
            Entry(f"{pitfall.pairs_measured:,} of {pitfall.pairs:,}", pitfall.pairs_measured),
            number(pitfall.measured_s, duration),
            pitfall.reason or pitfall.note,
        ]
        rows.append(row)
    columns = ["case", "way", "contender", "pairs measured", "they took", "note"]
    return make_table("What the projections rest on", columns, rows, grouped=True)
