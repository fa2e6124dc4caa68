"""Columns of cells, from text or Parquet, and the numbers in them."""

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
from harness.wire.errors import InputError

SAMPLE_ROWS = 100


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

    def sample(self, column: int) -> list[str]:
        cells = self.columns[column][:SAMPLE_ROWS].to_pylist()
        return ["" if cell is None else str(cell).strip() for cell in cells]

    def describe(self, row: int, column: int) -> str:
        cell = self.columns[column][row].as_py()
        content = "empty" if cell is None or not str(cell).strip() else quoted(cell)
        return f"{self.place(row)}, column {column + 1} is {content}"

    def numbers(self, span: range, options: ReadOptions) -> Any:
        """The columns in `span` as a float array, with NaN for no value."""
        limits.require_dense((len(self), len(span)))
        texts = [i for i in span if not _is_numeric(self.columns[i].type)]
        typed = {self.columns[i].type for i in span if _is_numeric(self.columns[i].type)}
        types = [float_type(np.dtype(kind.to_pandas_dtype())) for kind in typed]
        values = np.empty((len(self), len(span)), np.float64 if texts else np.result_type(*types))
        mark = options.decimal or self._decimal_mark(texts)
        for target, i in enumerate(span):
            if _is_numeric(self.columns[i].type):
                parsed, row = self.columns[i], -1
            else:
                parsed, row = spelling.parse(as_text(self.columns[i]), mark)
            chunks = [chunk.to_numpy(zero_copy_only=False) for chunk in parsed.chunks]
            np.concatenate(chunks, out=values[:, target], casting="unsafe")
            if row >= 0:
                raise InputError(f"{self.describe(row, i)}, not a number; {self._remedy(row, i)}")
        return values

    def _decimal_mark(self, texts: list[int]) -> str:
        # The top rows nearly always tell, and ratings have few distinct values.
        for rows in (SAMPLE_ROWS, len(self)):
            distinct = [pc.unique(as_text(self.columns[i][:rows])) for i in texts]
            cells = pa.chunked_array(distinct, pa.string())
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
        cells = self.sample(column)
        if spelling.is_number(str(self.columns[column][row].as_py()).strip()):
            return "one file has one decimal mark, which --decimal names"
        if len(cells) > 1 and all(map(spelling.is_text, cells)):
            return "--labels counts the label columns on the left, and the rest must be numbers"
        return "correct it, or count header lines with --header and label columns with --labels"


def as_text(column: Any) -> Any:
    text = column.cast(pa.string())
    return text.fill_null("") if text.null_count else text


def _is_numeric(kind: Any) -> bool:
    return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind) or kind == pa.bool_())
