"""Which machine is fastest at each case, and whether the machines give the same answer."""

import math
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from harness.analysis import concerns
from harness.analysis.grouping import grouped, timed, work
from harness.analysis.naming import Namer, namer, size_name
from harness.analysis.wording import Statement, listed, times
from harness.model.conditions import Fingerprint, changed_modules
from harness.model.results import Cell, Results, seconds
from harness.model.units import counted
from harness.stats.drift import MACHINE_DRIFT
from harness.stats.verdicts import fastest_first, too_busy

MOST_SENTENCES = 5
BUSY, DIFFERS = "too busy to rank", "its output differs"


def by_machine(runs: Sequence[Results]) -> dict[str, list[Results]]:
    """Oldest first. Outside a cluster, results name no host, so like hardware is one machine."""
    found: dict[str, list[Results]] = {}
    for own in grouped(runs, lambda run: Fingerprint(run).host()).values():
        machine = own[0].machine
        parts = [*dict.fromkeys(gpu.name for gpu in machine.gpus), machine.cpu]
        name = machine.name or f"{' with '.join(parts)}, {counted(machine.cores, 'core')}"
        name += f" ({len(found) + 1})" * (name in found)
        found[name] = sorted(own, key=lambda run: run.started)
    return found


@dataclass(frozen=True)
class Entrant:
    machine: str
    cells: list[Cell]
    """Its timed cells of one case and dtype, from the fastest."""
    barred: str | None
    seed: int

    @property
    def best(self) -> Cell:
        return self.cells[0]


