"""Several machines in one table."""

from collections.abc import Sequence

from harness.analysis.changes import gpu_facts
from harness.analysis.machines import DIFFERS, Entrant, Race, by_machine, races
from harness.analysis.naming import namer
from harness.analysis.standings import standing
from harness.analysis.wording import times
from harness.model.results import Results, seconds
from harness.model.units import duration, size
from harness.views.table import Entry, Row, Table, number, table
from harness.views.tables import entries, speed


def at_their_best(runs: Sequence[Results]) -> Table:
    found = races(runs)
    cells = [each.best for race in found for each in race.entrants]
    name, rows = namer(cells, dtype=False, threads=False), list[Row]()
    several_dtypes = len({cell.dtype for cell in cells}) > 1
    for race in found:
        for each in race.entrants:
            cell = each.best
            rows.append(
                [
                    cell.case + f" in {cell.dtype}" * several_dtypes,
                    each.machine,
                    entries.who(cell, name),
                    number(cell.median_s, duration),
                    _against_the_first(each, race),
                    None if each.barred else speed.how_sure(standing(each.cells)),
                ]
            )
    columns = ["case", "machine", "use", "time", "over the fastest (unpaired)", "on that machine"]
    note = "Machines share no rounds, so these ratios are not paired and have no interval."
    return table("Each machine at its best", columns, rows, note, grouped=True)


def _against_the_first(each: Entrant, race: Race) -> Entry:
    if each.barred:
        return Entry(each.barred, tone="bad" if each.barred == DIFFERS else "warn")
    if each is race.ranked[0]:
        return Entry("clearly fastest", 1, "good") if race.is_clear else Entry("1", 1, "quiet")
    return number(seconds(each.best) / seconds(race.ranked[0].best), times)


def hardware(runs: Sequence[Results]) -> Table:
    rows: list[Row] = []
    for name, (*_, run) in by_machine(runs).items():
        machine = run.machine
        versions = (f"{each.label} {each.version}" for each in run.contenders if each.version)
        parts: Row = [number(machine.cores, str), number(machine.memory_bytes, size)]
        gpus = "\n".join(map(gpu_facts, machine.gpus))
        rows.append([name, machine.cpu, *parts, gpus, ", ".join(versions)])
    return table("The machines", ["machine", "CPU", "cores", "memory", "GPUs", "frameworks"], rows)
