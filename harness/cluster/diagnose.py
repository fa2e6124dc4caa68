"""`doctor` and `calibrate`, on each machine of a cluster."""

from collections.abc import Callable, Mapping
from dataclasses import replace

from harness.analysis.wording import Statement
from harness.cluster.connection import core_list
from harness.cluster.fleet import Fleet, fleet_for
from harness.cluster.jobs import Calibrate, Diagnose
from harness.commands.calibrate import Comparison, summary
from harness.model.results import Settings
from harness.model.units import counted
from harness.planning.experiment import Experiment
from harness.run.discovery import Progress
from harness.views.table import Table, table

Findings = tuple[list[Table], list[Statement]]


def _on_each(
    settings: Settings, progress: Progress, work: Callable[[Fleet], Mapping[str, Findings]]
) -> Findings:
    with fleet_for(settings.cluster, Experiment(settings), progress) as fleet:
        found = work(fleet)
    rows = [
        [name, core_list(each.cores), counted(len(each.workers), "Dask worker")]
        for name, each in fleet.stations.items()
    ]
    tables, statements = [table("Machines", ["machine", "cores", "served by"], rows)], []
    for name, (own, said) in found.items():
        tables += [replace(each, title=f"{each.title} on {name}") for each in own]
        statements += [replace(each, topic=f"{name}, {each.topic}") for each in said]
    statements += [
        Statement(f"{name} is left out", why, "bad") for name, why in fleet.left_out.items()
    ]
    return tables, statements


def diagnose(settings: Settings, progress: Progress) -> Findings:
    def work(fleet: Fleet) -> Mapping[str, Findings]:
        return fleet.ask(dict.fromkeys(fleet.sessions, Diagnose())) if fleet.sessions else {}

    return _on_each(settings, progress, work)


def calibrate(settings: Settings, trials: int, progress: Progress) -> Findings:
    def work(fleet: Fleet) -> Mapping[str, Findings]:
        found: dict[str, list[Comparison]] = {}
        for number in range(1, trials + 1):
            for name in fleet.sessions:
                progress(f"trial {number} of {trials}", "", name)
            for name, own in fleet.ask(dict.fromkeys(fleet.sessions, Calibrate())).items():
                found.setdefault(name, []).extend(own)
        return {name: summary(own) for name, own in found.items()}

    return _on_each(settings, progress, work)
