"""Which framework trains fastest, and which needs the least memory.

A race is the comparison for one model, dtype and device. It is a list that holds each contender's
fastest cell, ordered from the fastest contender to the slowest. "Lean" means using little memory.

A *contender* is a framework, and a *cell* is one measurement of it: one model, dtype, device, mode
and thread count. Each model is a case of its own. A cell's `texts` is the number of examples of any
kind in one training step, and only training cells have it.
"""

from collections.abc import Iterator, Sequence
from statistics import geometric_mean

from harness.analysis.grouping import grouped, on_gpu, timed
from harness.analysis.naming import Namer, case_namer, namer
from harness.analysis.standings import standing
from harness.analysis.wording import Statement, closeness, listed, times
from harness.model.key import EAGER
from harness.model.results import Cell, Results, seconds
from harness.model.units import duration, size
from harness.stats.verdicts import fastest_first, too_busy, versus

Race = list[Cell]

# Cells whose memory is within this factor are not ordered. Memory is read only once, and the
# reading moves by some percent from run to run.
MEMORY_MARGIN = 1.1


def memory(cell: Cell) -> int | None:
    """Return a cell's peak bytes, on its GPU or else in its process, or None if unknown."""
    return cell.device_peak_bytes if on_gpu(cell) else cell.process_bytes


def examples_name(cell: Cell) -> str:
    """Return what a training cell trains on, in the plural."""
    return cell.trains_on or "texts"


def examples_a_second(cell: Cell) -> float:
    """Return the number of examples that a timed training cell gets through in a second."""
    return (cell.texts or 0) / seconds(cell)


def races(results: Results) -> list[Race]:
    """Return the race for each model, dtype and device."""
    training_cells = [cell for cell in timed(results.cells) if cell.texts]
    groups = grouped(training_cells, lambda cell: (cell.case, cell.dtype, cell.device))
    all_races = []
    for cells in groups.values():
        by_contender = grouped(fastest_first(cells), lambda cell: cell.contender)
        all_races.append([contender_cells[0] for contender_cells in by_contender.values()])
    return all_races


def overall_statements(results: Results) -> Iterator[Statement]:
    """Yield a statement for each dtype and device that ranks the frameworks over all models."""
    for suffix, group in _quiet_races_by_suffix(results).items():
        lines = _summarise_races(group)
        if lines:
            yield Statement(f"Training{suffix}, each at its best", "\n".join(lines))


def model_statements(results: Results) -> Iterator[Statement]:
    """Yield a statement for each race that names its fastest and its leanest framework."""
    races_by_suffix = _quiet_races_by_suffix(results)
    cells = []
    for group in races_by_suffix.values():
        for race in group:
            cells += race
    usual_name = namer(cells, dtype=False)
    case_name = case_namer(results.cells)

    def name_with_mode(cell: Cell) -> str:
        # The usual name includes the mode only if it is not eager.
        return f"{usual_name(cell)} {EAGER}" if cell.mode == EAGER else usual_name(cell)

    for suffix, group in races_by_suffix.items():
        for race in group:
            text = _describe_speed(race, name_with_mode)
            if len(race) > 1 and _all_have_memory(race):
                text += " " + _describe_memory(race, name_with_mode)
            yield Statement(case_name(race[0]) + suffix, text)


def _quiet_races_by_suffix(results: Results) -> dict[str, list[Race]]:
    """Group the races that were timed on a quiet machine by their dtype and device.

    Each key is a suffix for a heading, such as " in float32 on cpu". A lone group's key is "".
    """
    cells_by_case = results.by_case()
    quiet_races = [race for race in races(results) if not too_busy(cells_by_case[race[0].case])]
    groups = grouped(quiet_races, lambda race: f" in {race[0].dtype} on {race[0].device}")
    return {"": quiet_races} if len(groups) == 1 else groups


def _all_have_memory(race: Race) -> bool:
    return all(memory(cell) for cell in race)


def _memory_bytes(cell: Cell) -> int:
    """Return `memory(cell)`, which must have been measured."""
    peak = memory(cell)
    assert peak
    return peak


def _leanest(race: Race) -> list[Cell]:
    """Return the cells within MEMORY_MARGIN of the least memory, leanest first."""
    by_memory = sorted(race, key=_memory_bytes)
    limit = MEMORY_MARGIN * _memory_bytes(by_memory[0])
    return [cell for cell in by_memory if _memory_bytes(cell) <= limit]


