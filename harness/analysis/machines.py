"""Which machine is fastest at each case, and whether the machines give the same answer.

A *race* compares the machines on one case and dtype. Each machine is an *entrant*, with the cells
of its latest run that timed the case. Runs meet in a race only if they did the same work: with the
same timing method, inputs, helper modules, --min-recall and --accept.

An entrant is *barred* from the ranking if its machine was busy, or if its output is not that of a
majority of the machines. Outputs are compared by their sketches, which only a cluster records.
"""

import math
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace

from harness.analysis import concerns
from harness.analysis.grouping import grouped, timed
from harness.analysis.naming import Names
from harness.analysis.wording import Statement, capitalised, listed, span
from harness.model.conditions import Fingerprint, changed_modules
from harness.model.results import Cell, Machine, Results, seconds
from harness.model.units import counted
from harness.stats.drift import MACHINE_DRIFT
from harness.stats.verdicts import fastest_first, too_busy

MOST_WINNERS = 4  # in the count of wins; further machines are counted together

# The reasons for which an entrant is barred.
BUSY = "too busy to rank"
DIFFERS = "its output differs"


def group_by_machine(runs: Sequence[Results]) -> dict[str, list[Results]]:
    """Group the runs under the name of their machine, with each machine's oldest run first."""
    runs_by_name: dict[str, list[Results]] = {}
    for host_runs in grouped(runs, lambda run: Fingerprint(run).host()).values():
        name = _machine_name(host_runs[0].machine)
        if name in runs_by_name:
            name += f" ({len(runs_by_name) + 1})"
        runs_by_name[name] = sorted(host_runs, key=lambda run: run.started)
    return runs_by_name


def _machine_name(machine: Machine) -> str:
    """Return a machine's name in its cluster, or else a description of its hardware."""
    if machine.name:
        return machine.name
    distinct_gpus = dict.fromkeys(gpu.name for gpu in machine.gpus)
    processors = " with ".join([*distinct_gpus, machine.cpu])
    return f"{processors}, {counted(machine.cores, 'core')}"


@dataclass(frozen=True)
class MachineResult:
    """One machine in one race."""

    machine: str
    cells: list[Cell]
    """The machine's timed cells of the race's case and dtype, fastest first."""
    barred: str | None
    """The reason why the machine is not ranked, BUSY or DIFFERS, or None if it is ranked."""
    seed: int
    """The seed of the run's inputs. Only outputs from the same seed can be compared."""

    @property
    def best(self) -> Cell:
        """The machine's fastest cell."""
        return self.cells[0]


