"""Finding where the data of a text table starts, and what its columns are called.

Above the data there may be titles, and then a header. `RULES` are tried in order, and the first
that applies says how many records are above the data. A faulty row of data must never be skipped
as if it were a title. docs/data-files.md lists the rules in the same order.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from harness.data import names
from harness.data.records import DelimitedText, Record
from harness.data.spelling import (
    counts_from,
    is_absent,
    is_fraction,
    is_list,
    is_number,
    is_text,
    is_whole,
)
from harness.model.units import counted
from harness.wire.errors import InputError

# A line that may be a header is compared with this many rows below it, in this many columns.
_COMPARED_ROWS = 20
_COMPARED_COLUMNS = 200
_MOST_ID_DIGITS = 18


@dataclass(frozen=True)
class Head:
    """The first records of a text table."""

    text: DelimitedText
    records: list[Record]
    width: int
    """The number of fields in a row of data."""
    header_lines: int | None
    """What --header says, or None."""
    has_numbers: bool
    has_shape_line: bool
    """Whether the first line is ROWS COLUMNS, as word2vec and fastText write."""

    @cached_property
    def first_row(self) -> int:
        """The index of the first record that is as wide as the data and holds values, or else 0."""
        for i, record in enumerate(self.records):
            is_full = record.length >= self.width >= len(record.fields)
            below = self.records[i + 1 : i + 1 + _COMPARED_ROWS]
            if is_full and self._has_values(record) and not _is_mostly_names(record, below):
                return i
        return 0

    @cached_property
    def rows(self) -> list[Record]:
        """The records from `first_row` on."""
        return self.records[self.first_row :]

    def touches_next(self, i: int) -> bool:
        """Return whether record `i` is on the line right above the next record."""
        return self.records[i].line + 1 == self.records[i + 1].line

    def _has_values(self, record: Record) -> bool:
        """Return whether a record holds a number or a list, and is no comment or sentence."""
        cells = record.fields
        if cells[0].startswith("#") and any(map(is_text, cells[1:])):
            return False
        # Words with a number among them, between spaces, are a sentence.
        if self.text.separator == " " and is_text(cells[0]) and is_text(cells[-1]):
            return False
        return any(cell and (not is_text(cell) or is_list(cell)) for cell in cells)


def count_top_records(head: Head) -> int:
    """Return how many records are titles or the header, or ask."""
    for rule in RULES:
        count = rule(head)
        if count is not None:
            return count
    return head.first_row


def find_names(head: Head, top_count: int) -> list[str]:
    """Return the columns' names from the `top_count` records above the data, if they have any."""
    if top_count == 0 or head.has_shape_line:
        return []
    header = head.records[top_count - 1]
    if top_count > 1 and _is_index_name(header) and len(head.records[top_count - 2].fields) > 1:
        header = head.records[top_count - 2]
    return _names_in(header, head.records[top_count:], head)


def has_labels(rows: list[Record]) -> bool:
    """Return whether any row starts with text."""
    return any(is_text(row.fields[0]) for row in rows)


def _option_decides(head: Head) -> int | None:
    """--header gives the number of lines above the data."""
    if head.header_lines is None:
        return None
    return sum(record.line <= head.header_lines for record in head.records)


def _shape_line(head: Head) -> int | None:
    """A first line ROWS COLUMNS is all that stands above word vectors."""
    return 1 if head.has_shape_line else None


def _table_without_numbers(head: Head) -> int | None:
    """With no numbers to go by, a header is known by its names, and a row by ids that recur."""
    if head.has_numbers:
        return None
    first, *others = head.records
    if any(map(names.ID.fullmatch, first.fields)):
        return 1
    if names.EDGE.fullmatch(",".join(first.fields[:2])):
        return 1
    if any(cell in first.fields[:2] for row in others for cell in row.fields[:2]):
        return 0
    raise _header_or_row(first)


def _line_of_names(head: Head) -> int | None:
    """The last line of words that is as wide as the data is the header.

    But one that is right under another such line is a faulty row.
    """
    for i in reversed(range(head.first_row)):
        if len(head.records[i].fields) == head.width and not _is_under_header(head, i):
            return i + 1
    return None


