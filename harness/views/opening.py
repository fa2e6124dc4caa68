"""The opening of a report on several runs, which compares the runs with each other.

It has a section that compares machines if there are several, a history for each machine that has
more than one run (how its times changed from run to run), and a section with the runs side by side
if they are few. The ordinary reports of some or all of the runs follow it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from harness.analysis.across import run_names
from harness.analysis.history import History, history, history_headline, history_statements
from harness.analysis.machines import group_by_machine, machine_headline, machine_statements
from harness.analysis.wording import Statement
from harness.model.results import Results
from harness.views.sections import Section
from harness.views.table import non_empty
from harness.views.tables import across, machines
from harness.views.tables import history as history_tables

# With more runs, a column for each makes a table too wide, and a report of each is too long.
_MAX_RUNS_IN_FULL = 6


@dataclass
class Opening:
    """The part of a report on several runs that comes before the single runs' reports."""

    title: str
    headline: str = ""
    """The sentences that say which machine to use, or else what changed over time."""
    statements: list[Statement] = field(default_factory=list)
    """The conclusions in words, each under a short heading."""
    sections: list[Section] = field(default_factory=list)
    histories: dict[str, History] = field(default_factory=dict)
    """The histories to draw charts of, by the title of their section."""
    full_report_indexes: list[int] = field(default_factory=list)
    """The indexes of the runs whose full reports follow the opening."""


def opening(runs: Sequence[Results]) -> Opening:
    """Build the opening of a report on two or more runs."""
    comparisons = [run for run in runs if run.kind == "compare"]  # an audit has no times
    runs_by_machine = group_by_machine(comparisons)
    several_machines = len(runs_by_machine) > 1
    names = run_names(runs)
    # Runs are looked up by identity, since they are not hashable and two may be equal.
    index_by_id = {id(run): index for index, run in enumerate(runs)}

    content = Opening(_title(len(runs), runs_by_machine))
    if several_machines:
        _add_machines(content, comparisons)

    for machine, machine_runs in runs_by_machine.items():
        if len(machine_runs) > 1:
            machine_run_names = [names[index_by_id[id(run)]] for run in machine_runs]
            title_suffix = f" on {machine}" if several_machines else ""
            _add_history(content, history(machine_runs, machine_run_names), title_suffix)

    if len(runs) <= _MAX_RUNS_IN_FULL:
        tables = [across.side_by_side(runs), across.setups(runs)]
        content.sections.append(Section("Side by side", non_empty(tables)))
        content.full_report_indexes = list(range(len(runs)))
        return content

    # There are too many runs to report each in full. Report the latest of each machine, unless the
    # machines are too many as well. If all the runs are audits, report the last.
    if not comparisons:
        content.full_report_indexes = [len(runs) - 1]
    elif len(runs_by_machine) <= _MAX_RUNS_IN_FULL:
        latest_runs = [machine_runs[-1] for machine_runs in runs_by_machine.values()]
        content.full_report_indexes = [index_by_id[id(run)] for run in latest_runs]
    subject = "Only each machine's latest run is" if several_machines else "Only the latest run is"
    if not content.full_report_indexes:
        subject = "No run is"
    text = f"{subject} shown in full. For another, give its folder to python -m harness report."
    content.statements.append(Statement("Each run", text, tone="quiet"))
    return content


def _title(run_count: int, runs_by_machine: dict[str, list[Results]]) -> str:
    if len(runs_by_machine) > 1:
        return "Which machine to use, and whether they agree"
    comparison_count = sum(len(machine_runs) for machine_runs in runs_by_machine.values())
    if comparison_count > 1:
        return f"What changed over {comparison_count} runs"
    return f"{run_count} runs, side by side"


def _add_machines(content: Opening, runs: Sequence[Results]) -> None:
    """Add the statements and the section that compare the runs' machines."""
    content.headline = machine_headline(runs)
    content.statements += machine_statements(runs)
    tables = [machines.fastest_on_each_machine(runs), machines.hardware(runs)]
    content.sections.append(Section("Machines", non_empty(tables)))


def _add_history(content: Opening, machine_history: History, title_suffix: str) -> None:
    """Add the statements and the section on one machine's history.

    `title_suffix` names the machine where there are several, and ends every heading that is added.
    """
    title = f"History{title_suffix}"
    content.histories[title] = machine_history
    if title_suffix:
        content.statements.append(Statement(title, history_headline(machine_history)))
    else:
        content.headline = history_headline(machine_history)
    for statement in history_statements(machine_history):
        content.statements.append(replace(statement, topic=statement.topic + title_suffix))
    tables = [
        history_tables.steps(machine_history),
        history_tables.changes(machine_history),
        history_tables.runs(machine_history),
    ]
    content.sections.append(Section(title, non_empty(tables)))