@dataclass(frozen=True)
class MachineComparison:
    """The comparison of the machines on one case and dtype."""

    entrants: list[MachineResult]
    """The machines, fastest first, with the barred ones last."""
    compared: bool
    """Whether the outputs of at least two machines were compared."""

    @property
    def case(self) -> str:
        return self.entrants[0].best.case

    @property
    def ranked(self) -> list[MachineResult]:
        """The entrants that are not barred, fastest first."""
        return [entrant for entrant in self.entrants if not entrant.barred]

    @property
    def outvoted(self) -> list[str]:
        """The names of the machines that are barred because their output differs."""
        return [entrant.machine for entrant in self.entrants if entrant.barred == DIFFERS]

    @property
    def lead(self) -> float | None:
        """The second machine's time over the first's, or None if fewer than two are ranked."""
        ranked = self.ranked
        if len(ranked) < 2:
            return None
        return seconds(ranked[1].best) / seconds(ranked[0].best)

    @property
    def is_clear(self) -> bool:
        """Whether the first machine is clearly faster than the second.

        Machines share no rounds, so the lead must be more than load alone can cause. The middle
        halves of the two cells' samples must also lie apart.
        """
        if self.lead is None or self.lead <= MACHINE_DRIFT:
            return False
        first = sorted(self.ranked[0].best.samples_s)
        second = sorted(self.ranked[1].best.samples_s)
        upper_quartile_of_first = first[len(first) * 3 // 4]
        lower_quartile_of_second = second[len(second) // 4]
        return upper_quartile_of_first < lower_quartile_of_second


def races(runs: Sequence[Results]) -> list[MachineComparison]:
    """Return a race for each case and dtype, or several if the runs did different work for it."""
    module_groups = _group_by_user_modules(runs)
    entrants_by_race: dict[Hashable, dict[str, MachineResult]] = {}
    for machine, machine_runs in group_by_machine(runs).items():
        for run in machine_runs:
            fingerprint = Fingerprint(run)
            for entrant in _entrants_in_run(machine, run):
                cell = entrant.best
                same_work = fingerprint.work(cell.workload), module_groups[id(run)]
                entrants = entrants_by_race.setdefault((cell.case, cell.dtype, same_work), {})
                entrants[machine] = entrant  # a later run replaces an earlier one
    return [_judge_race(list(entrants.values())) for entrants in entrants_by_race.values()]


def _group_by_user_modules(runs: Sequence[Results]) -> dict[int, int]:
    """Return a group number for each run, by its id(), so that a group's helper modules agree.

    Runs may load different modules, so their modules cannot simply be used as a key. Each run
    joins the first group in which none of its modules has another version.
    """
    modules_by_group: list[dict[str, str]] = []
    group_numbers = {}
    for run in runs:
        modules = Fingerprint(run).user_modules()
        for number, group_modules in enumerate(modules_by_group):
            if not changed_modules(group_modules, modules):
                group_modules.update(modules)
                group_numbers[id(run)] = number
                break
        else:
            group_numbers[id(run)] = len(modules_by_group)
            modules_by_group.append(dict(modules))
    return group_numbers


def _entrants_in_run(machine: str, run: Results) -> Iterator[MachineResult]:
    """Yield an entrant for each case and dtype that a run timed."""
    for case_cells in run.by_case().values():
        barred = BUSY if too_busy(case_cells) else None
        for cells in grouped(timed(case_cells), lambda cell: cell.dtype).values():
            yield MachineResult(machine, fastest_first(cells), barred, run.settings.seed)


def _judge_race(entrants: list[MachineResult]) -> MachineComparison:
    """Bar the machines whose output is not that of a strict majority, and order the entrants."""
    groups = _group_by_output(entrants)
    compared_count = sum(len(group) for group in groups)
    outvoted: set[str] = set()
    for group in groups:
        is_majority = 2 * len(group) > compared_count
        if not is_majority:
            outvoted.update(entrant.machine for entrant in group)
    judged = [
        replace(entrant, barred=DIFFERS) if entrant.machine in outvoted else entrant
        for entrant in entrants
    ]
    judged.sort(key=lambda entrant: (entrant.barred is not None, seconds(entrant.best)))
    return MachineComparison(judged, compared=compared_count > 1)


def _group_by_output(entrants: list[MachineResult]) -> list[list[MachineResult]]:
    """Group the entrants whose outputs agree. Each joins the first group whose founder it matches.

    Only the entrants that have sketches take part, and of those only the ones with the most
    common seed.
    """
    sketched = [entrant for entrant in entrants if any(cell.sketches for cell in entrant.cells)]
    by_seed = grouped(sketched, lambda entrant: entrant.seed)
    comparable = max(by_seed.values(), key=len, default=[])
    outputs = {entrant.machine: _most_exact_cell(entrant) for entrant in comparable}
    groups: list[list[MachineResult]] = []
    for entrant in comparable:
        for group in groups:
            if agree(outputs[group[0].machine], outputs[entrant.machine]):
                group.append(entrant)
                break
        else:
            groups.append([entrant])
    return groups


def _most_exact_cell(entrant: MachineResult) -> Cell:
    """Return the entrant's sketched cell with the least error.

    A machine's cells were all checked against one reference, so this one can stand for them all.
    """

    def error(cell: Cell) -> float:
        if cell.agreement and cell.agreement.error:
            return cell.agreement.error
        return 0.0

    return min((cell for cell in entrant.cells if cell.sketches), key=error)


def agree(one: Cell, other: Cell) -> bool:
    """Return whether two cells' sketches are close enough to come from the same true outputs."""
    if len(one.sketches) != len(other.sketches):
        return False
    for first, second in zip(one.sketches, other.sketches, strict=True):
        if first.shape != second.shape or first.not_finite != second.not_finite:
            return False
        if math.dist(first.sums, second.sums) > first.leeway + second.leeway:
            return False
    return True


def exit_status(runs: Sequence[Results]) -> int:
    """Return the exit status of the command that made these runs, one on each machine.

    It is 1 if any run failed or the machines' outputs differ, and otherwise 0.
    """
    outputs_differ = len(runs) > 1 and any(race.outvoted for race in races(runs))
    return 1 if outputs_differ or any(run.exit_status for run in runs) else 0


def machine_headline(runs: Sequence[Results]) -> str:
    """Say which machine to use, by how much it wins, and whether the machines' outputs agree."""
    all_races = races(runs)
    return f"{_which_machine(all_races)} {_whether_they_agree(all_races)}"


def machine_statements(runs: Sequence[Results]) -> list[Statement]:
    """Return the statements on what went wrong on any machine, or between them."""
    return [*_troubles(runs), *_disagreement(races(runs))]


def _troubles(runs: Sequence[Results]) -> Iterator[Statement]:
    """Yield each alarm and warning of the machines' latest runs once, naming its machines."""
    machines_by_trouble: dict[Statement, list[str]] = {}
    left_out: list[Statement] = []
    for machine, machine_runs in group_by_machine(runs).items():
        latest = machine_runs[-1]
        for trouble in [*concerns.alarms(latest), *concerns.run_warnings(latest)]:
            machines_by_trouble.setdefault(trouble, []).append(machine)
        left_out += concerns.left_out(latest)
    for trouble, machines in machines_by_trouble.items():
        yield replace(trouble, topic=f"{trouble.topic} on {listed(machines, 3)}")
    yield from dict.fromkeys(left_out)  # every run of a cluster repeats these


def _names(all_races: Sequence[MachineComparison]) -> Names:
    return Names([entrant.best for race in all_races for entrant in race.entrants])


def _disagreement(all_races: Sequence[MachineComparison]) -> Iterator[Statement]:
    """Yield a statement if some machine's output differs from the others'."""
    disputed = [race for race in all_races if race.outvoted]
    if not disputed:
        return
    where = capitalised(_names(all_races).where([race.entrants[0].best for race in disputed]))
    outvoted = sorted({machine for race in disputed for machine in race.outvoted})
    text = (
        f"{where}, the outputs of {listed(outvoted)} differ from another machine's "
        "by more than rounding explains, so they are not ranked. Each passed its own "
        "machine's check: the function or its inputs must depend on the machine."
    )
    yield Statement("The machines disagree", text, "bad")


def _whether_they_agree(all_races: Sequence[MachineComparison]) -> str:
    if any(race.outvoted for race in all_races):
        return "The machines do not give the same answers."
    compared = sum(race.compared for race in all_races)
    if not compared:
        return "Their answers were not compared with each other, which only --cluster does."
    if compared == len(all_races):
        return "The machines agree to within rounding."
    return f"The machines agree to within rounding in the {counted(compared, 'case')} compared."


def _which_machine(all_races: Sequence[MachineComparison]) -> str:
    """Say how many races each machine clearly wins, of those that rank two machines or more."""
    contested = [race for race in all_races if race.lead is not None]
    if not contested:
        return "No case was ranked on two machines with the same inputs and settings."
    clear = [race for race in contested if race.is_clear]
    if not clear:
        return (
            "No machine is clearly the fastest: other programs could have caused gaps this small."
        )
    by_winner = sorted(
        grouped(clear, lambda race: race.ranked[0].machine).items(), key=lambda item: -len(item[1])
    )
    if len(by_winner) == 1:
        text = _one_winner(clear, len(contested), _names(all_races))
    else:
        parts = [f"{machine} in {len(won)}" for machine, won in by_winner[:MOST_WINNERS]]
        parts[0] += f" of the {len(contested)} cases"
        if further := sum(len(won) for _, won in by_winner[MOST_WINNERS:]):
            parts.append(f"others in {further}")
        text = f"Use {listed(parts)}."
    if close := len(contested) - len(clear):
        text += f" In {counted(close, 'other case')}, the machines are too close to call."
    return text


def _one_winner(won: list[MachineComparison], race_count: int, names: Names) -> str:
    """Advise the machine that won these races, of `race_count` that were contested."""
    winner = won[0].ranked[0]
    runners_up = {race.ranked[1].machine for race in won}
    runner_up = runners_up.pop() if len(runners_up) == 1 else "the next fastest"
    lead = f"{span([race.lead or 1.0 for race in won])} as fast as {runner_up}"
    if len(won) == 1:
        where = capitalised(names.where([winner.best], dtype=True))
        return f"{where}, use {winner.machine}: with {names.cell(winner.best)} it is {lead}."
    share = "all" if len(won) == race_count else f"{len(won)} of the"
    return f"Use {winner.machine}: in {share} {race_count} cases, it is {lead}."
