"""Drawing tables and statements in a terminal, with Rich.

A *statement* is a conclusion in words, under a short heading called its topic. The *tone* of a
statement, or of an entry in a table, decides its colour.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import rich.table
from rich.cells import cell_len
from rich.console import Console
from rich.padding import Padding
from rich.text import Text

from harness.analysis.grouping import grouped
from harness.analysis.wording import Statement
from harness.views.escapes import escape_for_terminal
from harness.views.table import Entry, Table, non_empty

_STYLE_BY_TONE = {"plain": "", "good": "green", "quiet": "dim", "warn": "yellow", "bad": "bold red"}

# All of these are in characters.
_STATEMENT_INDENT = 2  # of the lines after a statement's first
_TABLE_INDENT = 1
_USUAL_GAP = 2  # between columns
_NARROW_GAP = 1
# Text columns are shrunk before number columns, but only down to this width.
_MIN_TEXT_WIDTH = len("unsupported")


@dataclass(frozen=True)
class _Layout:
    """The width of each column of a table and the gap between columns, in characters."""

    widths: list[int]
    gap: int


def draw(
    tables: Iterable[Table], statements: Iterable[Statement], console: Console | None = None
) -> None:
    """Print the tables that have rows, and then the statements. The default console is stdout.

    The statements come last so that they are still on the screen after a long table.
    """
    console = console or Console()
    for table in non_empty(tables):
        console.print()
        _draw_table(table, console)
    for index, statement in enumerate(statements):
        if index == 0:
            console.print()
        _draw_statement(statement, console)


def draw_headline(text: str, console: Console | None = None) -> None:
    """Print the sentences that answer a run's question, in bold. The default console is stdout."""
    console = console or Console()
    console.print()
    console.print(_literal(text, "bold"))


def _draw_statement(statement: Statement, console: Console) -> None:
    """Print the topic in bold, and the text beside it, or below it if it has several lines."""
    separator = "\n" if "\n" in statement.text else " "
    topic = _literal(f"{statement.topic}:{separator}", f"bold {_STYLE_BY_TONE[statement.tone]}")
    text = Text.assemble(topic, _literal(statement.text))
    # A statement about a failure ("bad") or a missing framework ("quiet") may end in a command,
    # which can be copied whole only if it is not wrapped.
    if statement.is_prose or statement.tone not in ("bad", "quiet"):
        lines = text.wrap(console, max(console.width - _STATEMENT_INDENT, 1))
        text = Text("\n" + " " * _STATEMENT_INDENT).join(lines)
    console.print(text, soft_wrap=True)
    if statement.code:  # neither indented nor wrapped, so that it can be copied as it is
        console.print(_literal(statement.code.rstrip(), "cyan"), soft_wrap=True)


def _draw_table(table: Table, console: Console) -> None:
    """Print a table's title, column names, rows and note.

    A grouped table's first column may be too long to draw as a column. Each value of it becomes a
    heading instead, above a grid of its rows. All the grids share one layout, so they line up.
    """
    first_column = 1 if table.grouped else 0
    layout = _choose_layout(table, first_column, console.width)
    numeric = table.numeric[first_column:]
    if table.grouped:
        rows_by_heading = grouped(table.rows, lambda row: row[0].text)
    else:
        rows_by_heading = {"": table.rows}

    console.print(_literal(table.title, "bold underline"))
    header = [_literal(column, "dim") for column in table.columns[first_column:]]
    console.print(_grid([header], layout, numeric))
    for heading, rows in rows_by_heading.items():
        if heading:
            aside = _literal(f"  {rows[0][0].aside}".rstrip(), "dim")
            console.print(Text.assemble(_literal(heading, "bold"), aside))
        styled_rows = [_styled(row[first_column:]) for row in rows]
        console.print(_grid(styled_rows, layout, numeric))
    if table.note:
        console.print(_literal(table.note, "dim"))


def _grid(rows: list[list[Text]], layout: _Layout, numeric: list[bool]) -> Padding:
    """Return the rows as an indented grid without borders, with numbers aligned to the right."""
    grid = rich.table.Table.grid(padding=(0, layout.gap))
    for width, is_numeric in zip(layout.widths, numeric, strict=True):
        grid.add_column(width=width, justify="right" if is_numeric else "left", overflow="fold")
    for row in rows:
        grid.add_row(*row)
    return Padding(grid, (0, 0, 0, _TABLE_INDENT), expand=False)  # top, right, bottom, left


def _choose_layout(table: Table, first_column: int, max_width: int) -> _Layout:
    """Fit the table's columns, from index `first_column` on, into `max_width` characters.

    A table that is too wide first has its column names wrapped. Next the gap is narrowed, but only
    if that makes it fit. Otherwise its text columns are shrunk, and at last its number columns.
    """
    names = table.columns[first_column:]
    numeric = table.numeric[first_column:]
    entry_widths = []
    for column in list(zip(*table.rows, strict=True))[first_column:]:
        entry_widths.append(_longest_line(_literal(entry.text).plain for entry in column))

    def overflow(widths: list[int], gap: int) -> int:
        """Return by how many characters the table would be too wide, which is <= 0 if it fits."""
        return _TABLE_INDENT + sum(widths) + gap * (len(widths) - 1) - max_width

    widths = []
    widths_with_wrapped_names = []
    for name, entry_width in zip(names, entry_widths, strict=True):
        widths.append(max(entry_width, _longest_line([name])))
        widths_with_wrapped_names.append(max(entry_width, _longest_line(name.split())))
    if overflow(widths, _USUAL_GAP) > 0:
        widths = widths_with_wrapped_names

    gap = _USUAL_GAP
    if overflow(widths, _USUAL_GAP) > 0 and overflow(widths, _NARROW_GAP) <= 0:
        gap = _NARROW_GAP

    widths = [min(width, max_width) for width in widths]
    while overflow(widths, gap) > 0 and max(widths) > 1:
        widths[_column_to_shrink(widths, numeric)] -= 1
    return _Layout(widths, gap)


def _column_to_shrink(widths: list[int], numeric: list[bool]) -> int:
    """Return the index of the widest text column that can spare room, or else of the widest."""
    indexes = range(len(widths))
    wide_text = [i for i in indexes if widths[i] > _MIN_TEXT_WIDTH and not numeric[i]]
    return max(wide_text or indexes, key=lambda i: widths[i])


def _longest_line(texts: Iterable[str]) -> int:
    """Return the width on the screen of the longest line in any of the texts."""
    lines = "\n".join(texts).split("\n")
    return max(cell_len(line) for line in lines)


def _styled(row: list[Entry]) -> list[Text]:
    return [_literal(entry.text, _STYLE_BY_TONE[entry.tone]) for entry in row]


def _literal(text: str, style: str = "") -> Text:
    """Return text that Rich will not read as markup, nor the terminal as a control sequence."""
    return Text(escape_for_terminal(text), style)
