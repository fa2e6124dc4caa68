"""The opening of a report on several runs."""

from collections.abc import Sequence
from dataclasses import dataclass

from harness.analysis.machines import across_machines, by_machine
from harness.analysis.wording import Statement
from harness.model.results import Results
from harness.views.sections import Section
from harness.views.table import filled
from harness.views.tables import across, machines

MOST_IN_FULL = 6  # past this, a column for each run is too wide and a report of each too long


@dataclass(frozen=True)
class Opening:
    title: str
    statements: list[Statement]
    sections: list[Section]
    in_full: list[int]
    """The places of the runs whose own reports follow."""


def opening(runs: Sequence[Results]) -> Opening:
    title, statements, sections = f"{len(runs)} runs, side by side", [], []
    timed = [run for run in runs if run.kind == "compare"]
    if len(by_machine(timed)) > 1:
        title, statements = "Which machine to use, and whether they agree", across_machines(timed)
        tables = machines.at_their_best(timed), machines.hardware(timed)
        sections.append(Section("Machines", filled(tables)))
    if few := len(runs) <= MOST_IN_FULL:
        sections.append(
            Section("Side by side", filled([across.side_by_side(runs), across.setups(runs)]))
        )
    return Opening(title, statements, sections, list(range(len(runs))) * few)