def _describe_speed(race: Race, name: Namer) -> str:
    """Say which cell of a race is the fastest, and how sure that is."""
    result = standing(race)
    best = result.fastest
    pace = f"{examples_a_second(best):,.0f} {examples_name(best)} a second"
    if best.phases and best.phases.compile_s is not None:
        pace += f", after {duration(best.phases.compile_s)} of compiling"
    if not result.next_cell or not result.gap:
        return f"Only {best.contender} was timed, and {name(best)} does {pace}."
    if result.outcome == "close":  # another cell may be as fast
        rivals = listed(map(name, result.rivals))
        within = closeness(result.within)
        return f"No clear winner: {name(best)} ({pace}) is {within}, and {rivals} may be as fast."
    lead = f"{times(result.gap.ratio)} as fast as {name(result.next_cell)}"
    if result.outcome == "unsure":
        return f"{name(best)} ({pace}) looks {lead}, but that is unsure."
    return f"Fastest is {name(best)} ({pace}): {lead}, surely at least {times(result.sure_lead)}."


def _describe_memory(race: Race, name: Namer) -> str:
    """Say which cells of a race need the least memory, and how much more the others need."""
    leanest = _leanest(race)
    verb = "is" if len(leanest) == 1 else "are"
    sizes = listed(f"{name(cell)} ({size(_memory_bytes(cell))})" for cell in leanest)
    others = [cell for cell in sorted(race, key=_memory_bytes) if cell not in leanest]
    if not others:
        return f"Leanest {verb} {sizes}, too close to order."
    least = _memory_bytes(leanest[0])
    factors = listed(f"{name(cell)} {times(_memory_bytes(cell) / least)}" for cell in others)
    return f"Leanest {verb} {sizes}; against that, {factors}."


def _summarise_races(group: Sequence[Race]) -> list[str]:
    """Return a headline, and a line for each contender from the fastest on average.

    Only the models that every contender ran count, so that none gains by missing a hard one. With
    fewer than two such models or two contenders, there are no lines.
    """
    contenders: list[str] = []
    for race in group:
        contenders += [cell.contender for cell in race if cell.contender not in contenders]
    full_races = [race for race in group if len(race) == len(contenders)]
    if len(full_races) < 2 or len(contenders) < 2:
        return []
    winners = [race[0].contender for race in full_races if standing(race).outcome == "winner"]
    memory_known = all(_all_have_memory(race) for race in full_races)

    models = f"all {len(full_races)} models"
    if len(full_races) < len(group):
        models += " that they all ran"
    headline = f"{_winner_of_all(winners, full_races)} is surely the fastest on {models}."
    if memory_known:
        leanest_cells = [_leanest(race) for race in full_races]
        memory_winners = [cells[0].contender for cells in leanest_cells if len(cells) == 1]
        leanest = _winner_of_all(memory_winners, full_races)
        headline += f" {leanest} is clearly the leanest on all of them."

    lines = [headline]
    time_factors = {contender: _mean_time_factor(contender, full_races) for contender in contenders}
    for contender in sorted(contenders, key=lambda contender: time_factors[contender]):
        line = (
            f"{contender} is surely fastest on {winners.count(contender)}, and on average takes "
            f"{times(time_factors[contender])} as long as the fastest"
        )
        if memory_known:
            memory_factor = _mean_memory_factor(contender, full_races)
            line += f" and {times(memory_factor)} as much memory as the leanest"
        lines.append(f"{line}.")
    return lines


def _winner_of_all(winners: list[str], full_races: Sequence[Race]) -> str:
    """Name the contender that won every race, or return "No framework".

    `winners` has one entry for each race that had a clear winner.
    """
    if len(winners) == len(full_races) and len(set(winners)) == 1:
        return winners[0]
    return "No framework"


def _cell_in_race(contender: str, race: Race) -> Cell:
    return next(cell for cell in race if cell.contender == contender)


def _mean_time_factor(contender: str, full_races: Sequence[Race]) -> float:
    """Return the geometric mean of a contender's time over the fastest time in each race."""
    ratios = [versus(_cell_in_race(contender, race), race[0]).ratio for race in full_races]
    return geometric_mean(ratios)


def _mean_memory_factor(contender: str, full_races: Sequence[Race]) -> float:
    """Return the geometric mean of a contender's memory over the least memory in each race."""
    ratios = []
    for race in full_races:
        least = min(map(_memory_bytes, race))
        ratios.append(_memory_bytes(_cell_in_race(contender, race)) / least)
    return geometric_mean(ratios)
