"""Where a GPU, or a sparse product, starts to pay."""

from harness.analysis import variants
from harness.analysis.crossover import COUNTINGS, Counting, Duel, crossovers
from harness.analysis.grouping import present
from harness.analysis.naming import namer, series_name, shape_name
from harness.analysis.wording import percent, times
from harness.results import Cell, Results
from harness.units import duration
from harness.views.table import Entry, Row, Table, number, table
from harness.views.tables import entries


def crossover(results: Results) -> Table:
    name = namer(present(results))
    rows: list[Row] = [
        [
            series_name(each.duels[0].gpu),
            entries.who(each.duels[0].gpu, name),
            *(Entry(each.where(counting)) for counting in COUNTINGS),
        ]
        for each in crossovers(results)
    ]
    note = "Each GPU against the same framework on the CPU. Only a sure verdict ends a bracket."
    return table(
        "Where the GPU pays", ["workload", "contender", *COUNTINGS], rows, note, grouped=True
    )


def duels(results: Results) -> Table:
    name = namer(present(results))
    rows: list[Row] = [
        [
            duel.gpu.case,
            entries.who(duel.gpu, name),
            *(_gain(duel, counting) for counting in COUNTINGS),
            entries.repaid(duel.calls_to_repay_upload(), duel.verdict("data already there")),
        ]
        for each in crossovers(results)
        for duel in each.duels
    ]
    columns = ["case", "contender", *COUNTINGS, "upload repaid after"]
    return table("The GPU against the CPU at each size", columns, rows, grouped=True)


def _gain(duel: Duel, counting: Counting) -> Entry:
    gain = duel.speed_up(counting)
    if gain is None:
        return Entry()
    verdict = entries.verdict(duel.verdict(counting))
    text = {"faster": f"{times(gain)} faster", "slower": f"{times(1 / gain)} slower"}
    return Entry(text.get(verdict.text, f"{verdict.text} ({times(gain)})"), gain, verdict.tone)


def sparsity(results: Results) -> Table:
    name = namer(present(results))
    rows: list[Row] = [
        [
            _sparse_series(pair.cell),
            entries.who(pair.cell, name),
            number(variants.density(pair.cell), percent),
            number(pair.cell.median_s, duration),
            number(pair.plain.median_s, duration),
            entries.ratio(gap := pair.gap),
            entries.verdict(gap.verdict),
        ]
        for pairs in variants.sparse_series(results)
        for pair in pairs
    ]
    columns = ["shape", "contender", "density", "sparse", "dense", "sparse over dense", "verdict"]
    return table("Sparse against dense", columns, rows, grouped=True)


def _sparse_series(cell: Cell) -> str:
    return f"{cell.workload}:{shape_name(cell)}"
