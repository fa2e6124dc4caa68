"""The entries and the row layout that several tables have in common.

A *case* is one computation at one size, and a *cell* is one case run one way by one *contender* (a
framework or a function). An `Entry` is what a table shows at one row and column.
"""

from collections.abc import Iterable, Sequence

from harness.analysis.contests import Contest, gap_text
from harness.analysis.naming import Namer, Names, contender_name, distance
from harness.analysis.wording import Tone, precise_factor, times
from harness.model.accept import distance_text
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


def case_heading(cell: Cell, names: Names) -> Entry:
    """Return a cell's case in words, with the id that commands take beside it."""
    return Entry(names.place(cell), aside=cell.case if cell.case_name else "")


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
    """Return a ratio with its interval, such as "1.4× (1.31–1.52)"."""
    return Entry(f"{times(value)} ({precise_factor(low)}–{precise_factor(high)})", value)


def ratio(versus: Versus) -> Entry:
    """Return a ratio of times with its confidence interval, if enough rounds stand behind it.

    A round times each cell of a case once. With too few, their count is shown instead, or "not
    paired" if the two cells were timed apart.
    """
    if versus.rounds >= MIN_ROUNDS:
        return interval(versus.ratio, versus.low, versus.high)
    rounds = counted(versus.rounds, "round") if versus.rounds else "not paired"
    return Entry(f"{times(versus.ratio)} ({rounds})", versus.ratio)


def tone_of(gap: Versus) -> Tone:
    """Return the tone of a cell's comparison with the baseline."""
    if gap.verdict == "faster":
        return "good"
    return "plain" if gap.verdict == "slower" else "quiet"


def against_baseline(cell: Cell, contest: Contest) -> Entry:
    """Return how a timed cell compares with the baseline of its case and dtype."""
    if contest.busy:
        return Entry("too busy to tell", tone="warn")
    if cell is contest.baseline:
        return Entry("baseline", 1, "quiet")
    gap = contest.gap(cell)
    return Entry(gap_text(gap), gap.ratio, tone_of(gap)) if gap else Entry()


def bounds(low: float, high: float) -> Entry:
    """Return the interval of a ratio of times, turned to be over 1 as the ratio is: "1.31–1.52×".

    One that holds 1 has no such direction, and is given as a change of time: "-3% to +8% time".
    """
    if low > 1:
        text = f"{precise_factor(low)}–{precise_factor(high)}×"
    elif high < 1:
        text = f"{precise_factor(1 / high)}–{precise_factor(1 / low)}×"
    else:
        text = f"{low - 1:+.0%} to {high - 1:+.0%} time"
    return Entry(text, high / low)


def agrees(cell: Cell) -> Entry:
    """Say in what sense a cell's output is right. The entry is empty if it was not judged."""
    if cell.status == "mismatch":
        how_far_off = distance(cell)
        return Entry(f"no: {how_far_off}" if how_far_off else "no", tone="bad")
    agreement = cell.agreement
    if cell.status != "ok" or agreement is None:
        return Entry()
    if cell.approximate:
        return Entry(f"{agreement.recall or 0:.1%} recall")
    if agreement.accept:  # the user gave a rule of their own for what is close enough
        text = "your rule" if agreement.checks else "not checked"
        if how_far_off := distance_text(agreement.measured):
            text += f": {how_far_off}"
        return Entry(text, tone="warn" if agreement.unchecked else "plain")
    if agreement.unchecked:
        return Entry("in part" if agreement.checks else "not checked", tone="warn")
    # `split_sums` means that it passed only the wider checks, which allow for a library that adds
    # up the chunks of a sum in half precision.
    return Entry("with split sums" if agreement.split_sums else "yes")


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
