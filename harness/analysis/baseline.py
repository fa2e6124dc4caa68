"""Each contender against the baseline: where it wins, where it loses, and its memory."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

from harness.analysis.grouping import grouped, on_gpu, present, timed
from harness.analysis.naming import Namer, case_namer, namer
from harness.analysis.standings import undisturbed
from harness.analysis.wording import Statement, listed, times
from harness.model.results import FAILURES, Cell, Results, Versus, seconds
from harness.model.units import counted, size
from harness.stats.verdicts import fastest_first, versus

MOST_NAMED = 2
LEAST_MEMORY = 1e6  # a smaller peak is mostly the allocator's own steps


@dataclass(frozen=True)
class Duel:
    """One case and dtype, with the contender and the baseline each at its fastest."""

    place: str
    cell: Cell
    baseline: Cell

    @cached_property
    def gap(self) -> Versus:
        return versus(self.cell, self.baseline)

    @property
    def factor(self) -> float:
        return max(self.gap.ratio, 1 / self.gap.ratio)


@dataclass(frozen=True)
class Record:
    name: str
    duels: list[Duel]
    missed: list[Cell]
    """One for each case and dtype that the baseline ran and it did not."""


def _rival(cells: Sequence[Cell]) -> Callable[[Cell], str]:
    """The contenders. If there is only one, its implementations."""
    if len({cell.contender for cell in cells}) > 1:
        return lambda cell: cell.contender
    return lambda cell: cell.implementation or cell.contender


def records(results: Results) -> tuple[str, list[Record]]:
    """The baseline is the first that was timed."""
    pending = set(results.pending)
    cells = [cell for cell in present(undisturbed(results)) if cell.case not in pending]
    several_dtypes = len({cell.dtype for cell in cells}) > 1
    case = case_namer(cells)
    places = {
        name: grouped(own, lambda cell: case(cell) + f" in {cell.dtype}" * several_dtypes)
        for name, own in grouped(cells, _rival(cells)).items()
    }
    best = {
        name: {place: fastest_first(c)[0] for place, c in own.items() if timed(c)}
        for name, own in places.items()
    }
    baseline = next((name for name in best if best[name]), "")
    theirs, found = best.pop(baseline, {}), []
    for name, ours in best.items():
        duels = [Duel(place, ours[place], theirs[place]) for place in theirs if place in ours]
        lacking = (c for place, c in places[name].items() if place in theirs and place not in ours)
        missed = [max(own, key=lambda cell: cell.status in FAILURES) for own in lacking]
        found.append(Record(name, duels, missed))
    return baseline, [r for r in found if r.duels or any(c.status in FAILURES for c in r.missed)]


def against_baseline(results: Results) -> Iterator[Statement]:
    baseline, found = records(results)
    name = namer(present(results), dtype=False)
    for each in found:
        sides, total = (
            grouped(each.duels, lambda d: d.gap.verdict),
            len(each.duels) + len(each.missed),
        )
        level = [*sides.get("tie", []), *sides.get("unsure", [])]
        by = partial(_by, name, each.name)
        sentences = [
            *(
                _sure(side, sides[side], total, by)
                for side in ("faster", "slower")
                if side in sides
            ),
            *([f"not told apart {_where(level, total)}"] if level else []),
            *_misses(each.missed),
            *_memory(each.duels),
        ]
        text = " ".join(f"{sentence[0].upper()}{sentence[1:]}." for sentence in sentences)
        yield Statement(f"{each.name} against {baseline}", text)


def _by(name: Namer, rival: str, duel: Duel) -> str:
    """With the mode or device that did it, where there is a choice."""
    how = name(duel.cell).removeprefix(duel.cell.contender).strip().removeprefix(rival).strip()
    return f"{times(duel.factor)} at {duel.place}" + f" ({how})" * bool(how)


def _where(duels: Sequence[Duel], total: int) -> str:
    if len(duels) <= MOST_NAMED:
        return f"at {listed(duel.place for duel in duels)}"
    return f"in all {total} cases" if len(duels) == total else f"in {len(duels)} of {total} cases"


def _sure(side: str, duels: Sequence[Duel], total: int, by: Callable[[Duel], str]) -> str:
    """The largest ratio is often at a size too small to matter, so the heaviest is named too."""
    if len(duels) <= MOST_NAMED:
        return f"{side} by {listed(map(by, duels))}"
    most = max(duels, key=lambda duel: duel.factor)
    heaviest = max(duels, key=lambda duel: min(seconds(duel.cell), seconds(duel.baseline)))
    also = f", and by {by(heaviest)}, the heaviest of them" * (heaviest is not most)
    return f"{side} {_where(duels, total)}: by up to {by(most)}{also}"


def _misses(cells: Sequence[Cell]) -> Iterator[str]:
    words = {"mismatch": "wrong", **dict.fromkeys(FAILURES - {"mismatch"}, "failed")}
    for word, own in grouped(cells, lambda cell: words.get(cell.status, "did not run")).items():
        yield f"{word} in {counted(len(own), 'case')}"


def _peaks(duel: Duel) -> tuple[int, int]:
    """Of one kind for both: the device's, the whole process's in training, or else the host's."""
    ours, theirs = (
        (c.device_peak_bytes if on_gpu(c) else c.process_bytes or c.host_peak_bytes) or 0
        for c in (duel.cell, duel.baseline)
    )
    return (ours, theirs) if ours and theirs else (0, 0)


def _memory(duels: Sequence[Duel]) -> Iterator[str]:
    duel = max(duels, key=lambda duel: max(_peaks(duel)), default=None)
    if duel and max(_peaks(duel)) >= LEAST_MEMORY:
        ours, theirs = (
            size(peak) + " on the GPU" * on_gpu(cell)
            for peak, cell in zip(_peaks(duel), (duel.cell, duel.baseline), strict=True)
        )
        yield f"memory at {duel.place}: {ours} against {theirs}"
