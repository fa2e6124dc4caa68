"""From delimited text to a Table: the width of its rows, its header and its columns."""

from collections import Counter
from functools import partial
from itertools import islice
from typing import Any

import pyarrow as pa

from harness.data import limits
from harness.data.header import Head, count_top_records, find_names, has_labels
from harness.data.options import ReadOptions
from harness.data.records import DelimitedText, Record, prepare_text
from harness.data.separators import DOUBLE_COLON
from harness.data.spelling import is_fraction, is_list, is_number, is_whole, proven_mark
from harness.data.table import SAMPLE_ROWS, Table
from harness.model.units import counted
from harness.wire.errors import InputError

_INDEX_NAMES = ("", "Unnamed: 0")  # what pandas and R write above the row labels
_MOST_SHAPE_DIGITS = 29


def read_table(data: bytes, options: ReadOptions) -> Table:
    """Split UTF-8 text into its header and the columns below it."""
    text = prepare_text(data, options)
    records = list(islice(text.records(), SAMPLE_ROWS + (options.header or 0)))
    body = [record for record in records if record.line > (options.header or 0)]
    numeric = [record for record in body if any(map(_is_value, record.fields))]
    if not (numeric or _may_be_pairs_of_names(text, records)):
        raise InputError("has no rows of numbers; if it should, see --separator and --header")

    # `length` counts the empty fields at the end of a row, and `width` does not.
    length = _commonest_length(numeric or body or records)
    width = max(len(record.fields) for record in records if record.length == length)
    shape = None
    if options.header is None and text.separator == " ":
        shape = _declared_shape(records, width)
    if shape:
        width = length = 1 + shape[1]  # a word and its vector

    head = Head(text, records, width, options.header, bool(numeric), shape is not None)
    top_count = count_top_records(head)
    rows = records[top_count:]
    if not rows:
        raise InputError("has no rows under its header; see --header")
    first_line = rows[0].line
    columns = text.columns(first_line, width, length, _rating_types(text, rows, options))
    if shape and shape[0] != len(columns[0]):
        raise InputError(
            f"declares {counted(shape[0], 'vector')} and holds {len(columns[0]):,}, so it may "
            f"be cut off; --header {records[0].line} reads what is there"
        )
    if text.separator == "," and options.separator is None:
        _refuse_split_numbers(records[:top_count], rows)

    names = find_names(head, top_count)
    if names:
        names += [""] * (len(columns) - len(names))
    has_index = shape is not None or (bool(names) and names[0] in _INDEX_NAMES)
    return Table(
        columns,
        locate=partial(text.locate, first_line),
        names=names,
        index_columns=1 if has_index else 0,
        separator=text.separator,
        notes=[counted(first_line - 1, "header line")] if top_count else [],
    )


def _is_value(cell: str) -> bool:
    return is_number(cell) or is_list(cell)


def _may_be_pairs_of_names(text: DelimitedText, records: list[Record]) -> bool:
    """Return whether text without numbers may still be a table, rather than prose."""
    return text.separator != " " and len(records) > 1 and len(records[-1].fields) > 1


def _commonest_length(records: list[Record]) -> int:
    """Return the number of fields that most records have. The larger one wins a tie."""
    counts = Counter(record.length for record in records)
    return max(counts, key=lambda length: (counts[length], length))


def _declared_shape(records: list[Record], width: int) -> tuple[int, int] | None:
    """Return the first line's ROWS COLUMNS, as word2vec and fastText write it, or None."""
    fields = records[0].fields
    if len(records) < 2 or len(fields) != 2:
        return None
    if not all(is_whole(field) and len(field) <= _MOST_SHAPE_DIGITS for field in fields):
        return None
    rows, columns = map(int, fields)
    # Above rows of numbers alone, two numbers are a shape only if they fit and are not a row.
    if not has_labels(records[1:]) and (width == 2 or width != columns + 1):
        return None
    limits.require_dense((rows, columns))
    limits.require_width(columns)
    return rows, columns


def _rating_types(text: DelimitedText, rows: list[Record], options: ReadOptions) -> list[Any]:
    """Return Arrow types for the first three columns, if they look like plain ratings.

    Parsing those straight to numbers spares making a string of each cell.
    """
    if text.separator not in (",", "\t", DOUBLE_COLON) or options.decimal:
        return []
    if not all(len(row.fields) > 2 and all(map(is_whole, row.fields[:2])) for row in rows):
        return []
    values = [row.fields[2] for row in rows]
    if all(map(is_whole, values)):
        return [pa.uint32(), pa.uint32(), pa.uint32()]
    if proven_mark(pa.array(values)) == ".":
        return [pa.uint32(), pa.uint32(), pa.float64()]
    return []


def _refuse_split_numbers(top: list[Record], rows: list[Record]) -> None:
    """Ask about two columns of whole numbers that may be one column of numbers such as 3,05."""
    if not all(len(row.fields) == 2 and is_whole(row.fields[1]) for row in rows):
        return
    if has_labels(rows) or any(is_fraction(row.fields[0]) for row in rows):
        return
    has_one_name = top and top[-1].length == 1 and top[-1].line + 1 == rows[0].line
    has_leading_zero = any(row.fields[1] != "0" and row.fields[1][0] == "0" for row in rows)
    if has_one_name or (has_leading_zero and not top):
        raise InputError(
            f"line {rows[0].line} may be one number with a comma in it or two numbers; "
            "--separator ';' reads one column and --separator , reads two"
        )
