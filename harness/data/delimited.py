"""A text table: which lines are titles, which is the header, and where the data starts."""

from collections import Counter
from functools import partial
from itertools import islice, pairwise
from typing import Any

import pyarrow as pa

from harness.data import limits
from harness.data import names as named
from harness.data.options import ReadOptions
from harness.data.records import DelimitedText, Record, prepare_text
from harness.data.separators import DOUBLE_COLON
from harness.data.spelling import (
    counts_from,
    is_absent,
    is_fraction,
    is_list,
    is_number,
    is_text,
    is_whole,
    proven_mark,
)
from harness.data.table import SAMPLE_ROWS, Table
from harness.model.units import counted
from harness.wire.errors import InputError


def read_table(data: bytes, options: ReadOptions) -> Table:
    text = prepare_text(data, options)
    head = list(islice(text.records(), SAMPLE_ROWS + (options.header or 0)))
    body = [record for record in head if record.line > (options.header or 0)]
    numeric = [record for record in body if any(map(_is_value, record.fields))]
    if not (numeric or (text.separator != " " and len(head) > 1 and len(head[-1].fields) > 1)):
        raise InputError("has no rows of numbers; if it should, see --separator and --header")
    lengths = Counter(record.length for record in numeric or body or head)
    length = max(lengths, key=lambda n: (lengths[n], n))
    width = max(len(record.fields) for record in head if record.length == length)
    declared = None
    if options.header is not None:
        start = len(head) - len(body)
    elif text.separator == " " and (declared := _declared_shape(head, width)):
        start, width, length = 1, declared[1] + 1, declared[1] + 1
    else:
        start = _count_top(head, width, text) if numeric else _count_top_of_names(head)
    if not (rows := head[start:]):
        raise InputError("has no rows under its header; see --header")
    # Under the ids of a pivot table's columns, pandas may put the name of its rows' ids.
    under = start > 1 and len(head[start - 1].fields) == 1 < len(head[start - 2].fields)
    header = head[start - 1 - bool(under and named.ID.fullmatch(head[start - 1].fields[0]))]
    names = _names(header, rows, width, text) if start and not declared else []
    place = partial(text.locate, rows[0].line)
    types = (
        _rating_types(rows)
        if text.separator in (",", "\t", DOUBLE_COLON) and not options.decimal
        else []
    )
    columns = text.columns(rows[0].line, width, length, types)
    if declared and declared[0] != len(columns[0]):
        raise InputError(
            f"declares {counted(declared[0], 'vector')} and holds {len(columns[0]):,}, so it may "
            f"be cut off; --header {head[0].line} reads what is there"
        )
    if text.separator == "," and options.separator is None:
        _refuse_split_numbers(head[:start], rows)
    index = bool(declared or (names and names[0] in ("", "Unnamed: 0")))
    notes = [counted(rows[0].line - 1, "header line")] if start else []
    names += [""] * (len(columns) - len(names)) if names else []
    return Table(columns, place, names, int(index), text.separator, notes)


def _is_value(cell: str) -> bool:
    return is_number(cell) or is_list(cell)


def _count_top_of_names(head: list[Record]) -> int:
    """In a table with no numbers, a header is known by its names, and a row by ids that recur."""
    top = head[0].fields
    if any(map(named.ID.fullmatch, top)) or named.EDGE.fullmatch(",".join(top[:2])):
        return 1
    if {cell for row in head[1:] for cell in row.fields[:2]}.isdisjoint(top[:2]):
        raise _header_or_row(head[0])
    return 0


def _header_or_row(top: Record) -> InputError:
    remedy = f"--header {top.line} skips it and --header {top.line - 1} keeps it"
    return InputError(f"line {top.line} may be a header or a row of data; {remedy}")


def _rating_types(rows: list[Record]) -> list[Any]:
    """Types for rows that start with plain numbers as ratings do, which spares making strings."""
    if not all(len(row.fields) > 2 and all(map(is_whole, row.fields[:2])) for row in rows):
        return []
    values = [row.fields[2] for row in rows]
    if all(map(is_whole, values)):
        return [pa.uint32()] * 3
    return [pa.uint32(), pa.uint32(), pa.float64()] if proven_mark(pa.array(values)) == "." else []


def _declared_shape(head: list[Record], width: int) -> tuple[int, int] | None:
    """The line ROWS COLUMNS that word2vec and fastText start with."""
    fields = head[0].fields
    if len(head) < 2 or len(fields) != 2 or not all(is_whole(f) and len(f) < 30 for f in fields):
        return None
    shape = int(fields[0]), int(fields[1])
    words = _has_labels(head[1:])
    if not words and (width == 2 or width != shape[1] + 1):
        return None
    limits.require_dense(shape)
    limits.require_width(shape[1])
    return shape


