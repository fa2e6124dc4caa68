"""Columns of cells, whatever the format: what they look like, and the numbers in them."""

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
_NARROW, _EDGE = 20, 3


@dataclass(frozen=True)
class Table:
    columns: Sequence[Any]
    # Where a row is in the file. Worked out only for a message, since it takes a second pass.
    place: Callable[[int], str]
    names: Sequence[str] = ()
    # Leading columns that the file itself marks as labels, as a data frame does its index.
    index: int = 0
    separator: str = ","
    notes: Sequence[str] = ()

    def __len__(self) -> int:
        return len(self.columns[0])

    def name(self, column: int) -> str:
        return self.names[column] if self.names else ""

    def sample(self, column: int, rows: int = SAMPLE_ROWS) -> list[str]:
        cells = self.columns[column].slice(0, rows).to_pylist()
        return ["" if cell is None else str(cell).strip() for cell in cells]

    def holds(self, kind: Callable[[str], bool], column: int) -> bool:
        """Whether the top cells that are filled are all of a kind. Most fail at the first."""
        for rows in (1, SAMPLE_ROWS):
            cells = [cell for cell in self.sample(column, rows) if not spelling.is_absent(cell)]
            if not all(map(kind, cells)):
                return False
        return bool(cells)

    def is_words(self, column: int) -> bool:
        return self.holds(spelling.is_word, column) and len(self) > 1

    def is_time(self, column: int) -> bool:
        return self.holds(spelling.is_time, column)

    def is_empty(self, column: int) -> bool:
        if self.sample(column, 1) not in ([""], ["NA"], ["NULL"]):
            return False
        distinct = pc.unique(as_text(self.columns[column]))
        return all(cell.as_py().strip() in ("", "NA", "NULL") for cell in distinct)

    def says(self, pattern: re.Pattern[str], column: int) -> bool:
        """Amid many columns, a name such as `book` is a word whose uses are counted."""
        if not (self.names and pattern.fullmatch(name := self.names[column])):
            return False
        amid = len(self.columns) > _NARROW and _EDGE < column < len(self.columns) - _EDGE
        return not amid or name.lower().endswith(("id", "rating"))

    def called(self, columns: Sequence[int], between: str = ", ") -> str:
        names = [self.name(i) or f"column {i + 1}" for i in columns[:8]]
        shown = (n if n.isprintable() and len(n) <= 40 else quoted(n) for n in names)
        return between.join(shown) + f" and {len(columns) - 8:,} more" * (len(columns) > 8)

    def handle(self, column: int) -> str:
        """What --columns takes for it."""
        name = self.name(column)
        usable = re.fullmatch(r"[^\W\d][\w .-]{0,39}", name) and self.names.count(name) == 1
        return name if usable else str(column + 1)

    def find(self, handle: str) -> int:
        """By position, from 1, or else by name."""
        handle, width = handle.strip(), len(self.columns)
        if spelling.is_whole(handle) and 0 < int(handle) <= width:
            return int(handle) - 1
        if self.names.count(handle) != 1:
            has = f"{self.called(range(width))}, or " * bool(self.names)
            raise InputError(f"--columns takes {has}places from 1 to {width}, not {quoted(handle)}")
        return self.names.index(handle)

    def describe(self, row: int, column: int) -> str:
        cell = self.columns[column][row].as_py()
        content = "empty" if cell is None or not str(cell).strip() else quoted(cell)
        return f"{self.place(row)}, column {column + 1} is {content}"

    def numbers(self, span: Sequence[int], options: ReadOptions) -> Any:
        """The columns in `span` as a float array, with NaN for no value."""
        limits.require_dense((len(self), len(span)))
        texts = [i for i in span if not is_numeric(self.columns[i].type)]
        typed = {self.columns[i].type for i in span if is_numeric(self.columns[i].type)}
        types = [float_type(np.dtype(kind.to_pandas_dtype())) for kind in typed]
        values = np.empty((len(self), len(span)), np.float64 if texts else np.result_type(*types))
        mark = options.decimal or self._decimal_mark(texts)
        # Short columns are parsed many at a time.
        for part in blocks(len(span), len(self), 1 if typed else 2**16):
            if is_numeric((parsed := self.columns[span[part.start]]).type):
                at = -1
            else:
                parsed, at = spelling.parse(self._joined(span[part], len(self)), mark)
            if at >= 0:
                row, i = at % len(self), span[part][at // len(self)]
                raise InputError(f"{self.describe(row, i)}, not a number; {self._remedy(row, i)}")
            values[:, part] = parsed.to_numpy().reshape(-1, len(self)).T
        return values

    def _joined(self, columns: Sequence[int], rows: int) -> Any:
        texts = (as_text(self.columns[i].slice(0, rows)) for i in columns)
        joined = pa.chunked_array([chunk for text in texts for chunk in text.chunks], pa.string())
        return pa.chunked_array([joined.combine_chunks()]) if 0 < len(joined) <= 2**20 else joined

    def _decimal_mark(self, texts: list[int]) -> str:
        # The top rows nearly always tell, and ratings have few distinct values.
        for rows in (SAMPLE_ROWS, len(self)):
            cells = pc.unique(self._joined(texts, rows))
            if mark := spelling.proven_mark(cells):
                return mark
        # Left are numbers such as 1.234. Its point is in doubt only where decimal commas are at
        # home: between semicolons, or between tabs beside whole numbers.
        doubt = self.separator == ";" or (
            self.separator == "\t" and pc.any(pc.utf8_is_digit(cells)).as_py()
        )
        marks = ".," if doubt else ","
        if spelling.first_marked(cells, marks) >= 0:
            for i in texts:
                if (row := spelling.first_marked(as_text(self.columns[i]), marks)) >= 0:
                    raise InputError(
                        f"{self.describe(row, i)}, a fraction or a number in the thousands; "
                        "--decimal . or --decimal , names the decimal mark"
                    )
        return "."

    def _remedy(self, row: int, column: int) -> str:
        if spelling.is_number(str(self.columns[column][row].as_py()).strip()):
            return "one file has one decimal mark, which --decimal names"
        return "correct it, or see --header, --labels and --columns"


def as_text(column: Any) -> Any:
    if pa.types.is_nested(column.type):
        column = pa.chunked_array([[str(cell or "") for cell in column.to_pylist()]])
    text = column if column.type == pa.string() else column.cast(pa.string())
    return text.fill_null("") if text.null_count else text


def is_numeric(kind: Any) -> bool:
    return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind) or kind == pa.bool_())
