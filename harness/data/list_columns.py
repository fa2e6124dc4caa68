"""Tables with a column that holds a list of numbers in each row, such as an embedding."""

from collections.abc import Collection
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from harness.data import limits, names, spelling
from harness.data.matrix import Contents, quoted
from harness.data.options import ReadOptions
from harness.data.roles import may_be_long
from harness.data.table import Table, as_text, is_numeric
from harness.data.values import float_type, settle_missing
from harness.model.shell import shell_word
from harness.wire.errors import InputError

_LIST_TYPES = pa.ListType | pa.LargeListType | pa.FixedSizeListType
_LABEL_TYPES = (pa.string(), pa.large_string(), pa.int32(), pa.int64())
_LISTS_SAMPLED = 3


def find_vector_columns(table: Table, options: ReadOptions) -> dict[str, int]:
    """Return the columns of lists that may be the matrix, by the names that --key takes.

    There are none if the matrix is in the table's other columns.
    """
    if options.columns or options.layout == "ratings":
        return {}
    ignored = table.find_columns(options.ignore, "--ignore")
    lists = [i for i in _list_columns(table) if i not in ignored]
    if lists and not options.key and _other_columns_hold_matrix(table, lists, options):
        return {}
    return {_key(table, i): i for i in lists}


def find_label_column(table: Table, vector_columns: Collection[int]) -> list[int]:
    """Return the first other column that can label the vectors, in a list that may be empty."""
    for i, column in enumerate(table.columns):
        if i not in vector_columns and (i < table.index_columns or column.type in _LABEL_TYPES):
            return [i]
    return []


def read_vectors(
    table: Table, column: int, labels: list[str] | None, options: ReadOptions
) -> Contents:
    """Build the dense matrix whose rows are the lists in one column."""
    lists = table.columns[column]
    is_text = not isinstance(lists.type, _LIST_TYPES)
    if is_text:
        spaced = pc.replace_substring_regex(as_text(lists), r",|np\.\w+\(|[()]", " ")
        lists = pc.ascii_split_whitespace(pc.ascii_trim(spaced, "[]{} \t\r\n"))
    length = _common_length(table, lists)
    limits.require_dense((len(table), length))
    cells = pc.list_flatten(lists)

    def describe(row: int, position: int) -> str:
        cell = cells[row * length + position]
        return f"{table.locate(row)}, value {position + 1} is {quoted(cell)}"

    numbers = cells
    if is_text:
        numbers, first_text = spelling.parse_numbers(cells, ".")
        if first_text is not None:
            raise InputError(f"{describe(*divmod(first_text, length))}, not a number")
    flat = numbers.to_numpy()
    values = flat.astype(float_type(flat.dtype), copy=False).reshape(len(table), length)
    notes = [f"vectors from {table.list_names([column])}"]
    return settle_missing(Contents(values, labels, notes=notes), options, describe)


def _common_length(table: Table, lists: Any) -> int:
    """Return the length that all the lists must share."""
    lengths = pc.list_value_length(lists).fill_null(0).to_numpy()
    differs = lengths != lengths[0]
    if differs.any():
        row = int(differs.argmax())
        raise InputError(
            f"{table.locate(row)} has {lengths[row]} values where "
            f"{table.locate(0)} has {lengths[0]}"
        )
    return int(lengths[0])


def _list_columns(table: Table) -> list[int]:
    """Return the columns typed as lists of numbers, or else those with such lists as text."""
    typed = [
        i
        for i, column in enumerate(table.columns)
        if isinstance(column.type, _LIST_TYPES) and is_numeric(column.type.value_type)
    ]
    return typed or [i for i in range(len(table.columns)) if table.holds(spelling.is_list, i)]


def _other_columns_hold_matrix(table: Table, lists: list[int], options: ReadOptions) -> bool:
    """Return whether the lists are only an aside. Ask if they stand beside a wider table."""
    numbers = [i for i in range(len(table.columns)) if table.holds(spelling.is_number, i)]
    features = [i for i in numbers if not names.ID.fullmatch(table.name(i))]
    if options.layout == "dense" and len(features) > 1:
        return True
    # Beside ratings, lists of whole numbers are tags or votes.
    has_value = any(names.VALUE.fullmatch(table.name(i)) for i in numbers)
    if has_value and not any(_has_floats(table, i) for i in lists) and may_be_long(table):
        return True
    length = max(_sampled_length(table, i) for i in lists)
    if 1 < length < len(features) and not options.layout:
        raise InputError(
            "has lists and a table of numbers; --layout dense reads the table, and "
            f"--key {shell_word(_key(table, lists[0]))} the lists"
        )
    return False


def _has_floats(table: Table, column: int) -> bool:
    kind = table.columns[column].type
    if isinstance(kind, _LIST_TYPES) and is_numeric(kind.value_type):
        return bool(pa.types.is_floating(kind.value_type))
    return any("." in cell for cell in table.sample(column, _LISTS_SAMPLED))


def _sampled_length(table: Table, column: int) -> int:
    """Return the length of the longest of a column's first lists, judged by its commas."""
    return max(cell.count(",") + 1 for cell in table.sample(column, _LISTS_SAMPLED))


def _key(table: Table, column: int) -> str:
    return table.name(column) or str(column + 1)