def _ragged_first_row(head: Head) -> int | None:
    """A line of another width that looks like data is the first row, and no title."""
    labelled = has_labels(head.rows)
    for i, record in enumerate(head.records[: head.first_row]):
        cells = record.fields
        if labelled and head.touches_next(i) and _is_odd_labelled_row(record, head.width):
            return i
        if labelled and len(cells) == head.width - 1 > 1 and counts_from(cells, 0):
            return i + 1  # the header 0 1 2, without a name for the index
        if not is_text(cells[0]) or (labelled and len(cells) > 1 and is_number(cells[1])):
            return i
    return None


def _short_line_of_names(head: Head) -> int | None:
    """Names right above the data are its header if they lack only the index's, or the last ones."""
    above = head.first_row - 1
    if above < 0 or not head.touches_next(above) or head.text.separator == " ":
        return None
    record = head.records[above]
    column_names = _names_in(record, head.rows, head)
    starts_pivot_table = names.ID.fullmatch(head.rows[0].fields[0])
    if len(set(column_names[1:])) > 1 and not starts_pivot_table:
        return head.first_row
    if len(record.fields) > 1 and not column_names and not record.fields[0].startswith("#"):
        raise InputError(
            f"line {record.line} has {len(record.fields)} names but the rows have "
            f"{counted(head.width, 'field')}; --header {record.line} skips it, or see --separator"
        )
    return None


def _empty_corner(head: Head) -> int | None:
    """A line that starts with an empty cell is a header above an index, or if it counts 0 1 2."""
    top, *below = head.rows
    if top.fields[0] or not below:
        return None
    first_cells = [row.fields[0] for row in below]
    if not all(first_cells):
        return head.first_row  # the empty cell is a missing value like others
    has_index = has_labels(below) or (len(below) > 1 and counts_from(first_cells, 0))
    if has_index or counts_from(top.fields[1:], 0):
        return _count_with_header(head)
    return None


def _line_of_whole_numbers(head: Head) -> int | None:
    """Whole numbers are a header if they count 0 1 2 above floats, or follow the name of an id.

    If they only look like a header, as years or a pivot table's ids do, the user is asked.
    """
    top, *below = head.rows
    # The corner is the cell above the rows' labels, if they have any. It names no data.
    corner = top.fields[0]
    has_corner = is_text(corner) or (not corner and all(is_whole(row.fields[0]) for row in below))
    start = 1 if has_corner else 0
    cells = top.fields[start:]
    if not (below and cells and all(map(_is_small_whole, cells))):
        return None
    body = [row.fields[start : start + _COMPARED_COLUMNS] for row in below]
    is_float_column = [all(map(is_fraction, column)) for column in zip(*body, strict=False)]
    are_distinct = len(set(cells)) == len(cells) > 1
    counts_from_zero = counts_from(cells, 0)
    if are_distinct and (names.ID.fullmatch(corner) or (counts_from_zero and any(is_float_column))):
        return _count_with_header(head)

    if counts_from_zero and (are_distinct or not has_corner):
        raise _header_or_row(top)
    if not are_distinct:
        return None
    numbers = list(map(int, cells))
    may_be_pivot_table = has_corner and _may_be_pivot_ids(numbers, body, has_labels(below))
    if may_be_pivot_table or _may_be_rising_names(numbers, body, all(is_float_column)):
        raise _header_or_row(top)
    return None


RULES: Sequence[Callable[[Head], int | None]] = (
    _option_decides,
    _shape_line,
    _table_without_numbers,
    _line_of_names,
    _ragged_first_row,
    _short_line_of_names,
    _empty_corner,
    _line_of_whole_numbers,
)


def _is_mostly_names(record: Record, below: list[Record]) -> bool:
    """Return whether a line has mostly distinct words where the rows below it have numbers.

    Such a line is a header, although some of its names may be words like `nan` or `1990`.
    """
    rows = [row.fields for row in below if row.length == record.length]
    if not rows or not any(map(is_text, record.fields)):
        return False
    words = set()
    number_count = 0
    for i, cell in enumerate(record.fields):
        if is_number(cell):
            number_count += 1
        elif is_text(cell) and _has_only_numbers(rows, i):
            words.add(cell)
    return len(words) > number_count


