"""Where the time and the memory go."""

from harness.analysis import variants
from harness.analysis.grouping import on_gpu, present, timed
from harness.analysis.naming import namer
from harness.analysis.wording import percent
from harness.results import Results
from harness.units import duration, figure, size
from harness.views.table import Entry, Row, Table, number, table
from harness.views.tables import entries


def phases(results: Results) -> Table:
    name = namer(present(results))
    headers = ["import", "start-up", "first call", "index", "upload", "compute", "download"]
    rows: list[Row] = []
    for cell in timed(results.cells):
        if p := cell.phases:
            steps = [p.import_s, p.startup_s or None, p.first_call_s, p.index_s, p.upload_s]
            steps += [cell.median_s, p.download_s, p.end_to_end_s, p.one_off_s]
            rows.append([cell.case, entries.who(cell, name), *(number(s, duration) for s in steps)])
    note = (
        "Import and start-up are paid once a process. End to end is from host array to host "
        "array. One-off is a whole script that makes one call, measured once."
    )
    columns = ["case", "contender", *headers, "end to end", "one-off"]
    return table("Phases", columns, rows, note, grouped=True)


def resources(results: Results) -> Table:
    name = namer(present(results))
    rows: list[Row] = [
        [
            Entry(cell.case),
            entries.who(cell, name),
            number(cell.host_peak_bytes, size),
            number(cell.device_peak_bytes, size),
            number(cell.cores_busy, figure),
            number(None if on_gpu(cell) else cell.threads, str),
        ]
        for cell in timed(results.cells)
        if cell.host_peak_bytes is not None or cell.cores_busy is not None
    ]
    columns = ["case", "contender", "host memory", "device memory", "cores busy", "threads given"]
    note = (
        "Memory is the peak above the worker's idle level. Cores busy is CPU time over wall time."
    )
    return table("Memory and cores", columns, rows, note, grouped=True)


def thread_scaling(results: Results) -> Table:
    found = variants.more_threads(results)
    name = namer(each.cell for each in found)
    rows: list[Row] = []
    for each in found:
        gain = each.gain
        rows.append(
            [
                Entry(each.cell.case),
                entries.who(each.cell, name),
                Entry(f"{each.plain.threads} → {each.cell.threads}", each.cell.threads),
                entries.ratio(gain),
                entries.verdict(each.gap.verdict),
                number(gain.ratio * each.plain.threads / each.cell.threads, percent),
            ]
        )
    columns = ["case", "contender", "threads", "speed-up", "verdict", "of ideal"]
    return table("Thread scaling", columns, rows, grouped=True)


def dtypes(results: Results) -> Table:
    name = namer(present(results), dtype=False)
    rows: list[Row] = [
        [
            each.cell.case,
            entries.who(each.cell, name),
            f"{each.plain.dtype} → {each.cell.dtype}",
            entries.ratio(each.gain),
            entries.verdict(each.gap.verdict),
        ]
        for each in variants.other_dtypes(results)
    ]
    columns = ["case", "contender", "dtype", "speed-up", "verdict"]
    return table("Changing the dtype", columns, rows, grouped=True)


def compiling(results: Results) -> Table:
    name = namer(present(results))
    rows: list[Row] = []
    for each in variants.compiled(results):
        gap, calls = each.gap, variants.calls_to_repay_compiling(each)
        rows.append(
            [
                Entry(each.cell.case),
                entries.who(each.cell, name),
                number(each.cell.phases.compile_s if each.cell.phases else None, duration),
                entries.ratio(gap),
                entries.repaid(calls, gap.verdict),
            ]
        )
    columns = ["case", "contender", "compile time", "time over eager", "repaid after"]
    return table("Compiling", columns, rows, grouped=True)


def latency(results: Results) -> Table:
    name = namer(present(results))
    rows: list[Row] = []
    for cell in timed(results.cells):
        calls, recall = cell.latency, cell.agreement.recall if cell.agreement else None
        if calls or recall is not None:
            rows.append(
                [
                    cell.case,
                    entries.who(cell, name),
                    number(cell.phases.index_s if cell.phases else None, duration),
                    number(calls.p50_s if calls else None, duration),
                    number(calls.p99_s if calls else None, duration),
                    number(calls.calls if calls else None, "{:,}".format),
                    number(recall, lambda share: f"{share:.2%}"),
                ]
            )
    note = (
        "p50 and p99 are of single calls, from host array to host array; p99 needs 100 of them. "
        "Recall is against the unrounded data."
    )
    columns = ["case", "contender", "index", "p50", "p99", "calls", "recall"]
    return table("Latency and recall", columns, rows, note, grouped=True)
