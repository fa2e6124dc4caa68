"""One contender against itself: compiled, sparse, with more threads, or in another dtype."""

import math
from dataclasses import dataclass

from harness.analysis.bracket import bracket
from harness.analysis.grouping import grouped, timed
from harness.analysis.wording import listed, percent
from harness.model.key import DENSE, EAGER, same_but
from harness.model.results import Cell, Results, Versus, seconds
from harness.stats.verdicts import versus


@dataclass(frozen=True)
class Variant:
    cell: Cell
    plain: Cell
    """The cell that it is an alternative to."""

    @property
    def gap(self) -> Versus:
        return versus(self.cell, self.plain)

    @property
    def gain(self) -> Versus:
        return versus(self.plain, self.cell)


def compiled(results: Results) -> list[Variant]:
    return [each for each in _other_modes(results) if each.cell.mode != DENSE]


def calls_to_repay_compiling(variant: Variant) -> int | None:
    """None unless each compiled call surely saves time."""
    phases = variant.cell.phases
    saved = seconds(variant.plain) - seconds(variant.cell)
    if not phases or phases.compile_s is None or saved <= 0 or variant.gap.verdict != "faster":
        return None
    return max(1, math.ceil(phases.compile_s / saved))


def sparse_series(results: Results) -> list[list[Variant]]:
    """Sparse against dense for each contender and shape, from the densest to the sparsest."""
    pairs = [Variant(v.plain, v.cell) for v in _other_modes(results) if v.cell.mode == DENSE]
    pairs = [pair for pair in pairs if "density" in pair.cell.params]
    pairs.sort(key=lambda pair: -density(pair.cell))
    return list(grouped(pairs, lambda v: (*v.cell.shape, same_but("case")(v.cell))).values())


def density(cell: Cell) -> float:
    return float(cell.params["density"])


def where_sparse_wins(pairs: list[Variant]) -> str:
    """A clause. Where no win is sure, it says that sparse loses only where that is sure."""
    steps = [(percent(density(pair.cell)), pair.gap.verdict) for pair in pairs]
    found = bracket(steps)
    if found.wins_from and found.loses_at:
        return f"sparse surely wins under a density between {found.wins_from} and {found.loses_at}"
    if found.wins_from:
        above = "the densest measured" if found.wins_from == steps[0][0] else "unsure above"
        return f"sparse surely wins at {found.wins_from} and under ({above})"
    unsure = listed((step for step, verdict in steps if verdict == "unsure"), 4)
    if not found.loses_at:
        return "this run could not tell whether sparse wins"
    if not unsure:
        wins = listed(found.stray_wins)
        return f"sparse wins only at {wins}" if wins else "sparse wins at no density measured"
    losses = listed((step for step, verdict in steps if verdict in ("slower", "tie")), 4)
    wins = f"surely wins at {listed(found.stray_wins)} and " if found.stray_wins else ""
    return f"sparse {wins}does not win at {losses}, but this run could not tell at {unsure}"


def more_threads(results: Results) -> list[Variant]:
    """Each cell against the same one with the fewest threads."""
    found = []
    for cells in grouped(timed(results.cells), same_but("threads")).values():
        fewest, *others = sorted(cells, key=lambda cell: cell.threads)
        found += [Variant(cell, fewest) for cell in others]
    return found


def other_dtypes(results: Results) -> list[Variant]:
    """Each cell against the same one in the first dtype that it ran in."""
    groups = grouped(timed(results.cells), same_but("dtype"))
    return [Variant(cell, first) for first, *others in groups.values() for cell in others]


def _other_modes(results: Results) -> list[Variant]:
    groups = grouped(timed(results.cells), same_but("mode"))
    return [
        Variant(cell, eager)
        for cells in groups.values()
        for eager in cells
        for cell in cells
        if eager.mode == EAGER and cell is not eager
    ]
