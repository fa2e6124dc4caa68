"""The tables of where a GPU starts to beat the CPU, and a sparse product the dense one.

A *cell* is one computation at one size, run one way by one *contender* (a framework or a function).
A *curve* is a series of sizes, at each of which a GPU cell is paired with a CPU cell. A *counting*
is one of three ways to count their times: with the data already on the device, with the copies to
and from it, or as a whole script that makes one call. A pair is *projected* if one of its cells was
too slow to run, so that its time was estimated from a smaller size.
"""

from dataclasses import replace
from itertools import chain

from harness.analysis import variants
from harness.analysis.crossover import COUNTINGS, Counting, DevicePair, curves
from harness.analysis.grouping import grouped, reportable_cells
from harness.analysis.naming import namer, series_name, shape_name
from harness.analysis.wording import percent, times
from harness.model.results import Results
from harness.model.units import duration
from harness.views.table import Entry, Row, Table, make_table, number
from harness.views.tables import entries
from harness.views.tables.entries import CellRow


def crossover(results: Results) -> Table:
    """Tabulate, for each curve and counting, the size from which the GPU is faster."""
    cell_name = namer(reportable_cells(results))
    all_curves = curves(results)
    rows: list[Row] = []
    for curve in all_curves:
        gpu_cell = curve.pairs[0].gpu
        if curve.across_contenders:  # it mixes contenders, so no one colour marks it
            label = Entry(curve.name(cell_name))
        else:
            label = entries.cell_label(gpu_cell, cell_name)
        winning_sizes = [curve.where(counting) for counting in COUNTINGS]
        rows.append([series_name(gpu_cell), label, *winning_sizes])

    note = "Only a sure verdict ends a bracket."
    if not all(curve.across_contenders for curve in all_curves):
        note = f"A GPU is against the same framework on the CPU, unless another is named. {note}"
    columns = ["workload", "contender", *COUNTINGS]
    return make_table("Where the GPU pays", columns, rows, note, grouped=True)


def speed_up_by_size(results: Results) -> Table:
    """Tabulate the GPU's speed-up over the CPU at each size, in each counting."""
    cell_name = namer(reportable_cells(results))
    pairs = _distinct_pairs(results)
    rows: list[CellRow] = []
    for pair in pairs:
        cpu_label = entries.cell_label(pair.cpu, cell_name)
        speed_ups = [_speed_up_entry(pair, counting) for counting in COUNTINGS]
        rows.append((pair.gpu, [cpu_label, *speed_ups, _upload_repaid_entry(pair)]))

    note = ""
    if any(pair.projected for pair in pairs):
        note = (
            "Projected: one of the two was too slow to run, so its time comes from a smaller size."
        )
    title = "The GPU against the CPU at each size"
    columns = ["against", *COUNTINGS, "upload repaid after"]
    return entries.cell_table(title, cell_name, columns, rows, note)


def _distinct_pairs(results: Results) -> list[DevicePair]:
    """Return the pairs of all the curves, each once, with the pairs of one case together."""
    pair_by_ids = {}
    for curve in curves(results):
        for pair in curve.pairs:
            pair_by_ids[pair.gpu.id, pair.cpu.id] = pair
    pairs_by_case = grouped(pair_by_ids.values(), lambda pair: pair.gpu.case)
    return list(chain.from_iterable(pairs_by_case.values()))


def _speed_up_entry(pair: DevicePair, counting: Counting) -> Entry:
    """Say how much faster or slower the GPU is. The entry is empty if that was not measured."""
    speed_up = pair.speed_up(counting)
    if speed_up is None:
        return Entry()
    verdict = pair.verdict(counting)
    if verdict == "faster":
        text = f"{times(speed_up)} faster"
    elif verdict == "slower":
        text = f"{times(1 / speed_up)} slower"
    else:
        text = f"{verdict} ({times(speed_up)})"
    if pair.projected:
        text += ", projected"
    return Entry(text, speed_up, entries.verdict(verdict).tone)


def _upload_repaid_entry(pair: DevicePair) -> Entry:
    """Say after how many calls the GPU has won back the time to upload the data."""
    calls = pair.calls_to_repay_upload()
    entry = entries.repaid_after(calls, pair.verdict("data already there"))
    if calls and pair.projected:
        return replace(entry, text=f"{entry.text}, projected")
    return entry


def sparsity(results: Results) -> Table:
    """Tabulate the time of each sparse product beside that of the same product done densely."""
    cell_name = namer(reportable_cells(results))
    rows = []
    for variant in chain.from_iterable(variants.sparse_series(results)):
        sparse, dense = variant.cell, variant.plain
        sparse_over_dense = variant.gap
        row: Row = [
            f"{sparse.workload}:{shape_name(sparse)}",
            entries.cell_label(sparse, cell_name),
            number(variants.density(sparse), percent),
            number(sparse.median_s, duration),
            number(dense.median_s, duration),
            entries.ratio(sparse_over_dense),
            entries.verdict(sparse_over_dense.verdict),
        ]
        rows.append(row)
    columns = ["shape", "contender", "density", "sparse", "dense", "sparse over dense", "verdict"]
    return make_table("Sparse against dense", columns, rows, grouped=True)
