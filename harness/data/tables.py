"""The matrix in a table, of any format: ratings, rows of numbers, or a column of vectors."""

import shlex
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from harness.data import limits, spelling
from harness.data import names as named
from harness.data.archives import choose
from harness.data.matrix import Contents, quoted
from harness.data.options import ReadOptions
from harness.data.ratings import read_ratings
from harness.data.roles import Roles, decide, ratings
from harness.data.table import Table, as_text, is_numeric
from harness.data.values import float_type, settle_missing
from harness.wire.errors import InputError

_LISTS = pa.ListType | pa.LargeListType | pa.FixedSizeListType
_LABEL_TYPES = (pa.string(), pa.large_string(), pa.int32(), pa.int64())


def interpret(table: Table, options: ReadOptions) -> Contents:
    if lists := _lists(table, options):
        every = [i for i in range(len(table.columns)) if i not in lists.values()]
        labels = [i for i in every if i < table.index or table.columns[i].type in _LABEL_TYPES]
        roles = Roles(labels[:1], [lists[choose(lists, options.key)]])
        contents = _vectors(table, roles, options)
    elif (roles := decide(table, options)).column is None:
        contents = _dense(table, roles, options)
    else:
        contents = read_ratings(table, [*roles.rows, roles.column, *roles.values], options)
        telling = len(table) > (10 if roles.values else 1) and not (
            options.columns or options.layout
        )
        if telling and _are_all_distinct(contents, len(table)):
            raise InputError(
                "no id repeats, so these are hardly ratings; see --separator and --layout, "
                f"or add {roles.option(table)}"
            )
        if not (table.names or options.layout or options.columns) and len(table.columns) == 3:
            contents = replace(contents, notes=[*contents.notes, "if not ratings: --layout dense"])
    return replace(contents, roles=roles.describe(table), notes=[*table.notes, *contents.notes])


def _are_all_distinct(pairs: Contents, count: int) -> bool:
    if min(pairs.values.shape) < count:
        return False
    return set(pairs.row_labels or ()).isdisjoint(pairs.column_labels or ())


def read_arrow(table: Any, options: ReadOptions) -> Contents:
    if not table.num_rows:
        raise InputError("has no rows")
    # pandas stores its index after the other columns.
    stored = (table.schema.pandas_metadata or {}).get("index_columns", [])
    index = [name for name in stored if name in table.column_names]
    names = index + [name for name in table.column_names if name not in index]
    # A named index of ids, as after set_index(["user", "item"]), may be part of the ratings.
    ids = len(index) == 2 and (len(names) == 3 or all(map(named.ID.fullmatch, index)))
    first = 0 if ids or (len(index) == 1 and named.THING.fullmatch(index[0])) else len(index)
    columns = [table[name] for name in names]
    return interpret(Table(columns, lambda row: f"row {row + 1}", names, first), options)


def _labels(table: Table, roles: Roles) -> list[str] | None:
    parts = zip(*(as_text(table.columns[i]).to_pylist() for i in roles.rows), strict=True)
    return [" ".join(part.strip(" \t") for part in row) for row in parts] or None


def _dense(table: Table, roles: Roles, options: ReadOptions) -> Contents:
    values, labels = table.numbers(roles.values, options), _labels(table, roles)
    last = labels[-1].lower() if labels and len(labels) > 2 else ""
    if (
        last == "grand total"
        or last == "all" == table.name(roles.values[-1]).lower()
        or (
            last in ("total", "totals", "sum", "all")
            and np.allclose(np.nansum(values[:-1], axis=0), values[-1], rtol=1e-3)
        )
    ):
        raise InputError(f"{table.place(len(table) - 1)} holds totals, not data; delete it")
    for row, label in enumerate((labels or [])[:3]):  # under pandas's several lines of names
        if named.ID.fullmatch(label) and np.isnan(values[row]).all():
            place = table.place(row)
            raise InputError(f"{place} is part of the header; add --header {place.split()[-1]}")
    return settle_missing(
        Contents(values, labels, [table.names[i] for i in roles.values if table.names] or None),
        options,
        lambda row, column: table.describe(row, roles.values[column]),
    )


def _lists(table: Table, options: ReadOptions) -> dict[str, int]:
    """The columns that hold a vector in each row, by name. Beside ratings, lists are tags."""
    if options.columns or options.layout == "ratings":
        return {}
    places = range(len(table.columns))
    found = [i for i in places if isinstance(table.columns[i].type, _LISTS)]
    found = [i for i in found if is_numeric(table.columns[i].type.value_type)]
    if found:
        floats = any(pa.types.is_floating(table.columns[i].type.value_type) for i in found)
    else:
        found = [i for i in places if table.holds(spelling.is_list, i)]
        floats = any("." in cell for i in found for cell in table.sample(i, 3))
    numbers = [i for i in places if table.holds(spelling.is_number, i)] if found else []
    if found and not options.key:
        features = [i for i in numbers if not table.says(named.ID, i)]
        if options.layout == "dense" and len(features) > 1:
            return {}
        rated = any(table.says(named.VALUE, i) for i in numbers) and ratings(table)[0]
        if rated and not floats:
            return {}
        length = max(cell.count(",") + 1 for i in found for cell in table.sample(i, 3))
        if 1 < length < len(features) and not options.layout:
            raise InputError(
                "has lists and a table of numbers; --layout dense reads the table, and "
                f"--key {shlex.quote(table.name(found[0]) or str(found[0] + 1))} the lists"
            )
    return {table.name(i) or str(i + 1): i for i in found}


def _vectors(table: Table, roles: Roles, options: ReadOptions) -> Contents:
    column = table.columns[roles.values[0]]
    if not (typed := isinstance(column.type, _LISTS)):
        spaced = pc.replace_substring_regex(as_text(column), r",|np\.\w+\(|[()]", " ")
        column = pc.ascii_split_whitespace(pc.ascii_trim(spaced, "[]{} \t\r\n"))
    lengths = pc.list_value_length(column).fill_null(0).to_numpy()
    if (odd := lengths != lengths[0]).any():
        row = int(odd.argmax())
        raise InputError(
            f"{table.place(row)} has {lengths[row]} values where {table.place(0)} has {lengths[0]}"
        )
    limits.require_dense(shape := (len(lengths), int(lengths[0])))
    cells = pc.list_flatten(column)

    def describe(row: int, place: int) -> str:
        return f"{table.place(row)}, value {place + 1} is {quoted(cells[row * shape[1] + place])}"

    numbers, at = (cells, -1) if typed else spelling.parse(cells, ".")
    if at >= 0:
        raise InputError(f"{describe(*divmod(at, shape[1]))}, not a number")
    flat = numbers.to_numpy()
    values = flat.astype(float_type(flat.dtype), copy=False).reshape(shape)
    notes = [f"vectors from {table.called(roles.values)}"]
    return settle_missing(Contents(values, _labels(table, roles), notes=notes), options, describe)
