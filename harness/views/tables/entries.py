"""The entries and the row layout that several tables have in common.

A *case* is one computation at one size, and a *cell* is one case run one way by one *contender* (a
framework or a function). An `Entry` is what a table shows at one row and column.
"""

from collections.abc import Iterable, Sequence

from harness.analysis.naming import Namer, contender_name
from harness.analysis.wording import Tone, factor, times
from harness.model.results import FAILURES, Cell, Finding, Pitfall, Status, Verdict, Versus
from harness.model.units import counted
from harness.stats.estimates import MIN_ROUNDS
from harness.views.palette import colour_key
from harness.views.table import Entry, Row, Table, make_table

CellRow = tuple[Cell, Row]
"""A cell, and the entries that follow its case and its name in a `cell_table`."""

_TONE_BY_VERDICT: dict[str, Tone] = {"faster": "good", "unsure": "warn"}


def cell_table(
    title: str, cell_name: Namer, columns: Sequence[str], rows: Iterable[CellRow], note: str = ""
) -> Table:
    """Build a table, grouped by case, in which each row is about one cell.

    The columns "case" and "contender" are put in front of `columns`, and filled in from the cell.
    """
    full_rows = [[cell.case, cell_label(cell, cell_name), *row] for cell, row in rows]
    return make_table(title, ["case", "contender", *columns], full_rows, note, grouped=True)


def cell_label(cell: Cell, cell_name: Namer) -> Entry:
    """Return the cell's name, marked with its colour."""
    return Entry(cell_name(cell), colour_key=colour_key(cell))


def contender_label(item: Finding | Pitfall) -> Entry:
    """Return the contender's name, with the device unless it is the CPU, marked with its colour."""
    return Entry(contender_name(item), colour_key=item.contender)


def status(value: Status) -> Entry:
    """Return a status in words. A failure stands out, and a cell that did not run is dimmed."""
    text = value.replace("_", " ")
    if value == "ok":
        return Entry(text)
    return Entry(text, tone="bad" if value in FAILURES else "quiet")


def verdict(text: str) -> Entry:
    """Return a verdict on speed, coloured if it is "faster" or "unsure"."""
    return Entry(text, tone=_TONE_BY_VERDICT.get(text, "plain"))


def interval(value: float, low: float, high: float) -> Entry:
    """Return a ratio with its interval, such as "1.40× (1.31–1.52)"."""
    return Entry(f"{times(value)} ({factor(low)}–{factor(high)})", value)


def ratio(versus: Versus) -> Entry:
    """Return a ratio of times with its confidence interval, if enough rounds stand behind it.

    A round times each cell of a case once. With too few, their count is shown instead, or "not
    paired" if the two cells were timed apart.
    """
    if versus.rounds >= MIN_ROUNDS:
        return interval(versus.ratio, versus.low, versus.high)
    rounds = counted(versus.rounds, "round") if versus.rounds else "not paired"
    return Entry(f"{times(versus.ratio)} ({rounds})", versus.ratio)


def repaid_after(calls: int | None, speed_verdict: Verdict) -> Entry:
    """Return after how many calls a one-time cost, such as compiling, is won back.

    `calls` is None if the cost is not surely won back. `speed_verdict` says whether paying it made
    each call faster, and then decides between "never" and "unsure".
    """
    if calls:
        return Entry(counted(calls, "call"), calls)
    if speed_verdict in ("slower", "tie"):
        return Entry("never", tone="quiet")
    return verdict("unsure")
