"""A table of plain text, which the terminal, Markdown and HTML each draw in their own way."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from harness.analysis.wording import Tone

Formatter = Callable[[float], str]
"""A function that writes a number as text, such as `duration`."""


@dataclass(frozen=True)
class Entry:
    """The content of a table at one row and column."""

    text: str = ""
    value: float | None = None
    """The number by which the HTML report sorts the entry, or None if it is not a number."""
    tone: Tone = "plain"
    """How the text is coloured: "plain", "good", "quiet", "warn" or "bad"."""
    colour_key: str | None = None
    """The `Palette` key of the coloured marker in front of the text, or None for no marker."""
    aside: str = ""
    """Small print that follows the text, such as a case's id."""


@dataclass(frozen=True)
class Table:
    """A titled table, in which every row has one entry for each column."""

    title: str
    columns: list[str]
    rows: list[list[Entry]]
    note: str = ""
    """A remark that is shown with the table, to explain it."""
    grouped: bool = False
    """Whether the first column is a heading, shown once for all the rows that share it."""
    answer_columns: Sequence[str] = ()
    """The columns that hold competing answers to a row's question, such as one per framework.

    If the HTML report's filter names one of these columns, it does not search the others.
    """

    @property
    def numeric(self) -> list[bool]:
        """Return, for each column, whether it holds any number."""
        columns = zip(*self.rows, strict=True)
        return [any(entry.value is not None for entry in column) for column in columns]


Row = list[Entry | str | None]
"""A row as `make_table` accepts it: a string is a plain entry, and None an empty one."""


def make_table(
    title: str,
    columns: Sequence[str],
    rows: Iterable[Sequence[Entry | str | None]],
    note: str = "",
    *,
    grouped: bool = False,
) -> Table:
    """Build a `Table`, leaving out the columns that are empty in every row."""
    entry_rows = [_as_entries(row) for row in rows]
    used = [index for index in range(len(columns)) if any(row[index].text for row in entry_rows)]
    used_columns = [columns[index] for index in used]
    used_rows = []
    for row in entry_rows:
        used_rows.append([row[index] for index in used])
    return Table(title, used_columns, used_rows, note, grouped)


def _as_entries(row: Sequence[Entry | str | None]) -> list[Entry]:
    return [item if isinstance(item, Entry) else Entry(item or "") for item in row]


def number(value: float | None, formatter: Formatter, tone: Tone = "plain") -> Entry:
    """Return an entry that shows `value` and sorts by it, or an empty entry for None."""
    if value is None:
        return Entry()
    return Entry(formatter(value), value, tone)


def non_empty(tables: Iterable[Table]) -> list[Table]:
    """Return the tables that have at least one row."""
    return [candidate for candidate in tables if candidate.rows]
