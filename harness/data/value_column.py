"""Choosing the column of values in a long table, once its two ids are known.

An *attribute* is a column that is fixed by one of the ids, such as a user's age or a film's year.
It says nothing of the pair, so it is no value.
"""

from collections.abc import Sequence

from harness.data import names
from harness.data.columns import Column

# A column is surely an attribute once this many rows repeat an id and agree with it. Ratings from
# 1 to 5, drawn evenly, would do so by chance once in 15,625 times.
_ROWS_THAT_PROVE_ATTRIBUTE = 6


def choose_values(columns: Sequence[Column], ids: Sequence[Column]) -> Sequence[Column | None]:
    """Return each column that may be the value. None stands for no value: 1 for each pair."""
    ratings = [column for column in columns if column.is_named(names.RATING) and column not in ids]
    if ratings:
        return ratings
    numbers = number_columns(columns, ids)
    candidates = [column for column in numbers if not _is_surely_attribute(column, ids)]
    if len(candidates) == 1 and _is_doubtful_value(candidates[0], ids):
        return [candidates[0], None]
    if candidates:
        return _choose_by_name(candidates)
    # A graph's weights may well be fixed by their source.
    if named := [column for column in numbers if column.is_named(names.VALUE)]:
        return named
    doubtful_times = [c for c in columns if c not in ids and _is_doubtful_time(c)]
    return [*doubtful_times, None]


def number_columns(columns: Sequence[Column], ids: Sequence[Column]) -> list[Column]:
    """Return the columns besides `ids` that hold numbers, and no ids or times.

    One that is named as a value is included whatever it holds, so that its faults are reported.
    """
    return [
        column
        for column in columns
        if column not in ids and (column.is_named(names.VALUE) or _holds_measurements(column))
    ]


def _holds_measurements(column: Column) -> bool:
    if column.holds_words or column.holds_times or column.is_named(names.TIME):
        return False
    return not (column.is_named(names.ID, names.ROW_KEY) and column.may_hold_ids)


def _choose_by_name(columns: list[Column]) -> Sequence[Column | None]:
    """Choose among the columns of numbers that are no attributes."""
    first = columns[0]
    if len(columns) == 1 or first.is_named(names.VALUE):
        return [first]
    if ratings := [column for column in columns if column.is_named(names.QUALIFIED_RATING)]:
        return ratings
    if named := [column for column in columns if column.is_named(names.VALUE)]:
        return [first, *named]
    return [*columns, None]


def _is_surely_attribute(column: Column, ids: Sequence[Column]) -> bool:
    """Return whether a column is an attribute. One number throughout, such as 1, is not one."""
    agreeing_rows = [len(c) - c.distinct for c in ids if column.is_fixed_by(c)]
    return max(agreeing_rows, default=0) >= _ROWS_THAT_PROVE_ATTRIBUTE and column.distinct > 1


def _is_doubtful_value(column: Column, ids: Sequence[Column]) -> bool:
    """Return whether the only column of numbers may be no value, and its name does not settle it.

    It is in doubt if most pairs lack it, or if it may be an attribute: an id that recurs fixes it,
    or no id repeats, so that nothing could show whether one does.
    """
    if column.is_named(names.VALUE, names.QUALIFIED_RATING):
        return False
    if column.is_mostly_absent:
        return True
    no_id_repeats = not any(id_column.repeats for id_column in ids)
    is_fixed = any(column.is_fixed_by(id_column) and id_column.recurs for id_column in ids)
    return (is_fixed or no_id_repeats) and column.distinct > 1


def _is_doubtful_time(column: Column) -> bool:
    """Return whether numbers are a time by their name alone, or by their length alone."""
    if column.holds_words or column.is_named(names.ID, names.ROW_KEY):
        return False
    return column.is_named(names.TIME) != column.holds_times
