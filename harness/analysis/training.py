"""Which framework trains fastest, and which needs the least memory.

A race is the comparison for one model, dtype and device. It is a list that holds each contender's
fastest cell, ordered from the fastest contender to the slowest. "Lean" means using little memory.

A *contender* is a framework, and a *cell* is one measurement of it: one model, dtype, device, mode
and thread count. Each model is a case of its own. A cell's `texts` is the number of examples of any
kind in one training step, and only training cells have it.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import geometric_mean

from harness.analysis.claims import Claim
from harness.analysis.grouping import grouped, main_dtype, on_gpu, timed
from harness.analysis.naming import Namer, contender_namer
from harness.analysis.standings import standing
from harness.analysis.wording import Statement, times
from harness.model.results import Cell, Results, seconds
from harness.stats.verdicts import TIE_MARGIN, fastest_first, too_busy, versus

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


@dataclass(frozen=True)
class Leanest(Claim):
    """Of `race_count` races with every memory known, those of `winners` have one leanest cell."""

    winners: list[Cell]
    race_count: int


def leanest(results: Results) -> Leanest:
    """Return the claim on memory, for the races of the main dtype that have several contenders."""
    dtype = main_dtype(timed(results.cells))
    contested = [race for race in races(results) if len(race) > 1 and race[0].dtype == dtype]
    leanest_cells = [_leanest(race) for race in contested if _all_have_memory(race)]
    return Leanest([cells[0] for cells in leanest_cells if len(cells) == 1], len(leanest_cells))


def overall_statements(results: Results) -> Iterator[Statement]:
    """Yield a statement for each dtype and device that ranks the frameworks over all models."""
    for suffix, group in _quiet_races_by_suffix(results).items():
        lines = _summarise_races(group, contender_namer(results.cells))
        if lines:
            yield Statement(f"Over all models{suffix}", "\n".join(lines))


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


def _summarise_races(group: Sequence[Race], name: Namer) -> list[str]:
    """Return a line for each contender, from the fastest on average.

    Only the models that every contender ran count, so that none gains by missing a hard one. With
    fewer than two such models or two contenders, there are no lines.
    """
    names = {cell.contender: name(cell) for race in group for cell in race}
    full_races = [race for race in group if len(race) == len(names)]
    if len(full_races) < 2 or len(names) < 2:
        return []
    winners = [race[0].contender for race in full_races if standing(race).outcome == "winner"]
    models = f"{len(full_races)} models"
    if len(full_races) < len(group):
        models += " that they all ran"

    lines = []
    time_factors = {contender: _mean_time_factor(contender, full_races) for contender in names}
    for contender in sorted(names, key=lambda contender: time_factors[contender]):
        wins = winners.count(contender)
        clauses = [f"won {wins} of the {models}"] if wins else []
        average = "on average" if wins else f"on average over the {models}"
        if time_factors[contender] > 1 + TIE_MARGIN:
            factor = times(time_factors[contender])
            clauses.append(f"took {factor} as long as the fastest, {average}")
        elif not wins:
            clauses.append(f"had the best time or close to it, {average}, but no clear win")
        lines.append(f"{names[contender]} {', and '.join(clauses)}.")
    return lines


def _cell_in_race(contender: str, race: Race) -> Cell:
    return next(cell for cell in race if cell.contender == contender)


def _mean_time_factor(contender: str, full_races: Sequence[Race]) -> float:
    """Return the geometric mean of a contender's time over the fastest time in each race."""
    ratios = [versus(_cell_in_race(contender, race), race[0]).ratio for race in full_races]
    return geometric_mean(ratios)
