"""A run as text."""

import re
from collections.abc import Iterable

import rich.table
from rich.cells import cell_len
from rich.console import Console
from rich.padding import Padding
from rich.text import Text

from harness.analysis.grouping import grouped
from harness.analysis.wording import Statement
from harness.results import Results
from harness.views.table import Table, filled
from harness.views.tables import speed

_STYLES = {"plain": "", "good": "green", "quiet": "dim", "warn": "yellow", "bad": "bold red"}
_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


def show(results: Results, console: Console) -> None:
    draw([speed.timings(results), speed.not_timed(results)], [], console)


def draw(tables: Iterable[Table], statements: Iterable[Statement], console: Console) -> None:
    """The sentences come last, where they are still on the screen after a long table."""
    for table in filled(tables):
        console.print()
        console.print(_text(table.title, "bold underline"))
        _draw_table(table, console)
        if table.note:
            console.print(_text(table.note, "dim"))
    console.print()
    for statement in statements:
        topic = _text(f"{statement.topic}: ", f"bold {_STYLES[statement.tone]}")
        # Left to the terminal to wrap, so that a command in it can be copied whole.
        console.print(Text.assemble(topic, _text(statement.text)), soft_wrap=True)


def _draw_table(table: Table, console: Console) -> None:
    """Each group is a grid under its heading, which may be too long to be a column."""
    first = int(table.grouped)
    widths = _widths(table, first, console.width)
    numeric = table.numeric[first:]

    def grid(rows: Iterable[Iterable[Text]]) -> Padding:
        drawn = rich.table.Table.grid(padding=(0, 2))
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


def _widths(table: Table, first: int, room: int) -> list[int]:
    """Each column's width. Words are wrapped before any figure is."""
    columns = list(zip(table.columns, table.numeric, *table.rows, strict=True))[first:]
    widths, figures = [], []
    for header, numeric, *entries in columns:
        texts = [*header.split(), *(_text(entry.text).plain for entry in entries)]
        widths.append(max(cell_len(line) for text in texts for line in text.split("\n")))
        figures.append(numeric)
    headed = [
        max(width, cell_len(column[0])) for width, column in zip(widths, columns, strict=True)
    ]
    room -= 2 * len(widths) - 1
    if sum(headed) <= room:
        return headed
    while sum(widths) > room and max(widths) > 1:
        widest = max(
            range(len(widths)), key=lambda i: (widths[i] > 10 and not figures[i], widths[i])
        )
        widths[widest] -= 1
    return widths


def _text(text: str, style: str = "") -> Text:
    """Text that neither Rich nor the terminal takes for an instruction."""
    return Text(_CONTROL.sub(lambda match: repr(match[0])[1:-1], text), style)
