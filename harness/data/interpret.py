"""The matrix in a table of any format: ratings, rows of numbers, or a column of vectors."""

from dataclasses import replace
from typing import Any

import numpy as np

from harness.data import names
from harness.data.archives import choose_key
from harness.data.list_columns import find_label_column, find_vector_columns, read_vectors
from harness.data.matrix import Contents
from harness.data.options import ReadOptions
from harness.data.ratings import read_ratings
from harness.data.reading import Long, Wide
from harness.data.roles import decide
from harness.data.table import Table
from harness.data.values import settle_missing
from harness.wire.errors import InputError

# In a table of up to this many rows, ids that never repeat do not rule out ratings.
_FEW_RATINGS = 10
_ROWS_SEARCHED_FOR_HEADER = 3


def interpret(table: Table, options: ReadOptions) -> Contents:
    """Decide what each column of a table is for, and build its matrix."""
    reading: Long | Wide
    vector_columns = find_vector_columns(table, options)
    if vector_columns:
        column = vector_columns[choose_key(vector_columns, options.key)]
        reading = Wide(find_label_column(table, vector_columns.values()), [column])
        contents = read_vectors(table, column, table.labels(reading.labels), options)
    else:
        reading = decide(table, options)
        if isinstance(reading, Long):
            contents = _read_long(table, reading, options)
        else:
            contents = _read_wide(table, reading, options)
    return replace(contents, roles=reading.describe(table), notes=[*table.notes, *contents.notes])


def interpret_arrow(arrow_table: Any, options: ReadOptions) -> Contents:
    """Build the matrix of an Arrow table, which came from Parquet, JSON Lines or a data frame."""
    if not arrow_table.num_rows:
        raise InputError("has no rows")
    # pandas stores its index after the other columns.
    stored_index = (arrow_table.schema.pandas_metadata or {}).get("index_columns", [])
    index = [name for name in stored_index if name in arrow_table.column_names]
    column_names = index + [name for name in arrow_table.column_names if name not in index]
    table = Table(
        [arrow_table[name] for name in column_names],
        locate=lambda row: f"row {row + 1}",
        names=column_names,
        index_columns=0 if _may_be_rating_ids(index, len(column_names)) else len(index),
    )
    return interpret(table, options)


def _may_be_rating_ids(index: list[str], width: int) -> bool:
    """Return whether a frame's index may be the ids of ratings, as after set_index(ids).

    `width` counts all the columns, the index among them. An index of two may be the ids if just
    one column is left for the values, or if both are named as ids. An index of one has to be named
    as a user or an item.
    """
    if len(index) == 2:
        return width == 3 or all(map(names.ID.fullmatch, index))
    return len(index) == 1 and bool(names.USER_OR_ITEM.fullmatch(index[0]))


def _read_long(table: Table, reading: Long, options: ReadOptions) -> Contents:
    """Build the sparse matrix of a table with one rating in each row.

    If no option said that the table holds ratings, that was a guess, which is checked here.
    """
    contents = read_ratings(table, reading, options)
    if options.columns or options.layout:
        return contents
    most_rows_unchecked = 1 if reading.value is None else _FEW_RATINGS
    if len(table) > most_rows_unchecked and _no_id_repeats(contents, len(table)):
        raise InputError(
            "no id repeats, so these are hardly ratings; see --separator and --layout, "
            f"or add {reading.option(table)}"
        )
    # Three columns without a header could as well be a narrow dense matrix.
    if not table.names and len(table.columns) == 3:
        return replace(contents, notes=[*contents.notes, "if not ratings: --layout dense"])
    return contents


def _no_id_repeats(ratings: Contents, row_count: int) -> bool:
    """Return whether no id occurs twice, within a column of ids or across the two."""
    # The matrix has a row or a column for each distinct id. Fewer than the table's rows means that
    # some id repeats.
    if min(ratings.values.shape) < row_count:
        return False
    return set(ratings.row_labels or ()).isdisjoint(ratings.column_labels or ())


def _read_wide(table: Table, reading: Wide, options: ReadOptions) -> Contents:
    """Build the dense matrix of a table whose rows are the matrix's rows."""
    values = table.numbers(reading.data, options)
    labels = table.labels(reading.labels)
    if labels:
        _refuse_totals(table, reading, labels, values)
        _refuse_header_among_rows(table, labels, values)
    column_labels = [table.names[i] for i in reading.data] if table.names else None
    return settle_missing(
        Contents(values, labels, column_labels),
        options,
        lambda row, column: table.describe_cell(row, reading.data[column]),
    )


def _refuse_totals(table: Table, reading: Wide, labels: list[str], values: Any) -> None:
    """Refuse a last row that sums up the others, as spreadsheets and pivot tables add."""
    if len(labels) <= 2:
        return
    label = labels[-1].lower()
    is_pandas_margin = label == "all" and table.name(reading.data[-1]).lower() == "all"
    is_sum = label in ("total", "totals", "sum", "all") and np.allclose(
        np.nansum(values[:-1], axis=0), values[-1], rtol=1e-3
    )
    if label == "grand total" or is_pandas_margin or is_sum:
        raise InputError(f"{table.locate(len(table) - 1)} holds totals, not data; delete it")


def _refuse_header_among_rows(table: Table, labels: list[str], values: Any) -> None:
    """Refuse a top row such as `userId,,,`, which ends a pandas header of several lines."""
    for row, label in enumerate(labels[:_ROWS_SEARCHED_FOR_HEADER]):
        if names.ID.fullmatch(label) and np.isnan(values[row]).all():
            location = table.locate(row)
            line = location.split()[-1]
            raise InputError(f"{location} is part of the header; add --header {line}")
