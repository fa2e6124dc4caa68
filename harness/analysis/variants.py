"""One contender against itself: compiled, sparse, with more threads, or in another dtype.

A *cell* is one measurement: one case (a workload at one size) run by one contender (a framework)
with one device, dtype, mode and thread count. The ordinary mode is *eager*. Every other mode
compiles, except *dense*, in which a sparse product is computed with dense matrices.
`same_but(axis)` is a key that groups the cells that differ only in that axis.
"""

import math
from dataclasses import dataclass

from harness.analysis.bracket import NOT_A_WIN, bracket
from harness.analysis.grouping import grouped, main_dtype, timed
from harness.analysis.wording import listed, percent
from harness.model.key import DENSE, EAGER, same_but
from harness.model.results import Cell, Results, Versus, seconds
from harness.stats.verdicts import versus


@dataclass(frozen=True)
class Variant:
    """A timed cell, paired with the ordinary way of computing the same case."""

    cell: Cell
    plain: Cell
    """The cell to which `cell` is an alternative, such as the eager one for a compiled cell."""

    @property
    def gap(self) -> Versus:
        """The time of `cell` over that of `plain`, with the verdict on `cell`."""
        return versus(self.cell, self.plain)

    @property
    def gain(self) -> Versus:
        """The speed-up that `cell` gives: the time of `plain` over its own."""
        return versus(self.plain, self.cell)


def compiled(results: Results) -> list[Variant]:
    """Pair each compiled cell with the same cell in eager mode."""
    return [variant for variant in _paired_with_eager(results) if variant.cell.mode != DENSE]


def calls_to_repay_compiling(variant: Variant) -> int | None:
    """Return the number of calls after which compiling has saved as much time as it took.

    Return None if the compiled cell is not surely faster, or its compile time is unknown.
    """
    phases = variant.cell.phases
    if not phases or phases.compile_s is None:
        return None
    saved_per_call_s = seconds(variant.plain) - seconds(variant.cell)
    if saved_per_call_s <= 0 or variant.gap.verdict != "faster":
        return None
    return max(1, math.ceil(phases.compile_s / saved_per_call_s))


def sparse_series(results: Results) -> list[list[Variant]]:
    """Pair each sparse product with its dense version, in one series per contender and shape.

    Each series runs from the densest case to the sparsest.
    """
    pairs = []
    for variant in _paired_with_eager(results):
        # In a sparse workload the eager cell is the sparse one, so the two change roles.
        dense, sparse = variant.cell, variant.plain
        if dense.mode == DENSE and "density" in sparse.params:
            pairs.append(Variant(cell=sparse, plain=dense))
    pairs.sort(key=lambda pair: density(pair.cell), reverse=True)
    key_without_case = same_but("case")
    groups = grouped(pairs, lambda pair: (tuple(pair.cell.shape), key_without_case(pair.cell)))
    return list(groups.values())


def density(cell: Cell) -> float:
    """Return the share of a sparse case's elements that are not zero."""
    return float(cell.params["density"])


def where_sparse_wins(pairs: list[Variant]) -> str:
    """Return a clause that says at which densities of one series sparse beats dense.

    The clause claims a win or a loss only at densities where the verdict is sure.
    """
    steps = [(percent(density(pair.cell)), pair.gap.verdict) for pair in pairs]
    # The densities fall, so `loses_at` is the lowest density at which sparse surely does not win,
    # and `wins_from` is the highest below that at which it surely does.
    ends = bracket(steps)
    if ends.wins_from:
        sparser = steps[steps.index((ends.wins_from, "faster")) + 1 :]
        text = f"sparse is faster at {ends.wins_from} density"
        if sparser and all(verdict == "faster" for _, verdict in sparser):
            text += " and below"
        return f"{text}, but not at {ends.loses_at}" if ends.loses_at else text
    if not ends.loses_at:
        return "this run could not tell whether sparse is faster"

    # Sparse does not win from any density downwards, though it may win here and there.
    wins = listed(ends.stray_wins)
    unsure = listed((step for step, verdict in steps if verdict == "unsure"), most=4)
    if not unsure:
        return f"sparse is faster only at {wins} density" if wins else "sparse is never faster"
    losses = listed((step for step, verdict in steps if verdict in NOT_A_WIN), most=4)
    rest = f"is no faster at {losses} density, and this run could not tell at {unsure}"
    return f"sparse is faster at {wins} but {rest}" if wins else f"sparse {rest}"


def more_threads(results: Results) -> list[Variant]:
    """Pair each cell with the same cell at the lowest thread count that was timed."""
    variants = []
    for cells in grouped(timed(results.cells), same_but("threads")).values():
        fewest, *others = sorted(cells, key=lambda cell: cell.threads)
        variants += [Variant(cell, fewest) for cell in others]
    return variants


def other_dtypes(results: Results) -> list[Variant]:
    """Pair each cell with the same cell in float32, or else in the first dtype that was timed."""
    variants = []
    for cells in grouped(timed(results.cells), same_but("dtype")).values():
        usual = next(cell for cell in cells if cell.dtype == main_dtype(cells))
        variants += [Variant(cell, usual) for cell in cells if cell is not usual]
    return variants


def _paired_with_eager(results: Results) -> list[Variant]:
    """Pair each cell in a mode other than eager with the same cell in eager mode."""
    variants = []
    for cells in grouped(timed(results.cells), same_but("mode")).values():
        for eager in cells:
            if eager.mode == EAGER:
                variants += [Variant(cell, eager) for cell in cells if cell is not eager]
    return variants
