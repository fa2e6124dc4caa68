"""Matrix Market files.

The entries go through the table reader, because scipy.io.mmread takes "3,5" and "3x" for 3.
"""

import re
from functools import partial
from typing import Any

import numpy as np

from harness.data import limits
from harness.data.matrix import Contents
from harness.data.options import ReadOptions
from harness.data.ratings import DUPLICATES_REMEDY, from_triples
from harness.data.records import Text
from harness.data.spelling import is_whole
from harness.data.table import Table
from harness.data.values import array_contents
from harness.wire.errors import InputError

BANNER = re.compile(rb"(?i)%MatrixMarket")
_MIRROR = {"general": 0, "symmetric": 1, "hermitian": 1, "skew-symmetric": -1}
_FIELDS = ("real", "double", "integer", "unsigned-integer", "pattern")


def read_market(data: bytes, options: ReadOptions) -> Contents:
    text = Text(data.replace(b"\t", b" "), " ", quoted=False)
    records = text.records()
    words = [word.lower() for word in next(records).fields]
    form, field, symmetry = [*words, "", "", "", ""][2:5]
    if form not in ("coordinate", "array") or field not in _FIELDS or symmetry not in _MIRROR:
        raise InputError("has a Matrix Market banner that is not for a matrix of real numbers")
    lines = (record for record in records if not record.fields[0].startswith("%"))
    size, entry = next(lines, None), next(lines, None)
    is_sparse, mirror = form == "coordinate", _MIRROR[symmetry]
    if size is None or size.length != 2 + is_sparse or not all(map(is_whole, size.fields)):
        raise InputError("lacks the line of sizes after its Matrix Market banner")
    rows, columns, *stated = map(int, size.fields)
    (limits.require_sparse if is_sparse else limits.require_dense)((rows, columns))
    if mirror and rows != columns:
        raise InputError(f"is {symmetry} but not square")
    count = stated[0] if is_sparse else rows * (rows + mirror) // 2 if mirror else rows * columns
    width = (2 if field == "pattern" else 3) if is_sparse else 1
    numbers, found = np.empty((0, width)), None
    if entry:
        cells = text.columns(entry.line, width, width)
        found = Table(cells, partial(text.place, entry.line), separator=" ")
        numbers = found.numbers(range(width), options)
    if len(numbers) != count:
        raise InputError(
            f"declares {count:,} entries and holds {len(numbers):,}; it may be cut off"
        )
    if not is_sparse:
        return array_contents(_from_columns(numbers[:, 0], (rows, columns), mirror), options)
    return _from_entries(numbers, (rows, columns), mirror, found or Table([], str), options)


def _from_columns(values: Any, shape: tuple[int, int], mirror: int) -> Any:
    if not mirror:
        return values.reshape(shape, order="F")
    matrix = np.zeros(shape)
    upper = np.triu_indices(shape[0], int(mirror < 0))
    matrix[upper], matrix.T[upper] = mirror * values, values
    return matrix


def _from_entries(
    numbers: Any, shape: tuple[int, int], mirror: int, table: Table, options: ReadOptions
) -> Contents:
    at = numbers[:, :2]
    valid = (at >= 1) & (at <= shape) & (at == np.floor(at))
    if not valid.all():
        place = table.describe(*divmod(int(valid.argmin()), 2))
        raise InputError(f"{place}, outside a {shape[0]} × {shape[1]} matrix counted from 1")
    rows, columns = at.T.astype(np.int32) - 1
    values = numbers[:, 2] if numbers.shape[1] == 3 else np.ones(len(numbers))
    twins = np.flatnonzero((rows != columns) & bool(mirror))
    origin = np.concatenate([np.arange(len(rows)), twins])
    return from_triples(
        (
            np.concatenate([rows, columns[twins]]),
            np.concatenate([columns, rows[twins]]),
            np.concatenate([values, mirror * values[twins]]),
        ),
        shape,
        options,
        lambda i: table.describe(int(origin[i]), 2),
        lambda i, j: (
            f"{table.place(origin[j])} and {table.place(origin[i])} give the same entry; "
            f"{DUPLICATES_REMEDY}"
        ),
    )
