"""The tables of where the time and the memory go, and of what threads, dtypes and compiling gain.

A *cell* is one computation at one size, run one way by one *contender* (a framework or a function).

The tables of threads, dtypes and compiling compare a contender with itself. In each `Variant`,
`cell` is the cell with more threads, another dtype or a compiled mode, and `plain` is the cell that
it is an alternative to. `gap` is the time of `cell` over that of `plain`, with the verdict on
`cell`, and `gain` is the inverse: the speed-up.
"""

from dataclasses import replace

from harness.analysis import search, variants
from harness.analysis.grouping import on_gpu, reportable_cells, timed
from harness.analysis.naming import namer
from harness.analysis.wording import about, percent
from harness.model.results import Cell, Phases, Results
from harness.model.units import duration, figure, size
from harness.views.table import Entry, Row, Table, number
from harness.views.tables import entries
from harness.views.tables.entries import CellRow, cell_table

# `Results.timing` is the version number of the method of measuring. Before this version, peak
# memory includes copies of the operands (the input arrays).
_FIRST_TIMING_WITHOUT_COPIES = 3


def phases(results: Results) -> Table:
    """Tabulate the time of each phase of each cell, from the import to the download."""
    rows = [(cell, _phases_row(cell, cell.phases)) for cell in timed(results.cells) if cell.phases]
    columns = [
        "import",
        "start-up",
        "first call",
        "index",
        "set-up",
        "upload",
        "compute",
        "download",
        "end to end",
        "one-off",
    ]
    note = (
        "Import and start-up are paid once a process. End to end is from host array to host "
        "array. One-off is a whole script that makes one call, measured once."
    )
    if any(cell.phases and not cell.phases.import_alone for cell, _ in rows):
        note += " * Imported beside other frameworks, and so more slowly than alone."
    return cell_table("Phases", namer(reportable_cells(results)), columns, rows, note)


def _phases_row(cell: Cell, times: Phases) -> Row:
    import_time = number(times.import_s, duration)
    one_off_time = number(times.one_off_s, duration)
    if not times.import_alone:
        # Both include the import, so both refer to the table's note about it.
        import_time = replace(import_time, text=f"{import_time.text}*")
        one_off_time = replace(one_off_time, text=f"{one_off_time.text}*")
    return [
        import_time,
        number(times.startup_s or None, duration),  # zero is left blank
        number(times.first_call_s, duration),
        number(times.index_s, duration),
        number(times.setup_s, duration),
        number(times.upload_s, duration),
        number(cell.median_s, duration),
        number(times.download_s, duration),
        number(times.end_to_end_s, duration),
        one_off_time,
    ]


def resources(results: Results) -> Table:
    """Tabulate each cell's use of memory and of cores."""
    rows: list[CellRow] = []
    for cell in timed(results.cells):
        if cell.host_peak_bytes is None and cell.cores_busy is None:
            continue
        row: Row = [
            number(cell.host_peak_bytes, size),
            number(cell.process_bytes, size),
            number(cell.device_peak_bytes, size),
            number(cell.page_faults, "{:,.0f}".format),
            number(cell.kept_memory_s, duration),
            number(cell.collector_share, "{:.0%}".format),
            number(cell.cores_busy, figure),
            None if on_gpu(cell) else number(cell.threads, str),
        ]
        rows.append((cell, row))
    columns = [
        "memory of a call",
        "whole process",
        "device memory",
        "page faults",
        "time with memory kept",
        "in the collector",
        "cores busy",
        "threads given",
    ]
    if results.timing < _FIRST_TIMING_WITHOUT_COPIES:
        note = "Memory is the peak above the worker's idle level, with copies of the operands."
    else:
        note = (
            "The memory of a call is what it needs beyond its operands, and device memory includes "
            "them. Page faults are for each call. The collector is Python's garbage collector."
        )
    note += " Cores busy is CPU time over wall time."
    return cell_table("Memory and cores", namer(reportable_cells(results)), columns, rows, note)


def clocks(results: Results) -> Table:
    """Tabulate the GPU's clock rates while each cell was timed, and how often it was throttled."""
    megahertz = "{:,.0f} MHz".format
    rows: list[CellRow] = []
    for cell in timed(results.cells):
        readings = cell.clocks  # "sm" is the streaming multiprocessors, which do the computing
        if readings is None:
            continue
        row: Row = [
            number(readings.sm_mhz, megahertz),
            number(readings.lowest_sm_mhz, megahertz),
            number(readings.rated_sm_mhz, megahertz),
            number(readings.memory_mhz, megahertz),
            number(readings.throttled, percent, "warn" if readings.throttled else "plain"),
            readings.throttled_by,
        ]
        rows.append((cell, row))
    columns = ["clock", "lowest", "rated", "memory clock", "throttled", "by"]
    note = "Read from the driver after each turn."
    return cell_table("GPU clocks", namer(reportable_cells(results)), columns, rows, note)