@dataclass(frozen=True)
class Race:
    entrants: list[Entrant]
    """From the fastest, with the barred ones last."""
    compared: bool
    """Whether outputs of two machines were compared."""

    @property
    def ranked(self) -> list[Entrant]:
        return [each for each in self.entrants if not each.barred]

    @property
    def lead(self) -> float | None:
        first, *others = self.ranked or [self.entrants[0]]
        return seconds(others[0].best) / seconds(first.best) if others else None

    @property
    def is_clear(self) -> bool:
        """Machines share no rounds, so a lead must be more than load alone can make."""
        if (self.lead or 0) <= MACHINE_DRIFT:
            return False
        first, second = (sorted(each.best.samples_s) for each in self.ranked[:2])
        return first[len(first) * 3 // 4] < second[len(second) // 4]


def _editions(runs: Sequence[Results]) -> dict[int, int]:
    """By a run's id, a number that it shares with those whose helper modules are not others."""
    editions: list[dict[str, str]] = []
    found = {}
    for run in runs:
        own = Fingerprint(run).user_modules()
        fitting = (n for n, each in enumerate(editions) if not changed_modules(each, own))
        found[id(run)] = number = next(fitting, len(editions))
        editions += [{}] * (number == len(editions))
        editions[number] |= own
    return found


def races(runs: Sequence[Results]) -> list[Race]:
    """For each case and dtype, each machine's latest times."""
    found: dict[Hashable, dict[str, Entrant]] = {}
    editions = _editions(runs)
    for machine, own in by_machine(runs).items():
        for run, cells in [(r, cells) for r in own for cells in r.by_case().values()]:
            for alike in grouped(timed(cells), lambda cell: cell.dtype).values():
                busy = BUSY if too_busy(cells) else None
                cell = alike[0]
                inputs = Fingerprint(run).work(cell.workload)
                entrants = found.setdefault((cell.case, cell.dtype, inputs, editions[id(run)]), {})
                entrants[machine] = Entrant(machine, fastest_first(alike), busy, run.settings.seed)
    return [_race([*each.values()]) for each in found.values()]


def agree(one: Cell, other: Cell) -> bool:
    """Whether they are no further apart than their errors allow, if their truth is the same."""
    return len(one.sketches) == len(other.sketches) and all(
        (a.shape, a.not_finite) == (b.shape, b.not_finite)
        and math.dist(a.sums, b.sums) <= a.leeway + b.leeway
        for a, b in zip(one.sketches, other.sketches, strict=True)
    )


def _race(entrants: list[Entrant]) -> Race:
    """A machine's cells were held to one reference, so its most exact stands for them all."""
    camps: list[dict[str, Cell]] = []
    sketched = (each for each in entrants if any(cell.sketches for cell in each.cells))
    for each in max(grouped(sketched, lambda e: e.seed).values(), key=len, default=[]):
        own = (cell for cell in each.cells if cell.sketches)
        cell = min(own, key=lambda c: (c.agreement and c.agreement.error) or 0.0)
        camp = next((c for c in camps if agree(next(iter(c.values())), cell)), None)
        camp.update({each.machine: cell}) if camp else camps.append({each.machine: cell})
    voters = sum(map(len, camps))
    outvoted = {machine for camp in camps if 2 * len(camp) <= voters for machine in camp}
    judged = [replace(e, barred=DIFFERS) if e.machine in outvoted else e for e in entrants]
    return Race(sorted(judged, key=lambda e: (bool(e.barred), seconds(e.best))), voters > 1)


def differing(found: Sequence[Race]) -> list[Race]:
    return [race for race in found if any(each.barred == DIFFERS for each in race.entrants)]


def exit_status(runs: Sequence[Results]) -> int:
    """Of a command that made these runs together."""
    apart = len(runs) > 1 and differing(races(runs))
    return int(bool(apart) or any(run.exit_status for run in runs))


def across_machines(runs: Sequence[Results]) -> list[Statement]:
    found = races(runs)
    name = namer((e.best for race in found for e in race.entrants), dtype=False, threads=False)
    several_dtypes = len({race.entrants[0].best.dtype for race in found}) > 1

    def topic(race: Race) -> str:
        cell = race.entrants[0].best
        return cell.workload + f" in {cell.dtype}" * several_dtypes

    by_topic = grouped((race for race in found if race.ranked), topic)
    return [
        *_troubles(runs),
        *_agreement(found),
        Statement("Which machine", _tally(found)),
        *(Statement(subject, _fastest(own, name)) for subject, own in by_topic.items()),
    ]


def _troubles(runs: Sequence[Results]) -> Iterator[Statement]:
    """Each once, with the machines that it is about."""
    latest = {machine: own[-1] for machine, own in by_machine(runs).items()}
    said = [
        (each, machine)
        for machine, run in latest.items()
        for each in (*concerns.alarms(run), *concerns.run_warnings(run))
    ]
    for each, pairs in grouped(said, lambda pair: pair[0]).items():
        yield replace(each, topic=f"{each.topic} on {listed((m for _, m in pairs), 3)}")
    yield from dict.fromkeys(each for run in latest.values() for each in concerns.left_out(run))


def _agreement(found: Sequence[Race]) -> Iterator[Statement]:
    if apart := differing(found):
        cases = listed((race.entrants[0].best.case for race in apart), 4)
        odd = listed(sorted(e.machine for r in apart for e in r.entrants if e.barred == DIFFERS))
        text = (
            f"At {cases}, the outputs of {odd} differ from another machine's by more than rounding "
            "explains, so they are not ranked. Each passed its own machine's check: the function "
            "or its inputs must depend on the machine."
        )
        yield Statement("The machines disagree", text, "bad")
    elif compared := {race.entrants[0].best.case for race in found if race.compared}:
        cases = counted(len(compared), "case")
        text = f"The timed outputs are the same, but for rounding, in the {cases} compared."
        yield Statement("The machines agree", text, "good")
    else:
        text = "Only a --cluster run that times a case on two machines compares their outputs."
        yield Statement("Outputs not compared", text, "quiet")


def _tally(found: Sequence[Race]) -> str:
    raced = [race for race in found if race.lead]
    if not raced:
        return "No case was ranked on two machines, with the same files and timing method."
    wins = Counter(race.ranked[0].machine for race in raced if race.is_clear)
    parts = [f"{who} is clearly the fastest in {n}" for who, n in wins.most_common(4)]
    parts += [f"another is in {rest}"] if (rest := sum(sorted(wins.values())[:-4])) else []
    parts += [f"none is clearly ahead in {n}"] if (n := len(raced) - wins.total()) else []
    return (
        f"Of {counted(len(raced), 'case')}, {listed(parts)}. Ratios across machines are unpaired, "
        f"and a lead under {MACHINE_DRIFT:g}× may be the load of the moment."
    )


def _fastest(found: Sequence[Race], name: Namer) -> str:
    def outcome(race: Race) -> tuple[str, str, bool, bool]:
        return race.ranked[0].machine, name(race.ranked[0].best), race.is_clear, not race.lead

    by_size = sorted(found, key=lambda race: work(race.ranked[0].best))
    sentences = []
    for (machine, using, clear, alone), group in groupby(by_size, outcome):
        alike = list(group)
        shown = alike if len(alike) <= 3 else [alike[0], alike[-1]]
        join = " to ".join if len(alike) > 3 else lambda words: ", ".join(words)
        at = join([size_name(race.ranked[0].best) for race in shown])
        if alone:
            sentences.append(f"At {at}, only {machine} is ranked, with {using}.")
            continue
        rivals = {race.ranked[1].machine for race in alike}
        lead = join([times(race.lead or 1) for race in shown])
        gap = f"{lead} as fast as {rivals.pop() if len(rivals) == 1 else 'the next'}"
        sentences.append(
            f"At {at}, use {machine} with {using}: {gap}."
            if clear
            else f"At {at}, {machine} with {using} led, {gap}, which is too close to call."
        )
    if len(sentences) <= MOST_SENTENCES:
        return "\n".join(sentences)
    leaders = Counter(outcome(race)[:2] for race in found).most_common()
    parts = (f"{machine} with {using} led in {count}" for (machine, using), count in leaders)
    return f"It depends on the size. Of {len(found)} cases, {listed(parts, 4)}."
