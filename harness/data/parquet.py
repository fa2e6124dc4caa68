"""Parquet files: a table, or a column that holds one vector a row."""

from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from harness.data import limits
from harness.data.archives import choose
from harness.data.layout import interpret
from harness.data.matrix import Contents
from harness.data.options import ReadOptions
from harness.data.table import Table, as_text
from harness.data.values import float_type, settle_missing
from harness.wire.errors import InputError

_LABEL_TYPES = (pa.string(), pa.large_string(), pa.int32(), pa.int64())


def read_parquet(data: bytes, options: ReadOptions) -> Contents:
    file = pq.ParquetFile(pa.BufferReader(data))
    groups = [file.metadata.row_group(i) for i in range(file.metadata.num_row_groups)]
    limits.require_bytes(sum(group.total_byte_size for group in groups))
    limits.require_dense(
        [sum(g.column(i).num_values for g in groups for i in range(g.num_columns))]
    )
    return read_arrow(file.read(), options)


def read_arrow(table: Any, options: ReadOptions) -> Contents:
    if not table.num_rows:
        raise InputError("has no rows")
    # pandas stores its index after the other columns.
    stored = (table.schema.pandas_metadata or {}).get("index_columns", [])
    index = [name for name in stored if name in table.column_names]
    names = index + [name for name in table.column_names if name not in index]
    vectors = [name for name in names if _is_list(table[name].type)]
    if vectors:
        labels = index or [name for name in names if table[name].type in _LABEL_TYPES]
        rows = as_text(table[labels[0]]).to_pylist() if labels else None
        return _vectors(table[choose(vectors, options.key)], rows, options)
    # A named index of ids, as after set_index(["user", "item"]), is part of the ratings.
    first = 0 if len(index) == 2 and len(names) == 3 else len(index)
    columns = [table[name] for name in names]
    return interpret(Table(columns, lambda row: f"row {row + 1}", names, first), options)


def _vectors(column: Any, labels: list[str] | None, options: ReadOptions) -> Contents:
    lengths = pc.list_value_length(column).fill_null(0).to_numpy()
    if (odd := lengths != lengths[0]).any():
        row = int(odd.argmax())
        raise InputError(f"row {row + 1} has {lengths[row]} values where row 1 has {lengths[0]}")
    flat = pc.list_flatten(column).to_numpy()
    values = flat.astype(float_type(flat.dtype), copy=False).reshape(len(lengths), lengths[0])
    return settle_missing(
        Contents(values, labels),
        options,
        lambda r, c: f"row {r + 1}, value {c + 1} is {values[r, c]}",
    )


def _is_list(kind: Any) -> bool:
    return isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType)
