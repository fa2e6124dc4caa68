"""Where a GPU, or a sparse product, starts to pay."""

from dataclasses import replace

from harness.analysis import variants
from harness.analysis.crossover import COUNTINGS, Counting, DevicePair, curves
from harness.analysis.grouping import grouped, present
from harness.analysis.naming import namer, series_name, shape_name
from harness.analysis.wording import percent, times
from harness.model.results import Results
from harness.model.units import duration
from harness.views.table import Entry, Row, Table, number, table
from harness.views.tables import entries


def crossover(results: Results) -> Table:
    name, rows, found = namer(present(results)), list[Row](), curves(results)
    for each in found:
        gpu = each.pairs[0].gpu
        who = each.name(name) if each.of_the_best else entries.who(gpu, name)
        rows.append([series_name(gpu), who, *map(each.where, COUNTINGS)])
    note = "Only a sure verdict ends a bracket."
    if not all(each.of_the_best for each in found):
        note = f"A GPU is against the same framework on the CPU, unless another is named. {note}"
    return table(
        "Where the GPU pays", ["workload", "contender", *COUNTINGS], rows, note, grouped=True
    )


def each_size(results: Results) -> Table:
    name, rows = namer(present(results)), []
    pairs = {(p.gpu.id, p.cpu.id): p for each in curves(results) for p in each.pairs}.values()
    for pair in (pair for own in grouped(pairs, lambda p: p.gpu.case).values() for pair in own):
        gains = (_gain(pair, counting) for counting in COUNTINGS)
        repaid = entries.repaid(pair.calls_to_repay_upload(), pair.verdict("data already there"))
        if pair.projected and repaid.value:
            repaid = replace(repaid, text=f"{repaid.text}, projected")
        rows.append((pair.gpu, [entries.who(pair.cpu, name), *gains, repaid]))
    columns = ["against", *COUNTINGS, "upload repaid after"]
    note = "Projected: one of the two was too slow to run, so its time comes from a smaller size."
    note *= any(pair.projected for pair in pairs)
    return entries.cell_table("The GPU against the CPU at each size", name, columns, rows, note)


def _gain(pair: DevicePair, counting: Counting) -> Entry:
    gain = pair.speed_up(counting)
    if gain is None:
        return Entry()
    verdict = entries.verdict(pair.verdict(counting))
    texts = {"faster": f"{times(gain)} faster", "slower": f"{times(1 / gain)} slower"}
    text = texts.get(verdict.text, f"{verdict.text} ({times(gain)})")
    return Entry(text + ", projected" * pair.projected, gain, verdict.tone)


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
