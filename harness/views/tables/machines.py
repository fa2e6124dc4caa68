"""The tables that compare several machines.

A *case* is one computation at one size, and a *cell* is one case run one way. A *race*
(`MachineComparison`) compares the machines on one case and dtype, and an *entrant*
(`MachineResult`) is one machine's cells in it. An entrant is `barred` from the ranking if its
machine was busy or its output differs from the others'.

On one machine, cells are timed in *rounds* of one sample each, so a ratio can be *paired*: taken
between samples of the same round. A ratio between machines cannot.
"""

from collections.abc import Sequence

from harness.analysis.machines import (
    DIFFERS,
    MachineComparison,
    MachineResult,
    group_by_machine,
    races,
)
from harness.analysis.naming import Names, namer
from harness.analysis.wording import times
from harness.model.conditions import gpu_facts
from harness.model.results import Results, seconds
from harness.model.units import duration, size
from harness.stats.drift import MACHINE_DRIFT
from harness.views.table import Entry, Row, Table, make_table, number
from harness.views.tables import entries


def fastest_on_each_machine(runs: Sequence[Results]) -> Table:
    """Tabulate each machine's fastest cell for each case and dtype, fastest machine first."""
    all_races = races(runs)
    best_cells = []
    for race in all_races:
        best_cells += [entrant.best for entrant in race.entrants]
    # A cell's name leaves out its dtype and thread count. The dtype is shown with the case.
    cell_name = namer(best_cells, dtype=False, threads=False)
    names = Names(best_cells)

    rows = []
    for race in all_races:
        for entrant in race.entrants:
            cell = entrant.best
            row: Row = [
                entries.case_heading(cell, names),
                entrant.machine,
                entries.cell_label(cell, cell_name),
                number(cell.median_s, duration),
                _against_the_next(entrant, race),
            ]
            rows.append(row)
    columns = ["case", "machine", "fastest contender", "time", "against the next machine"]
    note = (
        f"Each machine was timed on its own, so a lead under {MACHINE_DRIFT:g}× may only mean "
        "that the other machine was busier."
    )
    return make_table("Each machine at its best", columns, rows, note, grouped=True)


def _against_the_next(entrant: MachineResult, race: MachineComparison) -> Entry:
    """Return the machine's lead over the next slower one, or the reason why it is not ranked."""
    if entrant.barred:
        return Entry(entrant.barred, tone="bad" if entrant.barred == DIFFERS else "warn")
    slower = race.ranked[race.ranked.index(entrant) + 1 :]
    if not slower:
        return Entry()
    lead = seconds(slower[0].best) / seconds(entrant.best)
    is_winner = entrant is race.ranked[0] and race.is_clear
    return Entry(f"{times(lead)} as fast", lead, "good" if is_winner else "plain")


def hardware(runs: Sequence[Results]) -> Table:
    """Tabulate each machine's hardware and framework versions, as of its latest run."""
    rows = []
    for name, machine_runs in group_by_machine(runs).items():
        latest_run = machine_runs[-1]
        machine = latest_run.machine
        versions = []
        for contender in latest_run.contenders:
            if contender.version:
                versions.append(f"{contender.label} {contender.version}")
        row: Row = [
            name,
            machine.cpu,
            number(machine.cores, str),
            number(machine.memory_bytes, size),
            "\n".join(gpu_facts(gpu) for gpu in machine.gpus),
            ", ".join(versions),
        ]
        rows.append(row)
    return make_table(
        "The machines", ["machine", "CPU", "cores", "memory", "GPUs", "frameworks"], rows
    )
