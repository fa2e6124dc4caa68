"""Running `doctor` and `calibrate` on each machine of a cluster.

`doctor` lists each framework's build and devices. `calibrate` runs trials that show how small a
difference in speed a machine can resolve.
"""

from collections.abc import Mapping
from dataclasses import replace

from harness.analysis.wording import Statement
from harness.cluster.connection import core_list
from harness.cluster.jobs import Calibrate, Diagnose
from harness.cluster.machine_pool import MachinePool, open_pool
from harness.commands.calibrate import Comparison, summary
from harness.model.results import Settings
from harness.model.units import counted
from harness.planning.experiment import Experiment
from harness.run.context import Progress
from harness.views.table import Table, make_table

Findings = tuple[list[Table], list[Statement]]
"""What a command prints: its tables and its sentences."""


def diagnose(settings: Settings, progress: Progress) -> Findings:
    """Run `doctor` on every machine, and return the tables and statements to print."""
    by_machine = {}
    with open_pool(settings.cluster, Experiment(settings), progress) as pool:
        if pool.sessions:  # there is one for each machine that takes part, by its name
            by_machine = pool.run_jobs(dict.fromkeys(pool.sessions, Diagnose()))
    return _combine(pool, by_machine)


def calibrate(settings: Settings, trials: int, progress: Progress) -> Findings:
    """Run `calibrate` on every machine, and return the tables and statements to print."""
    comparisons: dict[str, list[Comparison]] = {}
    with open_pool(settings.cluster, Experiment(settings), progress) as pool:
        for number in range(1, trials + 1):
            for name in pool.sessions:
                progress(f"trial {number} of {trials}", "", name)
            replies = pool.run_jobs(dict.fromkeys(pool.sessions, Calibrate()))
            for name, reply in replies.items():
                comparisons.setdefault(name, []).extend(reply)
    return _combine(pool, {name: summary(comparisons[name]) for name in comparisons})


def _combine(pool: MachinePool, by_machine: Mapping[str, Findings]) -> Findings:
    """Return a table of the machines, their findings under their names, and who was left out."""
    rows = [
        [name, core_list(machine.cores), counted(len(machine.workers), "Dask worker")]
        for name, machine in pool.machines.items()
    ]
    tables = [make_table("Machines", ["machine", "cores", "served by"], rows)]
    statements = []
    for name, (machine_tables, machine_statements) in by_machine.items():
        for machine_table in machine_tables:
            tables.append(replace(machine_table, title=f"{machine_table.title} on {name}"))
        for statement in machine_statements:
            statements.append(replace(statement, topic=f"{name}, {statement.topic}"))
    for name, reason in pool.left_out.items():
        statements.append(Statement(f"{name} is left out", reason, "bad"))
    return tables, statements
