"""The pitfalls ladder. Its slow rungs are projections, and each figure says so."""

from harness.analysis.ladder import ladders, projection
from harness.analysis.naming import namer
from harness.analysis.wording import times
from harness.model.results import Pitfall, Results, seconds
from harness.model.units import duration
from harness.views.table import Entry, Row, Table, number, table
from harness.views.tables import entries


def projected(pitfall: Pitfall, time_s: float) -> str:
    return f"{'at least ' * pitfall.at_least}{duration(time_s)} projected"


def ladder(results: Results) -> Table:
    rows: list[Row] = []
    for each in ladders(results):
        heading, best_s = f"{each.case} in {each.dtype}", each.best_s
        for pitfall in each.pitfalls:
            time_s = projection(pitfall)
            time = (
                Entry(projected(pitfall, time_s), time_s)
                if time_s
                else entries.status(pitfall.status)
            )
            ratio = number(time_s / best_s if time_s and best_s else None, times)
            rows.append([heading, pitfall.name, entries.whose(pitfall), time, ratio])
        name = namer(each.vectorised)
        for cell in each.vectorised:
            ratio = number(seconds(cell) / best_s if best_s else None, times)
            time = number(cell.median_s, duration)
            rows.append([heading, "vectorised", entries.who(cell, name), time, ratio])
    note = "Projected times are not measurements: each comes from a sample of the pairs."
    if any(pitfall.at_least for pitfall in results.ways):
        note += (
            " “At least”: each pair cost more than the last, and the projection leaves that out."
        )
    columns = ["case", "way", "contender", "time", "over the fastest"]
    return table("The pitfalls ladder", columns, rows, note, grouped=True)


def samples(results: Results) -> Table:
    rows: list[Row] = []
    for pitfall in results.ways:
        named: Row = [f"{pitfall.case} in {pitfall.dtype}", pitfall.name, entries.whose(pitfall)]
        pairs = Entry(f"{pitfall.pairs_measured:,} of {pitfall.pairs:,}", pitfall.pairs_measured)
        rows.append(
            [*named, pairs, number(pitfall.measured_s, duration), pitfall.reason or pitfall.note]
        )
    columns = ["case", "way", "contender", "pairs measured", "they took", "note"]
    return table("What the projections rest on", columns, rows, grouped=True)
