"""What each column of a table is for. Where more than one reading fits, the user is asked."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

from harness.data import names as named
from harness.data.options import ReadOptions
from harness.data.spelling import are_ids, counts_from, is_fraction, is_number, is_text, is_whole
from harness.data.table import Table
from harness.wire.errors import InputError

_COUNTED_ROWS = 10  # a shorter column may count 1, 2, 3 by chance
_MOST_OFFERED = 6


@dataclass(frozen=True)
class Roles:
    """Any other column is ignored."""

    rows: Sequence[int]
    """The row id, or the labels."""
    values: Sequence[int]
    """The data. Ratings have one, or none if they only say that two things met."""
    column: int | None = None
    """The column id of ratings."""

    def describe(self, table: Table) -> str:
        ratings = self.column is not None
        parts = {"rows" if ratings else "labels": self.rows}
        if self.column is not None:
            parts |= {"columns": [self.column], "values": self.values}
        said = ", ".join(
            f"{role} from {table.list_names(own)}" for role, own in parts.items() if own
        )
        used = {*self.rows, *self.values, self.column}
        ignored = table.list_names([i for i in range(len(table.columns)) if i not in used])
        said += ", 1 for each pair" * (ratings and not self.values)
        return "; ".join(filter(None, [said, ignored and f"ignored: {ignored}"]))

    def option(self, table: Table) -> str:
        if self.column is None:
            return "--layout dense (a table of numbers)"
        own = ",".join(map(table.option_word, [*self.rows, self.column, *self.values]))
        values = (
            f"values from {table.list_names(self.values)}" if self.values else "1 for each pair"
        )
        return f"--columns {shlex.quote(own)} ({values})"


def decide(table: Table, options: ReadOptions) -> Roles:
    if options.columns:
        row, column, *value = map(table.find_column, options.columns.split(","))
        if len({row, column, *value}) < 2 + len(value):
            raise InputError("--columns names one column twice")
        return Roles([row], value, column)
    fits, sure = ([], False) if options.labels is not None else ratings(table)
    if options.layout == "ratings":
        first = table.index_columns if options.labels is None else options.labels
        if first + 2 > len(table.columns):
            raise InputError("ratings need two columns of ids; see --separator and --layout")
        by_place = Roles([first], range(len(table.columns))[first + 2 : first + 3], first + 1)
        fits = fits if sure else [by_place]
    elif options.layout or not fits:
        return _dense(table, options)
    elif not sure:
        fits = [*fits[:_MOST_OFFERED], Roles([], [])]
    if len(fits) > 1:
        offered = "; ".join(each.option(table) for each in fits[: _MOST_OFFERED + 1])
        raise InputError(
            f"more than one reading fits, so add one of these: {offered}; or name other columns so"
        )
    return fits[0]


def _dense(table: Table, options: ReadOptions) -> Roles:
    first = options.labels
    if first is None:
        first = table.index_columns or int(
            options.layout == "vectors" or _starts_with_labels(table)
        )

    def is_aside(i: int) -> bool:
        if table.is_empty(i):  # an item that nobody rated has a name, and then --missing counts
            return bool(table.names) and not (table.names[i] and options.missing == "zero")
        return table.is_words(i) or (options.labels is None and _is_named_aside(table, i))

    data = [i for i in range(first, len(table.columns)) if not is_aside(i)]
    if not data:
        raise InputError("has no column of numbers; see --separator, --labels and --columns")
    if options.labels is None and len(data) > 1 and _may_be_ids(table, data):
        raise InputError(
            f"{table.list_names(data[:1])} may hold ids or data; "
            f"--labels {data[0] + 1} leaves it out and --labels {data[0]} keeps it"
        )
    ids = (i for i in range(len(table.columns)) if table.is_named(named.ID, i) or table.is_words(i))
    return Roles(range(first) or [i for i in ids if i not in data][:1], data)


def _is_named_aside(table: Table, i: int) -> bool:
    """Between other columns, a name such as `song` or `class` is a word whose uses are counted."""
    is_id = table.is_named(named.ID, i) and not re.fullmatch("(?i).+index", table.names[i])
    word = table.is_named(named.BARE, i) or table.is_named(named.ASIDE, i)
    if word and 0 < i < len(table.columns) - 1 and all(map(is_whole, table.sample(i + 1))):
        return False
    if is_id or word or table.is_named(named.ROW_KEY, i):
        return are_ids(table.sample(i)) or " total" in table.names[i].lower()
    return table.is_named(named.TIME, i) and table.is_time(i)


def _starts_with_labels(table: Table) -> bool:
    cells, names = table.sample(0), table.names
    if len(table.columns) < 2 or table.is_named(named.ID, 0):
        return len(table.columns) > 1
    if len(names) > 2 and is_text(names[0]) and all(map(is_whole, names[1:])):  # a pivot table
        return are_ids(cells) and (not _repeats(cells) or any(map(is_text, cells)))
    # One slip among numbers is no label column, but a vocabulary may hold words such as 1990.
    return any(map(is_text, cells)) and (
        2 * sum(map(is_number, cells)) < len(cells)
        or (
            table.separator == " "
            and not any(map(is_fraction, cells))
            and all(map(is_fraction, table.sample(1)))
        )
    )


def _may_be_ids(table: Table, data: Sequence[int]) -> bool:
    """Whether the first column of data is distinct whole numbers, and unlike the others."""
    cells, names = table.sample(data[0]), [table.names[i] for i in data if table.names]
    if len(cells) < 3 or _repeats(cells) or not all(map(is_whole, cells)) or named.is_series(names):
        return False
    counted = counts_from(cells, 0) or counts_from(cells, 1)
    others = [cell for i in data[1:4] for cell in table.sample(i)]
    unlike = len(data) > 2 and 2 * sum(map(is_whole, others)) < len(others)
    return (
        named.is_series(names[1:])
        or (counted and len(cells) >= _COUNTED_ROWS and not data[0])
        or (unlike and (counted or not (names or data[0])))
    )


def _repeats(cells: Sequence[object]) -> bool:
    return len(set(cells)) < len(cells)


def ratings(table: Table) -> tuple[list[Roles], bool]:
    """The readings as ratings that fit, and whether a table of numbers is ruled out."""
    columns = [i for i in range(table.index_columns, len(table.columns)) if not table.is_empty(i)]
    keys = [
        i for i in columns if table.is_named(named.ROW_KEY, i) and not _repeats(table.sample(i))
    ]
    ids = [
        i for i in columns if table.is_named(named.ID, i) and are_ids(table.sample(i), floats=True)
    ]
    if len(columns) > 3 or len(ids) > 2:
        columns, ids = ([i for i in some if i not in keys] for some in (columns, ids))
    if len(columns) < 2:
        return [], False
    if not ids and table.names and named.EDGE.fullmatch(table.list_names(columns[:2], ",")):
        ids = columns[:2] if all(are_ids(table.sample(i)) for i in columns[:2]) else []
    if found := _by_names(table, columns, ids):
        return found
    fits, sure = _by_place(table, columns)
    if (
        not fits
        and len(columns) > 3
        and any(counts_from(table.sample(columns[0]), n) for n in (0, 1))
    ):
        fits, sure = _by_place(table, columns[1:])[0], False
    if not fits and (rated := [i for i in columns if table.is_named(named.RATING, i)]):
        ids = [i for i in columns[:8] if i not in rated and are_ids(table.sample(i))]
        pairs = (p for p in combinations(ids, 2) if any(_repeats(table.sample(i)) for i in p))
        return [Roles([a], rated[:1], b) for a, b in pairs], False
    return fits, sure


def _by_names(table: Table, columns: list[int], ids: list[int]) -> tuple[list[Roles], bool] | None:
    rest, sure = [i for i in columns if i not in ids], True
    others = [table.name(i) for i in rest]
    if ids == columns[1:2] and are_ids(table.sample(rest[0])) and not named.is_series(others):
        ids, rest = columns[:2], columns[2:]
    elif len(ids) == 1 and len(words := list(filter(table.is_words, rest))) == 1:
        ids = sorted(ids + words)
        sure = len(columns) < 4 or (_repeats(table.sample(ids[0])) and ids == columns[:2])
    elif len(things := [i for i in ids if table.is_named(named.THING, i)]) == 2:
        ids = things
    elif rest and columns[1] in ids and columns[2:] and table.is_named(named.VALUE, columns[2]):
        users = table.sample(columns[0])
        ids, rest = (
            (columns[:2], columns[2:]) if _repeats(users) and are_ids(users) else (ids, rest)
        )
    if len(ids) < 2:
        return None
    numbers = [i for i in rest if not table.is_words(i)]
    times = {i: table.is_named(named.TIME, i) + table.is_time(i) for i in numbers}
    plain = [i for i in numbers if not times[i]]
    valued = [i for i in rest if table.is_named(named.VALUE, i)]
    rated = [i for i in rest if table.is_named(named.RATING, i)]
    exact = [i for i in rated if i in valued] or [i for i in valued if [i] == plain[:1]]
    values = [[i] for i in exact or rated or sorted({*valued, *plain[:1]}) * bool(valued) or plain]
    values = values or [*([i] for i in numbers if times[i] == 1), []]
    # An id that never repeats may be the table's own key, and a title may be what was rated.
    spare = [i for i in rest if [i] not in values and not times.get(i)]
    if len(table) > 2 and not (
        _repeats(table.sample(ids[0], 10_000)) or "user" in table.name(ids[0]).lower()
    ):
        spare = [i for i in spare if i in numbers or table.is_named(named.THING, i)]
    else:
        unnamed = not all(table.is_named(named.THING, i) for i in ids[1:])
        spare = [i for i in spare if unnamed and table.is_named(named.THING, i) and i < ids[1]]
    sure, ids = sure and not spare, sorted({*ids, *(i for i in spare if are_ids(table.sample(i)))})
    features = named.is_series([table.names[i] for value in values for i in value])
    if (features or (len(values) > 1 and not sure)) and not _repeats(table.sample(ids[0])):
        return [], False

    def reading(pair: Sequence[int], value: list[int]) -> Roles:
        """Users are the rows, unless it is row id, column id, value, which keeps its order."""
        if [*pair, *value] != [0, 1, 2] or table.is_named(named.RATING, 2):
            pair = sorted(pair, key=lambda i: "user" not in table.names[i].lower())
        return Roles(pair[:1], value, pair[1])

    fits = [reading(pair, value) for pair in combinations(ids[:4], 2) for value in values]
    return fits, sure and sum(map(len, values)) < 2


def _by_place(table: Table, columns: list[int]) -> tuple[list[Roles], bool]:
    """Two ids, and then a value."""
    row, column, *rest = columns
    if table.is_named(named.ASIDE, row):
        return [], False
    users, items = (table.sample(i, 10_000) for i in (row, column))
    if not all(are_ids(cells[:100], floats=len(users) > 3) for cells in (users, items)):
        return [], False
    plain = are_ids(users[:100]) and are_ids(items[:100])
    numbers = [i for i in rest[:_MOST_OFFERED] if not (table.is_words(i) or table.is_time(i))]
    fits = [Roles([row], value, column) for value in [[i] for i in numbers] or [[]]]
    keyed = not _repeats([*zip(users, items, strict=True)])
    repeats, worded = [_repeats(users), _repeats(items)], all(map(is_text, items[:100]))
    series = named.is_series([table.names[i] for i in columns if table.names])
    if not rest:
        keyed = 3 * len({*zip(users, items, strict=True)}) > 2 * len(users)
        return fits * (worded or (plain and keyed and any(repeats) and not series)), worded
    documented = [Roles([row], rest[:1], column)]
    if plain and len(rest) == 2 and table.is_time(rest[1]):
        return documented, True
    if plain and len(rest) == 1 and (worded or table.is_named(named.RATING, rest[0])):
        names = table.names and not table.is_named(named.VALUE, rest[0])
        return documented, repeats[1] or not names or table.is_named(named.RATING, rest[0])
    if plain and len(rest) == 1 and not row:
        labelled = _starts_with_labels(table) and not any(map(is_text, items))
        if len(users) < 2 or (labelled and not repeats[0]):
            return [], False
        if not table.names or labelled or any(map(is_text, items)):
            return documented, True
        cells = table.sample(rest[0])
        stars = all(re.fullmatch(r"([0-9]|10)([.,][05]0*)?", cell) for cell in cells)
        many = len(users) > 100 and 2 * max(len(set(users)), len(set(items))) < len(users)
        likely, whole = keyed and any(repeats), all(map(is_whole, cells))
        sure = likely and (many or stars) and not (series and whole)
        return documented * (likely or not (series and whole)), sure
    crowded = 3 * len(set(users)) <= len(users) and not series
    likely = keyed and (all(repeats) or (plain and crowded)) and len(rest) < 3
    return fits * (likely or (plain and repeats[0] and any(map(table.is_time, rest[:4])))), False
