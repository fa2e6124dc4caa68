"""The warnings that follow from a cell's own figures, such as idle cores or a throttled GPU.

A *cell* is one framework's measurement on one case, and a *turn* is one timed sample of it. Each
function that is used as a `_Rule.figure` returns None for a cell that needs no such warning.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from harness.analysis.grouping import grouped, timed
from harness.analysis.wording import factor, listed
from harness.model.results import Cell
from harness.stats.verdicts import too_busy

IDLE_CORES_SHARE = 0.6  # warn if a cell kept fewer cores busy than this times its thread count
# Libraries rightly keep a call shorter than this on one thread, so its idle cores get no warning.
THREADED_CALL_S = 2e-3
EXTRA_CORES_SHARE = 1.15  # warn if a cell kept more cores busy than this times its thread count
COLLECTOR_SHARE = 0.25  # warn if the garbage collector took this share of a cell's time
# Warn if this share of the numbers is subnormal. Each costs about 100 ordinary operations, and
# holds up the 15 numbers that share a SIMD vector with it.
SUBNORMAL_SHARE = 0.001


@dataclass(frozen=True)
class _Rule:
    """One kind of warning."""

    figure: Callable[[Cell], float | None]
    """A function that returns the figure to quote for a cell, or None if it needs no warning."""
    format_figure: Callable[[float], str]
    template: str
    """The warning's text. {span} stands for the range of the cells' figures, {threads} for their
    thread count, and {causes} for the reasons why their GPU was throttled."""


def _cores_if_too_few(cell: Cell) -> float | None:
    """Return the cores that a cell kept busy, if it left many of its threads idle."""
    if cell.device != "cpu" or cell.threads <= 1 or (cell.median_s or 0) <= THREADED_CALL_S:
        return None
    if cell.subject:  # a plain function, which nobody said would use threads
        return None
    # Cores that it waited for count as used. The wait is a busy machine's fault, and is reported
    # as such elsewhere.
    cores_wanted = (cell.cores_busy or 0) + (cell.core_wait or 0)
    return cell.cores_busy if cores_wanted < IDLE_CORES_SHARE * cell.threads else None


def _cores_if_too_many(cell: Cell) -> float | None:
    """Return the cores that a cell kept busy, if it exceeded its threads but is still ranked."""
    if cell.device != "cpu" or cell.over_threads:
        return None
    return cell.cores_busy if (cell.cores_busy or 0) > EXTRA_CORES_SHARE * cell.threads else None


def _cores_if_unranked(cell: Cell) -> float | None:
    """Return the cores that a cell kept busy, if it lost its rank by exceeding --threads."""
    return cell.cores_busy if cell.over_threads else None


def _collector_percent(cell: Cell) -> float | None:
    share = cell.collector_share or 0
    return 100 * share if share >= COLLECTOR_SHARE else None


def _subnormal_percent(cell: Cell) -> float | None:
    share = cell.subnormal_share or 0
    return 100 * share if share >= SUBNORMAL_SHARE else None


def _throttled_percent(cell: Cell) -> float | None:
    """Return the percentage of turns in which the GPU's driver held the card back, if any."""
    if cell.clocks and cell.clocks.throttled:
        return 100 * cell.clocks.throttled
    return None


def _split_sums_flag(cell: Cell) -> float | None:
    """Return 1 if the cell passed only the wider error bound for half-precision sums.

    The 1 is a placeholder, since that warning quotes no figure.
    """
    return 1 if cell.agreement and cell.agreement.split_sums else None


_RULES = [
    _Rule(
        _cores_if_too_few,
        "{:.1f}".format,
        "it kept only {span} cores busy, out of {threads}, so it may not be running in parallel",
    ),
    _Rule(
        _cores_if_too_many,
        "{:.1f}".format,
        "it kept {span} cores busy, though it was given {threads}",
    ),
    _Rule(
        _cores_if_unranked,
        "{:.1f}".format,
        "it kept {span} cores busy under --threads {threads}, so it is not ranked: set its "
        "library's own thread count",
    ),
    _Rule(
        _collector_percent,
        "{:.0f}".format,
        "Python's garbage collector takes {span}% of its time. That cost grows with the objects "
        "that a program holds, so it may be slower in yours than in a plain script",
    ),
    _Rule(
        _subnormal_percent,
        "{:.3g}".format,
        "{span}% of an input or output is subnormal, which many processors compute with slowly and "
        "some frameworks flush to zero: scale the data up, or use a wider dtype",
    ),
    _Rule(
        # This is its speed-up on inputs that it has seen. A busy machine can fake one.
        lambda cell: None if too_busy([cell]) else cell.remembering,
        factor,
        "it runs {span}× as fast on inputs that it has seen before. To keep that out of the "
        "times, every timed call was given new values",
    ),
    _Rule(
        _throttled_percent,
        "{:.0f}".format,
        "the card was throttled in {span}% of its turns, by {causes}, so it may be faster when "
        "cooler or given more power",
    ),
    _Rule(
        _split_sums_flag,
        str,
        "its library adds the chunks of a half-precision sum in that type, and cannot be told not "
        "to, so it was held to a wider bound",
    ),
]


def cell_warnings(cells: Sequence[Cell]) -> Iterator[tuple[list[Cell], str]]:
    """Yield each warning once, as the cells that it concerns and its text.

    Cells with different thread counts are warned of separately. The cells' notes come last.
    """
    timed_cells = timed(cells)
    for rule in _RULES:
        warned = [cell for cell in timed_cells if rule.figure(cell) is not None]
        for group in grouped(warned, lambda cell: cell.threads).values():
            yield group, _warning_text(rule, group)
    cells_by_note: dict[str, list[Cell]] = {}
    for cell in cells:
        for note in cell.notes:
            cells_by_note.setdefault(note, []).append(cell)
    for note, noted_cells in cells_by_note.items():
        yield noted_cells, note


def _warning_text(rule: _Rule, cells: list[Cell]) -> str:
    """Fill in a rule's template for cells that share a thread count."""
    figures = [rule.figure(cell) or 0.0 for cell in cells]
    lowest, highest = rule.format_figure(min(figures)), rule.format_figure(max(figures))
    span = lowest if lowest == highest else f"{lowest}–{highest}"
    clocks = [cell.clocks for cell in cells if cell.clocks]
    causes = listed(reading.throttled_by for reading in clocks if reading.throttled_by)
    return rule.template.format(span=span, threads=cells[0].threads, causes=causes)
