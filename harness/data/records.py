"""Delimited text, split into records and columns.

A *record* is one row of the file. It is one line, unless a quoted field holds a line break.

Two parsers are used. The csv module copes with comments, padding and ragged rows, and knows the
line numbers, but is slow. Arrow is fast, but needs every line to have the same form. So Arrow is
tried first, and its result is thrown away if it shows a sign of anything irregular.
"""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice, zip_longest
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from harness.data import limits
from harness.data.options import ReadOptions
from harness.data.separators import DOUBLE_COLON, find_separator, voting_lines
from harness.data.spelling import is_number, is_text
from harness.data.table import SAMPLE_ROWS
from harness.model.units import counted
from harness.wire.errors import InputError

_MOST_ARROW_COLUMNS = 5000  # Arrow's reader takes several kilobytes for each column
_ARROW_BLOCK_BYTES = 2**23
_BATCH_CELLS = 2**20  # how many cells are held as Python strings at a time


class Record(NamedTuple):
    """One row of a text file."""

    line: int
    """The line on which it starts, counted from 1."""
    fields: list[str]
    """Its fields without padding, and without the empty ones at the end."""
    length: int
    """The number of its fields, counting the empty ones at the end."""


@dataclass(frozen=True)
class DelimitedText:
    """UTF-8 text whose separator is known."""

    data: bytes
    separator: str
    quoted: bool
    """Whether a double quote encloses a field, or is a character like any other."""

    def records(self, start: int = 1, *, strict: bool = False) -> Iterator[Record]:
        """Yield the records from line `start` on, without blank ones and comments.

        `strict` refuses faulty quoting.
        """
        reader = csv.reader(
            islice(_lines(self.data), start - 1, None),
            delimiter=self.separator,
            quoting=csv.QUOTE_MINIMAL if self.quoted else csv.QUOTE_NONE,
            skipinitialspace=True,
            strict=strict,
        )
        line = start
        try:
            for row in reader:
                fields = [field.strip(" \t") for field in row]
                while fields and not fields[-1].strip():
                    fields.pop()
                if fields and not self._is_comment(fields):
                    length = len(fields) if self.separator == " " else len(row)
                    yield Record(line, fields, length)
                line = start + reader.line_num
        except csv.Error as error:
            raise InputError(f"line {line} has an open quote or a broken field: {error}") from None

    def locate(self, start: int, row: int) -> str:
        """Return "line N" for a row, counted from 0, of the data that begins on line `start`."""
        record = next(islice(self.records(start), row, None))
        return f"line {record.line}"

    def columns(self, start: int, width: int, length: int, types: Sequence[Any] = ()) -> list[Any]:
        """Return the records from line `start` on as Arrow columns of strings.

        Each record must have from `width` to `length` fields. Columns past `width` are dropped if
        they are empty. The leading columns get the Arrow `types`, if all their cells fit those.
        """
        if len(self.data) > limits.MAX_VALUES:  # a shorter text cannot spell out too many cells
            limits.require_dense((self.data.count(b"\n"), width))
        columns = None
        if types:
            columns = self._parse_with_arrow(start, width, types)
        if columns is None:
            columns = self._parse_with_arrow(start, width, ())
        if columns is None:
            columns = self._parse_with_csv(start, width, length)
        while len(columns) > width and not _any_filled(columns[-1]):
            columns.pop()
        return columns

    def _is_comment(self, fields: list[str]) -> bool:
        # "#" is also a word of most vocabularies, and "#1" a label: those have numbers after them.
        if not (fields[0].startswith("#") and is_text(fields[0])):
            return False
        if self.separator == " " and len(fields) > 2:
            return is_text(fields[1]) and is_text(fields[-1])
        return len(fields) == 1

    def _parse_with_arrow(self, start: int, width: int, types: Sequence[Any]) -> list[Any] | None:
        """Return the columns, or None unless every line is a row of exactly the same form."""
        if width > _MOST_ARROW_COLUMNS:
            return None
        lines = _lines(self.data)
        offset = sum(len(line.encode()) for line in islice(lines, start - 1))
        ends_with_separator = next(lines).rstrip("\r\n").endswith(self.separator)
        names = [str(i) for i in range(width + 1 if ends_with_separator else width)]
        has_quotes = self.quoted and self.data.find(b'"', offset) >= 0
        if types and (has_quotes or _has_leading_zeros(self.data)):
            return None  # as a number, the id 007 would lose its spelling
        column_types = dict(zip_longest(names, types, fillvalue=pa.string()))
        try:
            columns: list[Any] = pyarrow.csv.read_csv(
                pa.py_buffer(self.data)[offset:],
                pyarrow.csv.ReadOptions(column_names=names, block_size=_ARROW_BLOCK_BYTES),
                pyarrow.csv.ParseOptions(
                    delimiter=self.separator,
                    quote_char='"' if has_quotes else False,
                    newlines_in_values=has_quotes,
                ),
                pyarrow.csv.ConvertOptions(
                    column_types=column_types, null_values=[], check_utf8=False
                ),
            ).columns
        except pa.ArrowInvalid:
            return None
        if types:
            return columns  # an irregular line would not have converted to numbers
        # An open quote swallows lines, and Arrow keeps the quotes of a field that has padding.
        if has_quotes and any(_any_match(column, '\n|\r|^ +"') for column in columns):
            return None
        if self._may_have_blanks(columns, width) or self._may_have_comments(columns, width):
            return None
        return columns

    def _may_have_blanks(self, columns: list[Any], width: int) -> bool:
        """Return whether Arrow may have taken a blank row, or a run of spaces, for empty cells."""
        if self.separator == " ":
            all_filled = all(pc.all(_filled(column)).as_py() for column in columns[:width])
            return not all_filled or any(map(_any_filled, columns[width:]))
        if pc.any(pc.ascii_is_space(columns[0])).as_py():
            return True
        return not pc.min(pc.binary_length(columns[0])).as_py()

    def _may_have_comments(self, columns: list[Any], width: int) -> bool:
        """Return whether one of Arrow's rows starts with # and has no number after that."""
        if b"#" not in self.data or not _any_match(columns[0], "^ *#"):
            return False
        if width == 1:
            return True
        second_cells = columns[1].filter(pc.match_substring_regex(columns[0], "^ *#"))
        return not all(is_number(cell.strip()) for cell in second_cells.to_pylist())

    def _parse_with_csv(self, start: int, width: int, length: int) -> list[Any]:
        """Return `length` columns, parsed record by record."""
        rows = (self._pad(record, width, length) for record in self.records(start, strict=True))
        batches = []
        row_count = 0
        while batch := list(islice(rows, 1 + _BATCH_CELLS // length)):
            # Short rows are padded, so the table may be far larger than the text.
            row_count += len(batch)
            limits.require_table(row_count, length, filled=len(self.data))
            # The batch becomes one Arrow array, column after column, and each column a slice of it.
            cells = pa.array(list(chain.from_iterable(zip(*batch, strict=True))))
            batches.append([cells.slice(i * len(batch), len(batch)) for i in range(length)])
        return [pa.chunked_array(chunks) for chunks in zip(*batches, strict=True)]

    def _pad(self, record: Record, width: int, length: int) -> list[str]:
        """Return exactly `length` fields for a record, or refuse it as ragged."""
        fields = record.fields
        surplus = len(fields) - length
        # Some vocabularies have words with spaces in them.
        if self.separator == " " and surplus > 0 and all(map(is_text, fields[: surplus + 1])):
            return [" ".join(fields[: surplus + 1]), *fields[surplus + 1 :]]
        if surplus > 0 or record.length < width:
            raise InputError(
                f"line {record.line} has {counted(len(fields), 'field')} where others have "
                f"{width}: the row is ragged or the file cut off; or see --header and --separator"
            )
        return fields + [""] * (length - len(fields))


def prepare_text(data: bytes, options: ReadOptions) -> DelimitedText:
    """Find the separator and whether quotes count, and rewrite what the parsers cannot take."""
    lines = voting_lines(data)
    separator = options.delimiter or find_separator(lines)
    _check_width(data, separator)
    if separator == "::":
        data = data.replace(b"::", DOUBLE_COLON.encode())
        separator = DOUBLE_COLON
    elif separator == " ":
        data = data.replace(b"\t", b" ")
    quoted = options.layout != "vectors" and _quotes_enclose_fields(data, separator, lines)
    if quoted:
        # This is how pandas writes a missing value in a single column; it is no blank line.
        data = re.sub(rb'\n""(?=[\r\n])', b"\nnan", data)
    return DelimitedText(data, separator, quoted)


def _check_width(data: bytes, separator: str) -> None:
    """Hold the first lines to the limit on columns, before a parser builds their fields."""
    filled_lines = (line for line in _lines(data) if line.strip())
    for line in islice(filled_lines, SAMPLE_ROWS):
        fields = line.split(None if separator == " " else separator, limits.MAX_TEXT_COLUMNS)
        limits.require_width(len(fields))


def _quotes_enclose_fields(data: bytes, separator: str, lines: list[str]) -> bool:
    """Return whether the text has quoted fields. Among word vectors, a quote is just a word."""
    if b'"' not in data:
        return False
    if separator == " ":
        return all(re.match(r' *"[^"]+"( |$)', line) for line in lines[-2:])
    if separator == "\t":
        lone_quote_as_label = re.search(rb'(?m)^"\t[^"\n]*$', data)
        return not lone_quote_as_label
    return True


def _has_leading_zeros(data: bytes) -> bool:
    """Return whether any field starts like 007 or 0x7."""
    if re.match(rb"0\w", data):
        return True
    codes = np.frombuffer(data, np.uint8)
    step = 2**17  # blocks of this size stay in the cache
    for start in range(0, len(codes), step):
        block = codes[start : start + step + 2]
        # In ASCII, tabs, line ends and spaces come before the comma, and letters after the digits.
        after_separator = block[:-2] <= ord(",")
        is_zero = block[1:-1] == ord("0")
        before_digit_or_letter = block[2:] >= ord("0")
        if (after_separator & is_zero & before_digit_or_letter).any():
            return True
    return False


def _lines(data: bytes) -> Iterator[str]:
    return io.TextIOWrapper(io.BytesIO(data), "utf-8", newline="")


def _filled(column: Any) -> Any:
    """Return the mask of a column's cells that are not blank."""
    return pc.not_equal(pc.ascii_trim_whitespace(column), "")


def _any_filled(column: Any) -> bool:
    return bool(pc.any(_filled(column)).as_py())


def _any_match(column: Any, pattern: str) -> bool:
    return bool(pc.any(pc.match_substring_regex(column, pattern)).as_py())
