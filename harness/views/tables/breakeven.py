"""Where a GPU, or a sparse product, starts to pay."""

from harness.analysis import variants
from harness.analysis.crossover import COUNTINGS, Counting, DevicePair, crossovers
from harness.analysis.grouping import present
from harness.analysis.naming import namer, series_name, shape_name
from harness.analysis.wording import percent, times
from harness.model.results import Results
from harness.model.units import duration
from harness.views.table import Entry, Row, Table, number, table
from harness.views.tables import entries


def crossover(results: Results) -> Table:
    name, rows = namer(present(results)), list[Row]()
    for each in crossovers(results):
        gpu = each.pairs[0].gpu
        rows.append([series_name(gpu), entries.who(gpu, name), *map(each.where, COUNTINGS)])
    note = "Each GPU against the same framework on the CPU. Only a sure verdict ends a bracket."
    return table(
        "Where the GPU pays", ["workload", "contender", *COUNTINGS], rows, note, grouped=True
    )


def each_size(results: Results) -> Table:
    rows = []
    for pair in (pair for each in crossovers(results) for pair in each.pairs):
        repaid = entries.repaid(pair.calls_to_repay_upload(), pair.verdict("data already there"))
        rows.append((pair.gpu, [*(_gain(pair, counting) for counting in COUNTINGS), repaid]))
    name, columns = namer(present(results)), [*COUNTINGS, "upload repaid after"]
    return entries.cell_table("The GPU against the CPU at each size", name, columns, rows)


def _gain(pair: DevicePair, counting: Counting) -> Entry:
    gain = pair.speed_up(counting)
    if gain is None:
        return Entry()
    verdict = entries.verdict(pair.verdict(counting))
    text = {"faster": f"{times(gain)} faster", "slower": f"{times(1 / gain)} slower"}
    return Entry(text.get(verdict.text, f"{verdict.text} ({times(gain)})"), gain, verdict.tone)


def sparsity(results: Results) -> Table:
    name, rows = namer(present(results)), list[Row]()
    for pair in (pair for pairs in variants.sparse_series(results) for pair in pairs):
        cell, gap = pair.cell, pair.gap
        named: Row = [f"{cell.workload}:{shape_name(cell)}", entries.who(cell, name)]
        named.append(number(variants.density(cell), percent))
        both = [number(each.median_s, duration) for each in (cell, pair.plain)]
        rows.append([*named, *both, entries.ratio(gap), entries.verdict(gap.verdict)])
    columns = ["shape", "contender", "density", "sparse", "dense", "sparse over dense", "verdict"]
    return table("Sparse against dense", columns, rows, grouped=True)
