"""Tables and statements as text."""

import re
import sys
from collections.abc import Iterable

import rich.table
from rich.cells import cell_len
from rich.console import Console
from rich.padding import Padding
from rich.text import Text

from harness.analysis.grouping import grouped
from harness.analysis.wording import Statement
from harness.views.table import Table, filled

_STYLES = {"plain": "", "good": "green", "quiet": "dim", "warn": "yellow", "bad": "bold red"}
_LONG_WORD = len("unsupported")
_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


def draw(
    tables: Iterable[Table], statements: Iterable[Statement], console: Console | None = None
) -> None:
    """The sentences come last, where they are still on the screen after a long table."""
    console = console or Console()
    for table in filled(tables):
        console.print()
        console.print(_text(table.title, "bold underline"))
        _draw_table(table, console)
        if table.note:
            console.print(_text(table.note, "dim"))
    console.print()
    for statement in statements:
        gap = "\n" if "\n" in statement.text else " "
        topic = _text(f"{statement.topic}:{gap}", f"bold {_STYLES[statement.tone]}")
        line = Text.assemble(topic, _text(statement.text))
        # Failures and gaps end in a command, which can be copied whole only if it is not wrapped.
        if statement.tone not in ("bad", "quiet"):
            line = Text("\n  ").join(line.wrap(console, max(console.width - 2, 1)))
        console.print(line, soft_wrap=True)


def fits(table: Table, console: Console) -> bool:
    """Whether it can be drawn with nothing wrapped."""
    return _layout(table, 0, console.width)[0] == _layout(table, 0, sys.maxsize)[0]


def _draw_table(table: Table, console: Console) -> None:
    """Each group is a grid under its heading, which may be too long to be a column."""
    first = int(table.grouped)
    widths, gap = _layout(table, first, console.width)
    numeric = table.numeric[first:]

    def grid(rows: Iterable[Iterable[Text]]) -> Padding:
        drawn = rich.table.Table.grid(padding=(0, gap))
        for width, right in zip(widths, numeric, strict=True):
            drawn.add_column(width=width, justify="right" if right else "left", overflow="fold")
        for row in rows:
            drawn.add_row(*row)
        return Padding(drawn, (0, 0, 0, 1), expand=False)

    console.print(grid([[_text(column, "dim") for column in table.columns[first:]]]))
    for heading, rows in grouped(table.rows, lambda row: row[0].text if first else "").items():
        if heading:
            console.print(_text(heading, "bold"))
        console.print(grid([_text(e.text, _STYLES[e.tone]) for e in row[first:]] for row in rows))


def _layout(table: Table, first: int, room: int) -> tuple[list[int], int]:
    """The columns' widths and the gap. Headers wrap first, then words, and figures last."""
    columns = [[_text(e.text).plain for e in column] for column in zip(*table.rows, strict=True)]
    columns, headers, numeric = columns[first:], table.columns[first:], table.numeric[first:]

    def longest(texts: Iterable[str]) -> int:
        return max((cell_len(line) for text in texts for line in text.split("\n")), default=0)

    def excess(widths: list[int], gap: int) -> int:
        return 1 + sum(widths) + gap * (len(widths) - 1) - room

    widths = [longest([header, *texts]) for header, texts in zip(headers, columns, strict=True)]
    if excess(widths, 2) > 0:
        widths = [longest([*h.split(), *texts]) for h, texts in zip(headers, columns, strict=True)]
    gap = 1 if 0 < excess(widths, 2) < len(widths) else 2
    widths = [min(width, room) for width in widths]
    while excess(widths, gap) > 0 and max(widths) > 1:
        wordy = [i for i, width in enumerate(widths) if width > _LONG_WORD and not numeric[i]]
        widths[max(wordy or range(len(widths)), key=widths.__getitem__)] -= 1
    return widths, gap


def _text(text: str, style: str = "") -> Text:
    """Text that neither Rich nor the terminal takes for an instruction."""
    return Text(_CONTROL.sub(lambda match: repr(match[0])[1:-1], text), style)
