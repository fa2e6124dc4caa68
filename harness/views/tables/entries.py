"""Entries that several tables show alike."""

from collections.abc import Iterable, Sequence

from harness.analysis.naming import Namer, owner
from harness.analysis.wording import Tone, factor, times
from harness.model.results import FAILURES, Cell, Finding, Pitfall, Status, Verdict, Versus
from harness.model.units import counted
from harness.stats.estimates import MIN_ROUNDS
from harness.views.palette import way
from harness.views.table import Entry, Table, table

_VERDICT_TONES: dict[str, Tone] = {"faster": "good", "unsure": "warn"}


def who(cell: Cell, name: Namer) -> Entry:
    return Entry(name(cell), contender=way(cell))


def whose(of: Finding | Pitfall) -> Entry:
    return Entry(owner(of), contender=of.contender)


def cell_table(
    title: str,
    name: Namer,
    columns: Sequence[str],
    rows: Iterable[tuple[Cell, Sequence[Entry | str | None]]],
    note: str = "",
) -> Table:
    """Rows that each begin with a cell's case and name."""
    named = ([cell.case, who(cell, name), *rest] for cell, rest in rows)
    return table(title, ["case", "contender", *columns], named, note, grouped=True)


def status(value: Status) -> Entry:
    tone: Tone = "bad" if value in FAILURES else "plain" if value == "ok" else "quiet"
    return Entry(value.replace("_", " "), tone=tone)


def verdict(value: str) -> Entry:
    return Entry(value, tone=_VERDICT_TONES.get(value, "plain"))


def interval(value: float, low: float, high: float) -> Entry:
    return Entry(f"{times(value)} ({factor(low)}–{factor(high)})", value)


def ratio(gap: Versus) -> Entry:
    """With too few rounds for an interval, their count stands in its place."""
    if gap.rounds < MIN_ROUNDS:
        rounds = counted(gap.rounds, "round") if gap.rounds else "not paired"
        return Entry(f"{times(gap.ratio)} ({rounds})", gap.ratio)
    return interval(gap.ratio, gap.low, gap.high)


def tiny(value: float) -> str:
    return f"{value:.2g}"


def repaid(calls: int | None, gain: Verdict) -> Entry:
    """The calls after which a one-time cost is won back."""
    if calls:
        return Entry(counted(calls, "call"), calls)
    return Entry("never", tone="quiet") if gain in ("slower", "tie") else verdict("unsure")