def _has_only_numbers(rows: list[list[str]], column: int) -> bool:
    """Return whether a column has a number in some of the rows, and text in none."""
    cells = [row[column] for row in rows if column < len(row)]
    return any(map(is_number, cells)) and not any(map(is_text, cells))


def _is_under_header(head: Head, i: int) -> bool:
    """Return whether record `i` is right under a line of as many fields that is no comment."""
    if i == 0 or head.text.separator == " " or not head.touches_next(i - 1):
        return False
    above = head.records[i - 1].fields
    return len(above) == len(head.records[i].fields) and not above[0].startswith(("#", "sep="))


def _is_odd_labelled_row(record: Record, width: int) -> bool:
    """Return whether a record is a row whose label has several words, or whose end is empty."""
    cells = record.fields
    has_long_label = len(cells) > width > 2 and all(map(is_number, cells[1 - width :]))
    has_empty_end = record.length >= width > len(cells) and not any(map(is_text, cells[1:]))
    return has_long_label or has_empty_end


def _is_index_name(record: Record) -> bool:
    """Return whether a record is the name of the rows' ids, which pandas puts under a header."""
    return len(record.fields) == 1 and bool(names.ID.fullmatch(record.fields[0]))


def _count_with_header(head: Head) -> int:
    """Return how many records are above the data, given that `first_row` is the header."""
    return head.first_row + (2 if _is_index_name(head.rows[1]) else 1)


def _is_small_whole(cell: str) -> bool:
    return is_whole(cell) and len(cell) <= _MOST_ID_DIGITS


def _may_be_pivot_ids(numbers: list[int], body: list[list[str]], labelled: bool) -> bool:
    """Return whether distinct numbers after a word or an empty cell may be the columns' ids."""
    if sum(map(len, body[:_COMPARED_ROWS])) <= 3:
        return False
    are_one_to_n = len(numbers) > 2 and sorted(numbers) == list(range(1, len(numbers) + 1))
    return are_one_to_n or not labelled or _are_unlike_body(numbers, body)


def _may_be_rising_names(numbers: list[int], body: list[list[str]], all_floats: bool) -> bool:
    """Return whether numbers are years in a row, or rise above cells of another kind."""
    if not all(a < b for a, b in pairwise(numbers)):
        return False
    if 1900 <= numbers[0] <= 2100 and numbers[-1] - numbers[0] == len(numbers) - 1:
        return True
    return len(body) > 2 and (all_floats or (len(numbers) > 4 and _are_unlike_body(numbers, body)))


def _are_unlike_body(numbers: list[int], body: list[list[str]]) -> bool:
    """Return whether the cells below have gaps, or no whole number half as large as the largest."""
    cells = [cell for row in body[:_COMPARED_ROWS] for cell in row]
    wholes = [int(cell) for cell in cells if _is_small_whole(cell)]
    return not wholes or 2 * max(wholes) < max(numbers) or any(map(is_absent, cells))


def _names_in(header: Record, rows: list[Record], head: Head) -> list[str]:
    """Return a name for each column from a record, or nothing if it does not fit the rows."""
    cells, width = header.fields, head.width
    if cells[0] == "#" and len(cells) > width:
        cells = cells[1:]
    if len(cells) == width or header.length >= width > len(cells) > 1:
        return cells + [""] * (width - len(cells))
    if len(cells) != width - 1:
        return []
    # R leaves out the name above its row names, which may be numbers.
    if has_labels(rows):
        return ["", *cells]
    first_cells = [row.fields[0] for row in rows]
    surely_names = head.text.quoted or names.is_series(cells) or any(map(names.ID.fullmatch, cells))
    is_numbered = counts_from(first_cells, 1) or (surely_names and all(map(is_whole, first_cells)))
    are_distinct = len(set(first_cells)) == len(first_cells) > 1
    if is_numbered and are_distinct and width > 2 and header.line + 1 == rows[0].line:
        return ["", *cells]
    return []


def _header_or_row(record: Record) -> InputError:
    remedy = f"--header {record.line} skips it and --header {record.line - 1} keeps it"
    return InputError(f"line {record.line} may be a header or a row of data; {remedy}")
