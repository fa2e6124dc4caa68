"""A table's columns of cells, whatever the file's format was, and the numbers in them."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from harness.data import limits, spelling
from harness.data.matrix import quoted
from harness.data.options import ReadOptions
from harness.data.values import float_type
from harness.wire.arrays import blocks
from harness.wire.errors import InputError

SAMPLE_ROWS = 100
_MOST_NAMES_LISTED = 8
# A name that can be typed in an option: up to 40 characters, no comma, and no digit first.
_PLAIN_NAME = re.compile(r"[^\W\d][\w .-]{0,39}")
_EMPTY_CELLS = ("", "NA", "NULL")
_CELLS_PARSED_AT_ONCE = 2**16
_MOST_CELLS_IN_ONE_CHUNK = 2**20


@dataclass(frozen=True)
class Table:
    """The rows of data in a file, as Arrow columns. Rows and columns are counted from 0."""

    columns: Sequence[Any]
    locate: Callable[[int], str]
    """Says where a row is in the file, as in "line 7". It may take a second pass over the file."""
    names: Sequence[str] = ()
    """The name of each column, or nothing if there is no header."""
    index_columns: int = 0
    """How many leading columns the file itself marks as labels, as a data frame does its index."""
    separator: str = ","
    notes: Sequence[str] = ()
    """Remarks for the summary, such as "1 header line"."""

    def __len__(self) -> int:
        return len(self.columns[0])

    def name(self, column: int) -> str:
        """Return a column's name, which is empty if there is no header."""
        return self.names[column] if self.names else ""

    def sample(self, column: int, rows: int = SAMPLE_ROWS) -> list[str]:
        """Return a column's first cells as text, without padding."""
        return spelling.cell_texts(self.columns[column].slice(0, rows))

    def labels(self, columns: Sequence[int]) -> list[str] | None:
        """Return each row's cells in some columns, joined by spaces, or None for no columns."""
        if not columns:
            return None
        texts = [as_text(self.columns[i]).to_pylist() for i in columns]
        return [" ".join(cell.strip(" \t") for cell in row) for row in zip(*texts, strict=True)]

    def holds(self, is_of_kind: Callable[[str], bool], column: int) -> bool:
        """Return whether a column's first cells have some values, and all are of one kind."""
        for rows in (1, SAMPLE_ROWS):  # most columns fail at the first cell
            cells = [cell for cell in self.sample(column, rows) if not spelling.is_absent(cell)]
            if not all(map(is_of_kind, cells)):
                return False
        return bool(cells)

    def is_empty(self, column: int) -> bool:
        """Return whether a column has cells, and every one is blank, NA or NULL."""
        top = self.sample(column, 1)  # the first cell usually saves a pass over the column
        if not top or top[0] not in _EMPTY_CELLS:
            return False
        distinct = pc.unique(as_text(self.columns[column]))
        return all(cell.as_py().strip() in _EMPTY_CELLS for cell in distinct)

    def list_names(self, columns: Sequence[int]) -> str:
        """Name some columns for a message, as in "age, column 3"."""
        names = [self.name(i) or f"column {i + 1}" for i in columns[:_MOST_NAMES_LISTED]]
        shown = [name if name.isprintable() and len(name) <= 40 else quoted(name) for name in names]
        listed = ", ".join(shown)
        if len(columns) > _MOST_NAMES_LISTED:
            listed += f" and {len(columns) - _MOST_NAMES_LISTED:,} more"
        return listed

    def option_word(self, column: int) -> str:
        """Return what an option takes for a column: a plain, unique name, or else its position."""
        name = self.name(column)
        if _PLAIN_NAME.fullmatch(name) and self.names.count(name) == 1:
            return name
        return str(column + 1)

    def find_columns(self, words: str | None, option: str) -> list[int]:
        """Return the columns that an option lists, each by its position from 1 or its name."""
        if words is None:
            return []
        return [self._find_column(word.strip(), option) for word in str(words).split(",")]

    def _find_column(self, word: str, option: str) -> int:
        width = len(self.columns)
        if spelling.is_whole(word) and 0 < int(word) <= width:
            return int(word) - 1
        if self.names.count(word) == 1:
            return self.names.index(word)
        choices = f"places from 1 to {width}"
        if self.names:
            choices = f"{self.list_names(range(width))}, or {choices}"
        raise InputError(f"{option} takes {choices}, not {quoted(word)}")

    def describe_cell(self, row: int, column: int) -> str:
        """Say where a cell is and what it holds, as in "line 7, column 2 is empty"."""
        cell = self.columns[column][row].as_py()
        content = "empty" if cell is None or not str(cell).strip() else quoted(cell)
        return f"{self.locate(row)}, column {column + 1} is {content}"

    def numbers(self, columns: Sequence[int], options: ReadOptions) -> Any:
        """Return some columns as a 2-D float array, with NaN where a cell has no value."""
        limits.require_dense((len(self), len(columns)))
        text_columns = [i for i in columns if not is_numeric(self.columns[i].type)]
        numeric_types = {self.columns[i].type for i in columns if is_numeric(self.columns[i].type)}
        float_types = [float_type(np.dtype(kind.to_pandas_dtype())) for kind in numeric_types]
        dtype = np.float64 if text_columns else np.result_type(*float_types)
        values = np.empty((len(self), len(columns)), dtype)
        decimal_mark = options.decimal or self._decimal_mark(text_columns)
        # Each block is a slice of `columns`, and has at least one. Short columns are parsed many
        # at a time if all are text. Otherwise a limit of 1 cell gives each column its own block.
        cells_at_once = 1 if numeric_types else _CELLS_PARSED_AT_ONCE
        for block in blocks(len(columns), len(self), cells_at_once):
            parsed = self._parse(columns[block], decimal_mark)
            if block.stop - block.start > 1:
                values[:, block] = parsed.to_numpy().reshape(-1, len(self)).T
            else:  # a long column's chunks are copied once, straight to their place
                chunks = [chunk.to_numpy(zero_copy_only=False) for chunk in parsed.chunks]
                np.concatenate(chunks, out=values[:, block.start], casting="unsafe")
        return values

    def _parse(self, columns: Sequence[int], decimal_mark: str) -> Any:
        """Return the numbers of one numeric column, or of some text columns end to end."""
        if is_numeric(self.columns[columns[0]].type):
            return self.columns[columns[0]]
        cells = self._concatenate(columns, len(self))
        parsed, non_number_index = spelling.parse_numbers(cells, decimal_mark)
        if non_number_index is None:
            return parsed
        row = non_number_index % len(self)
        column = columns[non_number_index // len(self)]
        if spelling.is_number(str(self.columns[column][row].as_py()).strip()):
            remedy = "one file has one decimal mark, which --decimal names"
        else:
            remedy = "correct it, or see --header, --labels, --ignore and --columns"
        raise InputError(f"{self.describe_cell(row, column)}, not a number; {remedy}")

    def _concatenate(self, columns: Sequence[int], rows: int) -> Any:
        """Return the first `rows` cells of some columns, end to end, as one column of text."""
        chunks = []
        for i in columns:
            chunks += as_text(self.columns[i].slice(0, rows)).chunks
        cells = pa.chunked_array(chunks, pa.string())
        if 0 < len(cells) <= _MOST_CELLS_IN_ONE_CHUNK:
            return pa.chunked_array([cells.combine_chunks()])
        return cells

    def _decimal_mark(self, text_columns: list[int]) -> str:
        """Return the decimal mark of some columns, which is "." or ",".

        Raise an InputError that asks for --decimal if their numbers could be read with either.
        """
        # The top rows nearly always tell. Failing that, look at all the distinct cells, which are
        # few in a column of ratings.
        for rows in (SAMPLE_ROWS, len(self)):
            cells = pc.unique(self._concatenate(text_columns, rows))
            if mark := spelling.proven_mark(cells):
                return mark
        # `cells` now covers every row, and any number in it with a mark is like 1,234 or 1.234.
        # A comma is then always in doubt. A point is in doubt only where decimal commas are usual:
        # between semicolons, or between tabs beside whole numbers.
        point_in_doubt = self.separator == ";" or (
            self.separator == "\t" and pc.any(pc.utf8_is_digit(cells)).as_py()
        )
        doubtful_marks = ".," if point_in_doubt else ","
        if spelling.find_marked_number(cells, doubtful_marks) is None:
            return "."
        for i in text_columns:
            row = spelling.find_marked_number(as_text(self.columns[i]), doubtful_marks)
            if row is not None:
                raise InputError(
                    f"{self.describe_cell(row, i)}, a fraction or a number in the thousands; "
                    "--decimal . or --decimal , names the decimal mark"
                )
        return "."


def as_text(column: Any) -> Any:
    """Return an Arrow column as strings, with "" for null."""
    if pa.types.is_nested(column.type):
        column = pa.chunked_array([[str(cell or "") for cell in column.to_pylist()]])
    text = column if column.type == pa.string() else column.cast(pa.string())
    return text.fill_null("") if text.null_count else text


def is_numeric(kind: Any) -> bool:
    """Return whether an Arrow type is an integer, a float or a boolean."""
    return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind) or kind == pa.bool_())
