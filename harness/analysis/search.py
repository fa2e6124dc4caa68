"""What the index of an approximate search costs, and how many queries win that cost back.

A *cell* is one implementation's measurement on one case. Each approximate cell is paired with an
exact one in a `Variant`, whose `cell` is the approximate search and whose `plain` is the exact one.
"""

import math
from collections.abc import Iterator

from harness.analysis.grouping import grouped, timed
from harness.analysis.naming import Namer, size_name
from harness.analysis.standings import undisturbed
from harness.analysis.variants import Variant
from harness.analysis.wording import Statement, times
from harness.model.results import Cell, Results, seconds
from harness.model.units import duration, size
from harness.stats.verdicts import fastest_first


def recall(cell: Cell) -> float | None:
    """Return the share of the true neighbours that a search found, or None if not measured."""
    return cell.agreement.recall if cell.agreement else None


def build_s(cell: Cell) -> float:
    """Return the seconds that a search took to build its index, or 0 if that was not measured."""
    if cell.phases and cell.phases.index_s:
        return cell.phases.index_s
    return 0.0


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

    Return None unless it is faster than the exact search by more than the timings' uncertainty.
    """
    approximate, exact = pair.cell, pair.plain
    saved_per_call_s = seconds(exact) - seconds(approximate)
    if pair.gap.verdict != "faster" or saved_per_call_s <= 0:
        return None
    # Without a `queries` parameter, every row is a query.
    queries_per_call = int(approximate.params.get("queries", approximate.shape[0]))
    extra_build_s = build_s(approximate) - build_s(exact)
    return max(1, math.ceil(extra_build_s / saved_per_call_s * queries_per_call))


def approximate_search(results: Results, name: Namer) -> Iterator[Statement]:
    """Yield one statement with a line for each approximate search, if the run has any."""
    pairs = pair_with_exact(results)
    searches = [cell for cell in results.cells if cell.approximate and recall(cell) is not None]
    lines = [_describe_search(cell, pairs.get(cell.id), name) for cell in searches]
    if lines:
        yield Statement("Approximate search", "\n".join(lines))


def _describe_search(cell: Cell, pair: Variant | None, name: Namer) -> str:
    """Describe a search's recall, index and speed. `pair` is None if it has no exact rival."""
    tuned_setting = cell.tuned  # such as "efSearch=32"
    who = f"{name(cell)} ({tuned_setting})" if tuned_setting else name(cell)
    text = f"At {size_name(cell)}, {who} finds {recall(cell):.1%} of the true neighbours"
    if cell.status != "ok":
        return f"{text}, and is not ranked."
    text += f"; its index takes {duration(build_s(cell))} to build"
    if cell.index_bytes:
        text += f" and {size(cell.index_bytes)}"
    if pair is None:
        return f"{text}."
    queries = queries_to_repay(pair)
    if queries is None:
        return f"{text}. It is not surely faster than {name(pair.plain)}, which is exact."
    speed_up = pair.gain.ratio
    noun = "queries" if queries > 1 else "query"
    return (
        f"{text}. It is {times(speed_up)} as fast as {name(pair.plain)}, the fastest "
        f"exact search, and repays its building after {queries:,} {noun}."
    )