def _count_top(head: list[Record], width: int, text: DelimitedText) -> int:
    """How many records are titles or the header. A faulty row of data is never among them."""
    separator = text.separator
    first = next(
        (
            i
            for i, record in enumerate(head)
            if record.length >= width >= len(record.fields) and _has_values(record, separator)
        ),
        0,
    )
    rows = head[first:]
    labelled = _has_labels(rows)
    for i, record in reversed(list(enumerate(head[:first]))):
        if len(record.fields) == width and not _is_header(head, i - 1, record, separator):
            return i + 1
    for i, record in enumerate(head[:first]):
        cells, touches = record.fields, head[i + 1].line == record.line + 1
        phrase = len(cells) > width > 2 and all(map(is_number, cells[1 - width :]))
        gaps = record.length >= width > len(cells) and not any(map(is_text, cells[1:]))
        if labelled and touches and (phrase or gaps):
            return i
        if not is_text(cells[0]) or (labelled and len(cells) > 1 and is_number(cells[1])):
            # A short first row, unless it is the header 0 1 2 that lacks a name for the index.
            return i + (len(cells) == width - 1 > 1 and counts_from(cells, 0) and labelled)
    if first and head[first - 1].line + 1 == rows[0].line:
        above = head[first - 1]
        names = _names(above, rows, width, text)
        if (
            len(set(names[1:])) > 1
            and separator != " "
            and not named.ID.fullmatch(rows[0].fields[0])
        ):
            return first
        if (
            len(above.fields) > 1
            and separator != " "
            and not (names or above.fields[0].startswith("#"))
        ):
            raise InputError(
                f"line {above.line} has {len(above.fields)} names but the rows have "
                f"{counted(width, 'field')}; --header {above.line} skips it, or see --separator"
            )
    if not _is_numeric_header(rows):
        return first
    return first + 1 + bool(len(rows[1].fields) == 1 and named.ID.fullmatch(rows[1].fields[0]))


def _has_values(record: Record, separator: str) -> bool:
    cells = record.fields
    if cells[0].startswith("#") and any(map(is_text, cells[1:])):
        return False
    # Words with a number among them, between spaces, are a sentence.
    if separator == " " and is_text(cells[0]) and is_text(cells[-1]):
        return False
    return any(cell and (not is_text(cell) or is_list(cell)) for cell in cells)


def _is_header(head: list[Record], i: int, below: Record, separator: str) -> bool:
    """Whether record `i` is a header, which makes the words right below it a faulty row."""
    if i < 0 or separator == " " or head[i].line + 1 != below.line:
        return False
    cells = head[i].fields
    return len(cells) == len(below.fields) and not cells[0].startswith(("#", "sep="))


def _is_numeric_header(rows: list[Record]) -> bool:
    """Whether the first row is the numbers or ids of the columns, as in a pivot table."""
    top, below = rows[0].fields, rows[1:]
    if not below:
        return False
    firsts = [row.fields[0] for row in below]
    if not top[0]:
        index = _has_labels(below) or (len(firsts) > 1 and counts_from(firsts, 0))
        if not all(firsts) or index or counts_from(top[1:], 0):
            return all(firsts)
    corner = int(is_text(top[0]) or (not top[0] and all(map(is_whole, firsts))))
    cells = top[corner:]
    if not cells or not all(is_whole(cell) and len(cell) < 19 for cell in cells):
        return False
    body = [cell for row in below[:20] for cell in row.fields[corner : corner + 200]]
    columns = zip(*(row.fields[corner : corner + 200] for row in below), strict=False)
    floats = [all(map(is_fraction, column)) for column in columns]
    numbered, ids = counts_from(cells, 0), len(set(cells)) == len(cells) > 1
    if (numbered and ids and any(floats)) or (ids and named.ID.fullmatch(top[0])):
        return True
    # No cell below is written as these are, or none is half as large as the largest of them.
    wholes = [int(cell) for cell in body if is_whole(cell) and len(cell) < 19]
    unlike = not wholes or 2 * max(wholes) < max(map(int, cells)) or any(map(is_absent, body))
    rising = ids and all(int(a) < int(b) for a, b in pairwise(cells))
    years = 1900 <= int(cells[0]) <= 2100 and counts_from(cells, int(cells[0]))
    counted = len(cells) > 2 and counts_from(sorted(cells, key=int), 1)
    pivot = corner and (unlike or counted or not _has_labels(below))
    if (numbered and (ids or not corner)) or (ids and pivot and len(body) > 3):
        raise _header_or_row(rows[0])
    if rising and (years or (len(below) > 2 and (all(floats) or (unlike and len(cells) > 4)))):
        raise _header_or_row(rows[0])
    return False


def _names(header: Record, rows: list[Record], width: int, text: DelimitedText) -> list[str]:
    cells = header.fields
    if cells[0] == "#" and len(cells) > width:
        cells = cells[1:]
    if len(cells) == width or (header.length >= width > len(cells) > 1):
        return [*cells, *[""] * (width - len(cells))]
    # R leaves out the name above its row names.
    firsts = [row.fields[0] for row in rows]
    known = text.quoted or named.is_series(cells) or any(map(named.ID.fullmatch, cells))
    numbers = counts_from(firsts, 1) or (known and all(map(is_whole, firsts)))
    numbered = numbers and width > 2 and len(set(firsts)) == len(firsts) > 1
    named_rows = _has_labels(rows) or (numbered and header.line + 1 == rows[0].line)
    return ["", *cells] if len(cells) == width - 1 and named_rows else []


def _refuse_split_numbers(top: list[Record], rows: list[Record]) -> None:
    """One column of numbers such as 3,05 looks like two columns of whole numbers."""
    if not all(len(row.fields) == 2 and is_whole(row.fields[1]) for row in rows):
        return
    if _has_labels(rows) or any(is_fraction(row.fields[0]) for row in rows):
        return
    one_name = top and top[-1].length == 1 and top[-1].line + 1 == rows[0].line
    zeros = any(row.fields[1] != "0" and row.fields[1][0] == "0" for row in rows)
    if one_name or (zeros and not top):
        raise InputError(
            f"line {rows[0].line} may be one number with a comma in it or two numbers; "
            "--separator ';' reads one column and --separator , reads two"
        )


def _has_labels(rows: list[Record]) -> bool:
    return any(is_text(row.fields[0]) for row in rows)