def thread_scaling(results: Results) -> Table:
    """Tabulate each cell's speed-up over the same cell with the fewest threads."""
    rows: list[CellRow] = []
    for variant in variants.more_threads(results):
        fewer_threads = variant.plain.threads
        more_threads = variant.cell.threads
        speed_up = variant.gain
        # Ideally, speed grows in proportion to the number of threads.
        share_of_ideal = speed_up.ratio * fewer_threads / more_threads
        row: Row = [
            Entry(f"{fewer_threads} → {more_threads}", more_threads),
            entries.ratio(speed_up),
            entries.verdict(variant.gap.verdict),
            number(share_of_ideal, percent),
        ]
        rows.append((variant.cell, row))
    columns = ["threads", "speed-up", "verdict", "of ideal"]
    return cell_table("Thread scaling", namer(cell for cell, _ in rows), columns, rows)


def dtypes(results: Results) -> Table:
    """Tabulate each cell's speed-up over the same cell in float32, or else in its first dtype."""
    rows: list[CellRow] = []
    for variant in variants.other_dtypes(results):
        row: Row = [
            f"{variant.plain.dtype} → {variant.cell.dtype}",
            entries.ratio(variant.gain),
            entries.verdict(variant.gap.verdict),
        ]
        rows.append((variant.cell, row))
    cell_name = namer(reportable_cells(results), dtype=False)
    return cell_table("Changing the dtype", cell_name, ["dtype", "speed-up", "verdict"], rows)


def compiling(results: Results) -> Table:
    """Tabulate what compiling costs, what it saves on each call, and when it has paid off."""
    rows: list[CellRow] = []
    for variant in variants.compiled(results):
        cell = variant.cell
        row: Row = [
            number(cell.phases.compile_s, duration) if cell.phases else None,
            entries.ratio(variant.gain),
            entries.repaid_after(variants.calls_to_repay_compiling(variant), variant.gap.verdict),
        ]
        rows.append((cell, row))
    columns = ["compile time", "speed-up", "repaid after"]
    return cell_table("Compiling", namer(reportable_cells(results)), columns, rows)


def latency(results: Results) -> Table:
    """Tabulate the nearest-neighbour searches: their index, time of single calls, and recall."""
    exact_comparisons = search.pair_with_exact(results)
    rows: list[CellRow] = []
    for cell in timed(results.cells):
        if not cell.serving and (cell.latency or search.recall(cell) is not None):
            rows.append((cell, _latency_row(cell, exact_comparisons.get(cell.id))))
    note = (
        "p50 and p99 are of single calls, from host array to host array; p99 needs 100 of them. "
        "Recall is against the unrounded data."
    )
    if exact_comparisons:
        note += " An index is repaid by the time that it saves over the fastest exact search."
    columns = [
        "index",
        "size",
        "p50",
        "p99",
        "calls",
        "recall",
        "queries",
        "setting",
        "repaid after",
    ]
    return cell_table("Latency and recall", namer(reportable_cells(results)), columns, rows, note)


def _latency_row(cell: Cell, exact_comparison: variants.Variant | None) -> Row:
    """Return one search's entries.

    `exact_comparison` pairs an approximate search with the fastest exact one. It is None if the
    cell's search is exact, or if there is no exact one to compare it with.
    """
    return [
        number(cell.phases.index_s, search.build_text) if cell.phases else None,
        number(cell.index_bytes, size),
        number(cell.latency.p50_s, duration) if cell.latency else None,
        number(cell.latency.p99_s, duration) if cell.latency else None,
        number(cell.latency.calls, "{:,}".format) if cell.latency else None,
        number(search.recall(cell), "{:.2%}".format),
        number(cell.agreement.recall_queries, "{:,}".format) if cell.agreement else None,
        # The setting that an approximate search was tuned to, such as "efSearch=32".
        cell.tuned,
        _index_repaid_after(exact_comparison) if exact_comparison else None,
    ]


def _index_repaid_after(exact_comparison: variants.Variant) -> Entry:
    """Return after how many queries an approximate index has won back the time to build it."""
    queries = search.queries_to_repay(exact_comparison)
    if queries:
        return Entry(about(queries, "query", "queries"), queries)
    if exact_comparison.gap.verdict == "faster":
        return Entry("built too quickly to tell", tone="quiet")
    return entries.repaid_after(None, exact_comparison.gap.verdict)
