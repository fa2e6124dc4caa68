"""What a table holds: ratings, or rows of numbers with or without labels."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from harness.data.matrix import Contents
from harness.data.options import ReadOptions
from harness.data.ratings import read_ratings
from harness.data.spelling import is_fraction, is_number, is_text, is_whole
from harness.data.table import Table, as_text
from harness.data.values import settle_missing
from harness.model.units import counted
from harness.wire.errors import InputError

ID_NAME = re.compile(r"(?i:(.*[-_ .])?(id|index)|(user|item|movie)(id)?|isbn)|.*[a-z]I[dD]")
_COUNTED_ROWS = 10  # a shorter column may count 1, 2, 3 by chance


def interpret(table: Table, options: ReadOptions) -> Contents:
    first = table.index if options.labels is None else options.labels
    detect = options.layout is None and options.labels is None
    named = _named_roles(table) if detect or options.layout == "ratings" else None
    if named or options.layout == "ratings" or (detect and _holds_ratings(table)):
        contents = read_ratings(table, named or range(first, first + 3), options)
        if detect and not named and len(table.columns) == 3:
            contents = replace(contents, notes=[*contents.notes, "if not ratings: --layout dense"])
    else:
        if options.labels is None and not first:
            first = int(options.layout == "vectors" or _starts_with_labels(table))
            if not first:
                _refuse_row_numbers(table)
        contents = _read_dense(table, first, options)
    return replace(contents, notes=[*table.notes, *contents.notes])


def _read_dense(table: Table, first: int, options: ReadOptions) -> Contents:
    if first >= len(table.columns):
        raise InputError("has no column of numbers; see --separator and --labels")
    values = table.numbers(range(first, len(table.columns)), options)
    parts = zip(*(as_text(column).to_pylist() for column in table.columns[:first]), strict=True)
    labels = [" ".join(part.strip(" \t") for part in row) for row in parts]
    notes = [counted(first, "label column")] if first else []
    totals = len(labels) > 2 and labels[-1].lower() in ("total", "totals", "sum", "grand total")
    if totals and np.allclose(values[:-1].sum(axis=0), values[-1], rtol=1e-3):
        raise InputError(f"{table.place(len(table) - 1)} holds totals, not data; delete it")
    return settle_missing(
        Contents(values, labels or None, table.names[first:] or None, notes=notes),
        options,
        lambda row, column: table.describe(row, first + column),
    )


def _starts_with_labels(table: Table) -> bool:
    if len(table.columns) < 2:
        return False
    if table.names and ID_NAME.fullmatch(table.names[0]):
        return True
    cells = table.sample(0)
    if _is_pivot(table.names) and all(map(is_whole, cells)) and len(set(cells)) == len(cells):
        return True
    if not any(map(is_text, cells)):
        return False
    # One slip among numbers is no label column, but a vocabulary may hold words such as 1990.
    return 2 * sum(map(is_number, cells)) < len(cells) or (
        table.separator == " "
        and not any(map(is_fraction, cells))
        and all(map(is_fraction, table.sample(1)))
    )


def _is_pivot(names: Sequence[str]) -> bool:
    """A pivot table's header names its rows' ids, and then gives its columns' ids."""
    return len(names) > 2 and is_text(names[0]) and all(map(is_whole, names[1:]))


def _refuse_row_numbers(table: Table) -> None:
    cells = table.sample(0)
    counting = any(cells == [str(start + n) for n in range(len(cells))] for start in (0, 1))
    if counting and len(cells) >= _COUNTED_ROWS and len(table.columns) > 1:
        raise InputError(
            "column 1 counts the rows, so it may not be data; "
            "--labels 1 leaves it out and --labels 0 keeps it"
        )


def _named_roles(table: Table) -> list[int] | None:
    """The columns of ratings whose header names them, in whatever order they come."""
    ids = [i for i, name in enumerate(table.names) if ID_NAME.fullmatch(name)]
    ratings = [i for i, name in enumerate(table.names) if name.lower().endswith("rating")]
    if len(ids) != 2 or len(ratings) != 1:
        return None
    return [*sorted(ids, key=lambda i: "user" not in table.names[i].lower()), *ratings]


def _holds_ratings(table: Table) -> bool:
    first, width = table.index, len(table.columns) - table.index
    if width < 3:
        return False
    users, items = table.sample(first), table.sample(first + 1)
    names = table.names[first:]
    if names and ID_NAME.fullmatch(names[1]):
        return bool(ID_NAME.fullmatch(names[0]) or not is_text(table.sample(first + 2)[0]))
    if width > 4:
        return False
    if not (_are_ids(users) and _are_ids(items)):
        # numpy.savetxt writes ids as floats.
        if len(users) >= 4 and all(map(_is_whole_float, users + items)):
            _refuse_if_pairs(users, items)
        return False
    text_items = all(map(is_text, items))
    if width == 4 and all(map(_is_time, table.sample(first + 3))):
        return True
    if width == 3 and (text_items or (names and names[2].lower() == "rating")):
        return True
    if width == 3 and not first:
        # Distinct names on the left are the labels of a table with two columns.
        labelled = _starts_with_labels(table) and not any(map(is_text, items))
        return len(users) > 1 and (len(set(users)) < len(users) or not labelled)
    _refuse_if_pairs(users, items)
    return False


def _refuse_if_pairs(users: list[str], items: list[str]) -> None:
    repeat = all(len(set(ids)) < len(ids) for ids in (users, items))
    if repeat and len(set(zip(users, items, strict=True))) == len(users):
        raise InputError(
            "may hold ratings or a table of numbers; --layout ratings or --layout dense settles it"
        )


def _is_whole_float(cell: str) -> bool:
    return bool(re.fullmatch(r"[0-9]+(\.[0-9]*)?([eE]\+[0-9]+)?", cell)) and float(cell) % 1 == 0


def _are_ids(cells: list[str]) -> bool:
    # Among text ids, one such as 12E4 or 1.5 may look like a number by chance.
    odd = sum(is_number(cell) and not is_whole(cell) for cell in cells)
    return odd == 0 or 10 * odd < sum(map(is_text, cells))


def _is_time(cell: str) -> bool:
    """Seconds since 1970, or a date."""
    return bool(re.match(r"[0-9]{8}|[0-9]{1,4}[-/.][0-9]{1,2}[-/.][0-9]{1,4}|$", cell))
