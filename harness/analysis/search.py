"""What the index of an approximate search costs, and how many queries win that cost back.

A *cell* is one implementation's measurement on one case. Each approximate cell is paired with an
exact one in a `Variant`, whose `cell` is the approximate search and whose `plain` is the exact one.
"""

import math
from collections.abc import Iterator

from harness.analysis.grouping import grouped, timed
from harness.analysis.naming import Names
from harness.analysis.standings import undisturbed
from harness.analysis.variants import Variant
from harness.analysis.wording import Statement, about, capitalised, times
from harness.model.results import Cell, Results, seconds
from harness.model.units import duration
from harness.stats.verdicts import fastest_first

# An index is built once, so a short build's time is mostly luck: one index of 1,397 rows took 9 ms
# in one case and 31 ms in the next. A shorter time than this is not quoted, nor is its repayment.
LEAST_BUILD_S = 0.1


def recall(cell: Cell) -> float | None:
    """Return the share of the true neighbours that a search found, or None if not measured."""
    return cell.agreement.recall if cell.agreement else None


def build_s(cell: Cell) -> float:
    """Return the seconds that a search took to build its index, or 0 if that was not measured."""
    if cell.phases and cell.phases.index_s:
        return cell.phases.index_s
    return 0.0


def build_text(time_s: float) -> str:
    """Write the time that an index took to build, unless it is too short to be more than noise."""
    return duration(time_s) if time_s >= LEAST_BUILD_S else f"under {LEAST_BUILD_S:g} s"


def pair_with_exact(results: Results) -> dict[str, Variant]:
    """Pair each approximate cell with the fastest exact cell of its case and dtype.

    The keys are the ids of the approximate cells. Cases timed on a busy machine are left out.
    """
    cells = timed(undisturbed(results).cells)
    exact_cells = [cell for cell in cells if not cell.approximate]
    exact_groups = grouped(exact_cells, lambda cell: (cell.case, cell.dtype))
    pairs = {}
    for cell in cells:
        exact = exact_groups.get((cell.case, cell.dtype))
        if cell.approximate and exact:
            pairs[cell.id] = Variant(cell, fastest_first(exact)[0])
    return pairs


def queries_to_repay(pair: Variant) -> int | None:
    """Return the number of queries after which an approximate search has repaid its extra build.

    Return None unless it is faster than the exact search by more than the timings' uncertainty,
    and its extra build is long enough to be known.
    """
    approximate, exact = pair.cell, pair.plain
    saved_per_call_s = seconds(exact) - seconds(approximate)
    if pair.gap.verdict != "faster" or saved_per_call_s <= 0:
        return None
    # Without a `queries` parameter, every row is a query.
    queries_per_call = int(approximate.params.get("queries", approximate.shape[0]))
    extra_build_s = build_s(approximate) - build_s(exact)
    if extra_build_s < LEAST_BUILD_S:
        return None
    return max(1, math.ceil(extra_build_s / saved_per_call_s * queries_per_call))


def approximate_search(results: Results, names: Names) -> Iterator[Statement]:
    """Yield one statement that sets each case's fastest approximate search against exact search."""
    pairs = pair_with_exact(results).values()
    lines, no_gain = [], []
    for group in grouped(pairs, lambda pair: (pair.cell.case, pair.cell.dtype)).values():
        if faster := [pair for pair in group if pair.gap.verdict == "faster"]:
            lines.append(_describe_search(min(faster, key=lambda pair: seconds(pair.cell)), names))
        else:
            no_gain.append(group[0].cell)
    if no_gain:
        where = names.where(no_gain) if lines else "here"
        lines.append(f"No approximate search is clearly faster than the best exact one {where}.")
    if lines:
        yield Statement("Exact or approximate", "\n".join(lines))


def _describe_search(pair: Variant, names: Names) -> str:
    """Say what an approximate search gains over the fastest exact one, and what it gives up."""
    cell, exact = pair.cell, names.cell(pair.plain)
    where = capitalised(names.where([cell], dtype=True))
    text = (
        f"{where}, {names.cell(cell)} is {times(pair.gain.ratio)} as fast as {exact}, the fastest "
        f"exact search, and finds {recall(cell) or 0:.1%} of the true neighbours."
    )
    if queries := queries_to_repay(pair):
        repaid = about(queries, "query", "queries")
        text += f" Its index takes {duration(build_s(cell))} to build, and pays off after {repaid}."
    return text
