"""The opening of a report on several runs."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from harness.analysis.across import run_names
from harness.analysis.history import History, history, over_time
from harness.analysis.machines import across_machines, by_machine
from harness.analysis.wording import Statement
from harness.model.results import Results
from harness.views.sections import Section
from harness.views.table import filled
from harness.views.tables import across, machines
from harness.views.tables import history as past

MOST_IN_FULL = 6  # past this, a column for each run is too wide and a report of each too long


@dataclass
class Opening:
    title: str
    statements: list[Statement] = field(default_factory=list)
    sections: list[Section] = field(default_factory=list)
    histories: dict[str, History] = field(default_factory=dict)
    """By the title of their section."""
    in_full: list[int] = field(default_factory=list)
    """The places of the runs whose own reports follow."""


def opening(runs: Sequence[Results]) -> Opening:
    found = Opening(f"{len(runs)} runs, side by side")
    timed, places = [r for r in runs if r.kind == "compare"], {id(r): n for n, r in enumerate(runs)}
    names, each_machine = run_names(runs), by_machine(timed)
    if several := len(each_machine) > 1:
        found.title = "Which machine to use, and whether they agree"
        found.statements += across_machines(timed)
        tables = machines.at_their_best(timed), machines.hardware(timed)
        found.sections.append(Section("Machines", filled(tables)))
    for machine, own in ((machine, own) for machine, own in each_machine.items() if own[1:]):
        where = f" on {machine}" * several
        found.title = found.title if several else f"What changed over {len(own)} runs"
        line = found.histories[f"History{where}"] = history(
            own, [names[places[id(r)]] for r in own]
        )
        found.statements += [replace(each, topic=each.topic + where) for each in over_time(line)]
        told = filled([past.steps(line), past.changes(line), past.runs(line)])
        found.sections.append(Section(f"History{where}", told))
    if len(runs) <= MOST_IN_FULL:
        tables = across.side_by_side(runs), across.setups(runs)
        found.sections.append(Section("Side by side", filled(tables)))
        found.in_full = list(range(len(runs)))
        return found
    if len(each_machine) <= MOST_IN_FULL:
        found.in_full = [places[id(own[-1])] for own in each_machine.values()] or [len(runs) - 1]
    shown = "Only the latest run is" if found.in_full else "No run is"
    text = f"{shown} shown in full. For another, give its folder to python -m harness report."
    found.statements.append(Statement("Each run", text, "quiet"))
    return found
