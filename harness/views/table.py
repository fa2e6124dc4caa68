"""A table of plain text, which the terminal, Markdown and HTML each draw in their own way."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from harness.analysis.wording import Tone


@dataclass(frozen=True)
class Entry:
    text: str = ""
    value: float | None = None
    """The figure behind the text, which sorts it."""
    tone: Tone = "plain"
    contender: str | None = None
    """Whose colour marks it: a contender's label, or a cell's way."""


@dataclass(frozen=True)
class Table:
    title: str
    columns: list[str]
    rows: list[list[Entry]]
    note: str = ""
    grouped: bool = False
    """Whether the first column is a heading that runs of rows share."""
    rivals: Sequence[str] = ()
    """The columns that answer one question. A filter that names one looks in no other."""

    @property
    def numeric(self) -> list[bool]:
        columns = zip(*self.rows, strict=True)
        return [any(entry.value is not None for entry in column) for column in columns]


Row = list[Entry | str | None]


def table(
    title: str,
    columns: Sequence[str],
    rows: Iterable[Sequence[Entry | str | None]],
    note: str = "",
    *,
    grouped: bool = False,
) -> Table:
    """A table without the columns that have nothing in them."""
    full = [[e if isinstance(e, Entry) else Entry(e or "") for e in row] for row in rows]
    kept = [index for index in range(len(columns)) if any(row[index].text for row in full)]
    return Table(
        title, [columns[i] for i in kept], [[row[i] for i in kept] for row in full], note, grouped
    )


def number(value: float | None, written: Callable[[float], str], tone: Tone = "plain") -> Entry:
    return Entry() if value is None else Entry(written(value), value, tone)


def filled(tables: Iterable[Table]) -> list[Table]:
    return [each for each in tables if each.rows]
