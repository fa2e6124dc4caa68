"""Who trains faster and who leaner, with each framework at its best."""

from collections.abc import Iterator, Sequence
from statistics import geometric_mean

from harness.analysis.grouping import grouped, on_gpu, timed
from harness.analysis.naming import Namer, case_namer, namer
from harness.analysis.standings import Standing, standing
from harness.analysis.wording import Statement, closeness, listed, times
from harness.model.key import EAGER
from harness.model.results import Cell, Results, seconds
from harness.model.units import duration, size
from harness.stats.verdicts import fastest_first, too_busy, versus

LEANER = 1.1  # memory is read once, and one cell's moves by some percent from run to run


def memory(cell: Cell) -> int | None:
    return cell.device_peak_bytes if on_gpu(cell) else cell.process_bytes


def texts_a_second(cell: Cell) -> float:
    return (cell.texts or 0) / seconds(cell)


def races(results: Results) -> list[list[Cell]]:
    """For each model, dtype and device: every contender's fastest cell, from the fastest."""
    cells = [cell for cell in timed(results.cells) if cell.texts]
    return [
        [own[0] for own in grouped(fastest_first(alike), lambda cell: cell.contender).values()]
        for alike in grouped(cells, lambda cell: (cell.case, cell.dtype, cell.device)).values()
    ]


def _leanest(race: Sequence[Cell]) -> list[Cell]:
    """Those that no other is clearly under, from the leanest."""
    known = sorted(filter(memory, race), key=lambda cell: memory(cell) or 0)
    return [cell for cell in known if (memory(cell) or 0) <= LEANER * (memory(known[0]) or 0)]


def _faster(found: Standing, name: Namer) -> str:
    best = found.fastest
    pace = f"{texts_a_second(best):,.0f} texts a second"
    if best.phases and best.phases.compile_s is not None:
        pace += f", after {duration(best.phases.compile_s)} of compiling"
    if not (found.next_cell and found.gap):
        return f"Only {best.contender} was timed, and {name(best)} does {pace}."
    if found.outcome == "close":
        rivals = listed(map(name, found.rivals))
        within = closeness(found.within)
        return f"No clear winner: {name(best)} ({pace}) is {within}, and {rivals} may be as fast."
    lead = f"{times(found.gap.ratio)} as fast as {name(found.next_cell)}"
    if found.outcome == "unsure":
        return f"{name(best)} ({pace}) looks {lead}, but that is unsure."
    return f"Fastest is {name(best)} ({pace}): {lead}, surely at least {times(found.sure_lead)}."


def _leaner(race: Sequence[Cell], name: Namer) -> str:
    sizes = {cell.id: memory(cell) or 0 for cell in race}
    lean = _leanest(race)
    if len(race) < 2 or not all(sizes.values()):
        return ""
    text = f" Leanest {'are' if lean[1:] else 'is'} "
    text += listed(f"{name(cell)} ({size(sizes[cell.id])})" for cell in lean)
    others = sorted((cell for cell in race if cell not in lean), key=lambda cell: sizes[cell.id])
    more = (f"{name(cell)} {times(sizes[cell.id] / sizes[lean[0].id])}" for cell in others)
    return f"{text}; against that, {listed(more)}." if others else f"{text}, too close to order."


def _overall(own: Sequence[Sequence[Cell]]) -> Iterator[str]:
    """Over the models that every contender ran, so that none gains by missing a hard one."""
    everyone = list(dict.fromkeys(cell.contender for race in own for cell in race))
    whole = [race for race in own if len(race) == len(everyone)]
    if len(whole) < 2 or len(everyone) < 2:
        return
    wins = [race[0].contender for race in whole if standing(race).outcome == "winner"]
    sweep = len(wins) == len(whole) and len(set(wins)) == 1
    every = f"all {len(whole)} models" + " that they all ran" * (len(whole) < len(own))
    lean = [found[0].contender for race in whole if len(found := _leanest(race)) == 1]
    weighed = all(memory(cell) for race in whole for cell in race)
    text = f"{wins[0] if sweep else 'No framework'} is surely the fastest on {every}."
    if weighed:
        leanest = lean[0] if lean.count("".join(lean[:1])) == len(whole) else "No framework"
        text += f" {leanest} is clearly the leanest on all of them."
    yield text
    mine = {
        who: [(c, race) for race in whole for c in race if c.contender == who] for who in everyone
    }
    slower = {who: [versus(c, race[0]).ratio for c, race in pairs] for who, pairs in mine.items()}
    for who in sorted(everyone, key=lambda who: geometric_mean(slower[who])):
        text = f"{who} is surely fastest on {wins.count(who)}, and on average takes "
        text += f"{times(geometric_mean(slower[who]))} as long as the fastest"
        if weighed:
            larger = [(memory(c) or 0) / (memory(_leanest(race)[0]) or 1) for c, race in mine[who]]
            text += f" and {times(geometric_mean(larger))} as much memory as the leanest"
        yield f"{text}."


def _rankable(results: Results) -> dict[str, list[list[Cell]]]:
    """The races of each dtype and device, under the words that tell those apart."""
    by_case = results.by_case()
    found = [race for race in races(results) if not too_busy(by_case[race[0].case])]
    groups = grouped(found, lambda race: f" in {race[0].dtype} on {race[0].device}")
    return {where * (len(groups) > 1): own for where, own in groups.items()}


def over_all_models(results: Results) -> Iterator[Statement]:
    for where, own in _rankable(results).items():
        if lines := list(_overall(own)):
            yield Statement(f"Training{where}, each at its best", "\n".join(lines))


def model_by_model(results: Results) -> Iterator[Statement]:
    groups = _rankable(results)
    plain = namer((cell for own in groups.values() for race in own for cell in race), dtype=False)
    case = case_namer(results.cells)

    def name(cell: Cell) -> str:
        return plain(cell) + f" {EAGER}" * (cell.mode == EAGER)

    for where, own in groups.items():
        for race in own:
            text = _faster(standing(race), name) + _leaner(race, name)
            yield Statement(case(race[0]) + where, text)
