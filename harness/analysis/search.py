"""What an approximate index costs, and when that is won back."""

import math
from collections.abc import Iterator

from harness.analysis.grouping import timed
from harness.analysis.naming import Namer, size_name
from harness.analysis.standings import undisturbed
from harness.analysis.variants import Variant
from harness.analysis.wording import Statement, times
from harness.model.results import Cell, Results, seconds
from harness.model.units import duration, size
from harness.stats.verdicts import fastest_first


def recall(cell: Cell) -> float | None:
    return cell.agreement.recall if cell.agreement else None


def build_s(cell: Cell) -> float:
    return (cell.phases and cell.phases.index_s) or 0.0


def against_exact(results: Results) -> dict[str, Variant]:
    """By id, each approximate cell with the fastest exact one of its case and dtype."""
    cells, found = timed(undisturbed(results).cells), {}
    for cell in (cell for cell in cells if cell.approximate):
        alike = [c for c in cells if (c.case, c.dtype) == (cell.case, cell.dtype)]
        if exact := fastest_first([c for c in alike if not c.approximate]):
            found[cell.id] = Variant(cell, exact[0])
    return found


def queries_to_repay(pair: Variant) -> int | None:
    """None unless each query surely saves time."""
    cell, saved = pair.cell, seconds(pair.plain) - seconds(pair.cell)
    if pair.gap.verdict != "faster" or saved <= 0:
        return None
    queries = int(cell.params.get("queries", cell.shape[0]))
    return max(1, math.ceil((build_s(cell) - build_s(pair.plain)) / saved * queries))


def approximate_search(results: Results, name: Namer) -> Iterator[Statement]:
    pairs, lines = against_exact(results), []
    for cell in (c for c in results.cells if c.approximate and recall(c) is not None):
        who = name(cell) + f" ({cell.tuned})" * bool(cell.tuned)
        text = f"At {size_name(cell)}, {who} finds {recall(cell):.1%} of the true neighbours"
        if cell.status != "ok":
            lines.append(f"{text}, and is not ranked.")
            continue
        text += f"; its index takes {duration(build_s(cell))} to build"
        text += f" and {size(cell.index_bytes)}" if cell.index_bytes else ""
        if (pair := pairs.get(cell.id)) and (count := queries_to_repay(pair)):
            text += (
                f". It is {times(pair.gain.ratio)} as fast as {name(pair.plain)}, the fastest "
                f"exact search, and repays its building after {count:,} "
                + ("queries" if count > 1 else "query")
            )
        elif pair:
            text += f". It is not surely faster than {name(pair.plain)}, which is exact"
        lines.append(f"{text}.")
    if lines:
        yield Statement("Approximate search", "\n".join(lines))
